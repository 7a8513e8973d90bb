"""`cardcrew web`. Each request reads the settings and the state afresh."""

import asyncio
import os
import signal
from collections.abc import Callable
from functools import partial
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_LATEST

from ops.reports.snapshot import Snapshot, snapshots
from ops.reports.sources import Source, fleet
from ops.web import access, metrics, pages
from policies.errors import SetupError

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
HEALTHZ = "/healthz"


def serve(config: Path, listen: str) -> None:
    host, port = access.listen_address(listen)
    access.token_for(host, config)

    async def run() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        runner = web.AppRunner(application(config, host), access_log=None)
        await runner.setup()
        try:
            await web.TCPSite(runner, host, port).start()
            name = f"[{host}]" if ":" in host else host
            print(f"Serving http://{name}:{runner.addresses[0][1]}/", flush=True)
            await stop.wait()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise SetupError(f"Cannot listen on {listen}: {cause}. Change --listen.") from None
        finally:
            await runner.cleanup()

    asyncio.run(run())


def application(config: Path, host: str) -> web.Application:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path != HEALTHZ:  # It tells a prober one word.
            await access.admit(request, host, config)
        try:
            return await handler(request)
        except SetupError as error:
            text = "unhealthy" if request.path == HEALTHZ else str(error)
            raise web.HTTPServiceUnavailable(text=f"{text}\n") from None

    async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(HEADERS)

    def get(path: str, answer: Callable[..., web.Response]) -> None:
        async def handle(request: web.Request) -> web.Response:
            return await asyncio.to_thread(partial(answer, config, **request.match_info))

        app.router.add_get(path, handle)

    app = web.Application(middlewares=[guard])
    app.on_response_prepare.append(add_headers)
    app.router.add_static("/-/", Path(__file__).parent / "static")
    get("/", _fleet)
    get(HEALTHZ, _healthz)
    get("/metrics", _metrics)
    get("/{project}", _project)
    get("/{project}/jobs/{job}", _job)
    return app


def _fleet(config: Path) -> web.Response:
    all, problems = snapshots(config)
    return _html(pages.overview(all, all, problems))


def _project(config: Path, project: str) -> web.Response:
    all, problems = snapshots(config)
    chosen = _named([each.source for each in all], project)
    return _html(pages.overview(all, [each for each in all if each.source is chosen], problems))


def _job(config: Path, project: str, job: str) -> web.Response:
    page = pages.job(Snapshot(_named(fleet(config).sources, project)), job)
    if page is None:
        raise web.HTTPNotFound(text="This project has no such job.\n")
    return _html(page)


def _healthz(config: Path) -> web.Response:
    """Whether the workers are alive. What ails the host is in /metrics."""
    found, problems = snapshots(config)
    fine = not problems and all(each.running for each in found)
    return web.Response(text="ok\n" if fine else "unhealthy\n", status=200 if fine else 503)


def _metrics(config: Path) -> web.Response:
    body = metrics.exposition(*snapshots(config))
    return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})


def _named(sources: list[Source], name: str) -> Source:
    for source in sources:
        if name in (source.id, source.name):
            return source
    raise web.HTTPNotFound(text="There is no such project.\n")


def _html(page: str) -> web.Response:
    return web.Response(text=page, content_type="text/html")
