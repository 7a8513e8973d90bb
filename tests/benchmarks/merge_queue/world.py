"""A repository with simulated CI. It alone knows who is bad, and it audits every move."""

import random
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import accumulate

from policies.queue.choosing import Cancel, Eject, Land, Start, next_deadline
from policies.queue.clues import Tally
from policies.queue.ledger import Entry, Ledger

CI_TIME = timedelta(minutes=30)
EPOCH = datetime(2030, 1, 1, tzinfo=UTC)
FOLDERS = ("docs", "web", "core")
WHERE_BAD, WHERE_GOOD = (0.25, 0.35, 0.40), (0.62, 0.30, 0.08)
LOG_NAMES_A_FILE, LOG_IS_RIGHT = 0.6, 0.8


@dataclass(frozen=True)
class Workload:
    slots: int = 4
    bad: float = 0.05
    flake: float = 0.02
    pulls: int = 1200
    per_hour: float | None = None  # random arrivals; otherwise the queue is kept saturated
    depth: int = 400  # the most that are queued at once
    clues: str | None = None  # "true" or "false"
    clash: float = 0  # the share that fail together with a recent one
    outage: timedelta = timedelta(0)  # every run fails for this long each day


@dataclass(frozen=True)
class Pull:
    entry: Entry
    bad: bool = False
    clashes: frozenset[str] = frozenset()
    arrives: datetime = EPOCH
    log: str | None = None  # when it breaks a run, the log is "right", "wrong" or names nobody


class World:
    def __init__(self, pulls, slots, ledger=None, flake=0, outage=timedelta(0), depth=400, seed=0):
        self.pulls = {pull.entry.id: pull for pull in pulls}
        self.coming = list(reversed(pulls))
        self.slots, self.flake, self.outage, self.depth = slots, flake, outage, depth
        self.dice = random.Random(f"ci {seed}")
        self.ledger = ledger or Ledger()
        self.now = EPOCH
        self.queue = {}
        self.base = frozenset()
        self.trees = {}  # by run: the base that it was built on, and its members
        self.results = {}  # by run: whether it passes, and its log
        self.landings = []  # when, and after what wait
        self.ejected, self.innocent = [], []

    def culprits(self, members):
        def breaks(pull):
            return pull.bad or any(id in self.base or id in members for id in pull.clashes)

        return [id for id in members if breaks(self.pulls[id])]

    def outcome(self, members):
        culprits = self.culprits(members)
        flakes, names, pick = (self.dice.random() for _ in range(3))
        down = timedelta(0) <= (self.now - EPOCH) % timedelta(days=1) - 8 * CI_TIME < self.outage
        named = None
        if culprits and (log := self.pulls[culprits[0]].log):
            others = [id for id in members if id != culprits[0]] or members
            # Right or wrong, the next log of this failure says the same if it can.
            decoy = min(others, key=lambda id: hash((int(id), int(culprits[0]))))
            named = culprits[0] if log == "right" else decoy
        elif members and not culprits and names < LOG_NAMES_A_FILE:
            named = members[int(pick * len(members))]
        passes = not (culprits or down or flakes < self.flake)
        return passes, f"error in change{named}.py:7" if named else "error"

    def apply(self, move):
        match move:
            case Start(members):
                assert len(self.ledger.running) < self.slots, "no free slot"
                self.ledger = self.ledger.started(members, self.now)
                self.trees[self.ledger.last_number] = (self.base, members)
                self.results[self.ledger.last_number] = self.outcome(members)
            case Land(members, run):
                if run is None:
                    assert self.queue[members[0]].green_on_tip
                else:
                    base, tested = self.trees[run]
                    assert self.results[run][0], "the run did not pass"
                    assert base.union(tested) == self.base.union(members), "another tree passed"
                assert not self.culprits(members), "the base broke"
                self.ledger = self.ledger.landed(members, self.now)
                self.base = self.base.union(members)
                for id in members:
                    del self.queue[id]
                    self.landings.append((self.now, self.now - self.pulls[id].arrives))
            case Eject(id):
                self.ledger = self.ledger.ejected(id)
                del self.queue[id]
                self.ejected.append(id)
                self.innocent += [] if self.culprits([id]) else [id]
            case Cancel(run):
                self.ledger = self.ledger.dropped(run)

    def finish(self, run):
        passes, log = self.results[run.number]
        entries = [self.queue[id] for id in run.members if id in self.queue]
        self.ledger = self.ledger.ended(run.number, passes, self.now, log, entries)

    def decide(self, policy):
        """Admit whoever has arrived, and do all that the policy wants done now."""
        while True:
            while self.coming and len(self.queue) < self.depth:
                if self.coming[-1].arrives > self.now:
                    break
                entry = self.coming.pop().entry
                self.queue[entry.id] = entry
            move = policy(self.ledger, list(self.queue.values()), self.slots, self.now, CI_TIME)
            if move is None:
                return
            self.apply(move)

    def wait(self):
        times = [run.started + CI_TIME for run in self.ledger.running]
        times += filter(None, [next_deadline(self.ledger, CI_TIME)])
        times += [pull.arrives for pull in self.coming[-1:] if pull.arrives > self.now]
        assert times, "the queue is stuck"
        self.now = min(times)
        assert self.now < EPOCH + 40 * CI_TIME * len(self.pulls), "the queue goes in circles"
        for run in self.ledger.running:
            if run.started + CI_TIME <= self.now:
                self.finish(run)

    def play(self, policy, to_the_end=True):
        self.decide(policy)
        while self.coming or (to_the_end and self.queue):
            self.wait()
            self.decide(policy)
        return self


