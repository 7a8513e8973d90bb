"""Findings on a terminal, or as JSON."""

import asyncio
import json
import shutil
import sys
import textwrap
from collections.abc import AsyncIterator

import typer

from policies.health.findings import Finding, Status
from runner.environment import Secrets

_COLOURS = {Status.OK: "green", Status.WARNING: "yellow", Status.PROBLEM: "red"}
_INDENT = " " * 9


def plain(text: str) -> str:
    """What a service or a file name holds cannot steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in text)


def show(finding: Finding, secrets: Secrets) -> None:
    name, detail = plain(finding.name), plain(" ".join(secrets.redact(finding.detail).split()))
    lines = textwrap.wrap(
        f"{name}: {detail}",
        shutil.get_terminal_size().columns - len(_INDENT) if sys.stdout.isatty() else sys.maxsize,
        break_long_words=False,
        break_on_hyphens=False,
    )
    status = typer.style(finding.status.ljust(len(_INDENT)), _COLOURS[finding.status])
    typer.echo(status + f"\n{_INDENT}".join(lines))


def report(findings: AsyncIterator[Finding], secrets: Secrets, as_json: bool) -> int:
    """Each as it comes. Returns the exit status."""

    async def collect() -> list[Finding]:
        found = []
        async for finding in findings:
            found.append(finding)
            if not as_json:
                show(finding, secrets)
        return found

    found = asyncio.run(collect())
    if as_json:
        checks = [
            {"name": each.name, "status": each.status, "detail": secrets.redact(each.detail)}
            for each in found
        ]
        typer.echo(json.dumps({"checks": checks}, indent=2))
    return int(any(each.status is Status.PROBLEM for each in found))
