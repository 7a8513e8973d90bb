"""A month of four workers' work, without the pauses: does anything grow that should not?

Gitea, `cardcrew fleet`, bubblewrap and the agent's binary are real, and the model is a script.
The client's project is on the stand-ins for Jira and Bitbucket. No clock is changed, so nothing
gets old enough to expire: the last lines show the state files as they will be once it has.
"""

import argparse
import json
import re
import tempfile
import threading
import time
import traceback
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import psutil
import tomlkit

from ops.demo import processes, tools
from runner import clock
from runner.folders import Folders
from runner.store import retention
from runner.store.database import Store
from runner.store.holds import Holds
from tests.benchmarks.month import plan, samples
from tests.benchmarks.month.errands import People
from tests.benchmarks.month.places import AtTheClient, OnGitea
from tests.rigs.commands import COMMAND
from tests.rigs.story import Story
from tests.rigs.town import Town

POINTS = (0, 10, 25, 50, 75, 100)
AT_ONCE = 3
"""Errands that are open on one project."""
SETTLE_SECONDS = 8
"""Until the workers have closed the connections that they keep for the next request."""


class Project:
    def __init__(self, name, story, place, scale):
        self.name, self.story, self.place = name, story, place
        self.errands, self.stuck = plan.errands(name, scale), 0
        plan.script(story.agent)
        story.model.requests = deque(maxlen=1)
        story.settings["poll"]["seconds"] = 1
        story.settings["time"] = {"factor": 0.5}

    def enrol(self, fleet):
        env, own = self.story.worker.env, ("GITEA", "JIRA", "BITBUCKET", "ANTHROPIC")
        lines = (f"{name}={value}\n" for name, value in env.items() if name.startswith(own))
        (fleet / f"{self.name}.env").write_text("".join(lines))
        (fleet / f"{self.name}.toml").write_text(tomlkit.dumps(self.story.settings))

    def find_worker(self, log):
        """The latest, so that a restart shows in the samples as a new process."""
        processes.wait_for(
            lambda: re.search(rf"watching .*={self.name}\b", log.read_text()), 300, 1
        )
        pids = re.findall(rf"starting +project={self.name} pid=(\d+)", log.read_text())
        self.worker = psutil.Process(int(pids[-1]))
        files = (Path(file.path) for file in self.worker.open_files())
        self.folders = Folders(next(file.parent for file in files if file.name == "state.db"))

    def live(self, start, end):
        """From one percentage of its month to another."""
        people = People(self.place, self.folders.database)

        def attempt(step, *args):
            try:
                step(*args)
            except Exception:
                self.stuck += 1
                print(f"{self.name} got stuck: {traceback.format_exc()}", flush=True)

        with ThreadPoolExecutor(AT_ONCE) as pool:
            for n in range(*(len(self.errands) * percent // 100 for percent in (start, end))):
                pool.submit(attempt, people.see_through, self.errands[n], f"errand-{n}")
        attempt(people.until_quiet)

    def expire(self):
        """The state file's size in use, before and after all that can expire has."""
        before = samples.in_use(self.folders.database)
        with closing(Store(self.folders.database)) as store:
            later = clock.now() + retention.KEPT_FOR
            retention.expire(store, Holds(store, store, (), self.name), self.folders, later)
        return before, samples.in_use(self.folders.database)


def run_ci(projects, stopping):
    while not stopping.wait(1):
        for project in projects:
            try:
                project.place.run_ci()
            except Exception as error:
                print(f"The CI of {project.name} will try again: {error}", flush=True)


def set_up(stack, folder, scale):
    town, projects = stack.enter_context(Town(folder, tools.install())), []
    for name in plan.MONTH:
        story = stack.enter_context(Story(town, folder / name))
        place = AtTheClient(story) if name == "client" else OnGitea(story)
        projects.append(Project(name, story, place, scale))
    (fleet := folder / "fleet").mkdir()
    for project in projects:
        project.enrol(fleet)
    stopping = threading.Event()
    ci = threading.Thread(target=run_ci, args=(projects, stopping))
    ci.start()
    stack.callback(ci.join)
    stack.callback(stopping.set)
    # In the place of the first story's worker, so that its end also clears all sandboxes away.
    worker, argv = projects[0].story.worker, [*COMMAND, "fleet", str(fleet)]
    worker.process = processes.start(argv, worker.env, folder / "fleet.log")
    stack.callback(worker.stop)
    return projects


def replay(stack, folder, scale):
    projects, log = set_up(stack, folder, scale), folder / "fleet.log"
    points, began = {}, time.monotonic()
    for project in projects:
        project.find_worker(log)
    for start, end in zip((0, *POINTS), POINTS, strict=False):
        with ThreadPoolExecutor(len(projects)) as pool:
            for living in [pool.submit(project.live, start, end) for project in projects]:
                living.result()
        time.sleep(SETTLE_SECONDS)
        for project in projects:
            project.find_worker(log)
        points[end] = {
            each.name: samples.sample(each.worker, each.folders.root) for each in projects
        }
        (folder / "samples.json").write_text(json.dumps(points))
        print(f"{end}% after {(time.monotonic() - began) / 60:.0f} minutes", flush=True)
    print("", *samples.tables(points), "", sep="\n")
    projects[0].story.worker.stop()
    for project in projects:
        opened, merged = project.place.outcome()
        restarts = len({at[project.name]["pid"] for at in points.values()}) - 1
        before, after = (size // samples.KIB for size in project.expire())
        print(
            f"{project.name}: {opened} pull requests, {merged} merged, {project.stuck} stuck,",
            f"{restarts} restarts; state.db holds {before} KiB, and {after} KiB after",
            f"{retention.KEPT_FOR.days} days",
        )
    faults = log.read_text().count("Traceback")
    print(f"{faults} tracebacks in the fleet's log")
    return not (faults or any(project.stuck for project in projects))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="the share of a month to replay")
    parser.add_argument("--keep", type=Path, help="a new folder, to keep samples, log and state")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = options.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        return 0 if replay(stack, folder.absolute(), options.scale) else 1


raise SystemExit(main())
