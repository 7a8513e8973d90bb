"""Trying the board and the forge."""

from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from boards.guide import Guide
from boards.protocols import Board, Forge
from ops.doctor import chats
from ops.doctor.trying import trying
from ops.wiring.guides import guides
from ops.wiring.services import services
from policies.cards import Column
from policies.health.findings import Finding, ok, problem, warning
from policies.pulls import Check, MergeMethod
from runner.environment import Environment
from runner.git.mirror import Mirror
from runner.git.program import check_version
from runner.settings.file import Settings

PULLS_READ = 10


async def findings(settings: Settings, environment: Environment) -> AsyncIterator[Finding]:
    """Wrong credentials end it, since all else would fail for the same reason."""
    async with (
        guides(settings, environment) as helping,
        services(settings, environment) as (board, forge),
    ):
        for guide in helping:
            yield await guide.identity()
        checks = [
            ("people", _people(settings, forge)),
            ("columns", _columns(board)),
            *(("service", guide.findings()) for guide in helping),
            ("git", _git(forge)),
            ("branch protection", _protection(settings, forge)),
            ("merging", _merging(settings, forge, helping[-1])),
            ("ci", _ci(settings, forge)),
            ("chat", chats.findings(settings, environment, forge)),
        ]
        for name, check in checks:
            async for finding in trying(name, check):
                yield finding


async def recent_checks(forge: Forge) -> list[Check]:
    """Those of the base, and of the newest pull requests in the worker's care."""
    newest = sorted(await forge.labelled(), key=lambda id: (len(id), id))[-PULLS_READ:]
    heads = {(await forge.base()).tip, *[(await forge.pull(id)).head for id in newest]}
    return [check for head in heads for check in await forge.checks(head)]


async def _people(settings: Settings, forge: Forge) -> AsyncIterator[Finding]:
    me, listed = await forge.threads.me(), settings.people.maintainers
    named = sorted((listed | (await forge.threads.access()).owners) - {me} - settings.people.bots)
    if me in listed:
        yield problem(
            "people",
            f"people.maintainers lists {me}, whose credentials the worker has. If that is a "
            "person, make an account for the bot alone. If not, take it off the list.",
        )
    elif named:
        yield ok("people", f"Maintainers, beside those with write access: {', '.join(named)}.")
    else:
        yield warning("people", "No maintainer is known yet. List them in people.maintainers.")


async def _columns(board: Board) -> AsyncIterator[Finding]:
    waiting = sum(place.column is Column.AI for place in (await board.cards()).values())
    yield ok("columns", f"The board has the worker's five. Cards in Ai: {waiting}.")


async def _git(forge: Forge) -> AsyncIterator[Finding]:
    with TemporaryDirectory(prefix="cardcrew-doctor-") as folder:
        mirror = Mirror(Path(folder) / "empty.git", await forge.remote())
        await check_version(mirror.folder)
        await mirror.git("init", "--quiet", "--bare", "--template=")
        await mirror.fetch("refs/cardcrew-doctor/*:refs/none/*")  # It signs in, and takes nothing.
    yield ok("git", f"It can fetch from {mirror.remote.url}.")


async def _protection(settings: Settings, forge: Forge) -> AsyncIterator[Finding]:
    base = await forge.base()
    checks = ", ".join(base.required_checks) or "none"
    detail = f"{base.name} needs approvals: {base.approvals}; checks: {checks}."
    if base.approvals or base.required_checks:
        yield ok("branch protection", detail)
    else:
        yield warning(
            "branch protection",
            f"{detail} The worker keeps to its own rules, but the forge would not stop a "
            "stolen token. Protect the branch, and require an approval.",
        )


async def _merging(settings: Settings, forge: Forge, guide: Guide) -> AsyncIterator[Finding]:
    if not settings.merge.enabled:
        yield ok("merging", "It is left to people (merge.enabled).")
        return
    can, style = await forge.abilities(), MergeMethod(settings.merge.style)
    forwards = style is MergeMethod.MERGE and MergeMethod.FAST_FORWARD in can.merges
    if style in can.pushes or forwards:
        yield ok("merging", "The forge refuses a landing if the base has moved since its test.")
    elif style in can.merges:
        yield warning(
            "merging",
            f"The forge would {style} even if the base moved in the last moment; the worker could "
            f"only notice that afterwards, and halt. {guide.base_guard}",
        )
    elif can.obstacle and not can.merges:
        yield warning("merging", f"A person has to merge what is ready. {can.obstacle}")
        return
    else:
        fix = "Allow it in the repository's settings, or change merge.style."
        yield problem("merging", f"The bot cannot {style} pull requests here. {fix}")
    if style in can.pushes:
        yield ok("batches", "Several pull requests can land after one CI run.")
    else:
        yield warning("batches", f"Pull requests land one at a time. {can.obstacle}".strip())


async def _ci(settings: Settings, forge: Forge) -> AsyncIterator[Finding]:
    me, checks = await forge.threads.me(), await recent_checks(forge)
    own = {check.name for check in checks if check.author == me}
    names = {check.name for check in checks}
    names = names.union(*(merged.checks for merged in await forge.recently_merged()))
    if own:
        fix = "Such checks never count. Give CI an account of its own."
        yield problem("ci", f"{_listed(own)} came from the bot's account. {fix}")
    elif names:
        yield ok("ci", f"Checks that have reported: {_listed(names)}.")
    else:
        yield (problem if settings.merge.enabled else warning)(
            "ci",
            "No check has reported on the base or on recent pull requests, and nothing is merged "
            "without one. Set up CI that reports on pull requests.",
        )


def _listed(names: set[str], most: int = 8) -> str:
    shown: Sequence[str] = sorted(names)[:most]
    return ", ".join(shown) + (f" and {len(names) - most} more" if len(names) > most else "")
