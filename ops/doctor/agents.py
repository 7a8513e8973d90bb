"""Trying the containers, each engine in them, and each engine's key."""

from collections.abc import AsyncIterator
from pathlib import Path

import httpx

from boards.http import TIMEOUT, tls
from containers.protocol import Ability, Backend
from ops.doctor.trying import trying
from ops.wiring.containers import backend_for
from ops.wiring.engines import engines_for
from ops.wiring.folders import folders_for
from policies.errors import ServiceError, SetupError
from policies.health.findings import Finding, ok, problem, warning
from runner.engines.protocol import Engine
from runner.environment import Environment
from runner.folders import Folders
from runner.images import record
from runner.sessions.probe import probe
from runner.settings.file import Settings


async def findings(
    config: Path, settings: Settings, environment: Environment
) -> AsyncIterator[Finding]:
    folders, backend = folders_for(settings, environment), None
    try:
        backend = backend_for(config, settings, environment, folders)
        await backend.check()
        yield _containers(settings, backend)
    except (ServiceError, SetupError) as error:
        backend = None
        yield problem("containers", str(error))
    for offer in settings.agent.offers:
        # One at a time, so that one engine's missing key does not hide the other's state.
        alone = settings.agent.model_copy(update={"engine": offer.engine, "fallback": None})
        own = _engine(settings.model_copy(update={"agent": alone}), environment, backend)
        async for finding in trying(offer.engine, own):
            yield finding
    yield _allowed_hosts(settings, folders)


def _containers(settings: Settings, backend: Backend) -> Finding:
    name = settings.container.backend
    if Ability.LIMITS in backend.abilities:
        return ok("containers", f"{name} answers, and has the image.")
    return warning("containers", f"{name} cannot cap CPU or memory. Prefer Docker or LXD.")


async def _engine(
    settings: Settings, environment: Environment, backend: Backend | None
) -> AsyncIterator[Finding]:
    (engine,) = engines_for(settings, environment)
    yield await _key(engine)
    if backend:
        await probe(backend, engine, "doctor")
        yield ok(engine.name, "A container starts, and the agent runs in it.")


async def _key(engine: Engine) -> Finding:
    name, route, (path, headers, body) = f"{engine.name} key", engine.model_route, engine.key_trial
    assert route is not None
    try:
        async with httpx.AsyncClient(verify=tls(), timeout=TIMEOUT) as http:
            reply = await http.post(
                route.upstream.rstrip("/") + path,
                headers={**headers, **route.credentials},
                json=body,
            )
    except httpx.RequestError as error:
        cause = str(error) or type(error).__name__
        return problem(name, f"Cannot reach {route.upstream} ({cause}). Check DNS and the address.")
    status, said = reply.status_code, " ".join(reply.text.split())[:300]
    if reply.is_success:
        return ok(name, f"{route.upstream} accepts it.")
    detail = f"{route.upstream} answered {status}: {said}"
    if status in (401, 403):
        return problem(name, f"{detail} Replace the key.")
    if status == 402 or "credit" in said or "quota" in said:
        return problem(name, f"{detail} Add credit to the account.")
    if status == 429 or status >= 500:
        return warning(name, f"{detail} Try again later.")
    return problem(name, f"{detail} Check the address, and that the key may use this model.")


def _allowed_hosts(settings: Settings, folders: Folders) -> Finding:
    wanted, built = settings.container, record.read(folders)
    detail = f"Named in container.allow_hosts: {', '.join(wanted.allow_hosts) or 'none'}."
    if wanted.setup and not wanted.learn_hosts:
        detail += " Those that setup uses are not added (container.learn_hosts)."
    elif wanted.setup and built:
        detail += f" Learned from setup: {', '.join(built.hosts) or 'none'}."
    elif wanted.setup:
        detail += " Those that setup uses are added once the worker has run it."
    return ok("allowed hosts", detail)
