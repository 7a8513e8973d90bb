"""What people should do next, ranked by how much each action unblocks."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from enum import StrEnum

from policies import blockers as b
from policies.holds import ENDS_BY_THE_CLOCK, Hold, Reason
from policies.overview import CHAINED, Item, Stage, Subject, Wait, above
from policies.value import Value

CI_SILENCE = timedelta(hours=1)
"""After this long, a wait for CI is a matter for a person."""
OPERATOR_PATIENCE = timedelta(minutes=1)
"""A read or a write that fails is tried again, and mostly works then."""
_PASSING = {*ENDS_BY_THE_CLOCK, Reason.OVERRIDE}


class Verb(StrEnum):
    REVIEW = "Review"
    RE_REVIEW = "Re-review"
    UPDATE = "Update"
    ANSWER = "Answer"
    MERGE = "Merge"
    FINISH = "Finish"
    UNBLOCK = "Unblock"
    CHECK_CI = "Look at CI for"
    CLEAR = "Clear the hold"


class Unblocks(Value):
    """The other work that waits for an action, each piece counted once."""

    approved: int = 0
    pulls: int = 0
    cards: int = 0

    @property
    def total(self) -> int:
        return self.approved + self.pulls + self.cards

    def __str__(self) -> str:
        other = "other PR" if self.approved else "PR"
        counts = ((self.approved, "approved PR"), (self.pulls, other), (self.cards, "card"))
        *first, last = [counted(n, noun) for n, noun in counts if n] or ["nothing else"]
        return f"{', '.join(first)} and {last}" if first else last


class Action(Value):
    verb: Verb
    subject: Subject | None
    """None for a hold, which is about the whole project."""
    since: datetime
    reasons: tuple[b.Blocker, ...] = ()
    unblocks: Unblocks = Unblocks()

    @property
    def name(self) -> str:
        """Such as "Re-review #41"."""
        if self.subject:
            return f"{self.verb} {self.subject.ref}"
        return f"{self.verb} ({self.hold.reason.replace('_', ' ')})"

    @property
    def hold(self) -> Hold:
        """Of an action without a subject."""
        return next(each.hold for each in self.reasons if isinstance(each, b.OnHold))

    @property
    def who(self) -> tuple[str, ...]:
        """The reviewers whom it waits for, where it is not just anyone."""
        reviews = (each for each in self.reasons if each.on is b.Party.REVIEWER)
        return tuple(dict.fromkeys(who for each in reviews if (who := getattr(each, "who", ""))))

    @property
    def rank(self) -> tuple[int, int, datetime, str]:
        return -self.unblocks.total, -self.unblocks.approved, self.since, self.name

    def waited(self, now: datetime) -> str:
        return span(now - self.since)

    def stakes(self, now: datetime) -> str:
        """Such as "waiting 6 days, unblocks 7 approved PRs"."""
        unblocks = f", unblocks {self.unblocks}" if self.unblocks.total else ""
        return f"waiting {self.waited(now)}{unblocks}"


def actions(items: Sequence[Item], holds: Iterable[Hold], now: datetime) -> list[Action]:
    """The most useful first. Among equals, the one that has waited longest."""
    found = [action for item in items for action in _for_item(item, now)]
    for hold in holds:
        if hold.deserves_alert(now) and hold.reason not in _PASSING:
            held = above(item for item in items if any(h.key == hold.key for h in item.holds))
            found.append(Action(Verb.CLEAR, None, hold.since, (b.OnHold(hold),), _count(held)))
    return sorted(found, key=lambda action: action.rank)


def _for_item(item: Item, now: datetime) -> Iterator[Action]:
    def action(verb: Verb, waits: list[Wait], subject: Subject = item.subject) -> Action:
        reasons = tuple(wait.blocker for wait in waits)
        return Action(verb, subject, waits[0].since, reasons, _count(above([item])[1:]))

    if item.stage is Stage.WITH_PEOPLE:
        waits = [w for each in above([item]) for w in each.waits if isinstance(w.blocker, CHAINED)]
        direct = [w for w in waits if getattr(w.blocker, "key", None) == item.subject.thread.id]
        if waits and not item.needs:
            first = min(direct or waits, key=lambda wait: wait.since)
            yield action(Verb.FINISH, [first]).but(reasons=())
        return
    people = item.waits_on(b.Party.PERSON)
    if item.stage is Stage.QUESTION:  # The answer may change all the rest.
        asked = [wait for wait in people if isinstance(wait.blocker, b.AwaitsAnswer)]
        yield action(Verb.ANSWER, asked, item.card or item.subject)
        return
    by_hand = [wait for wait in people if isinstance(wait.blocker, b.MergingOff | b.CannotMerge)]
    stuck = [wait for wait in people if wait not in by_hand] + [
        wait
        for wait in item.waits_on(b.Party.OPERATOR)
        if not isinstance(wait.blocker, b.OnHold) and now - wait.since > OPERATOR_PATIENCE
    ]
    if stuck:
        yield action(Verb.UNBLOCK, stuck)
    elif by_hand and by_hand == item.waits:
        yield action(Verb.MERGE, by_hand)
    elif (reviews := item.waits_on(b.Party.REVIEWER)) and not item.is_agents_turn:
        yield _review(action(Verb.REVIEW, reviews), reviews, item.subject)
    elif checks := _neglected_checks(item, now):
        yield action(Verb.CHECK_CI, checks)


def _neglected_checks(item: Item, now: datetime) -> list[Wait]:
    if item.holds:  # An incident is one action, however many checks it turns red.
        return []
    old = (wait for wait in item.waits_on(b.Party.CI) if now - wait.since > CI_SILENCE)
    return [w for w in old if not (item.is_agents_turn and isinstance(w.blocker, b.RedCheck))]


def _review(action: Action, waits: list[Wait], pull: Subject) -> Action:
    again = [wait for wait in waits if not isinstance(wait.blocker, b.NeedsApproval)]
    if not again:
        return action
    # After a request for changes, the reviewer's turn comes with the push that answers it.
    since = max(again[0].since, pull.pushed or again[0].since)
    verb = Verb.UPDATE if pull.authors_turn else Verb.RE_REVIEW
    return action.but(verb=verb, since=since, reasons=tuple(w.blocker for w in again))


def _count(items: Sequence[Item]) -> Unblocks:
    approved = sum(item.stage is Stage.APPROVED for item in items)
    pulls = sum(item.pull is not None for item in items)
    return Unblocks(approved, pulls - approved, len(items) - pulls)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def span(time: timedelta) -> str:
    """In its largest whole unit, such as "6 days"."""
    seconds = max(0, int(time.total_seconds()))
    for unit, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= length:
            return counted(seconds // length, unit)
    return counted(seconds, "second")
