"""The daemon's API. pylxd makes the requests; whatever may wait for long is on the event loop."""

import asyncio
import re
import threading
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import aiohttp
import pylxd
import requests
from aiohttp import WSMsgType
from pylxd.client import get_session_for_url
from pylxd.exceptions import ClientConnectionFailed, LXDAPIException, NotFound

from containers.lxd.endpoints import NEEDS_TOKEN, Local, Remote
from containers.protocol import CommandFailed
from policies.errors import Denied, Missing, Unavailable

Json = dict[str, Any]
Socket = aiohttp.ClientWebSocketResponse

PATIENCE = 10
"""Seconds between two signs of life from an operation. It is given up after three times that."""
_SUCCESS = 200


class Api:
    def __init__(self, endpoint: Local | Remote, project: str | None) -> None:
        self.remote = endpoint if isinstance(endpoint, Remote) else None
        self._endpoint, self._project = endpoint, project or "default"
        self._urls = list(self.remote.urls) if self.remote else []
        self._client: Any = None
        self._connecting = threading.Lock()
        self._threads = ThreadPoolExecutor(8)  # A dead member must not hold up the worker's own.

    @property
    def url(self) -> str:
        """Of the member that is being asked."""
        return self._urls[0] if self._urls else "http://lxd"

    @property
    def folder(self) -> Path | None:
        return self._endpoint.socket.parent if isinstance(self._endpoint, Local) else None

    async def is_incus(self) -> bool:
        info = await self._in_thread(lambda client: client.host_info)
        return bool(info["environment"]["server"] == "incus")

    async def last_error(self, id: str) -> str:
        """Why the instance's first program could not be run, if it could not."""
        node = f"instances/{id}/logs/lxc.log"
        log = await self._in_thread(lambda client: client.api[node].get(is_api=False).text)
        return "".join(re.findall(r" - (.* - Failed to exec .*)", log)[-1:])

    async def get(self, path: str, **params: object) -> Any:
        return await self._request("get", path, params=params)

    async def change(self, method: str, path: str, body: Json | None = None) -> Json:
        """Make a request, and wait for the operation that it starts, if any."""
        if not (started := await self._request(method, path, json=body)):
            return {}
        async with self._session() as session:
            return _succeeded(await self._ending(session, started))

    async def push(
        self, id: str, path: str, data: Any, type: str = "file", mode: int = 0o644, user: int = 0
    ) -> None:
        facts = {"type": type, "mode": f"{mode:04o}", "uid": str(user), "gid": str(user)}
        headers = {f"X-{who}-{k}": v for who in ("LXD", "Incus") for k, v in facts.items()}
        where = {"path": path}
        await self._request(
            "post", f"instances/{id}/files", params=where, data=data, headers=headers
        )

    async def unlink(self, id: str, path: str) -> None:
        with suppress(Missing):
            await self._request("delete", f"instances/{id}/files", params={"path": path})

    async def execute(
        self, id: str, command: Json, stdin: AsyncIterable[bytes] | None
    ) -> AsyncGenerator[bytes, None]:
        """pylxd's own loses output when its reader is slow, and takes only a little input."""
        body = {**command, "wait-for-websocket": True}
        started = await self._request("post", f"instances/{id}/exec", json=body)
        url = f"{self.url}/1.0/operations/{started['id']}/websocket"
        async with self._session() as session, AsyncExitStack() as stack:
            sockets: dict[str, Socket] = {}
            for fd in ("control", "0", "1", "2"):
                secret = {"secret": started["metadata"]["fds"][fd], "project": self._project}
                sockets[fd] = await session.ws_connect(url, params=secret, autoping=False)
            ending = asyncio.create_task(self._ending(session, started))
            stderr = asyncio.create_task(_last_words(sockets["2"]))
            tasks: list[asyncio.Task[Any]] = [
                ending,
                stderr,
                asyncio.create_task(_feed(sockets["0"], stdin)),
            ]
            stack.push_async_callback(_cancel, tasks)
            while chunk := await _unless_failed(ending, sockets["1"]):
                yield chunk
            ended = await ending
            if status := (ended["metadata"] or {}).get("return"):
                await asyncio.wait([stderr], timeout=PATIENCE)
                raise CommandFailed(status, stderr.result() if stderr.done() else b"")
            _succeeded(ended)

    async def _ending(self, session: aiohttp.ClientSession, operation: Json) -> Json:
        url = f"{self.url}/1.0/operations/{operation['id']}"
        params = {"timeout": str(PATIENCE), "project": self._project}
        timeout = aiohttp.ClientTimeout(3 * PATIENCE)
        while operation["status_code"] < _SUCCESS:
            # Some versions report a wait that ran out, or an operation that failed, as an error.
            for path in ("/wait", ""):
                async with session.get(url + path, params=params, timeout=timeout) as reply:
                    answer = await reply.json()
                if answer["type"] == "sync":
                    break
            else:
                raise Unavailable(f"LXD says: {answer['error']}")
            operation = answer["metadata"]
        return operation

    @asynccontextmanager
    async def _session(self) -> AsyncIterator[aiohttp.ClientSession]:
        connector: aiohttp.BaseConnector
        if isinstance(self._endpoint, Local):
            connector = aiohttp.UnixConnector(str(self._endpoint.socket))
        else:
            connector = aiohttp.TCPConnector(ssl=self._endpoint.tls)
        timeout = aiohttp.ClientTimeout(3 * PATIENCE)
        try:
            async with aiohttp.ClientSession(connector=connector, timeout=timeout) as session:
                yield session
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Unavailable(f"The connection to LXD broke: {type(error).__name__}.") from error

    async def _request(self, method: str, path: str, **how: Any) -> Any:
        reply = await self._in_thread(lambda client: getattr(client.api[path], method)(**how))
        return reply.json()["metadata"]

    async def _in_thread(self, call: Callable[[Any], Any]) -> Any:
        def blocking() -> Any:
            client = self._connected()
            try:
                return call(client)
            except requests.RequestException:
                if self._client is client:
                    self._client = None
                raise

        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, blocking)
        except NotFound as error:
            raise Missing(f"LXD says: {error}") from error
        except LXDAPIException as error:
            raise Unavailable(f"LXD says: {error}") from error
        except (ClientConnectionFailed, OSError) as error:
            raise self._unreachable(error) from error

    def _connected(self) -> Any:
        with self._connecting:
            if self._client is None and isinstance(self._endpoint, Local):
                self._client = self._open(str(self._endpoint.socket))
            elif self._client is None and isinstance(self._endpoint, Remote):
                self._client = self._open_any_member(self._endpoint)
            return self._client

    def _open_any_member(self, remote: Remote) -> Any:
        for left in reversed(range(len(self._urls))):
            try:
                remote.prepare(self.url)
                session = get_session_for_url(self.url, str(remote.server), remote.client)
                session.trust_env = False
                client = self._open(self.url, session)
                break
            except (ClientConnectionFailed, OSError, LXDAPIException):
                self._urls = [*self._urls[1:], self.url]
                if not left:
                    raise
        if not client.trusted:
            _enrol(client, remote)
        with suppress(LXDAPIException):
            members = client.api.cluster.members.get(params={"recursion": 1}).json()["metadata"]
            urls = (member["url"] for member in members if client.server_clustered)
            self._urls = list(dict.fromkeys([*self._urls, *urls]))
        return client

    def _open(self, endpoint: str, session: requests.Session | None = None) -> Any:
        timeout = (PATIENCE, 3 * PATIENCE)
        return pylxd.Client(endpoint, timeout=timeout, project=self._project, session=session)

    def _unreachable(self, error: Exception) -> Unavailable:
        if self.remote and "Fingerprints did not match" in str(error):
            return Unavailable(f"LXD at {self.url} does not show {self.remote.server}.")
        if self.remote:
            return Unavailable(f"Cannot reach LXD at {', '.join(self._urls)}. Check LXD_URL.")
        if "Permission denied" in str(error):
            return Unavailable("This user may not use LXD. Add it to the group lxd or incus-admin.")
        return Unavailable("LXD does not answer on its socket. Start it, or set LXD_DIR.")


