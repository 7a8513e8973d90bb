"""Which entries can be merged together, and in what order."""

from collections.abc import Container, Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from policies.queue.ledger import Entry

Queue = Mapping[str, Entry]


def in_order(entries: Sequence[Entry]) -> Queue:
    """Urgent first, then oldest first; what an entry needs goes just ahead of it."""
    queue = {entry.id: entry for entry in entries if entry.urgent}
    queue.update({entry.id: entry for entry in entries})
    ordered: dict[str, Entry] = {}
    for id, entry in queue.items():
        if entry.needs and not all(need in ordered for need in entry.needs):
            ordered.update({each: queue[each] for each in with_needs(id, queue, ordered)})
        ordered[id] = entry
    return ordered


def with_needs(id: str, queue: Queue, met: Container[str] = ()) -> tuple[str, ...]:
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
    """Queued entries that can be merged in the order in which they were added."""

    def __init__(self, queue: Queue):
        self.members: dict[str, None] = {}
        self._queue = queue
        self._barred: set[str] = set()

    def fits(self, id: str) -> bool:
        entry = self._queue.get(id)
        if entry is None or id in self.members or id in self._barred:
            return False
        conflicts = any(other in self.members for other in entry.apart)
        return not conflicts and all(n in self.members or n not in self._queue for n in entry.needs)

    def add(self, id: str) -> None:
        self.members[id] = None
        self._barred |= self._queue[id].apart

    def extend(self, ids: Iterable[str]) -> "Batch":
        """Add those that fit."""
        for id in filter(self.fits, ids):
            self.add(id)
        return self


def mergeable(members: Sequence[str], queue: Queue) -> bool:
    return len(Batch(queue).extend(members).members) == len(members)
