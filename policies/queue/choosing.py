"""The queue's next move. The caller applies it to the ledger and asks again until there is none."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from policies.queue.batching import Picture, next_batch
from policies.queue.ledger import Entry, Ledger, RedBase, Run
from policies.queue.order import Queue, in_order, mergeable, with_needs
from policies.value import Value

# The chance of being good at which an entry is ejected. A short queue can afford another run.
DOUBT, DOUBT_IF_SHORT = 0.01, 0.002
SHORT = 4  # entries per slot
HOPELESS = 0.1  # the chance of green under which a batch is cancelled
# Red runs in a row after which the base is tested alone.
STREAK, STREAK_IF_UNTESTED = 8, 4


class Start(Value):
    members: tuple[str, ...]  # in merge order; none is the base alone


class Land(Value):
    members: tuple[str, ...]
    run: int | None  # None: by its own green head


class Eject(Value):
    id: str
    runs: tuple[int, ...]  # the red runs in which nothing else is left to blame


class Cancel(Value):
    run: int


Move = Start | Land | Eject | Cancel


def next_move(
    ledger: Ledger, entries: Sequence[Entry], slots: int, now: datetime, ci_time: timedelta
) -> Move | None:
    """`entries` come oldest first."""
    queue = in_order(entries)
    if move := _cancel_useless(ledger, queue) or _land(ledger, queue):
        return move
    free = slots - len(ledger.running)
    if ledger.red_base:
        return _mend(ledger, ledger.red_base, queue, now, ci_time) if free > 0 else None
    picture = Picture(ledger, queue)
    doubt = DOUBT if len(queue) > SHORT * slots else DOUBT_IF_SHORT
    verdict = _eject(ledger, picture, doubt) or _cancel_hopeless(picture, now)
    return verdict or (_start(ledger, picture, free, doubt) if free > 0 else None)


def next_deadline(ledger: Ledger, ci_time: timedelta) -> datetime | None:
    """When time alone changes the answer: a red base falls due for its next test."""
    if ledger.red_base and not ledger.running:
        return ledger.red_base.retested + ci_time
    return None


def _cancel_useless(ledger: Ledger, queue: Queue) -> Cancel | None:
    for run in ledger.running:
        tells_nothing = not run.on_tip and ledger.riders.issuperset(run.members)
        if run.void or tells_nothing or not all(id in queue for id in run.members):
            return Cancel(run.number)
    return None


def _cancel_hopeless(picture: Picture, now: datetime) -> Cancel | None:
    for run in picture.running:
        chosen_earlier = run.started < now and len(run.members) > 1
        if chosen_earlier and picture.belief.all_good(run.members) < HOPELESS:
            return Cancel(run.number)
    return None


def _land(ledger: Ledger, queue: Queue) -> Land | None:
    greens = [r for r in ledger.runs if r.passed and r.on_tip and mergeable(r.members, queue)]
    if greens:
        best = max(greens, key=lambda r: (any(queue[i].urgent for i in r.members), len(r.members)))
        return Land(best.members, best.number)
    # Landing one alone would cost a run under way its own chance to land.
    patient = not ledger.base_is_red and any(r.on_tip and r.members for r in ledger.running)
    for entry in queue.values():
        if entry.green_on_tip and (entry.urgent or not patient) and mergeable([entry.id], queue):
            return Land((entry.id,), None)
    return None


def _eject(ledger: Ledger, picture: Picture, doubt: float) -> Eject | None:
    """It takes near certainty, two failures that are its own, and a pass since the second."""
    for id in sorted(picture.suspects):
        own = [run for run in picture.reds if run.members == (id,)]
        if picture.belief.good(id) <= doubt and any(map(ledger.vouched_for, _repeats(own))):
            return Eject(id, tuple(run.number for run in own))
    return None


def _repeats(reds: Sequence[Run]) -> list[Run]:
    """The failures after the first for which there is no excuse."""
    return [run for run in reds[1:] if not run.doubted]


def _start(ledger: Ledger, picture: Picture, free: int, doubt: float) -> Start | None:
    streak = sum(not ledger.vouched_for(run) for run in picture.reds)
    alarming = streak >= (STREAK if ledger.tip_passed else STREAK_IF_UNTESTED)
    if alarming and all(run.members for run in picture.running):
        return Start(())
    idle = picture.suspects - picture.busy
    suspects = [id for id in picture.queue if id in idle and mergeable([id], picture.queue)]
    for id in suspects:
        if not _settled_by_others(picture, id, doubt):
            return Start((id,))
    if members := next_batch(picture, free):
        return Start(members)
    if picture.running or not picture.reds:
        return None
    # Nothing else is left that could show the base to be healthy, or share a suspect's blame.
    if streak:
        return Start(())
    return Start((suspects[0],)) if suspects else None


def _settled_by_others(picture: Picture, suspect: str, doubt: float) -> bool:
    """Whether the case needs no run of its own, once the others in its red runs have landed."""
    reds = [run for run in picture.reds if picture.suspects.intersection(run.members) == {suspect}]
    others = {id for run in reds for id in run.members} - {suspect}
    if not _repeats(reds):
        return False
    return picture.belief.supposing(sorted(others)).good(suspect) <= doubt


def _mend(
    ledger: Ledger, red: RedBase, queue: Queue, now: datetime, ci_time: timedelta
) -> Start | None:
    """Retest a red base at a steady pace, and between two tests try one entry as its fix."""
    busy = {id for run in ledger.running for id in run.members}
    tried = set(red.tried)
    untried = [id for id in reversed(list(queue)) if id not in tried]  # a fix is likely to be new
    candidates = [id for id in untried if queue[id].urgent]
    if not red.tried_since_retest:
        candidates += [*untried, *red.tried]
    for id in candidates:
        members = with_needs(id, queue) if id in queue and id not in busy else ()
        if members and mergeable(members, queue):
            return Start(members)
    due = now >= red.retested + ci_time
    return Start(()) if due and all(run.members for run in ledger.running) else None
