"""What to put in the next run: a question to which CI's answer is hardest to guess."""

from collections.abc import Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from policies.queue.belief import Belief, priors
from policies.queue.ledger import Entry, Ledger

EVEN = 0.52  # the chance of green at which a run that can flake tells most
SAFE = 0.9  # the chance to aim for when slots are plenty
URGENT = 0.8
WORTH_STACKING_ON = 0.65
SUSPECT = 0.3  # an entry of a red run that is less likely than this to be good
LOOK_AHEAD = 30  # entries passed over as too risky before a batch is closed


class Picture:
    """The queue as one decision sees it."""

    def __init__(self, ledger: Ledger, queue: Mapping[str, Entry]):
        self.queue = queue
        self.running = ledger.running
        self.reds = [run for run in ledger.reds if all(id in queue for id in run.members)]
        self.passed = {id for run in ledger.runs if run.passed for id in run.members}
        self.busy = {id for run in self.running for id in run.members}
        self.accused = {id for run in self.reds for id in run.members}
        prior = priors(ledger, queue, self.reds, self.passed)
        self.belief = Belief(prior, self.reds, ledger.flake_rate)
        self.suspects = {id for id in self.accused if self.belief.good(id) < SUSPECT}


def in_order(entries: Sequence[Entry]) -> dict[str, Entry]:
    """Urgent first, then oldest first; what an entry needs goes just ahead of it."""
    queue = {entry.id: entry for entry in entries if entry.urgent}
    queue.update({entry.id: entry for entry in entries})
    if not any(entry.needs for entry in entries):
        return queue
    ordered: dict[str, Entry] = {}
    for id in queue:
        if id not in ordered:
            ordered.update({each: queue[each] for each in with_needs(id, queue, ordered)})
    return ordered | queue


def with_needs(id: str, queue: Mapping[str, Entry], met: Mapping[str, Entry]) -> tuple[str, ...]:
    """The entry after all that it needs beyond `met`; nothing if the needs form a circle."""
    graph: dict[str, list[str]] = {}
    todo = [id]
    while todo:
        if (each := todo.pop()) not in graph:
            graph[each] = sorted(n for n in queue[each].needs if n in queue and n not in met)
            todo += graph[each]
    try:
        return tuple(TopologicalSorter(graph).static_order())
    except CycleError:
        return ()


class Batch:
    """Entries that can be merged in this order."""

    def __init__(self, queue: Mapping[str, Entry]):
        self.members: dict[str, None] = {}
        self._queue = queue
        self._barred: set[str] = set()

    def fits(self, id: str) -> bool:
        entry = self._queue[id]
        if id in self.members or id in self._barred:
            return False
        conflicts = any(other in self.members for other in entry.apart)
        return not conflicts and all(n in self.members or n not in self._queue for n in entry.needs)

    def add(self, id: str) -> None:
        self.members[id] = None
        self._barred |= self._queue[id].apart

    def extend(self, ids: Iterable[str]) -> "Batch":
        for id in filter(self.fits, ids):
            self.add(id)
        return self


def next_batch(picture: Picture, free: int, convicted: set[str]) -> tuple[str, ...]:
    """The members for one of the free slots, if any are worth a run. It uses up the picture."""
    queue, belief, passed = picture.queue, picture.belief, picture.passed
    stacks = [
        run.members
        for run in picture.running
        if picture.suspects.isdisjoint(run.members)
        and belief.all_good(run.members) >= WORTH_STACKING_ON
    ]
    for id in sorted(picture.busy - picture.suspects):
        belief.assume_good(id)
    riders = [id for id in queue if id in passed and id not in picture.suspects]
    waiting, load = _waiting(picture, free, convicted)
    goal = EVEN if free == 1 else min(SAFE, max(EVEN, 1 - load))

    batch = Batch(queue).extend(max(stacks, key=len, default=()) if load < 0.5 else ())
    green, news, skipped = 1.0, False, 0
    for id in filter(batch.fits, riders + waiting):
        good = belief.good(id)
        first = not batch.members or (not news and id not in passed and green > goal)
        # Half of its risk counts, so that the batch ends as near to the goal as it can.
        if first or (green * (1 + good) / 2 >= goal and not _repeats(belief, batch, id)):
            batch.add(id)
            belief.assume_good(id)
            green *= good
            news = news or id not in passed
            if queue[id].urgent and id not in passed:
                goal = max(goal, URGENT)
        elif (skipped := skipped + 1) > LOOK_AHEAD:
            break
    under_way = any(r.on_tip and batch.members.keys() <= set(r.members) for r in picture.running)
    return () if under_way else tuple(batch.members)


def _waiting(picture: Picture, free: int, convicted: set[str]) -> tuple[list[str], float]:
    """Who may join a run, best first, and the culprits expected among them per slot, up to 1."""
    queue, belief = picture.queue, picture.belief
    taken = picture.busy | picture.passed | convicted | picture.suspects
    waiting = [id for id in queue if id not in taken]
    # Two runs that search one red batch tell less than two that have nothing in common.
    on_trial = picture.busy - picture.passed
    searched = {i for r in picture.reds if not on_trial.isdisjoint(r.members) for i in r.members}
    apart = [id for id in waiting if id not in searched or queue[id].urgent]
    if _load(belief, apart, free) >= 1:
        return _related_first(picture, apart), 1
    # What is left of a red batch is guilty if the running part passes: that run will tell.
    waiting = [id for id in waiting if id not in searched or belief.good(id) >= SUSPECT]
    return _related_first(picture, waiting), _load(belief, waiting, free)


def _load(belief: Belief, ids: Iterable[str], free: int) -> float:
    load = 0.0
    for id in ids:
        if (load := load + (1 - belief.good(id)) / free) >= 1:
            return 1
    return load


def _related_first(picture: Picture, ids: list[str]) -> list[str]:
    """Untried entries are alike to the search, so those in the first one's scopes go ahead."""
    queue = picture.queue
    scopes = queue[ids[0]].scopes if ids else None
    if not scopes:
        return ids
    pressing = picture.accused | {id for id in ids if queue[id].urgent}
    return sorted(ids, key=lambda id: id not in pressing and scopes.isdisjoint(queue[id].scopes))


def _repeats(belief: Belief, batch: Batch, id: str) -> bool:
    """Whether adding it would rebuild a red run that the belief knows nothing of."""
    return any(id in red and red - {id} <= batch.members.keys() for red in belief.unweighed)
