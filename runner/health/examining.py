"""One checkup of the host. The worker and `cardcrew health` both make it here."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from policies.health import disk, load, resolvers
from policies.health.disk import DiskSample
from policies.health.findings import Checkup, problem
from policies.holds import Hold, Reason
from policies.pulls import Check
from runner import clock
from runner.engines.protocol import Engine
from runner.health import cpu, disks
from runner.health import resolvers as dns
from runner.settings.file import Settings


@dataclass
class Examiner:
    settings: Settings
    engines: Sequence[Engine]
    folders: Sequence[Path]
    """Where work lands, beside CI's folders."""
    samples: tuple[DiskSample, ...] = ()
    thorough: bool = False
    """Look for what is largest even on a disk that has room."""
    _largest: dict[str, disk.Largest] = field(default_factory=dict)

    async def examine(self, checks: Iterable[Check] | None, held: Sequence[Hold]) -> Checkup:
        """`checks` are CI's, if the forge can be read. `held` has the holds that stand."""
        wanted, checkup = self.settings.health, Checkup(clock.now())
        if "disk" in wanted.checks:
            low = {hold.subject for hold in held if hold.reason is Reason.LOW_DISK}
            for folders in disks.by_filesystem([*self.folders, *wanted.paths]):
                checkup += await self._disk(folders, str(folders[0]) in low)
        if "dns" in wanted.checks:
            servers, answers = await dns.survey(wanted.resolvers, dns.names(self._urls()))
            checkup += resolvers.judge(servers, answers, clock.now())
        if "ci" in wanted.checks:
            overloaded = next((hold for hold in held if hold.reason is Reason.OVERLOAD), None)
            checkup += load.judge(cpu.load(), checks, wanted.ci_slots, overloaded, clock.now())
        return checkup

    async def _disk(self, folders: list[Path], held: bool) -> Checkup:
        path, min_free = str(folders[0]), self.settings.health.min_free
        try:
            sample = disks.sample(folders[0], clock.now())
        except OSError as error:
            detail = f"It cannot be measured: {error.strerror}. Check the path and its rights."
            return Checkup(clock.now(), (problem(f"disk {path}", detail),))
        # Counting files is dear, so a worker does it once for each time that the disk is low.
        if not (self.thorough or disk.judge(sample, (), min_free, held).holds):
            self._largest.pop(path, None)
        elif path not in self._largest:
            self._largest[path] = await disks.largest(folders)
        checkup = disk.judge(sample, self.samples, min_free, held, self._largest.get(path))
        self.samples = disk.remembered(self.samples, sample)
        return checkup

    def _urls(self) -> list[str]:
        settings = self.settings
        return [
            settings.board.url,
            settings.repo.url or settings.board.url,
            *(route.upstream for engine in self.engines if (route := engine.model_route)),
            *(f"https://{host}" for host in settings.container.allow_hosts),
        ]
