"""Time worked, estimated from the moments at which something happened."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import pairwise

LONGEST_GAP = timedelta(minutes=30)
LEAD_IN = timedelta(minutes=15)


def seconds_worked(activity: Iterable[datetime], factor: float) -> int:
    """Moments close together form a block, which counts for its length plus a lead-in."""
    moments = sorted(activity)
    if not moments:
        return 0
    gaps = (later - earlier for earlier, later in pairwise(moments))
    total = sum((gap if gap <= LONGEST_GAP else LEAD_IN for gap in gaps), LEAD_IN)
    return 60 * max(1, round(total.total_seconds() * factor / 60))
