"""How soon the worker reacts and what it costs, on a small project and on a large one.

Everything is real but the model and the chat, and the settings are the defaults. Each action comes
at a random moment between two polls. With `--quiet` the quiet spell is set to zero, so that every
poll is a slow one. The projects are built once, and kept in the user's cache folder.
"""

import argparse
import base64
import itertools
import os
import random
import re
import statistics
import sys
import tempfile
import time
import timeit
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import psutil

from ops.demo import tools
from ops.demo.processes import wait_for
from runner.settings.board import Poll
from tests.benchmarks import large
from tests.rigs.agent import COMMIT, PULL_REQUEST, QUESTION, answer
from tests.rigs.chat.telegram import Telegram
from tests.rigs.queueing import label
from tests.rigs.recorded import Served, cardcrew
from tests.rigs.story import Story, Town, docker_settings

SIZES = {"small": large.Size(10, 5, 10), "large": large.Size(3000, 200, 50_000)}
SETTLE_SECONDS = 2
PATIENCE = 600
ACCESS_LOG = """
[log]
logger.access.MODE = access
[log.access]
MODE = file
LEVEL = Info
FILE_NAME = access.log
"""


class Bench(ExitStack):
    """One project on a Gitea of its own, and the figures taken on it."""

    def __init__(self, folder, size, options):
        super().__init__()
        self.folder, self.size, self.options = folder, size, options
        self.poll = Poll().quiet_seconds if options.quiet else Poll().seconds
        self.figures = defaultdict(list)

    def build(self):
        town = self.enter_context(Town(self.folder, tools.install(), stock=True))
        story = self.story = self.enter_context(Story(town, self.folder / "story"))
        story.settings["poll"] = {"quiet_after_minutes": 0} if self.options.quiet else {}
        if docker := docker_settings():
            self._use_docker(docker)
        large.settle(story, self.size, self.options.rebuild)
        with (town.gitea.folder / "app.ini").open("a") as ini:
            ini.write(ACCESS_LOG)
        town.gitea.start()
        self.chat = self.enter_context(Telegram()).join(story)
        story.agent.on("@crew", answer())
        self.asking = story.card("Chat", column=None)

    def _use_docker(self, settings):
        def remove_images():
            own = {"label": f"cardcrew.project={self.story.project_folder.name}"}
            for image in self.story.docker.images(filters=own):
                self.story.docker.remove_image(image["Id"], force=True)

        self.story.callback(remove_images)  # After the containers.
        self.story.use_docker(settings)

    def start(self):
        began = time.monotonic()
        said = self.story.ann.comment(self.asking, "@crew are you there?")
        self.story.start()
        self.figures["Restart → watching (s)"].append(time.monotonic() - began)
        wait_for(lambda: self.reacted(said), PATIENCE, every=0.2)
        self.figures["Restart → reaction to a mention (s)"].append(time.monotonic() - began)
        wait_for(lambda: self.chat.messages, PATIENCE)  # It waits until everything has been read.
        self.figures["Restart → everything read (s)"].append(time.monotonic() - began)
        self.rest()

    def rest(self):
        """Until the worker does nothing but poll."""

        def is_calm():
            posted = len(self.chat.messages)
            with self.requests() as asked:
                time.sleep(1)
            log = self.story.worker.log
            building = log.rfind("building the image") > log.rfind("the image is built")
            busy = building or self.story.query("SELECT id FROM session WHERE open")
            return len(asked) < 10 and len(self.chat.messages) == posted and not busy

        wait_for(is_calm, PATIENCE)

    def reacted(self, comment):
        return bool(self.story.ann.call("GET", f"/issues/comments/{comment['id']}/reactions"))

    def time(self, name, act, happened):
        """`happened` gives the moment, or just true."""
        time.sleep(SETTLE_SECONDS + random.uniform(0, self.poll))
        act()
        began = time.monotonic()
        at = wait_for(happened, PATIENCE, every=0.03)
        self.figures[name].append((time.monotonic() if at is True else at) - began)
        print(name, f"{self.figures[name][-1]:.2f}", file=sys.stderr)

    @contextmanager
    def requests(self):
        """Afterwards, the list has the paths that Gitea was asked for meanwhile."""
        with (self.story.town.gitea.folder / "log" / "access.log").open() as log:
            log.seek(0, os.SEEK_END)
            yield (paths := [])
            paths += re.findall(r'"[A-Z]+ (/\S*)', log.read())

    @contextmanager
    def idling(self):
        worker, began = psutil.Process(self.story.worker.process.pid), time.monotonic()
        before = sum(worker.cpu_times()[:4])
        with self.requests() as paths:
            yield
        seconds, cpu = time.monotonic() - began, sum(worker.cpu_times()[:4]) - before
        polls = [n for n, path in enumerate(paths) if "/issues?state=all" in path]
        gaps = [later - earlier for earlier, later in itertools.pairwise(polls)]
        self.figures["Requests per idle poll"] = gaps
        self.figures["Requests per idle minute"] = [round(len(paths) * 60 / seconds)]
        self.figures["Idle CPU (% of a core)"] = [100 * cpu / seconds]
        self.figures["Idle resident memory (MB)"] = [round(worker.memory_info().rss / 1e6)]

    def hand_over(self, n):
        story, content = self.story, base64.b64encode(b"Bob's\n").decode()
        story.bob.call("POST", f"/contents/bob{n}.txt", content=content, new_branch=f"bob{n}")
        pull = story.bob.call("POST", "/pulls", head=f"bob{n}", base="main", title="Bob's")
        number, head = pull["number"], pull["head"]["sha"]
        story.report(head)
        self.time(
            "Label on a pull request → its status comment (s)",
            lambda: label(story, number, "status/merge-ready"),
            lambda: bool(story.status(number)),
        )
        time.sleep(SETTLE_SECONDS + self.poll)
        with self.requests() as paths:
            story.bob.comment(number, "A remark.")
            time.sleep(SETTLE_SECONDS + 2 * self.poll)
        own = rf"/(issues|pulls)/{number}\b|{head}|/branches/"
        caused = sum(bool(re.search(own, path)) for path in paths) - 1
        self.figures["Requests for one comment on a pull request"].append(caused)

    def one_card(self, n):
        story, ann = self.story, self.story.ann
        title, reply, change = (f"Benchmark {what} {n}." for what in ("card", "reply", "change"))
        story.agent.on(title, QUESTION)
        story.agent.on(reply, COMMIT, PULL_REQUEST)
        story.agent.on(change, COMMIT, PULL_REQUEST)
        card, said = story.card(title, column=None), {}

        def asked(needle):
            return lambda: next((request.at for request in story.prompts(needle)), None)

        self.time(
            "Card dropped → first model request (s)", lambda: ann.drag(card, "Ai"), asked(title)
        )
        story.reaches(card, "Questions")
        self.time(
            "Reply → resumed model request (s)", lambda: ann.comment(card, reply), asked(reply)
        )
        pull = story.pull_of(card)
        first = story.head(pull)
        self.time(
            "Requested change → model request (s)",
            lambda: ann.review(pull, "REQUEST_CHANGES", change),
            asked(change),
        )
        story.until(lambda: story.head(pull) != first)
        story.report(pull)
        self.time(
            "Mention → reaction (s)",
            lambda: said.update(ann.comment(self.asking, "@crew hello")),
            lambda: self.reacted(said),
        )
        self.rest()
        self.time(
            "Approval → merged (s)",
            lambda: ann.review(pull),
            lambda: ann.call("GET", f"/issues/{pull}")["pull_request"]["merged"],
        )
        story.reaches(card, "Done")

    def reports(self):
        worker = self.story.worker
        with Served(worker.config, worker.env) as served:
            acts = {
                f"`cardcrew {name}` (s)": partial(cardcrew, worker.config, name, env=worker.env)
                for name in ("why", "status", "report")
            }
            acts["The web page (s)"] = lambda: served.http.get("/").raise_for_status()
            for name, act in acts.items():
                self.figures[name] = timeit.repeat(act, number=1, repeat=3)

    def taps(self):
        chat = self.chat
        for message in [m for m in chat.messages if "Deny" in m.buttons][: self.options.rounds]:
            time.sleep(random.uniform(0.5, 1))
            began, act = time.monotonic(), chat.press("ann", message, message.buttons["Deny"])
            assert chat.answer_to(act).startswith("Denied")
            self.figures["Chat tap → acknowledged (s)"].append(chat.answers[act][1] - began)


