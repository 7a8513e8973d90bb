"""What the queue remembers: the CI runs that still say something, and this repository's record."""

import math
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import reduce

from policies.queue.clues import Clues, Tally, folders_of, named_in
from policies.value import Value

MOST_RESULTS = 200


class Entry(Value):
    """A pull request that passed the gate and waits to land."""

    id: str
    urgent: bool = False
    needs: frozenset[str] = frozenset()  # go earlier in the same run; one not queued has landed
    apart: frozenset[str] = frozenset()  # conflict with it in git; either side may say so
    green_on_tip: bool = False  # its own green head contains the base
    scopes: frozenset[str] = frozenset()
    paths: frozenset[str] = frozenset()


class Run(Value):
    """One CI run, restated against the base whenever that moves."""

    number: int
    members: tuple[str, ...]  # not yet landed, in merge order; none is the base alone
    started: datetime
    passed: bool | None = None  # None while running
    on_tip: bool = True  # its tree holds all of the base, so it may land
    void: bool = False  # overtaken while running: it only waits to be cancelled
    blameless: bool = False  # built on a red base, so a failure says nothing
    doubted: bool = False  # it lacks what may have been a fix of the base
    named: tuple[str, ...] = ()  # whom its failure log points at
    unnamed: int = 0  # how many other members it had then
    folders: tuple[tuple[str, tuple[str, ...]], ...] = ()  # where each member of a red run works


class RedBase(Value):
    retested: datetime  # when the base alone was last started
    tried: tuple[str, ...] = ()  # as its fix, the latest last
    tried_since_retest: bool = False