def world_of(load, seed):
    pulls, past = _sample(replace(load, slots=0), seed)
    return World(pulls, load.slots, past, load.flake, load.outage, load.depth, seed)


@lru_cache(maxsize=8)
def _sample(load, seed):
    """A seed gives every policy the same pull requests and the same sampled past."""
    dice = random.Random(f"pulls {seed}")
    bad = [dice.random() < load.bad for _ in range(load.pulls)]
    past_bad = sum(dice.random() < load.bad for _ in range(100))
    past_flakes = sum(dice.random() < load.flake for _ in range(100))
    clashes = [set() for _ in bad]
    for n in range(20, load.pulls):
        if dice.random() < load.clash:
            other = n - dice.randint(1, 20)
            clashes[n].add(str(other))
            clashes[other].add(str(n))
    hours = accumulate(dice.expovariate(load.per_hour) if load.per_hour else 0 for _ in bad)
    pulls = []
    for n, hour in enumerate(list(hours)):
        paths, log = frozenset(), None
        if load.clues:
            true = load.clues == "true"
            (folder,) = dice.choices(FOLDERS, WHERE_BAD if bad[n] and true else WHERE_GOOD)
            paths = frozenset([f"{folder}/change{n}.py"])
            if dice.random() < LOG_NAMES_A_FILE:
                log = "right" if true and dice.random() < LOG_IS_RIGHT else "wrong"
        arrives = EPOCH + timedelta(hours=hour)
        pulls.append(Pull(Entry(str(n), paths=paths), bad[n], frozenset(clashes[n]), arrives, log))
    past = Ledger(
        tip_passed=True,
        culprits=Tally(past_bad, 100 - past_bad),
        flaky=Tally(past_flakes, 100 - past_flakes),
    )
    return pulls, past


@dataclass(frozen=True)
class Score:
    per_8h: float  # landed in eight hours
    innocent: float  # ejected, per 1,000 settled
    median_wait: float  # minutes; these two mean nothing in a saturated queue
    long_wait: float  # the 95th percentile


def measure(make_policy, load, seeds):
    """Pooled over the seeds. Throughput leaves out the first tenth of the time."""
    landed, time, innocent, settled, waits = 0, timedelta(0), 0, 0, []
    for seed in seeds:
        world = world_of(load, seed).play(make_policy(), to_the_end=bool(load.per_hour))
        warm = EPOCH + (world.now - EPOCH) // CI_TIME // 10 * CI_TIME
        landed += sum(when > warm for when, _ in world.landings)
        time += world.now - warm
        innocent += len(world.innocent)
        settled += len(world.landings) + len(world.ejected)
        waits += [wait / timedelta(minutes=1) for _, wait in world.landings]
    waits.sort()
    per_8h = landed * (timedelta(hours=8) / time)
    return Score(
        per_8h, 1000 * innocent / settled, waits[len(waits) // 2], waits[len(waits) * 95 // 100]
    )
