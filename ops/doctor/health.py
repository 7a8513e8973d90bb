"""`cardcrew health`. It needs no worker, and changes nothing."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from pathlib import Path

from ops.doctor.examining import examine
from ops.doctor.services import recent_checks
from ops.lock import liveness
from ops.wiring.containers import backend_for
from ops.wiring.engines import engines_for
from ops.wiring.folders import folders_for
from ops.wiring.services import services
from policies.errors import ServiceError, SetupError
from policies.health.disk import DiskSample
from policies.health.findings import Finding, warning
from policies.holds import Hold
from policies.pulls import Check
from runner.engines.protocol import Engine
from runner.environment import Environment
from runner.folders import Folders
from runner.health.disks import is_here
from runner.health.examining import Examiner
from runner.settings.file import Settings
from runner.store import health as stored_health
from runner.store.reading import read_only

PATIENCE_SECONDS = 10


def health(config: Path, as_json: bool) -> int:
    return examine(config, _findings, as_json)


async def _findings(
    config: Path, settings: Settings, environment: Environment
) -> AsyncIterator[Finding]:
    """A host in trouble may reach neither its forge nor its containers, and is still examined."""
    folders = folders_for(settings, environment)
    where = [next(each for each in (folders.root, *folders.root.parents) if each.exists())]
    if "disk" in settings.health.checks:
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                backend = backend_for(config, settings, environment, folders)
                where += filter(is_here, filter(None, [await backend.storage()]))
        except (ServiceError, SetupError, TimeoutError) as error:
            yield warning("container storage", f"It is not known where that is. {error}".strip())
    engines: Sequence[Engine] = ()
    with suppress(SetupError):  # That is for `doctor` to say.
        engines = engines_for(settings, environment)
    samples, held = _remembered(folders)
    examiner = Examiner(settings, engines, where, samples, thorough=True)
    for finding in (await examiner.examine(await _checks(settings, environment), held)).findings:
        yield finding


async def _checks(settings: Settings, environment: Environment) -> list[Check] | None:
    with suppress(ServiceError, SetupError, TimeoutError):
        if "ci" in settings.health.checks:
            async with asyncio.timeout(PATIENCE_SECONDS), services(settings, environment) as both:
                return await recent_checks(both[1])
    return None


def _remembered(folders: Folders) -> tuple[tuple[DiskSample, ...], tuple[Hold, ...]]:
    """The worker's samples give the trend, and a hold of its own lasts here as long as there."""
    with suppress(SetupError), read_only(folders.database) as db:
        keys = (stored_health.SAMPLES_KEY, stored_health.CHECKUP_KEY)
        stored = dict(db.execute("SELECT key, value FROM seen WHERE key IN (?, ?)", keys))
        samples = stored_health.samples.validate_json(stored.get(stored_health.SAMPLES_KEY, "[]"))
        latest = stored.get(stored_health.CHECKUP_KEY)
        if latest and liveness(folders.root).running:
            return samples, stored_health.checkup.validate_json(latest).holds
        return samples, ()
    return (), ()