def _enrol(client: Any, remote: Remote) -> None:
    for field in ("trust_token", "password") if remote.token else ():  # Older LXD: the second.
        with suppress(LXDAPIException):
            client.api.certificates.post(json={"type": "client", field: remote.token})
            client.host_info = client.api.get().json()["metadata"]
            return
    raise Denied(f"LXD does not trust {remote.client[0]}. A token works once. {NEEDS_TOKEN}")


def _succeeded(operation: Json) -> Json:
    if operation["status_code"] != _SUCCESS:
        raise Unavailable(f"LXD says: {operation['err']}")
    return operation["metadata"] or {}


async def _cancel(tasks: list[asyncio.Task[Any]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def _receive(socket: Socket) -> bytes:
    """Nothing at the end, which a text message marks."""
    # Pings need no answer, and one that came just before the end could not be given any.
    while (message := await socket.receive()).type in (WSMsgType.BINARY, WSMsgType.PING):
        if message.type is WSMsgType.BINARY and message.data:
            return bytes(message.data)
    return b""


async def _unless_failed(ending: asyncio.Task[Json], socket: Socket) -> bytes:
    """The output of a member that died just stays silent. Only asking after it shows that."""
    receiving = asyncio.create_task(_receive(socket))
    try:
        await asyncio.wait([receiving, ending], return_when=asyncio.FIRST_COMPLETED)
        if ending.done():
            ending.result()
        return await asyncio.wait_for(receiving, 3 * PATIENCE)
    finally:
        receiving.cancel()


async def _last_words(socket: Socket) -> bytes:
    said = b""
    while chunk := await _receive(socket):
        said = (said + chunk)[-4000:]
    return said


async def _feed(socket: Socket, stdin: AsyncIterable[bytes] | None) -> None:
    with suppress(aiohttp.ClientError, OSError):  # A command need not read all its input.
        if stdin:
            async for chunk in stdin:
                await socket.send_bytes(chunk)
        await socket.send_str("")
