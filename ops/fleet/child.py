"""A process of the fleet's. Nothing here waits, so that one child never holds up another."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence

GRACE_SECONDS = 20
READY = "ready"
_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl


class Child:
    def __init__(self, args: Sequence[str], env: Mapping[str, str], given: bytes = b"") -> None:
        """`args` follow `python -m`. It reads `given`, and ends when the fleet does."""
        with os.fdopen(os.memfd_create("order"), "w+b") as stdin:
            stdin.write(given)
            stdin.seek(0)
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", *args],
                env=env,
                stdin=stdin,
                stdout=subprocess.PIPE,
                start_new_session=True,  # So that Ctrl-C leaves the stopping to the fleet.
                preexec_fn=lambda: _prctl(_PR_SET_PDEATHSIG, int(signal.SIGTERM)),
            )
        assert self._process.stdout is not None
        self._output, self._said = self._process.stdout, b""
        os.set_blocking(self._output.fileno(), False)
        self.pid, self.started = self._process.pid, time.monotonic()
        self._deadline: float | None = None

    @property
    def stopping(self) -> bool:
        return self._deadline is not None

    @property
    def ready(self) -> bool:
        return self._said.startswith(READY.encode())

    @property
    def last_words(self) -> str:
        said = " ".join(self._said.decode(errors="replace").removeprefix(READY).split())
        return said or f"It ended with status {self._process.returncode}."

    def has_ended(self) -> bool:
        if self._deadline is not None and time.monotonic() > self._deadline:
            self._process.kill()
        ended = self._process.poll() is not None
        if not self._output.closed:
            self._said = (self._said + (self._output.read() or b""))[:2000]
        if ended:
            self._output.close()
        return ended

    def send(self, number: int) -> None:
        self._process.send_signal(number)

    def stop(self) -> None:
        if self._deadline is None:
            self._deadline = time.monotonic() + GRACE_SECONDS
            self.send(signal.SIGTERM)
