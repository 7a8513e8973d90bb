"""The worker's own checkups, and what it does about them."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta

import structlog

from policies.health import disk
from policies.health.findings import Checkup, Finding, Status
from policies.holds import Reason
from policies.incidents import with_blame
from policies.pulls import Check, CheckState
from runner import clock
from runner.health import disks
from runner.health.examining import Examiner
from runner.observe.world import World
from runner.project import Project
from runner.store import health, retention, seen, sessions, standing

log = structlog.get_logger()

RESERVE = 64 * 2**20
EXPIRY_GAP = timedelta(days=1)
OWN = (Reason.LOW_DISK, Reason.DNS_DOWN)
"""Each project has its own folders and hosts. The load is the same for all."""


class Watch:
    def __init__(
        self, project: Project, world: World, sweep: Callable[[], Awaitable[None]]
    ) -> None:
        self._project, self._world, self._sweep = project, world, sweep
        self._root, self._name = project.folders.root, project.folders.root.name
        self._examiner = Examiner(project.settings, project.engines, [self._root])
        self._one_at_a_time = asyncio.Lock()
        self._reserve = disks.Reserve(self._root)
        self._suspect, self._failing = True, False
        self._red: set[str] = set()
        self._called_for: set[str] = set()
        self._stored: Checkup | None = None
        self._stored_samples: tuple[disk.DiskSample, ...] = ()
        self._next_expiry = clock.now()
        self._last_low: datetime | None = None

    async def start(self) -> None:
        project, examiner = self._project, self._examiner
        if (storage := await project.containers.storage()) and disks.is_here(storage):
            examiner.folders = [self._root, storage]
        with project.store.transaction() as db:
            examiner.samples = health.samples.validate_json(
                seen.get(db, health.SAMPLES_KEY) or "[]"
            )
            if stored := seen.get(db, health.CHECKUP_KEY):
                self._stored = health.checkup.validate_json(stored)
            if last_low := seen.get(db, health.LOW_KEY):
                self._last_low = datetime.fromisoformat(last_low)
        if "ci" not in project.settings.health.checks:  # Perhaps no one is left to lift it.
            with project.host.transaction() as db:
                standing.declare(db, standing.EVERYONE, [Reason.OVERLOAD], ())

    def close(self) -> None:
        self._reserve.release()

    def suspect(self) -> None:
        self._suspect = True

    async def check_if_suspect(self) -> None:
        """Before a pull request or a session is blamed for a failure, the host is looked at."""
        red = {check.id for check in self._checks() if check.state is CheckState.FAILED}
        suspect = self._suspect or not red <= self._red
        self._suspect, self._red = False, red
        if suspect:
            await self.check()

    async def disk_was_low(self, since: datetime) -> bool:
        """Also if it has room again. Often only that room lets a session's end be recorded."""
        await self.check()
        return self._last_low is not None and self._last_low >= since

    async def check(self) -> bool:
        """Tells whether a status has changed. It does not raise: work goes on without it."""
        async with self._one_at_a_time:
            earlier = self._world.health
            try:
                await self._check(earlier)
                self._failing = False
            except Exception as error:
                if not self._failing:
                    log.warning("cannot keep up the host's health", reason=repr(error))
                self._failing = True
            changes = _changes(earlier, self._world.health)
        for finding in changes:
            log.info("health", check=finding.name, status=finding.status.value, why=finding.detail)
        return bool(changes)

    async def _check(self, earlier: Checkup | None) -> None:
        project = self._project
        self._mind_reserve()
        with project.host.transaction() as db:
            held = standing.holds(db, standing.EVERYONE, self._name)
        checks = None if self._world.outage else self._checks()
        checkup = await self._examiner.examine(checks, held)
        before, self._called_for = self._called_for, {hold.key for hold in checkup.holds}
        if not self._red:  # While nothing has failed, one lost query is no incident.
            known = before | {hold.key for hold in held}
            sure = (h for h in checkup.holds if h.reason is not Reason.DNS_DOWN or h.key in known)
            checkup = checkup.but(holds=tuple(sure))
        pulls = filter(None, self._world.pulls.values())
        checkup = self._world.health = with_blame(checkup, earlier or self._stored, pulls)
        if _is_low(checkup):
            self._last_low = clock.now()
        try:
            with project.host.transaction() as db:
                standing.declare(db, self._name, OWN, checkup.holds)
                if "ci" in project.settings.health.checks:
                    standing.declare(db, standing.EVERYONE, [Reason.OVERLOAD], checkup.holds)
            self._record(checkup)
        finally:
            if _is_low(checkup) and not _is_low(earlier):
                await self._prune()
        if (now := clock.now()) >= self._next_expiry:
            self._next_expiry = now + EXPIRY_GAP
            retention.expire(project.store, project.holds, project.folders, now)

    def _checks(self) -> set[Check]:
        world = self._world
        runs = (
            *(f.checks for f in world.pulls.values() if f),
            *(r.checks for r in world.tested.values()),
        )
        return set(world.base_checks).union(*runs)

    def _mind_reserve(self) -> None:
        """It needs no database, which a full disk may have stopped."""
        wanted, reserve = self._project.settings.health, self._reserve
        sample = disks.sample(self._root, clock.now())
        limit = disk.limit(sample, wanted.min_free)
        # Only the last of the room: given up at the limit, it would go to whatever fills the disk.
        if sample.free < (size := min(RESERVE, limit // 2)):
            reserve.release()
        elif "disk" in wanted.checks and sample.free > limit * disk.RECOVERY + size:
            reserve.keep(size)

    def _record(self, checkup: Checkup) -> None:
        samples = self._examiner.samples
        with self._project.store.transaction() as db:
            seen.put(db, health.CHECKUP_KEY, health.checkup.dump_json(checkup).decode())
            if self._last_low:
                seen.put(db, health.LOW_KEY, self._last_low.isoformat())
            if samples != self._stored_samples:
                seen.put(db, health.SAMPLES_KEY, health.samples.dump_json(samples).decode())
        self._stored_samples = samples

    async def _prune(self) -> None:
        """Only what no work depends on: idle containers, and the logs of ended sessions."""
        with self._project.store.transaction() as db:
            running = {row.id for row in sessions.unended(db)}
        logs = self._project.folders.workspace("").glob("*/*.log")
        ended = [file for file in logs if file.stem not in running]
        for file in ended:
            file.unlink(missing_ok=True)
        await self._sweep()
        log.info("pruned", session_logs=len(ended))


def _is_low(checkup: Checkup | None) -> bool:
    return checkup is not None and any(h.reason is Reason.LOW_DISK for h in checkup.holds)


def _changes(earlier: Checkup | None, checkup: Checkup | None) -> list[Finding]:
    before = {finding.name: finding.status for finding in earlier.findings} if earlier else {}
    findings = checkup.findings if checkup else ()
    return [each for each in findings if each.status is not before.get(each.name, Status.OK)]
