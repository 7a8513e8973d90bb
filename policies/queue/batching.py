"""What to put in the next run: a question to which CI's answer is hardest to guess."""

from collections import Counter
from collections.abc import Iterable, Sequence

from policies.queue.belief import Belief, priors
from policies.queue.ledger import Ledger
from policies.queue.order import Batch, Queue

# Chances of green that a run aims for.
EVEN = 0.52  # where a run that can flake tells most
URGENT = 0.8
SAFE = 0.9  # with slots to spare

WORTH_STACKING_ON = 0.65  # the chance of green of a run under way
SUSPECT = 0.3  # the chance of being good under which a member of a red run is tested alone
JINXED = 6  # red runs after which a rider no longer goes with untested entries
LOOK_AHEAD = 30  # entries passed over as too risky before a batch is closed


class Picture:
    """The queue as one decision sees it."""

    def __init__(self, ledger: Ledger, queue: Queue):
        self.queue = queue
        self.running = ledger.running
        self.reds = [run for run in ledger.reds if all(id in queue for id in run.members)]
        self.riders = ledger.riders
        self.busy = {id for run in self.running for id in run.members}
        self.depth = Counter(id for run in self.reds for id in run.members)
        # Riders are in every run, so weighing them would tie all the searches into one sum.
        held = [frozenset(run.members) for run in self.reds]
        blamed = [members - self.riders or members for members in held]
        self.belief = Belief(priors(ledger, queue), blamed, ledger.flake_rate)
        self.suspects = {id for id in self.depth if self.belief.good(id) < SUSPECT}


def next_batch(picture: Picture, free: int) -> tuple[str, ...]:
    """The members for one of the free slots; none if no batch is worth a run."""
    queue = picture.queue
    belief = picture.belief.supposing(sorted(picture.busy - picture.suspects))
    riders = [id for id in queue if id in picture.riders and id not in picture.suspects]
    jinxed = [id for id in riders if picture.depth[id] >= JINXED]
    riders = [id for id in riders if picture.depth[id] < JINXED]
    retrial = _filled(Batch(queue), jinxed, picture, belief, EVEN)
    if retrial and picture.busy.isdisjoint(jinxed):
        return retrial
    waiting, load = _waiting(picture, belief, free)
    goal = EVEN if free == 1 else min(SAFE, max(EVEN, 1 - load))
    batch = Batch(queue).extend(_stack(picture) if load < 0.5 else ())
    members = _filled(batch, riders + waiting, picture, belief, goal)
    if any(run.on_tip and set(members) <= set(run.members) for run in picture.running):
        # Nothing new fits beside those, but what conflicts with them can have a run of its own.
        return _filled(Batch(queue), waiting, picture, belief, goal)
    return members


def _filled(
    batch: Batch, candidates: Sequence[str], picture: Picture, belief: Belief, goal: float
) -> tuple[str, ...]:
    """Add candidates in their order while the chance of green stays near the goal."""
    belief = belief.supposing(batch.members)
    green, only_riders, skipped = 1.0, True, 0
    for id in filter(batch.fits, candidates):
        good, rides = belief.good(id), id in picture.riders
        first = not batch.members or (only_riders and not rides and green > goal)
        # Half of its risk counts, so that the batch may end on either side of the goal.
        if first or (green * (1 + good) / 2 >= goal and not belief.ignores(batch.members, id)):
            batch.add(id)
            green *= belief.suppose(id)
            only_riders = only_riders and rides
            if picture.queue[id].urgent and not rides:
                goal = max(goal, URGENT)
        elif (skipped := skipped + 1) > LOOK_AHEAD:
            break
    return tuple(batch.members)


def _stack(picture: Picture) -> tuple[str, ...]:
    """The largest run under way that will probably pass. One built on it can land after it."""
    likely = [
        run.members
        for run in picture.running
        if picture.suspects.isdisjoint(run.members)
        and picture.belief.all_good(run.members) >= WORTH_STACKING_ON
    ]
    return max(likely, key=len, default=())


def _waiting(picture: Picture, belief: Belief, free: int) -> tuple[list[str], float]:
    """Who may join a run, best first, and the culprits expected among them per free slot."""
    taken = picture.busy | picture.riders | picture.suspects
    waiting = [id for id in picture.queue if id not in taken]
    on_trial = picture.busy - picture.riders
    searched = {i for r in picture.reds if not on_trial.isdisjoint(r.members) for i in r.members}
    # Two runs that search one red batch tell less than two that have nothing in common,
    # so a second one joins a search only when there is too little else to do.
    others = [id for id in waiting if id not in searched or picture.queue[id].urgent]
    if _load(belief, others, free) < 1:
        # If the run under way passes, it has shown that the doubtful rest is to blame.
        others = [id for id in waiting if id not in searched or belief.good(id) >= SUSPECT]
    return _related_first(picture, others), _load(belief, others, free)


def _load(belief: Belief, ids: Iterable[str], free: int) -> float:
    """The culprits expected per free slot, counted no further than 1."""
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
    pressing = {id for id in ids if queue[id].urgent or id in picture.depth}
    return sorted(ids, key=lambda id: id not in pressing and scopes.isdisjoint(queue[id].scopes))
