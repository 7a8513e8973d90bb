"""The course of `cardcrew init`."""

import asyncio
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import typer

from boards.guide import Guide
from ops import logs
from ops.doctor.printing import plain, show
from ops.init import credentials, draft, stacks
from ops.init.containers import backend_settings
from ops.wiring.guides import Location, guides, locate
from ops.wiring.services import project_id, services
from policies.errors import SetupError
from policies.health.findings import Status
from policies.jobs.alerts import TITLE
from policies.notices import StartHere
from runner.environment import Environment
from runner.loading import load_settings
from runner.messages.rendering import say
from runner.settings.file import Settings
from runner.settings.section import web_address

CLIENT = {"merge.enabled": False, "people.listed_only": True, "board.host_alerts": False}
CLIENT_MEANS = "the worker never merges, obeys only maintainers and keeps alerts off the board"


@dataclass(frozen=True)
class Wishes:
    url: str
    repo: str | None = None
    maintainers: Sequence[str] = ()
    client: bool | None = None
    yes: bool = False
    dry_run: bool = False

    @property
    def may_ask(self) -> bool:
        return sys.stdin.isatty() and not (self.yes or self.dry_run)


def init(config: Path, wishes: Wishes) -> int:
    """The exit status."""
    config, location = config.absolute(), _location(wishes)
    chosen: draft.Draft = {"board.url": location.board_url, "repo.url": location.repo_url}
    settings = draft.settings(chosen)
    if config.exists():
        settings = _existing(config, settings, location)
        location = Location(settings.board.url, settings.repo.url)
    elif not config.parent.is_dir():
        raise SetupError(f"There is no folder {config.parent}. Make it, or pass --config FILE.")
    given = credentials.gather(config, settings, wishes.may_ask)
    logs.configure(given.environment.secrets)

    return asyncio.run(_prepare(config, settings, given, location, wishes))


def _location(wishes: Wishes) -> Location:
    try:
        url = web_address(wishes.url)
    except ValueError as error:
        raise SetupError(f"URL {error}.") from None
    location = locate(url, wishes.repo)
    if location.repo_url is None and (location.hosted or "/-/" in url):
        if not wishes.may_ask:
            raise SetupError("This board has no repository of its own. Add --repo URL.")
        return locate(url, typer.prompt("The repository's address"))
    return location


def _existing(config: Path, asked: Settings, location: Location) -> Settings:
    settings = load_settings(config)
    boards = {each.board.url.partition("?")[0].rstrip("/") for each in (settings, asked)}
    if project_id(settings) != project_id(asked) or (len(boards) > 1 and not location.seek_board):
        raise SetupError(f"{config} is for {settings.board.url}. Pass --config with another file.")
    return settings


async def _prepare(
    config: Path,
    settings: Settings,
    given: credentials.Credentials,
    location: Location,
    wishes: Wishes,
) -> int:
    environment = given.environment
    async with guides(settings, environment, location.seek_board) as helping:
        identities = [await guide.identity() for guide in helping]
        for finding in identities:
            show(finding, environment.secrets)
        if any(finding.status is Status.PROBLEM for finding in identities):
            return 1
        given.save()
        lacks = [lack for guide in helping for lack in await guide.lacking()]
        card = any([await guide.lacks_card(TITLE) for guide in helping])
        chosen = None
        if not config.exists():
            chosen = await _choose(settings, environment, helping, location, wishes)
        listed = [lack.what for lack in lacks] + [f'the card "{TITLE}"'] * card
        if not _agreed(listed + [str(config)] * bool(chosen), wishes):
            return 0 if wishes.dry_run else 1
        for lack in lacks:
            await lack.create()
        if chosen:
            if location.seek_board:
                chosen["board.url"] = (await helping[0].proposal())["board.url"]
            settings = draft.settings(chosen)
            draft.write(config, chosen)
            typer.echo(plain(f"\n{config.read_text()}"))
    async with services(settings, environment) as (board, _):
        await board.cards()
        if card:
            await board.create(TITLE, say(StartHere()))
    option = "" if config == Path("cardcrew.toml").absolute() else f" --config {config}"
    typer.echo(f"The board is ready: {settings.board.url}")
    typer.echo(f"Next: `cardcrew doctor{option}`, then `cardcrew run{option}`.")
    return 0


async def _choose(
    settings: Settings,
    environment: Environment,
    helping: Sequence[Guide],
    location: Location,
    wishes: Wishes,
) -> draft.Draft:
    """Before anything is created, so that settings which cannot work leave nothing behind."""
    chosen: draft.Draft = {"board.url": settings.board.url, "repo.url": settings.repo.url}
    for guide in helping:
        draft.add(chosen, await guide.proposal())
    chosen["board.url"] = settings.board.url if location.seek_board else chosen["board.url"]
    if _is_for_a_client(location, wishes):
        # Those with access are the client's people, who are not to give orders.
        names = list(wishes.maintainers)
        if not names and wishes.may_ask:
            names = typer.prompt("Whom to obey (logins, separated by spaces)").split()
        if not names:
            raise SetupError("A client's project obeys only those named. Add --maintainer NAME.")
        chosen |= CLIENT | {"people.maintainers": names}
    draft.add(chosen, {"people.maintainers": list(wishes.maintainers)})
    async with services(settings, environment) as (_, forge):
        files = await stacks.read_files(await forge.remote(), (await forge.base()).name)
    chosen |= backend_settings(environment, stacks.propose(files))
    draft.settings(chosen)
    return chosen


def _is_for_a_client(location: Location, wishes: Wishes) -> bool:
    if wishes.client is not None or not location.hosted:
        return bool(wishes.client)
    if wishes.may_ask:
        return typer.confirm(f"Is this a client's project? Then {CLIENT_MEANS}.")
    typer.echo(f"If this is a client's project, add --client. Then {CLIENT_MEANS}.")
    return False


def _agreed(listed: Sequence[str], wishes: Wishes) -> bool:
    typer.echo("This will create:" if listed else "Nothing is missing.")
    for what in listed:
        typer.echo(plain(f"  {what}"))
    if wishes.dry_run:
        return False
    return not (listed and wishes.may_ask) or typer.confirm("Go ahead?", default=True)
