"""Child processes that never outlive their parent, and waiting for things to happen."""

import ctypes
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl


def start(
    argv: Sequence[str], env: Mapping[str, str], log: Path, errors: Path | None = None
) -> subprocess.Popen[bytes]:
    """In a session of its own, so that Ctrl-C leaves the order of stopping to the parent."""
    with log.open("ab") as output, (errors or log).open("ab") as error_output:
        return subprocess.Popen(
            argv,
            env=env,
            cwd=log.parent,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=error_output,
            start_new_session=True,
            preexec_fn=end_with_parent,
        )


def end_with_parent() -> None:
    _prctl(_PR_SET_PDEATHSIG, int(signal.SIGTERM))


def stop(process: subprocess.Popen[bytes] | None) -> None:
    if process and process.poll() is None:
        process.terminate()
        try:
            process.wait(15)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def wait_for(check: Callable[[], T | None], seconds: float = 60, every: float = 0.05) -> T:
    """The first true result of `check`."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"It did not happen within {seconds:g} seconds.")
        time.sleep(every)
    return result
