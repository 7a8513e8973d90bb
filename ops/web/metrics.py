"""/metrics, for Prometheus."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime

from prometheus_client import Metric, generate_latest
from prometheus_client.registry import Collector

from ops.reports import records
from ops.reports.snapshot import Snapshot
from policies.blockers import Party
from policies.health.findings import Status

MEANINGS = {
    "settings_problems": "Settings or state files that cannot be used.",
    "worker_up": "1 while the worker runs and is not stuck.",
    "state_age_seconds": "Since the worker was last heard from.",
    "actions": "What people should do next.",
    "oldest_action_seconds": "The longest that one of those has waited.",
    "waiting": "Cards and pull requests that wait, by whom they wait on.",
    "queue_length": "Pull requests in the queue, or approved and waiting only for CI or a hold.",
    "sessions": "Sessions that have not ended.",
    "holds": "Holds, by reason.",
    "health": "Each check of the host: 0 is fine, 1 a warning, 2 a problem.",
    "disk_free_bytes": "Free space at the latest sample.",
    "pulls_opened_total": "Pull requests that the worker opened.",
    "pulls_merged_total": "Pull requests in its care that were merged.",
    "sessions_ended_total": "Sessions that have ended, by kind.",
    "sessions_failed_total": "Those of them that failed.",
    "session_seconds_total": "Their time.",
    "session_cost_usd_total": "Their cost, as the engines report it.",
}
_EVER = datetime.fromtimestamp(0, UTC)

Sample = tuple[str, dict[str, str], float]


class _Scrape(Collector):
    def __init__(self, samples: list[Sample]) -> None:
        self._samples = samples

    def collect(self) -> Iterator[Metric]:
        for name, meaning in MEANINGS.items():
            family = name.removesuffix("_total")
            metric = Metric(f"cardcrew_{family}", meaning, "gauge" if family == name else "counter")
            for each, labels, value in self._samples:
                if each == name:
                    metric.add_sample(f"cardcrew_{name}", labels, value)
            yield metric


def exposition(snapshots: list[Snapshot], problems: list[str]) -> bytes:
    samples: list[Sample] = [("settings_problems", {}, len(problems))]
    for snapshot in snapshots:
        for name, labels, value in (*_present(snapshot), *_past(snapshot)):
            samples.append((name, {"project": snapshot.name, **labels}, value))
    return generate_latest(_Scrape(samples))


def _present(snapshot: Snapshot) -> Iterator[Sample]:
    now = snapshot.now
    yield "worker_up", {}, snapshot.running
    if snapshot.as_of:
        yield "state_age_seconds", {}, (now - snapshot.as_of).total_seconds()
    yield "actions", {}, len(snapshot.actions)
    oldest = min((action.since for action in snapshot.actions), default=now)
    yield "oldest_action_seconds", {}, (now - oldest).total_seconds()
    for party in Party:
        waiting = sum(bool(item.waits_on(party)) for item in snapshot.items)
        yield "waiting", {"on": party.name.lower()}, waiting
    yield "queue_length", {}, len(snapshot.queue)
    yield "sessions", {}, len(snapshot.sessions)
    for reason, count in Counter(hold.reason.value for hold in snapshot.holds).items():
        yield "holds", {"reason": reason}, count
    for name, status in {each.name: each.status for each in snapshot.health}.items():
        yield "health", {"check": name}, list(Status).index(status)
    for path, free in {s.path: s.free for s in records.disk_samples(snapshot.source)}.items():
        yield "disk_free_bytes", {"path": path}, free


def _past(snapshot: Snapshot) -> Iterator[Sample]:
    totals: defaultdict[tuple[str, str], float] = defaultdict(float)
    with snapshot.source.reading() as db:
        opened, merged = records.pulls(db, _EVER) if db else (0, 0)
        for each in records.ended(db, _EVER) if db else ():
            totals["sessions_ended_total", each.kind] += 1
            totals["sessions_failed_total", each.kind] += bool(each.failure)
            totals["session_seconds_total", each.kind] += each.seconds
            totals["session_cost_usd_total", each.kind] += each.cost_usd
    yield "pulls_opened_total", {}, opened
    yield "pulls_merged_total", {}, merged
    yield from ((name, {"kind": kind}, value) for (name, kind), value in totals.items())
