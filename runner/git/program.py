"""Running the `git` program."""

import asyncio
import os
import re
import subprocess
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from policies.errors import Unavailable

OLDEST = (2, 38)  # For `merge-tree --write-tree`.
TIMEOUT_SECONDS = 1800
_INHERITED = re.compile(r"PATH|TMPDIR|GIT_SSL_CA\w+|SSL_CERT_\w+|(https?|all|no)_proxy", re.I)


@dataclass(frozen=True)
class Output:
    status: int
    raw: bytes
    error: str

    @property
    def text(self) -> str:
        return self.raw.decode(errors="replace").rstrip("\n")


async def git(
    folder: Path,
    *args: str,
    stdin: bytes | IO[bytes] = b"",
    stdout: IO[bytes] | None = None,
    env: Mapping[str, str] | None = None,
    ok: Collection[int] = (0,),
) -> Output:
    """With none of the host's own git settings, and none of the worker's secrets."""
    inherited = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
    fixed = {
        "GIT_DIR": str(folder),
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_TERMINAL_PROMPT": "0",
        "LC_ALL": "C",
    }
    process = await asyncio.create_subprocess_exec(
        "git",
        *args,
        stdin=subprocess.PIPE if isinstance(stdin, bytes) else stdin,
        stdout=stdout or subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={**inherited, **fixed, **(env or {})},
        cwd=folder.parent,
    )
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            out, err = await process.communicate(stdin if isinstance(stdin, bytes) else None)
    except TimeoutError:
        raise Unavailable(f"git {args[0]} did not end in time.") from None
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.terminate()  # Unlike a kill, this lets git remove its locks.
            await process.wait()
    output = Output(process.returncode or 0, out or b"", err.decode(errors="replace").strip())
    if output.status not in ok:
        raise Unavailable(f"git {args[0]} failed: {' '.join(output.error.split())[-400:]}")
    return output


async def check_version(folder: Path) -> None:
    wanted = f"Install git {OLDEST[0]}.{OLDEST[1]} or newer."
    try:
        said = (await git(folder, "version")).text
    except FileNotFoundError:
        raise Unavailable(f"git is not on PATH. {wanted}") from None
    if tuple(map(int, re.findall(r"\d+", said)[:2])) < OLDEST:
        raise Unavailable(f"This is {said}. {wanted}")
