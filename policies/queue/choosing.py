"""The queue's next move. The caller applies it to the ledger and asks again until there is none."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from policies.queue.batching import Batch, Picture, in_order, next_batch, with_needs
from policies.queue.ledger import Entry, Ledger, RedBase, Run
from policies.value import Value

CONVICTED = 0.02  # the chance of being good under which two red runs convict
HOPELESS = 0.1  # the chance of green under which a batch is cancelled
# Red runs in a row after which the base is tested alone, by whether its tip was seen to pass.
STREAK = {True: 8, False: 4}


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
    convicted = _convicted(picture)
    for id, reds in convicted.items():
        if any(ledger.vouched_for(run) and not run.doubted for run in reds[1:]):
            return Eject(id, tuple(run.number for run in reds))
    for run in picture.running:
        stale = run.started < now and len(run.members) > 1
        if stale and picture.belief.all_good(run.members) < HOPELESS:
            return Cancel(run.number)
    return _start(ledger, picture, free, set(convicted)) if free > 0 else None


def next_deadline(ledger: Ledger, ci_time: timedelta) -> datetime | None:
    """When time alone changes the answer: a red base falls due for its next test."""
    if ledger.red_base and not ledger.running:
        return ledger.red_base.retested + ci_time
    return None


def _cancel_useless(ledger: Ledger, queue: Mapping[str, Entry]) -> Cancel | None:
    passed = {id for run in ledger.runs if run.passed for id in run.members}
    for run in ledger.running:
        tells_nothing = not run.on_tip and passed.issuperset(run.members)
        if run.void or tells_nothing or not all(id in queue for id in run.members):
            return Cancel(run.number)
    return None


def _land(ledger: Ledger, queue: Mapping[str, Entry]) -> Land | None:
    greens = [r for r in ledger.runs if r.passed and r.on_tip and _mergeable(r.members, queue)]
    if greens:
        best = max(greens, key=lambda r: (any(queue[i].urgent for i in r.members), len(r.members)))
        return Land(best.members, best.number)
    # Landing one alone would cost a run under way its own chance to land.
    patient = not ledger.base_is_red and any(r.on_tip and r.members for r in ledger.running)
    for entry in queue.values():
        if entry.green_on_tip and (entry.urgent or not patient) and _mergeable([entry.id], queue):
            return Land((entry.id,), None)
    return None


def _mergeable(members: Sequence[str], queue: Mapping[str, Entry]) -> bool:
    present = (id for id in members if id in queue)
    return len(Batch(queue).extend(present).members) == len(members)


def _convicted(picture: Picture) -> dict[str, list[Run]]:
    """Those against whom only the proof of a healthy base is missing, with their red runs."""
    convicted = {}
    for id in sorted(picture.suspects):
        reds = [run for run in picture.reds if run.members == (id,)]
        if picture.belief.good(id) <= CONVICTED and any(not run.doubted for run in reds[1:]):
            convicted[id] = reds
    return convicted


def _start(ledger: Ledger, picture: Picture, free: int, convicted: set[str]) -> Start | None:
    testing_base = any(not run.members for run in picture.running)
    streak = sum(not ledger.vouched_for(run) for run in picture.reds)
    if streak >= STREAK[ledger.tip_passed] and not testing_base:
        return Start(())
    for id in sorted(picture.suspects - convicted - picture.busy):
        if _mergeable([id], picture.queue):
            return Start((id,))
    if members := next_batch(picture, free, convicted):
        return Start(members)
    return Start(()) if convicted and not picture.running else None


def _mend(
    ledger: Ledger, red: RedBase, queue: Mapping[str, Entry], now: datetime, ci_time: timedelta
) -> Start | None:
    """Retest a red base at a steady pace, and between two tests try one entry as its fix."""
    busy = {id for run in ledger.running for id in run.members}
    untried = [id for id in reversed(queue) if id not in red.tried]  # a fix is likely to be new
    candidates = [id for id in untried if queue[id].urgent]
    if not red.tried_since_retest:
        candidates += [*untried, *red.tried]
    for id in candidates:
        members = with_needs(id, queue, {}) if id in queue and id not in busy else ()
        if members and _mergeable(members, queue):
            return Start(members)
    testing_base = any(not run.members for run in ledger.running)
    return Start(()) if now >= red.retested + ci_time and not testing_base else None
