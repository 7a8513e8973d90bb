"""What is in the worker's care, what each part of it waits for, and what waits for it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from policies import blockers as b
from policies.cards import Column
from policies.holds import Hold, Scope
from policies.threads import Thread
from policies.value import Value

CHAINED = b.WaitsForCard | b.BuiltOn
"""These only point at other work, which has reasons of its own."""
AGENTS_TURN = b.AgentAtWork | b.WaitsForSlot | b.UnderReview
DEEPEST_INDENT = 12


class Subject(Value):
    """An open card or pull request, as the worker last read it."""

    thread: Thread
    title: str = ""
    url: str = ""
    job: str = ""
    """Empty if it only matters because something depends on it."""
    column: Column | None = None
    needs: tuple[Thread, ...] = ()
    approved: bool = False
    pushed: datetime | None = None
    authors_turn: bool = False
    """It is a person's, and they have not pushed since changes were requested."""

    @property
    def ref(self) -> str:
        return ref(self.thread.id)


def ref(id: str) -> str:
    """As people write it: #41, SHOP-12 or acme/tools#3."""
    return f"#{id}" if id.isdigit() else id


def thread_named(name: str) -> Thread:
    kind, _, id = name.partition("-")
    return Thread("pull" if kind == "pull" else "card", id)


class Wait(Value):
    thread: Thread
    blocker: b.Blocker
    since: datetime

    @property
    def on(self) -> str:
        """On whom, by name where that is known."""
        if isinstance(self.blocker, CHAINED):
            return "other work"
        who = getattr(self.blocker, "who", "") if self.blocker.on is b.Party.REVIEWER else ""
        return who or self.blocker.on.value

    @property
    def is_on_people(self) -> bool:
        machines = (b.Party.CI, b.Party.WORKER)
        return self.blocker.on not in machines and not isinstance(self.blocker, CHAINED)


class Survey(Value):
    """What the worker leaves on record, so that a report needs to ask no service."""

    subjects: tuple[Subject, ...] = ()
    holds: tuple[Hold, ...] = ()


class Stage(StrEnum):
    """Coarse on purpose: it stays the same while checks and sessions come and go."""

    APPROVED = "approved"
    IN_REVIEW = "in review"
    QUESTION = "with a question"
    OPEN = "not approved"
    WITH_WORKER = "with the worker"
    WITH_PEOPLE = "not with the worker"


class Item:
    """One piece of work: a card with its pull request, or either on its own."""

    def __init__(self, subjects: list[Subject], waits: list[Wait]) -> None:
        self.card = next((each for each in subjects if each.thread.kind == "card"), None)
        self.pull = next((each for each in reversed(subjects) if each.thread.kind == "pull"), None)
        self.subject = self.pull or subjects[0]
        self.subjects = subjects
        # A card and its pull request often wait for the very same thing.
        oldest_first: dict[b.Blocker, Wait] = {}
        for wait in sorted(waits, key=lambda wait: wait.since):
            oldest_first.setdefault(wait.blocker, wait)
        self.waits = list(oldest_first.values())
        self.needs: list[Item] = []
        self.needed_by: list[Item] = []

    def waits_on(self, party: b.Party) -> list[Wait]:
        own = (wait for wait in self.waits if not isinstance(wait.blocker, CHAINED))
        return [wait for wait in own if wait.blocker.on is party]

    @property
    def holds(self) -> list[Hold]:
        return [wait.blocker.hold for wait in self.waits if isinstance(wait.blocker, b.OnHold)]

    @property
    def is_agents_turn(self) -> bool:
        busy = any(isinstance(wait.blocker, AGENTS_TURN) for wait in self.waits)
        return busy or any(hold.scope is Scope.SESSIONS for hold in self.holds)

    @cached_property
    def stage(self) -> Stage:
        if any(isinstance(wait.blocker, b.AwaitsAnswer) for wait in self.waits):
            return Stage.QUESTION
        if self.waits_on(b.Party.REVIEWER):
            return Stage.IN_REVIEW
        if self.pull and self.pull.approved:
            return Stage.APPROVED
        if not self.subject.job:
            return Stage.WITH_PEOPLE
        return Stage.OPEN if self.pull else Stage.WITH_WORKER


def items(subjects: Iterable[Subject], waits: Iterable[Wait]) -> list[Item]:
    """Linked by their dependencies. Whatever waits is among them, even if it was never read."""
    known = {subject.thread: subject for subject in subjects}
    waiting: defaultdict[Thread, list[Wait]] = defaultdict(list)
    for wait in waits:
        waiting[wait.thread].append(wait)
        known.setdefault(wait.thread, Subject(wait.thread, job=str(wait.thread)))
    groups: defaultdict[str, list[Subject]] = defaultdict(list)
    for subject in known.values():
        groups[subject.job or str(subject.thread)].append(subject)
    found = [
        Item(group, [wait for each in group for wait in waiting[each.thread]])
        for group in groups.values()
    ]
    by_thread = {subject.thread: item for item in found for subject in item.subjects}
    for item in found:
        threads = (thread for subject in item.subjects for thread in subject.needs)
        item.needs = list(dict.fromkeys(by_thread[t] for t in threads if t in by_thread))
        for needed in item.needs:
            needed.needed_by.append(item)
    return found


def above(start: Iterable[Item]) -> list[Item]:
    """These, and all that depends on them, directly or not."""
    return _reach(start, "needed_by")


def below(start: Iterable[Item]) -> list[Item]:
    """These, and all that they depend on, directly or not."""
    return _reach(start, "needs")


def _reach(start: Iterable[Item], link: str) -> list[Item]:
    found = list(start)
    seen = set(found)
    for item in found:
        new = [each for each in getattr(item, link) if each not in seen]
        seen.update(new)
        found += new
    return found


class Link(NamedTuple):
    item: Item
    depth: int
    under: Item | None

    @property
    def note(self) -> str:
        """The item's stage, and those of its dependencies that a tree cannot show."""
        others = ", ".join(each.subject.ref for each in self.item.needs if each is not self.under)
        return f"{self.item.stage}, needs {others}" if others else self.item.stage


def chains(all: Iterable[Item]) -> Iterator[Link]:
    """Each item in a chain once, under the last of those that it needs. Long chains come first."""
    shown = dict.fromkeys(all)
    linked = [item for item in shown if item.needs or any(e in shown for e in item.needed_by)]
    roots = sorted((item for item in linked if not item.needs), key=lambda r: -len(above([r])))
    drawn: set[Item] = set()
    for start in (*roots, *linked):  # What the roots do not reach is in a cycle, or above one.
        stack = [Link(start, 0, None)]
        while stack:
            item, depth, _ = link = stack.pop()
            if item not in drawn:
                drawn.add(item)
                yield link
                ready = (e for e in item.needed_by if e in shown and drawn.issuperset(e.needs))
                stack += reversed([Link(each, depth + 1, item) for each in ready])


def drawing(links: list[Link]) -> list[str]:
    """The lines of a tree that go before each link's text."""
    last = {link.under: link.item for link in links}
    rails: dict[Item | None, str] = {}
    lines = []
    for item, depth, under in links:
        corner, rail = ("└─ ", "   ") if last[under] is item else ("├─ ", "│  ")
        lines.append(rails[under] + corner if under else "")
        rails[item] = rails[under] + (rail if depth < DEEPEST_INDENT else "") if under else ""
    return lines
