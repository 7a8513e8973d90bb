"""The requests that an account may make, shared by every worker on this host that uses it."""

import math
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import httpx
from filelock import FileLock
from pydantic import BaseModel, ValidationError

from policies.errors import Unavailable

HOUR = 3600
UNSTATED_PAUSE = 60
"""After a 429 that does not say for how long."""
WORKER_MEMORY = 15 * 60


class Usage(NamedTuple):
    requests: int = 0
    """In the past hour, by all workers."""
    workers: int = 1


class _Ledger(BaseModel):
    paused_until: float = 0
    spent: dict[int, int] = {}
    """By the time at which they stop counting, rounded up to a minute."""
    workers: dict[str, float] = {}


class Budget:
    """Hand `hooks` to an httpx client. A request that must wait raises `Unavailable`, unsent."""

    def __init__(
        self, folder: Path, service: str, account: str, worker: str, per_hour: int | None = None
    ) -> None:
        """`worker` is a name that outlasts a restart. Without `per_hour`, only a 429 stops it."""
        self.per_hour, self.usage = per_hour, Usage()
        self._service, self._worker = service, worker
        name = sha256(f"{service} {account}".lower().encode()).hexdigest()[:16]
        self._file = folder / f"{name}.json"
        self._lock = FileLock(folder / f"{name}.lock", timeout=5)

    @property
    def hooks(self) -> dict[str, list[Callable[[Any], Awaitable[None]]]]:
        return {"request": [self._spend], "response": [self._heed]}

    async def _spend(self, request: httpx.Request) -> None:
        with self._ledger() as (ledger, now):
            if now < ledger.paused_until:
                raise self._slow_down(ledger.paused_until - now)
            spent = sum(ledger.spent.values())
            if self.per_hour and spent >= self.per_hour:
                raise Unavailable(
                    f"The workers on this {self._service} account have made the {self.per_hour} "
                    "requests that they may make in an hour.",
                    retry_after=min(ledger.spent) - now,
                )
            expiry = math.ceil((now + HOUR) / 60) * 60
            ledger.spent[expiry] = ledger.spent.get(expiry, 0) + 1
            ledger.workers[self._worker] = now
            self.usage = Usage(spent + 1, len(ledger.workers))

    async def _heed(self, reply: httpx.Response) -> None:
        if reply.status_code == 429:
            seconds = retry_after(reply) or UNSTATED_PAUSE
            with self._ledger() as (ledger, now):
                ledger.paused_until = max(ledger.paused_until, now + seconds)
            raise self._slow_down(seconds, reply.headers.get("ratelimit-reason"))

    def _slow_down(self, seconds: float, reason: str | None = None) -> Unavailable:
        why = f" ({reason[:100]})" if reason else ""
        return Unavailable(f"{self._service} asks for fewer requests{why}.", retry_after=seconds)

    @contextmanager
    def _ledger(self) -> Iterator[tuple[_Ledger, float]]:
        try:
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._lock:
                ledger, now = _Ledger(), time.time()
                with suppress(FileNotFoundError, ValidationError):  # A crash can leave half a file.
                    ledger = _Ledger.model_validate_json(self._file.read_bytes())
                # What lies further ahead than it could have been set is from a clock that jumped.
                latest = now + HOUR + 60
                if ledger.paused_until > latest:
                    ledger.paused_until = 0
                ledger.spent = {at: n for at, n in ledger.spent.items() if now < at <= latest}
                ledger.workers = {
                    name: at for name, at in ledger.workers.items() if abs(now - at) < WORKER_MEMORY
                }
                yield ledger, now
                self._file.write_text(ledger.model_dump_json())
        except OSError as error:
            raise Unavailable(f"Cannot count requests in {self._file}: {error}.") from error


def retry_after(reply: httpx.Response) -> float:
    """The seconds that the reply asks to wait, an hour at most. 0 if it does not say."""
    said = reply.headers.get("retry-after", "")
    try:
        seconds = int(said) if said.isdigit() else _until(said, reply.headers.get("date"))
    except ValueError:
        return 0
    return min(max(seconds, 0), HOUR)


def _until(moment: str, now: str | None) -> float:
    start = parsedate_to_datetime(now).timestamp() if now else time.time()
    return parsedate_to_datetime(moment).timestamp() - start
