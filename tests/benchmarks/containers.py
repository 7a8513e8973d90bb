"""How soon a card's agent is at work, and what many cards at once cost the worker.

It runs on each of Docker and LXD that the tests' variables name. A warm start lasts from the
moment that a session is taken up to its first model request, with the image already there.
"""

import argparse
import asyncio
import os
import statistics
import tempfile
import time
from pathlib import Path

from rich.console import Console
from rich.table import Table

from containers import toolkit
from ops.demo import tools
from ops.demo.processes import wait_for
from tests.benchmarks.reaction import enlarge
from tests.rigs.agent import COMMIT, PULL_REQUEST, QUESTION
from tests.rigs.story import Story, Town, docker_settings, lxd_settings

BACKENDS = {"docker": (docker_settings, 1.5), "lxd": (lxd_settings, 3)}
MEMORY_TARGET = 200


def warm_start(story):
    asked = len(story.model.requests)
    card = story.card()
    wait_for((story.project_folder / f"gateways/card-{card}").exists, 60, every=0.005)
    began = time.monotonic()
    story.reaches(card, "Questions")
    story.until(lambda: not story.containers())
    return story.model.requests[asked].at - began


def warm_starts(story, options):
    enlarge(story, 0, options.files)
    story.agent.does(QUESTION)
    story.start()
    return [warm_start(story) for _ in range(options.rounds + 1)][1:]


def at_once(story, options):
    """No card gets its first answer until all of them wait for it."""
    together = story.agent.pause(COMMIT)
    story.agent.does(together, PULL_REQUEST)
    cards = [story.card() for _ in range(options.cards)]
    began = time.monotonic()
    story.start(agent={"parallel": options.cards})
    story.until(lambda: together.arrivals >= options.cards, 600)
    together.release()
    for card in cards:
        story.until(lambda card=card: story.ann.column_of(card) == "Testing", 600)
    status = Path(f"/proc/{story.worker.process.pid}/status").read_text()
    return time.monotonic() - began, int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backends", nargs="+", choices=BACKENDS, default=list(BACKENDS))
    parser.add_argument("--rounds", type=int, default=5, help="of warm starts")
    parser.add_argument("--files", type=int, default=5000, help="in the repository")
    parser.add_argument("--cards", type=int, default=16, help="at once")
    options = parser.parse_args()
    table = Table("", "Back end", "Measured", "Target", title=f"{os.cpu_count()} cores")
    asyncio.run(toolkit.installed())
    with (
        tempfile.TemporaryDirectory() as folder,
        Town(Path(folder), tools.install(), stock=True) as town,
    ):

        def measure(what, backend):
            with Story(town, Path(folder) / f"{what.__name__}-{backend}") as story:
                getattr(story, f"use_{backend}")(BACKENDS[backend][0]())
                return what(story, options)

        for backend in options.backends:
            settings, target = BACKENDS[backend]
            if settings() is None:
                table.add_row("not measured", backend, f"set CARDCREW_TEST_{backend.upper()}")
                continue
            if options.rounds:
                times = measure(warm_starts, backend)
                seen = f"median {statistics.median(times):.2f} s, worst {max(times):.2f} s"
                table.add_row(f"warm start, {options.files:,} files", backend, seen, f"{target} s")
            if options.cards:
                seconds, peak = measure(at_once, backend)
                seen = f"worker's peak {peak:.0f} MB, all done in {seconds:.0f} s"
                table.add_row(
                    f"{options.cards} cards at once", backend, seen, f"{MEMORY_TARGET} MB"
                )
    Console(width=110).print(table)


if __name__ == "__main__":
    main()
