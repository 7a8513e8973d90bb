"""One chat: what is ready for a person, the questions, the alerts and the daily list.

Its messages and comments are views, so it waits for no service and can answer a tap at once.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from policies.chat import hearing, offers
from policies.chat.bulletins import Daily, Fate
from policies.chat.state import ChatFacts, Conversation, Inquiry, named
from policies.chat.talk import Heard
from policies.events import Event
from policies.holds import Hold
from policies.jobs.decision import Decision
from policies.notices import Alert
from policies.writes import ChatPost

DAY = timedelta(days=1)


def step(
    before: Conversation, facts: ChatFacts, events: Sequence[Event], now: datetime
) -> Decision[Conversation]:
    posts, inquiries = offers.follow(before.posts, facts), _inquiries(before, facts, now)
    decision = Decision(before.but(posts=posts, inquiries=tuple(inquiries)))
    for event in events:
        if isinstance(event, Heard):
            decision += hearing.hear(decision.state, event, facts)
    state = decision.state
    state = state.but(posts=(*state.posts, *offers.offer_new(state.posts, facts, now)))
    place = facts.bot, facts.room
    said = set(_messages(before, facts.chat)) if before.place == place else set()
    news = tuple(each for each in _messages(state, facts.chat) if each not in said)
    latest = {post.offer.pull: post for post in state.posts}.values()
    kept = tuple(post for post in latest if post.offer.fate in (Fate.OPEN, Fate.CHANGED))
    decision += Decision(state.but(posts=kept, place=place), news)
    for part in (_alerts, _daily):
        decision += part(decision.state, facts, now)
    return replace(decision, wake=decision.state.next_list)


def _messages(state: Conversation, chat: str) -> Iterator[ChatPost]:
    for post in state.posts:
        yield ChatPost(chat, post.name, post.offer, post.job, post.pictures)
    for inquiry in state.inquiries:
        yield ChatPost(chat, inquiry.name, inquiry.asking.query)


def _inquiries(state: Conversation, facts: ChatFacts, now: datetime) -> Iterator[Inquiry]:
    """One that is over is kept for a day, for what people add to their answer."""
    asked = {(each.job, each.query.notice): each for each in facts.questions}
    for inquiry in state.inquiries:
        asking = inquiry.asking
        if inquiry.closed:
            yield from [inquiry] if now - inquiry.closed < DAY else []
        elif asked.pop((asking.job, asking.query.notice), None):
            yield inquiry
        else:
            yield inquiry.but(asking=asking.but(query=asking.query.but(open=False)), closed=now)
    yield from (Inquiry(named(facts.chat, each.job, now), each) for each in asked.values())


def _alerts(state: Conversation, facts: ChatFacts, now: datetime) -> Decision[Conversation]:
    def announce(hold: Hold, resolved: datetime | None) -> ChatPost:
        name = named(facts.chat, hold.key, hold.since.timestamp())
        return ChatPost(facts.chat, name, Alert(hold, resolved))

    raised = {hold.key: hold for hold in state.raised}
    current = {hold.key: raised.get(hold.key, hold) for hold in facts.alerts}
    writes = [announce(hold, now) for key, hold in raised.items() if key not in current]
    writes += [announce(hold, None) for key, hold in current.items() if key not in raised]
    return Decision(state.but(raised=tuple(current.values())), tuple(writes))


def _daily(state: Conversation, facts: ChatFacts, now: datetime) -> Decision[Conversation]:
    today = now.replace(hour=facts.daily_hour, minute=0, second=0, microsecond=0)
    after = state.but(next_list=today if now < today else today + DAY)
    if not (facts.actions and state.next_list and state.next_list <= now):
        return Decision(after)
    daily = Daily(now, facts.actions, facts.omitted)
    return Decision(after, (ChatPost(facts.chat, named(facts.chat, now), daily),))
