"""A Gitea, a Docker engine and a small disk that are the run's own, so that it may break them."""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from ops.demo.processes import wait_for
from tests.rigs.host import ROOT, small_disk
from tests.rigs.pager import Pager
from tests.rigs.queueing import allow_batches
from tests.rigs.story import Story
from tests.rigs.town import Town

RIGS = Path(ROOT, "tests/rigs")
IMAGE = "cardcrew-faults"


def output(*argv):
    return subprocess.check_output(argv, text=True).strip()


class Engine(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self._folder = folder

    def __enter__(self):
        self.start()
        self.callback(output, RIGS / "start-docker.sh", "stop", self._folder)
        self.callback(self.start)  # Only one that runs can remove its containers.
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "cardcrew/rootfs")
        rootfs = os.environ.get("CARDCREW_TEST_ROOTFS") or output(RIGS / "make-rootfs.sh", cache)
        output("docker", "-H", self.host, "import", f"{rootfs}/rootfs.tar", IMAGE)
        return self

    def start(self):
        self.host = "unix://" + output(RIGS / "start-docker.sh", "start", self._folder)

    def stop(self):
        """As a service manager does. Its containers stop with it, and keep their files."""
        daemon = psutil.Process(int(Path(self._folder, "pid").read_text()))
        daemon.terminate()
        with suppress(psutil.NoSuchProcess):
            wait_for(lambda: daemon.status() == psutil.STATUS_ZOMBIE, 120)


class Repository:
    """Gitea's own copy, read from its disk."""

    def __init__(self, folder):
        self._folder = folder
        self.git("config", "core.logAllRefUpdates", "true")

    def git(self, *args):
        return output("git", "-C", self._folder, *args).splitlines()

    def branches(self):
        listed = self.git("for-each-ref", "--format=%(refname:short) %(objectname)", "refs/heads")
        return dict(map(str.split, listed))

    def files(self, commit):
        """The id of each file's content, by its path."""
        listed = self.git("ls-tree", "-r", "--format=%(path) %(objectname)", commit)
        return dict(map(str.split, listed))


class CI:
    """It fails a tree with a broken file, and every other batch of several pull requests."""

    def __init__(self, story, repository):
        self._story, self._repository = story, repository
        self._flakes = itertools.cycle((False, True))
        self._due = {}
        self.judged = []

    def tick(self):
        for branch, head in self._repository.branches().items():
            if branch in ("main", "old") or head in self.judged:
                continue
            if time.monotonic() > self._due.setdefault(head, time.monotonic() + 1):
                broken = any(path.startswith("broken") for path in self._repository.files(head))
                flaky = self._is_batch(branch, head) and next(self._flakes)
                self._story.report(head, "failure" if broken or flaky else "success")
                self.judged.append(head)

    def _is_batch(self, branch, head):
        merges = self._repository.git("rev-list", "--first-parent", f"main..{head}")
        return "/batch-" in branch and len(merges) > 1


class Stage(ExitStack):
    """The worker's state and the engine's containers share the disk, as they do on most hosts."""

    def __init__(self, folder, path):
        super().__init__()
        self._folder, self._path = folder, path

    def __enter__(self):
        with ExitStack() as stack:
            # Not in the run's folder, whose path may be too long for the engine's socket.
            short = stack.enter_context(tempfile.TemporaryDirectory(prefix="faults-disk-"))
            self.disk = stack.enter_context(small_disk(Path(short), "size=400m"))
            self.engine = stack.enter_context(Engine(self.disk / "docker"))
            town = stack.enter_context(Town(self._folder, self._path))
            story = self.story = stack.enter_context(Story(town, self._folder))
            self.gitea, self.proxy = town.gitea, story.use_proxy()
            (self.disk / "state").mkdir()
            story.worker.state.symlink_to(self.disk / "state")
            story.use_docker((self.engine.host, IMAGE))
            story.worker.env["APPRISE_URLS"] = story.enter_context(Pager()).url
            story.worker.env["PYTHONPATH"] = ROOT
            story.settings |= {"time": {"factor": 1}, "poll": {"seconds": 0.5}}
            story.settings.setdefault("agent", {})["parallel"] = 2
            story.settings["health"]["seconds"] = 1
            allow_batches(story)
            self.repository = Repository(town.repository(story.ann.repo))
            self.ci = CI(story, self.repository)
            # What branches off here is behind the base, and so cannot land without a run.
            story.ann.call("POST", "/branches", new_branch_name="old")
            self.first_tip = story.ann.commit("main", {"newer": "work\n"})
            self.traps = self._folder / "traps"
            for name in ("laid", "sprung"):
                (self.traps / name).mkdir(parents=True)
            self.push(stack.pop_all())
        return self

    def start_worker(self):
        mortal = (sys.executable, "-P", "-m", "tests.faults.mortal", str(self.traps))
        self.story.worker.launch((*mortal, "run"))

    @property
    def has_session(self):
        return any(self.disk.glob("state/projects/*/gateways/card-*"))