class Ledger(Value):
    runs: tuple[Run, ...] = ()
    last_number: int = 0
    healthy_at: datetime | None = None  # the start of the newest run that passed
    tip_passed: bool = False  # the base is a tree that the queue saw pass
    red_base: RedBase | None = None
    culprits: Tally = Tally()  # ejected, against landed
    relapses: Tally = Tally()  # the same, of those that had passed in a run that could not land
    flaky: Tally = Tally()  # runs that failed for nothing, against runs that passed
    clues: Clues = Clues()

    @property
    def base_is_red(self) -> bool:
        return self.red_base is not None

    @property
    def running(self) -> list[Run]:
        return [run for run in self.runs if run.passed is None]

    @property
    def reds(self) -> list[Run]:
        return [run for run in self.runs if run.passed is False]

    @property
    def riders(self) -> set[str]:
        """Those that passed but have not landed. They ride along with others until they do."""
        return {id for run in self.runs if run.passed for id in run.members}

    @property
    def odds_of_relapse(self) -> float:
        """That a rider is bad after all, because it clashes with what landed in its place."""
        return self.relapses.odds(prior=1 / 1000, weight=200)

    @property
    def odds_of_bad(self) -> float:
        """Low at first, since whatever is queued has passed CI on its own branch."""
        # Culprits are slower to leave than the good to land, so those still at large count too.
        at_large, seen = 0, set[str]()
        for run in sorted(self.reds, key=lambda run: len(run.members)):
            if seen.isdisjoint(run.members):
                at_large += 1
                seen.update(run.members)
        return self.culprits.plus(yes=max(0, at_large - 1)).odds(prior=1 / 60, weight=30)

    @property
    def flake_rate(self) -> float:
        odds = self.flaky.odds(prior=1 / 50, weight=50)
        return odds / (1 + odds)

    def vouched_for(self, run: Run) -> bool:
        """Whether CI has passed anything that started with this run or after it."""
        return self.healthy_at is not None and run.started <= self.healthy_at

    def depth(self, members: Iterable[str]) -> int:
        """The most red runs that any of them is in."""
        reds = self.reds
        return max((sum(id in run.members for run in reds) for id in members), default=0)

    def flakes(self, members: Iterable[str]) -> tuple[int, ...]:
        """The red runs that landing these would prove to be flakes."""
        landing = set(members)
        return tuple(r.number for r in self.reds if not r.doubted and landing.issuperset(r.members))

    def rounds_until(self, position: int, slots: int) -> float:
        """About how many CI durations pass until that waiting entry lands; the first is 1."""
        bad = self.odds_of_bad / (1 + self.odds_of_bad)
        bits = -bad * math.log2(bad) - (1 - bad) * math.log2(1 - bad)
        # A run answers at most one yes-or-no question, and in practice nine tenths of one.
        return 1 + max(0, position - 1) * bits / 0.9 / slots

    def started(self, members: Sequence[str], now: datetime) -> "Ledger":
        run = Run(self.last_number + 1, tuple(members), now, blameless=self.base_is_red)
        red = self.red_base
        if red and members:
            others = (id for id in red.tried if id != members[-1])
            red = red.but(tried=(*others, members[-1]), tried_since_retest=True)
        elif red:
            red = red.but(retested=now, tried_since_retest=False)
        return self.but(runs=(*self.runs, run), last_number=run.number, red_base=red)

    def ended(
        self, number: int, passed: bool, now: datetime, log: str = "", entries: Sequence[Entry] = ()
    ) -> "Ledger":
        run = next((run for run in self.running if run.number == number), None)
        if run is None:
            return self
        if run.void:
            return self.dropped(number)
        if not run.members:
            return self.dropped(number)._base_tested(run, passed)
        ids = set(run.members)
        members = [entry for entry in entries if entry.id in ids]
        return self._passed(run, members) if passed else self._failed(run, members, log)

    def dropped(self, number: int) -> "Ledger":
        """Cancelled, never answered or not buildable: nobody is blamed."""
        return self._revised(lambda run: None if run.number == number else run)

    def landed(self, members: Sequence[str], now: datetime) -> "Ledger":
        """The base moved to a run that passed, or to one entry's own green head."""
        gone = set(members)

        def restated(run: Run) -> Run | None:
            rest = tuple(id for id in run.members if id not in gone)
            if not rest:
                return _overtaken(run.but(members=()))
            return run.but(members=rest, on_tip=run.on_tip and gone.issubset(run.members))

        rode = {id for run in self.runs if run.passed and not run.on_tip for id in run.members}
        by_run = any(run.passed and gone == set(run.members) for run in self.runs)
        ledger = self if by_run else self._perhaps_fixed_by(members).but(healthy_at=now)
        return ledger._revised(restated).but(
            tip_passed=True,
            red_base=None,
            culprits=self.culprits.plus(no=len(gone)),
            relapses=self.relapses.plus(no=len(gone & rode)),
            flaky=self.flaky.plus(yes=len(self.flakes(members))),
        )

    def left(self, id: str) -> "Ledger":
        """It changed or was withdrawn, so the runs that held it say nothing any more."""

        def without(run: Run) -> Run | None:
            if id not in run.members:
                return run
            return _overtaken(run.but(members=tuple(m for m in run.members if m != id)))

        red = self.red_base
        red = red and red.but(tried=tuple(other for other in red.tried if other != id))
        return self._revised(without).but(red_base=red)

    def only(self, queued: set[str]) -> "Ledger":
        """All others have left."""
        known = {id for run in self.runs for id in run.members}
        known.update(self.red_base.tried if self.red_base else ())
        return reduce(Ledger.left, sorted(known - queued), self)

    def ejected(self, id: str) -> "Ledger":
        reds, clues = [run for run in self.reds if id in run.members], self.clues
        # Its runs fail alike, so their logs are one clue and not several.
        if telling := [run for run in reds if run.named]:
            clues = clues.after_log(right=id in telling[-1].named)
        if reds:
            clues = clues.after_changes(dict(reds[-1].folders).get(id, ()), bad=True)
        return self.left(id).but(
            culprits=self.culprits.plus(yes=1),
            relapses=self.relapses.plus(yes=id in self.riders),
            clues=clues,
        )

    def base_moved(self, now: datetime) -> "Ledger":
        """Somebody else pushed, which may have broken the base or fixed it."""

        def outdated(run: Run) -> Run | None:
            stands = run.passed is not None and self.vouched_for(run)
            return run.but(on_tip=False) if stands else _overtaken(run)

        return self._revised(outdated).but(tip_passed=False, red_base=None)

    def _passed(self, run: Run, members: Sequence[Entry]) -> "Ledger":
        may_fix = not self.tip_passed or any(e.urgent or e.green_on_tip for e in members)
        ledger = self._perhaps_fixed_by(run.members) if may_fix else self
        counted = self.riders
        folders = [
            f for e in members if e.paths and e.id not in counted for f in folders_of(e.paths)
        ]
        return (
            ledger._healthy(run)
            ._with_result(run.but(passed=True))
            .but(clues=self.clues.after_changes(folders, bad=False))
        )

    def _failed(self, run: Run, members: Sequence[Entry], log: str) -> "Ledger":
        if run.blameless:
            return self.dropped(run.number)
        named = named_in(log, {entry.id: entry.paths for entry in members})
        folders = tuple((entry.id, folders_of(entry.paths)) for entry in members if entry.paths)
        red = run.but(passed=False, named=named, unnamed=len(members) - len(named), folders=folders)
        return self._with_result(red)

    def _base_tested(self, test: Run, passed: bool) -> "Ledger":
        if passed:
            return self._healthy(test).but(tip_passed=True, red_base=None)

        def excused(run: Run) -> Run | None:
            if run.passed is None:
                return run.but(blameless=True)
            return run if self.vouched_for(run) else None

        red = self.red_base or RedBase(test.started)
        return self._revised(excused).but(tip_passed=False, red_base=red)

    def _healthy(self, run: Run) -> "Ledger":
        at = max(run.started, self.healthy_at or run.started)
        return self.but(healthy_at=at, flaky=self.flaky.plus(no=1))

    def _perhaps_fixed_by(self, fix: Sequence[str]) -> "Ledger":
        """Recent runs without these may have failed for want of them. That excuse works once."""
        excused = [set(run.members) for run in self.reds if run.doubted]

        def doubted(run: Run) -> Run:
            stands = self.vouched_for(run) or set(fix).issubset(run.members)
            if stands or any(earlier.issuperset(run.members) for earlier in excused):
                return run
            return run.but(doubted=True)

        return self._revised(doubted)

    def _with_result(self, result: Run) -> "Ledger":
        others = [run for run in self.runs if run.passed is not None]
        forgotten = {run.number for run in others[: 1 - MOST_RESULTS]}
        runs = (result if run.number == result.number else run for run in self.runs)
        return self.but(runs=tuple(run for run in runs if run.number not in forgotten))

    def _revised(self, change: Callable[[Run], Run | None]) -> "Ledger":
        return self.but(runs=tuple(filter(None, map(change, self.runs))))


def _overtaken(run: Run) -> Run | None:
    """A result is forgotten; a run under way keeps its slot until the caller cancels it."""
    return run.but(void=True, on_tip=False) if run.passed is None else None
