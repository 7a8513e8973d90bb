"""The latest facts, and which of them each job needs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from policies.cards import Card, Column, Place
from policies.health.findings import Checkup
from policies.holds import Hold
from policies.jobs.work import Queued, Work
from policies.pulls import Abilities, Base, Breakage, Check, Merged, PullFacts, Results
from policies.retry import Retry
from policies.routing import card_job
from policies.sessions import ReviewChange
from policies.threads import Message, Thread
from policies.trust import Trust
from runner.store.jobs import Jobs


class Item(NamedTuple):
    """One thing to read: a thread's messages, or the state of its card or pull request."""

    thread: Thread
    part: Literal["state", "messages"]


@dataclass
class World:
    """Of cards and pull requests, only those that some job needs. None means deleted."""

    trust: Trust
    base: Base
    abilities: Abilities
    places: Mapping[str, Place]
    merged: tuple[Merged, ...] = ()
    base_checks: tuple[Check, ...] = ()
    base_breakages: tuple[Breakage, ...] = ()
    tested: dict[str, Results] = field(default_factory=dict)
    """The commits of the queue's batches."""
    override: Hold | None = None
    cards: dict[str, Card | None] = field(default_factory=dict)
    pulls: dict[str, PullFacts | None] = field(default_factory=dict)
    messages: dict[Thread, tuple[Message, ...]] = field(default_factory=dict)
    own_moves: dict[str, Column] = field(default_factory=dict)
    """Where the worker has just put cards, which saves reading the board to find out."""
    unreadable: dict[Item, Retry] = field(default_factory=dict)
    outage: Retry | None = None
    """Set while the board or the repository as a whole cannot be read."""
    health: Checkup | None = None

    def card(self, key: str) -> Card | None:
        if (card := self.cards.get(key)) is None:
            return None
        # Closing a card leaves no trace on those that depend on it, so its own reading counts.
        dependencies = tuple(
            each.but(open=other.open) if (other := self.cards.get(each.key)) else each
            for each in card.dependencies
        )
        # Without its rank, or each card that leaves a column would make all the others step.
        return card.but(place=Place(self.place(key).column), dependencies=dependencies)

    def place(self, key: str) -> Place:
        return self.places.get(key, Place(Column.OTHER))

    def pull(self, id: str | None) -> PullFacts | None:
        return self.pulls.get(id) if id else None

    def knows(self, item: Item) -> bool:
        if item.part == "messages":
            return item.thread in self.messages
        return item.thread.id in (self.cards if item.thread.kind == "card" else self.pulls)

    def keep_only(self, items: set[Item]) -> None:
        self.messages = {t: v for t, v in self.messages.items() if Item(t, "messages") in items}
        self.cards = {k: v for k, v in self.cards.items() if state_of("card", k) in items}
        self.pulls = {k: v for k, v in self.pulls.items() if state_of("pull", k) in items}

    def dependencies(self, key: str) -> list[str]:
        """This project's cards that it depends on, and what the open ones depend on in turn."""
        keys, open_keys = [], [key]
        for each in open_keys:
            card = self.card(each) if (read := self.cards.get(each)) and read.dependencies else None
            for dependency in card.dependencies if card else ():
                if dependency.here and dependency.key not in keys:
                    keys.append(dependency.key)
                    open_keys += [dependency.key] if dependency.open else []
        return keys

    def needed_by(self, work: Work, jobs: Jobs) -> Iterator[Item]:
        yield from (Item(thread, "messages") for thread in work.threads)
        pulls = [work.pull, work.stack.pull if work.stack else None]
        if isinstance(work.phase, Queued) and work.home.kind == "pull":
            pulls += [work.home.id] if isinstance(work.phase.task, ReviewChange) else []
        if work.name == card_job(work.home.id):
            keys = self.dependencies(work.home.id)
            yield from (state_of("card", key) for key in (work.home.id, *keys))
            pulls += [other.pull for key in keys if (other := jobs.work(card_job(key)))]
        yield from (state_of("pull", pull) for pull in pulls if pull)


def state_of(kind: Literal["card", "pull"], id: str) -> Item:
    return Item(Thread(kind, id), "state")
