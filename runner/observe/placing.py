"""Knowing where each card stands. The whole board is by far the dearest thing to read."""

from collections.abc import Iterable, Mapping
from datetime import timedelta

from policies import routing
from policies.cards import Card, Column, Place
from policies.jobs.work import Work
from policies.threads import Thread
from runner import clock
from runner.observe.world import World
from runner.project import Project
from runner.store.jobs import Jobs
from runner.store.tables import Kind

REST_FACTOR = 200
LONGEST_REST = timedelta(minutes=10)
"""A resync skips a board that was slow to read, for so many times as long as that took."""


class Placer:
    def __init__(self, project: Project, world: World, jobs: Jobs) -> None:
        self._board, self._world, self._jobs = project.board, world, jobs
        self._moves: dict[str, str] = {}
        self._moved: frozenset[str] = frozenset()
        self._rests_until = clock.now()

    @property
    def lost_track(self) -> bool:
        """Whether a card has moved, and only the whole board can tell where."""
        return bool(self._moved)

    @property
    def has_rested(self) -> bool:
        return clock.now() >= self._rests_until

    def note(self, card: Card) -> None:
        """After each reading of a card."""
        world, key = self._world, card.key
        if self._moves.get(key) == card.move:
            return
        self._moves[key] = card.move
        own = world.own_moves.pop(key, None)
        to = (own if card.moved_by == world.trust.me else None) or card.moved_to
        if to is None:
            self._moved |= {key}
            return
        if to is not world.place(key).column:
            world.places = {**world.places, key: Place(to, len(world.places))}
        self.take_up([key])

    async def read_board(self) -> set[str]:
        """Returns the cards that changed columns, and whose own reading does not show that yet."""
        world, moved, began = self._world, self._moved, clock.now()
        earlier, world.places = world.places, await self._board.cards()
        self._moved -= moved
        if self._board.announces_moves:
            self._rests_until = began + min((clock.now() - began) * REST_FACTOR, LONGEST_REST)
        changed = {key for key, _ in _columns(earlier) ^ _columns(world.places)}
        self.take_up(changed | moved)
        for key in changed:
            self._jobs.wake(Thread("card", key))
        return changed - moved

    def take_up(self, keys: Iterable[str]) -> None:
        """Give a job to each of these cards that may be the worker's."""
        for key in keys:
            if self._world.place(key).column in (Column.AI, Column.IN_PROGRESS):
                name = routing.card_job(key)
                self._jobs.ensure(name, Kind.CARD, Work(Thread("card", key), name))

    def forget_unwatched(self) -> None:
        self._moves = {key: move for key, move in self._moves.items() if key in self._world.cards}


def _columns(places: Mapping[str, Place]) -> set[tuple[str, Column]]:
    return {(key, p.column) for key, p in places.items() if p.column is not Column.OTHER}
