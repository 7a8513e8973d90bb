"""How soon the worker reacts, and what it costs while idle. Run it with `make bench`.

Everything is real but the model, and the settings are the defaults. Each action comes at a random
moment between two polls. For the quiet figures the quiet spell is set to zero, so that every poll
is a slow one.
"""

import argparse
import os
import random
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import psutil
from rich.console import Console
from rich.table import Table

from ops.demo import tools
from ops.demo.processes import wait_for
from runner.settings.board import Poll
from tests.rigs.agent import QUESTION, answer
from tests.rigs.story import Story, Town, docker_settings

BASELINE_SECONDS = 15
"""The mean wait of a tool that polls every 30 s, before it has done anything."""
TARGETS = {
    "card dropped → first model request": 1.5,
    "reply → resumed model request": 2,
    "mention → reaction": 2,
    "approval → merged": 3,
}
QUIET_ALLOWANCE = 3


def timed(act, happened, poll):
    """`happened` gives the moment, or just true."""
    time.sleep(3 + random.uniform(0, poll))
    act()
    began = time.monotonic()
    at = wait_for(happened, 120, every=0.02)
    return (time.monotonic() if at is True else at) - began


def one_card(story, n, poll):
    ann, title, reply = story.ann, f"Benchmark card {n}.", f"Benchmark reply {n}."
    story.agent.on(title, QUESTION)
    story.agent.on("@crew", answer())
    card, chat = story.card(title, column="To Do"), story.card("Chat", column="Backlog")

    def asked(needle):
        return lambda: next((request.at for request in story.prompts(needle)), None)

    yield timed(lambda: ann.drag(card, "Ai"), asked(title), poll)
    story.reaches(card, "Questions")
    yield timed(lambda: ann.comment(card, reply), asked(reply), poll)
    pull, said = story.pull_of(card), {}
    yield timed(
        lambda: said.update(ann.comment(chat, "@crew hello")),
        lambda: bool(ann.call("GET", f"/issues/comments/{said['id']}/reactions")),
        poll,
    )
    story.report(pull)
    story.waits(pull, "needs an approval")
    yield timed(
        lambda: ann.review(pull),
        lambda: ann.call("GET", f"/issues/{pull}")["pull_request"]["merged"],
        poll,
    )
    story.reaches(card, "Done")


def idle_cost(story, seconds):
    """With one green pull request waiting for its review, and a resync each minute."""
    _, pull = story.open_pull("Waiting")
    story.report(pull)
    story.waits(pull, "needs an approval")
    time.sleep(5)
    worker = psutil.Process(story.worker.process.pid)
    before = sum(worker.cpu_times()[:4])
    time.sleep(seconds)
    return worker.memory_info().rss / 1e6, 100 * (sum(worker.cpu_times()[:4]) - before) / seconds


def enlarge(story, cards, files):
    for n in range(cards):
        story.card(f"Old card {n}", column=None)
    if files:
        make = "mkdir -p src/$((n % 100)); seq $n $((n + 500)) >src/$((n % 100))/$n.txt"
        story.git(
            f"for n in $(seq {files}); do {make}; done; git add .; git commit -qm Add; git push"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--idle-seconds", type=int, default=120)
    parser.add_argument("--cards", type=int, default=0, help="other cards on the board")
    parser.add_argument("--files", type=int, default=0, help="files in the repository")
    parser.add_argument("--paces", nargs="+", default=["in use", "quiet"])
    options = parser.parse_args()
    docker = docker_settings()
    table = Table("", "Board", "Median", "Worst", "Target", f"{BASELINE_SECONDS} s ÷ median")
    table.title = (
        f"{'Docker' if docker else 'bubblewrap'}, {os.cpu_count()} cores, {options.rounds} rounds"
    )
    with tempfile.TemporaryDirectory() as folder, Town(Path(folder), tools.install()) as town:
        for pace in options.paces:
            quiet = pace == "quiet"
            with Story(town, Path(folder) / pace.replace(" ", "-")) as story:
                story.settings["poll"] = {"quiet_after_minutes": 0} if quiet else {}
                if docker:
                    story.use_docker(docker)
                enlarge(story, options.cards, options.files)
                story.start()
                times = defaultdict(list)
                for n in range(options.rounds):
                    poll = Poll().quiet_seconds if quiet else Poll().seconds
                    for name, seconds in zip(TARGETS, one_card(story, n, poll), strict=True):
                        times[name].append(seconds)
                for name, target in TARGETS.items():
                    median, goal = statistics.median(times[name]), target + QUIET_ALLOWANCE * quiet
                    figures = (f"{seconds:.2f} s" for seconds in (median, max(times[name]), goal))
                    table.add_row(name, pace, *figures, f"{BASELINE_SECONDS / median:.1f}")
                if options.idle_seconds:
                    memory, cpu = idle_cost(story, options.idle_seconds)
                    table.add_row("idle memory", pace, f"{memory:.0f} MB", "", "120 MB")
                    table.add_row("idle CPU", pace, f"{cpu:.2f}%", "", "1%", end_section=True)
    Console(width=110).print(table)


if __name__ == "__main__":
    main()
