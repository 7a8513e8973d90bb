"""A seeded run under faults, on real Gitea, Docker and Claude Code. It needs root."""

import argparse
import asyncio
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from rich.console import Console
from rich.table import Table

from containers import toolkit
from ops.demo import tools
from tests.faults.faults import DEATHS, LATE, REPLIES, REQUESTS
from tests.faults.run import run
from tests.faults.stage import Stage
from tests.rigs.deaths import KINDS

NAMES = {kind: f"kill {kind} a write" for kind in DEATHS}
NAMES |= {kind: f"{kind} a reply" for kind in REPLIES} | {"late": "fail, then take effect"}


def table(headings, rows):
    made = Table(*headings, box=None)
    for row in rows:
        made.add_row(*map(str, row))
    Console(width=100).print(made, "")


def show_hits(struck, heading, targets, kinds):
    rows = [(target, *(struck[kind, target] for kind in kinds)) for target in targets]
    table((heading, *kinds), (row for row in rows if any(row[1:])))
    print("Not hit:", ", ".join(row[0] for row in rows if not any(row[1:])) or "none", "\n")


def show(report):
    struck, referee = report.faults.struck, report.referee
    kinds = Counter(kind for kind, _ in struck.elements())
    table(("Fault", "Struck"), ((NAMES.get(k, k), kinds[k]) for k in report.faults.shares))
    show_hits(struck, "Write", sorted(KINDS), DEATHS)
    show_hits(struck, "Request", REQUESTS, REPLIES | LATE)
    checks = ((what, n, len(referee.findings.get(what, ()))) for what, n in referee.checked.items())
    table(("Check", "Made", "Failed"), checks)
    plots = Counter(errand.plot for errand in report.person.errands)
    print("Issues:", ", ".join(f"{count} {plot}" for plot, count in plots.items()))
    print(*report.findings, sep="\n")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=300, help="at least this many")
    parser.add_argument(
        "--blind", action="store_true", help="resend writes without a look-up, which must fail"
    )
    options, began = parser.parse_args(), time.monotonic()
    asyncio.run(toolkit.installed())
    folder = Path(tempfile.mkdtemp(prefix="faults-"))
    print(f"The logs are in {folder}, which stays if something is found.\n", flush=True)
    with Stage(folder, tools.install()) as stage:
        if options.blind:
            (stage.traps / "blind").touch()
        report = run(stage, options.seed, options.faults)
        show(report)
        took = f"{report.faults.struck.total()} faults in {time.monotonic() - began:.0f} s"
        print(f"Seed {options.seed}: {took}, {len(report.findings)} findings.")
        if report.findings:
            sockets = shutil.ignore_patterns("gateways")
            shutil.copytree(stage.disk / "state", folder / "state", ignore=sockets)
            sys.exit(1)
    shutil.rmtree(folder)


main()
