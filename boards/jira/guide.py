"""Jira's part of `init` and `doctor`."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from boards.columns import column_key, match_columns
from boards.guide import Account, Guide, Lack
from boards.http import Json
from boards.jira.address import REALM, Address
from boards.jira.api import SCOPES, login
from boards.jira.board import JiraBoard
from boards.jira.layout import configuration
from boards.jira.moves import required_fields
from boards.jira.threads import participants, permissions
from policies.cards import Column
from policies.errors import Refused
from policies.health.findings import Finding, ok, problem, warning
from policies.jobs.alerts import TITLE

CARDS_READ = 10

_PERMISSIONS = {
    "BROWSE_PROJECTS": "Browse projects",
    "TRANSITION_ISSUES": "Transition issues",
    "ADD_COMMENTS": "Add comments",
    "EDIT_OWN_COMMENTS": "Edit own comments",
    "CREATE_ATTACHMENTS": "Create attachments",
    "CREATE_ISSUES": "Create issues",
    "EDIT_ISSUES": "Edit issues",
}
_MOVES = {
    Column.AI: (Column.IN_PROGRESS,),
    Column.IN_PROGRESS: (Column.QUESTIONS, Column.TESTING),
    Column.QUESTIONS: (Column.IN_PROGRESS, Column.TESTING),
    Column.TESTING: (Column.QUESTIONS, Column.DONE),
}
_USUAL_NAMES = {
    Column.IN_PROGRESS: ("In Development", "Doing"),
    Column.QUESTIONS: ("Needs Info", "Waiting", "Blocked", "On Hold"),
    Column.TESTING: ("In Review", "Code Review", "Review", "QA"),
    Column.DONE: ("Closed",),
}


def account(address: Address) -> Account:
    member = (
        "Invite a user that only the worker uses, and add it to the project as an ordinary member."
    )
    if not address.cloud:
        token = "Sign in as that user, and make a token under Profile → Personal Access Tokens."
        return Account((member, token), {"JIRA_TOKEN": "The bot's token"})
    token = (
        "Sign in as that user, and make an API token at "
        "https://id.atlassian.com/manage-profile/security/api-tokens. "
        f"If it has scopes, it needs {', '.join(SCOPES)}."
    )
    variables = {"JIRA_TOKEN": "The bot's API token", "JIRA_EMAIL": "The bot's email address"}
    return Account((member, token), variables)


@asynccontextmanager
async def open_guide(
    opening: AbstractAsyncContextManager[JiraBoard], listed: frozenset[str] | None, logs_time: bool
) -> AsyncIterator[Guide]:
    """`listed` has those whom the settings name, if they are to be the only ones obeyed."""
    async with opening as board:
        yield JiraGuide(board, listed, logs_time)


class JiraGuide:
    base_guard = ""

    def __init__(self, board: JiraBoard, listed: frozenset[str] | None, logs_time: bool) -> None:
        self._board, self._api, self._listed, self._logs_time = board, board.api, listed, logs_time

    async def identity(self) -> Finding:
        name = (await self._api.user())["displayName"]
        scope = f"filter = {(await configuration(self._api))['filter']['id']}"
        for issue in await self._api.search(
            f"{scope} AND creator = currentUser()", fields="summary"
        ):
            if not issue["fields"]["summary"].startswith(TITLE):
                return problem(
                    "jira account",
                    f"{name} wrote {issue['key']} by hand, so is a person. The worker ignores all "
                    "that its own account does. Make an account for the bot alone.",
                )
        return ok("jira account", f"{name} sees the board, and nothing shows a person behind it.")

    async def findings(self) -> AsyncIterator[Finding]:
        places = await self._board.cards()
        yield await self._permissions()
        yield await self._workflow({place.column: key for key, place in places.items()})
        yield await self._people(list(places)[:CARDS_READ])
        kinds = (await self._api.get(f"{self._api.rest}/issueLinkType"))["issueLinkTypes"]
        names, wanted = [kind["name"] for kind in kinds], self._board.options.blocking_link
        if wanted.casefold() not in map(str.casefold, names):
            detail = f"No link type is named {wanted!r} (there are {names}), so no card waits."
            yield warning("jira links", f"{detail} Set board.blocking_link.")

    async def lacking(self) -> Sequence[Lack]:
        """Columns and statuses take an administrator."""
        return ()

    async def lacks_card(self, title: str) -> bool:
        return await self._board.created(title) is None

    async def proposal(self) -> Mapping[str, object]:
        """Columns under their usual names serve. Ai has to be made, since it hands cards over."""
        columns = (await configuration(self._api))["columnConfig"]["columns"]
        titles = {column_key(column["name"]): column["name"] for column in columns}
        names, renamed = self._board.options.columns, {}
        for column, usual in _USUAL_NAMES.items():
            found = [titles[key] for key in map(column_key, usual) if key in titles]
            if found and column_key(names[column]) not in titles:
                renamed[column] = found[0]
        match_columns({**names, **renamed}, titles.items())
        return {"board.columns": {str(c): name for c, name in renamed.items()}} if renamed else {}

    async def _permissions(self) -> Finding:
        project = await self._board.project()
        needed = _PERMISSIONS | ({"WORK_ON_ISSUES": "Work on issues"} if self._logs_time else {})
        given = await permissions(self._api, project, *needed)
        if lacking := [name for key, name in needed.items() if key not in given]:
            fix = "Grant that in the project's permissions."
            return problem("jira permissions", f"The bot lacks: {', '.join(lacking)}. {fix}")
        site = await self._api.get(f"{self._api.rest}/configuration") if self._logs_time else {}
        if site.get("timeTrackingEnabled") is False:
            fix = "Turn it on, or remove time.factor."
            return problem("jira permissions", f"Time tracking is off. {fix}")
        return ok("jira permissions", f"The bot has all that it needs in {project}.")

    async def _workflow(self, samples: Mapping[Column, str]) -> Finding:
        """Jira shows a bot only the transitions that are open to a card as it stands."""
        names, obstacles = self._board.options.columns, []
        for column in (column for column in _MOVES if column in samples):
            key = samples[column]
            status = (await self._board.issues.read(key)).fields["status"]
            for to in _MOVES[column]:
                try:
                    step = await self._board.mover.route(key, status, to, self._board.mover.via)
                except Refused as error:
                    obstacles.append(str(error))
                    continue
                if asked := [n for id, n in required_fields(step).items() if id != "resolution"]:
                    obstacles.append(f"A card enters {names[to]} only with {', '.join(asked)} set.")
        if obstacles:
            return warning("jira workflow", " ".join(dict.fromkeys(obstacles)))
        untried = ", ".join(names[column] for column in _MOVES if column not in samples)
        detail = f" Columns without a card to try: {untried}." if untried else ""
        return ok("jira workflow", f"Nothing is in the way of the worker's moves.{detail}")

    async def _project(self) -> Json:
        return dict(await self._api.get(f"{self._api.rest}/project/{await self._board.project()}"))

    async def _people(self, keys: list[str]) -> Finding:
        """Cloud shows people's ids almost nowhere, so they are listed here."""
        issues, seen = self._board.issues, dict[str, str]()
        for key in keys:
            users = participants(await issues.read(key), await issues.comments(key))
            seen |= {f"{REALM}:{login(user)}": user["displayName"] for user in users}
        seen.pop(f"{REALM}:{await self._api.me()}", None)
        known = "; ".join(f"{name} is {id}" for id, name in seen.items()) or "nobody yet"
        detail = f"Seen on the board: {known}."
        if self._listed is not None and not any(n.startswith(f"{REALM}:") for n in self._listed):
            fix = "Nobody on Jira is obeyed. Add them to people.maintainers or people.members."
            return problem("jira people", f"{detail} {fix}")
        if self._listed is None and await issues.is_exposed(await self._project()):
            fix = "Outsiders can write in the project, so only those under [people] are obeyed."
            return warning("jira people", f"{detail} {fix}")
        return ok("jira people", detail)
