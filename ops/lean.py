"""Keeping a worker small. It stays for months, and a host may have many."""

import asyncio
import ctypes
import sys

_UNUSED = {"rich", "pygments", "httpx._main", "greenlet"}
"""httpx, structlog and SQLAlchemy load these if they can, for features that a worker never uses."""
_M_ARENA_MAX = -8
_TRIM_SECONDS = 10
_libc = ctypes.CDLL(None)
_is_glibc = hasattr(_libc, "malloc_trim")


def begin() -> None:
    """Before the worker's imports."""
    sys.modules.update(dict.fromkeys(_UNUSED - sys.modules.keys()))  # type: ignore[arg-type]
    if _is_glibc:  # Else each thread would keep freed memory of its own.
        _libc.mallopt(_M_ARENA_MAX, 1)


async def keep() -> None:
    """glibc gives back what was freed amid its heap only when it is asked to."""
    while _is_glibc:
        await asyncio.sleep(_TRIM_SECONDS)
        _libc.malloc_trim(0)
