"""When to try again."""

from datetime import datetime, timedelta

from policies.value import Value

FIRST_PAUSE = timedelta(seconds=0.5)
AFTER_REFUSAL = timedelta(minutes=5)
AFTER_OUTAGE = timedelta(seconds=20)


class Retry(Value):
    reason: str
    since: datetime
    until: datetime
    count: int = 1

    @staticmethod
    def after(
        earlier: "Retry | None", reason: str, now: datetime, longest: timedelta = AFTER_REFUSAL
    ) -> "Retry":
        """Each pause is twice the one before, up to `longest`."""
        count = earlier.count + 1 if earlier else 1
        pause = min(FIRST_PAUSE * 2 ** min(count - 1, 20), longest)
        return Retry(reason, earlier.since if earlier else now, now + pause, count)
