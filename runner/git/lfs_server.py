"""The LFS batch protocol. The git-lfs program would follow a branch's own `.lfsconfig`."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO

import httpx
from pydantic import BaseModel, ValidationError

from boards.protocols import Remote
from policies.errors import Refused, Unavailable

BATCH = 100
AT_ONCE = 4
_JSON = dict.fromkeys(("accept", "content-type"), "application/vnd.git-lfs+json")


class _Action(BaseModel):
    href: str
    header: dict[str, str] | None = None


class _Error(BaseModel):
    message: str = ""


class _Object(BaseModel):
    oid: str
    actions: dict[str, _Action] | None = None
    error: _Error | None = None


class _Batch(BaseModel):
    objects: list[_Object]


class Server:
    def __init__(self, remote: Remote) -> None:
        self._remote = remote
        self._http = httpx.AsyncClient(timeout=httpx.Timeout(300, connect=15))

    async def __aenter__(self) -> "Server":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.aclose()

    async def download(
        self, sizes: Mapping[str, int], storing: Callable[[str], AbstractContextManager[IO[bytes]]]
    ) -> None:
        """As many as can be had. Only then is a failure raised, an outage first."""
        turns = asyncio.Semaphore(AT_ONCE)
        failures: list[Refused | Unavailable] = []

        async def one(id: str, found: _Object) -> None:
            try:
                if not (action := _actions(found).get("download")):
                    raise Refused(f"The LFS server does not offer {id[:10]}.")
                async with turns:
                    with storing(id) as file:
                        await self._receive(action, file, sizes[id])
            except (Refused, Unavailable) as error:
                failures.append(error)

        async for batch in self._batches("download", sizes):
            await asyncio.gather(*(one(id, found) for id, found in batch.items()))
        if failures:
            raise max(failures, key=lambda failure: isinstance(failure, Unavailable))

    async def upload(self, files: Mapping[str, Path]) -> None:
        """The server asks only for those that it lacks, so this is safe to repeat."""
        sizes = {id: path.stat().st_size for id, path in files.items()}
        async for batch in self._batches("upload", sizes):
            for id, found in batch.items():
                actions = _actions(found)
                with _errors():
                    if action := actions.get("upload"):
                        url, headers = self._target(action)
                        headers.pop("transfer-encoding", None)
                        headers["content-length"] = str(sizes[id])
                        content = _chunks(files[id])
                        _check(await self._http.put(url, headers=headers, content=content))
                    if action := actions.get("verify"):
                        url, headers = self._target(action)
                        headers.update(_JSON)
                        body = {"oid": id, "size": sizes[id]}
                        _check(await self._http.post(url, headers=headers, json=body))

    async def _batches(
        self, operation: str, sizes: Mapping[str, int]
    ) -> AsyncIterator[dict[str, _Object]]:
        ids, token = list(sizes), self._remote.authorization
        headers = _JSON | ({"authorization": token} if token else {})
        for some in (ids[n : n + BATCH] for n in range(0, len(ids), BATCH)):
            objects = [{"oid": id, "size": sizes[id]} for id in some]
            body = {"operation": operation, "transfers": ["basic"], "objects": objects}
            with _errors():
                url = f"{self._remote.url}/objects/batch"
                reply = _check(await self._http.post(url, headers=headers, json=body))
                found = {
                    each.oid: each for each in _Batch.model_validate_json(reply.content).objects
                }
            yield {id: found.get(id) or _Object(oid=id, error=_Error()) for id in some}

    async def _receive(self, action: _Action, file: IO[bytes], size: int) -> None:
        with _errors():
            url, headers = self._target(action)
            async with self._http.stream("GET", url, headers=headers, follow_redirects=True) as got:
                async for chunk in _check(got).aiter_bytes():
                    if file.tell() + len(chunk) > size:
                        raise Refused("An LFS object is larger than its pointer says.")
                    file.write(chunk)

    def _target(self, action: _Action) -> tuple[str, httpx.Headers]:
        """Gitea hands the token back, for its public address. It goes only where it went before."""
        headers, token = httpx.Headers(action.header), self._remote.authorization
        if not token or token not in headers.values():
            return action.href, headers
        _, found, rest = action.href.partition("/info/lfs/")
        if not found:
            raise Refused("The LFS server wants the forge's token sent elsewhere.")
        return f"{self._remote.url}/{rest}", headers


def _actions(found: _Object) -> dict[str, _Action]:
    if found.error:
        raise Refused(f"The LFS server refused {found.oid[:10]}: {found.error.message[:200]}.")
    return found.actions or {}


def _check(reply: httpx.Response) -> httpx.Response:
    if reply.is_success:
        return reply
    said = f"The LFS server answered {reply.status_code} {reply.reason_phrase}."
    if reply.status_code in (408, 429, 500, 502, 503, 504):
        raise Unavailable(said)
    raise Refused(f"{said} Check that LFS is turned on, and that the bot may use it.")


@contextmanager
def _errors() -> Iterator[None]:
    try:
        yield
    except (ValidationError, httpx.InvalidURL, httpx.UnsupportedProtocol) as error:
        raise Refused("The LFS server's answer cannot be used.") from error
    except httpx.RequestError as error:
        raise Unavailable(f"Cannot reach the LFS server: {type(error).__name__}.") from error


async def _chunks(path: Path) -> AsyncIterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(2**18):
            yield chunk