def cell(values):
    whole = all(isinstance(value, int) for value in values)
    median, worst = (f"{x:.{0 if whole else 2}f}" for x in (statistics.median(values), max(values)))
    return f"{median} ({worst})" if len(values) > 1 else median


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--idle-seconds", type=int, default=60)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--quiet", action="store_true", help="poll as after a quiet spell")
    parser.add_argument("--rebuild", action="store_true", help="replace the cached projects")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        benches = {n: Bench(Path(folder) / n, SIZES[n], options) for n in options.sizes}
        for bench in benches.values():
            stack.enter_context(bench).build()
            bench.start()
        with ExitStack() as idle:
            for bench in benches.values():
                idle.enter_context(bench.idling())
            time.sleep(options.idle_seconds)
        for bench in benches.values():
            for step in (bench.hand_over, bench.one_card):
                for n in range(options.rounds):
                    step(n)
            bench.reports()
            bench.taps()
            bench.close()
    backend = "Docker" if docker_settings() else "bubblewrap"
    print(f"{backend}, {os.cpu_count()} cores, {options.rounds} rounds.\n")
    heads = (
        f"{b.size.cards:,} cards, {b.size.pulls} pull requests, {b.size.files:,} files"
        for b in benches.values()
    )
    print(f"| Median (worst) | {' | '.join(heads)} |\n|---|{'---|' * len(benches)}")
    for name in bench.figures:
        print(f"| {name} | {' | '.join(cell(b.figures[name]) for b in benches.values())} |")


if __name__ == "__main__":
    main()
