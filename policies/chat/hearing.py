"""What a tap or a reply sets going. One that does not count is told why."""

from dataclasses import replace

from policies.blockers import Blocker, NeedsApproval, Party
from policies.chat import offers
from policies.chat.bulletins import Acknowledgement, Effect, Fate
from policies.chat.state import ChatFacts, Conversation, Inquiry, Posted, named
from policies.chat.talk import RELAYED, ChatReply, Choice, Decided, Heard, Relayed
from policies.events import Said
from policies.jobs.decision import Decision
from policies.threads import Form, Message, Thread
from policies.writes import Approve, ChatAnswer, Sticky

_Outcome = tuple[Effect, Decision[Conversation]]


def hear(state: Conversation, heard: Heard, facts: ChatFacts) -> Decision[Conversation]:
    if heard.act.room != facts.room:  # Such as a forwarded copy of the message.
        return Decision(state)
    effect, decision = _weigh(state, heard, facts)
    if effect is Effect.STRANGER and isinstance(heard.act, ChatReply):
        return decision  # An answer would let anyone use up the chat's ration of messages.
    answer = ChatAnswer(facts.chat, heard.act, Acknowledgement(effect, heard.act.user))
    return replace(decision, writes=(*decision.writes, answer))


def _weigh(state: Conversation, heard: Heard, facts: ChatFacts) -> _Outcome:
    who = facts.approvers.get(heard.act.user, "")
    if not facts.trust.is_named(who):
        return Effect.STRANGER, Decision(state)
    if isinstance(heard.act, ChatReply) and not (heard.act.to and heard.act.text.strip()):
        return Effect.NO_TEXT if heard.act.to else Effect.NO_SUBJECT, Decision(state)
    for post in state.posts:
        if post.name == heard.post and post.offer.fate is Fate.OPEN:
            return _on_offer(state, post, who, heard, facts)
    for inquiry in state.inquiries:
        if inquiry.name == heard.post:
            return _on_question(state, inquiry, who, heard, facts)
    return Effect.STALE, Decision(state)


def _on_offer(
    state: Conversation, post: Posted, who: str, heard: Heard, facts: ChatFacts
) -> _Outcome:
    offer, choice = post.offer, heard.choice
    thread = Thread("pull", offer.pull)
    if isinstance(heard.act, ChatReply):
        relayed = Relayed(who, facts.chat, heard.act.text, objects=who in offer.objectors)
        return _relay(state, relayed, heard, facts, post.job, thread, offer.url)
    if choice is None or choice is Choice.ACCEPT:
        return Effect.STALE, Decision(state)
    if refusal := offers.judge(post, who, choice, facts):
        return refusal, Decision(state)
    given = Approve(heard.act.id, offer.pull, who, offer.commit, facts.chat, at=heard.at)
    given = given.but(urgent=choice is Choice.MERGE_NOW, denies=choice is Choice.DENY)
    echo = Sticky(
        thread, _key(heard, facts), Decided(who, facts.chat, choice, offer.commit, heard.at)
    )
    posts = (each.but(given=(*each.given, given)) if each == post else each for each in state.posts)
    decision = Decision(state.but(posts=offers.follow(tuple(posts), facts)), (given, echo))
    if given.denies:
        return Effect.DENIED, decision
    if who in facts.proposals[offer.pull].facts.pull.authors:
        return Effect.WITHDRAWN, decision
    if offer.protected:
        return Effect.NEEDS_FORGE, decision
    if set(offer.objectors) - {who} or any(map(_outlasts_a_tap, offer.reasons)):
        return Effect.NEEDS_MORE, decision
    return Effect.FIRST if given.urgent else Effect.QUEUED, decision


def _outlasts_a_tap(reason: Blocker) -> bool:
    return reason.missing > 1 if isinstance(reason, NeedsApproval) else reason.on is Party.PERSON


def _on_question(
    state: Conversation, inquiry: Inquiry, who: str, heard: Heard, facts: ChatFacts
) -> _Outcome:
    """An answer may come in several messages, but must not pass for that to a later question."""
    asking, query = inquiry.asking, inquiry.asking.query
    if inquiry.closed and any(each.job == asking.job for each in facts.questions):
        return Effect.STALE, Decision(state)
    if isinstance(heard.act, ChatReply):
        text = heard.act.text
    elif query.answered_by:
        return Effect.REPEATED, Decision(state)
    elif inquiry.closed or heard.choice is not Choice.ACCEPT or not query.recommendation:
        return Effect.STALE, Decision(state)
    else:
        text = f"Go with the recommendation: {query.recommendation}"
    answered = inquiry.but(asking=asking.but(query=query.but(answered_by=query.answered_by or who)))
    after = state.but(inquiries=tuple(answered if e == inquiry else e for e in state.inquiries))
    relayed = Relayed(who, facts.chat, text)
    effect, decision = _relay(after, relayed, heard, facts, asking.job, asking.thread, query.url)
    return effect, decision if effect is Effect.PASSED_ON else Decision(state)


def _relay(
    state: Conversation,
    relayed: Relayed,
    heard: Heard,
    facts: ChatFacts,
    job: str,
    thread: Thread,
    url: str,
) -> _Outcome:
    """The job is told directly, in this step's transaction, and so exactly once.

    The comment is for people. It comes from the bot's account, which no job obeys, so nobody
    can speak for another by imitating or editing it.
    """
    if job in facts.guarded:
        return Effect.GUARDED, Decision(state)
    key, form = _key(heard, facts), Form.CHANGES_REQUESTED if relayed.objects else Form.COMMENT
    said = Said(Message(key, thread, form, relayed.who, relayed.text, heard.at, url))
    return Effect.PASSED_ON, Decision(state, (Sticky(thread, key, relayed),), tells=((job, said),))


def _key(heard: Heard, facts: ChatFacts) -> str:
    return RELAYED + named(facts.chat, facts.bot, heard.act.room, heard.act.id)
