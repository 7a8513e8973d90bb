"""Telling a worker that is wedged from one that is only slow."""

from datetime import timedelta

SILENT = timedelta(minutes=10)
SILENT_AT_MOST = timedelta(hours=1)


def is_wedged(since_turn: timedelta, since_other_work: timedelta) -> bool:
    """Its loop has stopped going round, and nothing else, such as a long fetch, moves either.

    Other work buys only so much time, since a session can go on beside a loop that is stuck.
    """
    return since_turn > SILENT and (since_other_work > SILENT or since_turn > SILENT_AT_MOST)
