"""Whether this machine has more work than threads, and how many CI slots would fit it."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from policies.health.findings import Checkup, ok, problem, warning
from policies.holds import Hold, Reason
from policies.pulls import Check, CheckState
from policies.value import Value

OVERLOADED = 2
CALM = 1.25
"""Load for each thread: where a hold begins, and where it ends."""
PRESSED, RELIEVED = 40, 20
LASTING = timedelta(hours=2)
"""After this long, an overload no longer excuses failed checks."""
THREADS_A_JOB = 2
"""Taken for granted until an overload shows that jobs need more."""
LONG_WAIT = timedelta(minutes=15)


class Load(Value):
    threads: int
    minute: float
    five_minutes: float
    pressure: float | None = None
    """The percentage of the last minute in which some task waited for a CPU."""

    def is_too_high(self, held: bool) -> bool:
        # The load also counts tasks that wait for a disk. Pressure tells those apart.
        pressed = self.pressure is None or self.pressure >= (RELIEVED if held else PRESSED)
        if held:
            return pressed and max(self.minute, self.five_minutes) > CALM * self.threads
        return pressed and min(self.minute, self.five_minutes) > OVERLOADED * self.threads


def judge(
    load: Load, checks: Iterable[Check] | None, slots: int | None, held: Hold | None, now: datetime
) -> Checkup:
    """`checks` is None if the forge cannot be read. `slots` is what CI was given here."""
    pending = [check for check in checks or () if check.state is CheckState.PENDING]
    queued = [check.queued_at for check in pending if check.queued_at]
    running, wait = len(pending) - len(queued), now - min(queued, default=now)
    overloaded = load.is_too_high(held is not None)
    jobs = slots or running
    need = max(THREADS_A_JOB, load.five_minutes / jobs if overloaded and jobs else 0)
    fit = max(1, int(load.threads / need))

    detail = f"Load {load.five_minutes:.1f} on {load.threads} threads"
    detail += "." if load.pressure is None else f", CPU pressure {load.pressure:.0f}%."
    if checks is None:
        detail += " CI's jobs cannot be read."
    else:
        detail += f" CI jobs: {running} running, {len(queued)} queued"
        detail += f" for up to {wait // timedelta(minutes=1)} min." if queued else "."
    fitting = f"this machine fits {fit} CI slot{'s' * (fit > 1)}"
    if jobs > fit and (overloaded or (slots or 0) > load.threads):
        verdict = problem if overloaded else warning
        finding = verdict("ci", f"{detail} CI runs {jobs} jobs at once, but {fitting}. Lower that.")
    elif overloaded:
        finding = problem("ci", f"{detail} Find what uses the CPU; {fitting}.")
    elif wait > LONG_WAIT:
        finding = warning("ci", f"{detail} Check that a runner takes them; {fitting}.")
    else:
        finding = ok("ci", f"{detail} By its threads, {fitting}.")
    lasting = held and (held.subject or now - held.since > LASTING)
    return Checkup.of((finding,), Hold(Reason.OVERLOAD, now, subject="lasting" if lasting else ""))
