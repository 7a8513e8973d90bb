"""Who gets the next free slot: mentions, then reviews and repairs, then the Ai column in order."""

from collections.abc import Iterable, Mapping

from policies.cards import Column, Place
from policies.holds import Hold, Scope
from policies.jobs.work import Leaving, Queued, Resting, Work
from policies.sessions import FixChecks, ResolveConflicts

MENTION_SLOTS = 1


def turns(
    works: Iterable[Work],
    places: Mapping[str, Place],
    parallel: int,
    holds: tuple[Hold, ...],
) -> frozenset[str]:
    """The names of the jobs that may begin a round now. `places` has the cards', by job name."""
    scopes = {hold.scope for hold in holds}
    if scopes & {Scope.SESSIONS, Scope.EVERYTHING}:
        return frozenset()
    if Scope.PARALLELISM in scopes:
        parallel = 1
    works = list(works)
    busy = [work for work in works if _is_busy(work)]
    waiting = [work for work in works if isinstance(work.phase, Queued)]
    if Scope.NEW_CARDS in scopes:
        waiting = [work for work in waiting if work.engaged or work.summons]
    chosen = []
    for work in sorted(waiting, key=lambda work: _urgency(work, places.get(work.name))):
        beside = min(MENTION_SLOTS, sum(each.name not in places for each in busy))
        if len(busy) < parallel + (MENTION_SLOTS if work.summons else beside):
            busy.append(work)
            chosen.append(work.name)
    return frozenset(chosen)


def _is_busy(work: Work) -> bool:
    stuck_leaving = isinstance(work.phase, Leaving) and work.refusal is not None
    return not (isinstance(work.phase, Resting | Queued) or stuck_leaving)


def _urgency(work: Work, place: Place | None) -> tuple[bool, bool, bool, int]:
    repair = isinstance(work.phase, Queued) and isinstance(
        work.phase.task, ResolveConflicts | FixChecks
    )
    new = place is not None and place.column is Column.AI
    return not work.summons, new, repair, place.rank if place else 0
