"""How long the reports take with a long history: `python -m tests.benchmarks.reports`.

Each command is a new process, so its imports count. The state is written directly, with two
sessions and twenty rows of history for each merged card.
"""

import argparse
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from rich.console import Console
from rich.table import Table

from policies import blockers as b
from tests.rigs.recorded import CARDCREW, ENV, Recorded, Served, cardcrew

TARGETS = {"--help": 0.25, "why": 1, "status": 1, "GET /": 1}


def timed(act, cpu, runs):
    """The median and the slowest run, and the mean CPU time."""
    times, before = [], cpu()
    for _ in range(runs):
        began = time.perf_counter()
        act()
        times.append(time.perf_counter() - began)
    return statistics.median(times), max(times), (cpu() - before) / runs


def measure(project, runs):
    def children():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    def show_help():
        subprocess.run([*CARDCREW, "--help"], env=ENV, check=True, capture_output=True)

    yield "--help", timed(show_help, children, runs)
    for command in ("why", "status", "logs 70", "report"):
        yield command, timed(lambda c=command: cardcrew(project.config, *c.split()), children, runs)
    with Served(project.config) as served:
        server = psutil.Process(served.process.pid)
        for path in ("/", "/shop/jobs/card-70", "/metrics", "/healthz"):
            figures = timed(
                lambda path=path: served.http.get(path).raise_for_status(),
                lambda: sum(server.cpu_times()[:2]),
                runs,
            )
            yield f"GET {path}", figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cards", type=int, default=5000, help="merged cards")
    parser.add_argument("--waiting", type=int, default=100, help="more open pull requests")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    title = f"Seconds, with {options.cards} cards of history"
    table, missed = Table("", "median", "slowest", "CPU", "target", title=title), False
    with tempfile.TemporaryDirectory() as folder:
        project = Recorded(Path(folder)).past(options.cards).host().busy_week()
        for id in range(101, 101 + 2 * options.waiting, 2):
            needs = [id - 3] if id % 10 != 1 else []
            project.pull(id, "Waiting", b.NeedsApproval(), b.PendingCheck("test"), needs=needs)
        with project.save().running():
            for name, figures in measure(project, options.runs):
                target = TARGETS.get(name)
                verdict = "" if target is None else "met" if figures[0] <= target else "MISSED"
                missed |= verdict == "MISSED"
                table.add_row(name, *(f"{x:.2f}" for x in figures), f"{target or ''} {verdict}")
    Console().print(table)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
