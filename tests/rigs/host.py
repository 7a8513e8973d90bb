"""Troubles of a host: a small disk, a resolver that can die, and the kernel's figures of a load.

`python -m tests.rigs.host FOLDER ARGS` is `cardcrew ARGS` with FOLDER for /proc, and with the
product's longest waits cut to seconds.
"""

import os
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path

import dns.message
import dns.rcode
import pytest

ROOT = str(Path(__file__).parents[2])


@contextmanager
def small_disk(folder, options):
    """A real filesystem, in memory."""
    folder.mkdir(exist_ok=True)
    mount = ["mount", "-t", "tmpfs", "-o", options, "tmpfs", folder]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("this user may not mount a tmpfs")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(file):
    """To the last byte."""
    with file.open("ab", buffering=0) as output, suppress(OSError):
        while True:
            output.write(bytes(2**20))
    assert os.statvfs(file).f_bavail == 0


class Resolver:
    """On loopback. `code` is how it answers, and None is not at all."""

    def __init__(self, code=dns.rcode.NOERROR):
        self.code, self.asked = code, set()
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._socket.getsockname()[1]}"
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._socket.sendto(b"", self._socket.getsockname())
        self._thread.join()
        self._socket.close()

    def _serve(self):
        while (received := self._socket.recvfrom(512))[0]:
            query = dns.message.from_wire(received[0])
            self.asked.add(str(query.question[0].name))
            if (code := self.code) is not None:
                reply = dns.message.make_response(query)
                reply.set_rcode(code)
                self._socket.sendto(reply.to_wire(), received[1])


class Machine:
    def __init__(self, story, threads=12):
        self._folder = story.folder / "proc"
        (self._folder / "pressure").mkdir(parents=True)
        lines = ["cpu  1 2 3", *(f"cpu{n} 1 2 3" for n in range(threads))]
        (self._folder / "stat").write_text("\n".join(lines))
        self.command = (sys.executable, "-P", "-m", "tests.rigs.host", str(self._folder))
        story.worker.env["PYTHONPATH"] = ROOT
        self.shows(load=1, pressure=0)

    def shows(self, load, pressure):
        self._write("pressure/cpu", f"some avg10=0.00 avg60={pressure:.2f} avg300=0.00 total=1\n")
        self._write("loadavg", f"{load:.2f} {load:.2f} {load:.2f} 3/900 4242\n")

    def _write(self, name, text):
        (self._folder / "new").write_text(text)
        (self._folder / "new").replace(self._folder / name)


if __name__ == "__main__":
    from ops.cli import main
    from ops.fleet import child
    from policies.health import progress
    from policies.jobs import upkeep
    from runner.health import cpu

    cpu.PROC = Path(sys.argv.pop(1))
    upkeep.INCIDENT_PAUSE = timedelta(seconds=6)
    progress.SILENT, child.GRACE_SECONDS = timedelta(seconds=15), 2
    main()
