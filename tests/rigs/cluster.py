"""A real LXD cluster. Its members, and the test itself, each get a network namespace."""

import ctypes
import json
import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

START = Path(__file__).with_name("start-lxd.sh")
CLONE_NEWNET = 0x40000000
WORKER = "10.77.0.1"
MEMBERS = {"m1": "10.77.0.11", "m2": "10.77.0.12", "m3": "10.77.0.13"}
IMAGE = "cardcrew-test"


@contextmanager
def own_network():
    """For this thread, and for the threads and processes that it starts meanwhile."""
    libc = ctypes.CDLL(None, use_errno=True)
    with Path("/proc/thread-self/ns/net").open() as before:
        assert libc.unshare(CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
        try:
            _run("ip link set lo up; ip link add hub type bridge; ip link set hub up")
            _run(f"ip address add {WORKER}/24 dev hub")
            yield
        finally:
            assert libc.setns(before.fileno(), CLONE_NEWNET) == 0


class Cluster(ExitStack):
    def __init__(self, rootfs):
        super().__init__()
        self._rootfs = rootfs

    def __enter__(self):
        with ExitStack() as stack:
            stack.enter_context(own_network())
            self.folder = Path(tempfile.mkdtemp(prefix="cluster.", dir="/var/tmp"))
            self.folder.chmod(0o711)
            stack.callback(shutil.rmtree, self.folder)
            for member in MEMBERS:
                stack.callback(self._stop, member)
                self._start(member)
            self.lxc("config set cluster.offline_threshold=11 cluster.images_minimal_replica=1")
            self.lxc(f"image import {self._rootfs}/{{metadata,rootfs}}.tar --alias {IMAGE}")
            stack.callback(self._empty)
            self.push(stack.pop_all())
        return self

    def url(self, member):
        return f"https://{MEMBERS[member]}:8443"

    def token(self):
        return self.lxc("config trust add --name cardcrew --quiet").split()[-1]

    def lxc(self, arguments, member="m1"):
        return self._on(member, f"lxc --force-local {arguments}")

    def places(self, member="m1"):
        """Each instance's member, by its name."""
        listed = json.loads(self.lxc("query /1.0/instances?recursion=1", member))
        return {instance["name"]: instance["location"] for instance in listed}

    def cut_off(self, member):
        """The hardest death to notice: nothing is refused, and nothing answers."""
        _run(f"ip link set {member} nomaster")

    def bring_back(self, member):
        _run(f"ip link set {member} master hub")

    def _start(self, member):
        _run(f"{START} {self.folder / member}")
        pid, address = int((self.folder / member / "pid").read_text()), MEMBERS[member]
        _run(f"ip link add {member} up master hub type veth peer name eth0 netns {pid}")
        _run(
            f"nsenter -n -t {pid} sh -c 'ip address add {address}/24 dev eth0; ip link set eth0 up'"
        )
        if member == "m1":
            self.lxc(f"config set core.https_address={address}:8443")
            self.lxc("cluster enable m1")
            return
        self.lxc("profile device remove default root", member)
        self.lxc("storage delete default", member)
        token = self.lxc(f"cluster add {member} --quiet").split()[-1]
        joining = {"enabled": True, "server_address": f"{address}:8443", "cluster_token": token}
        seed = json.dumps({"cluster": joining})
        self._on(member, f"echo '{seed}' | nsenter -n -t {pid} lxd init --preseed")

    def _empty(self):
        for member in MEMBERS:
            self.bring_back(member)
        for name, member in self.places().items():
            self.lxc(f"delete --force {name}", member)

    def _stop(self, member):
        # The last members would wait in vain for a quorum.
        pid = self.folder / member / "pid"
        _run(f"kill -9 $(cat {pid}) || true; {START} stop {self.folder / member}")

    def _on(self, member, script):
        folder = self.folder / member
        return _run(f"export LXD_DIR={folder}/lxd LXD_CONF={folder}/client; {script}")


def _run(script):
    done = subprocess.run(["bash", "-ec", script], input="", capture_output=True, text=True)
    assert done.returncode == 0, f"{script}: {done.stderr}"
    return done.stdout
