"""Other queues' policies, modelled on their documentation. They are called like `next_move`."""

from itertools import islice

from policies.queue.choosing import Cancel, Eject, Land, Start


def first(size, entries, but=()):
    return tuple(islice((entry.id for entry in entries if entry.id not in but), size))


class Bors:
    """One run at a time. A red batch is halved, and both halves are tested."""

    def __init__(self, size):
        self.size, self.halves = size, []

    def __call__(self, ledger, entries, slots, now, ci_time):
        if not ledger.runs:
            batch = self.halves.pop(0) if self.halves else first(self.size, entries)
            return Start(batch) if batch else None
        (run,) = ledger.runs
        if run.passed is None:
            return None
        if run.passed:
            return Land(run.members, run.number)
        if len(run.members) == 1:
            return Eject(run.members[0], (run.number,))
        half = len(run.members) // 2
        self.halves += [run.members[:half], run.members[half:]]
        return Cancel(run.number)


class Train:
    """Mergify's way: each slot stacks a batch on those ahead. A red batch is cut into nested
    parts, one more than there are slots, and the last part's result is inferred.

    With batches of one it is the window of Zuul and GitHub. With `retry` a culprit gets a second
    run while the queue waits, which is only a fair model on one slot.
    """

    def __init__(self, size, retry=False):
        self.size, self.retry, self.parts = size, retry, []

    def __call__(self, ledger, entries, slots, now, ci_time):
        running = ledger.running
        if self.parts:
            return Start(self.parts.pop(0))
        if void := [run for run in running if run.void]:
            return Cancel(void[0].number)
        if greens := [run for run in ledger.runs if run.passed and run.on_tip]:
            best = max(greens, key=lambda run: len(run.members))
            return Land(best.members, best.number)
        if ledger.reds:
            return self.search(ledger.reds, running, slots)
        ahead = max((run.members for run in running), key=len, default=())
        batch = first(self.size, entries, set(ahead)) if len(running) < slots else ()
        return Start(ahead + batch) if batch else None

    def search(self, reds, running, slots):
        red = min((run.members for run in reds), key=len)
        if doomed := [run for run in running if set(run.members) > set(red)]:
            return Cancel(doomed[0].number)
        if running:
            return None
        if len(red) == 1:
            evidence = tuple(run.number for run in reds if run.members == red)
            return Start(red) if self.retry and len(evidence) < 2 else Eject(red[0], evidence)
        count = min(slots + 1, len(red))
        self.parts = [red[: len(red) * part // count] for part in range(1, count)]
        return Start(self.parts.pop(0))
