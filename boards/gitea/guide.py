"""Gitea's part of `init` and `doctor`."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import replace
from functools import partial

from boards.columns import column_key
from boards.gitea.address import Address
from boards.gitea.api import Api, Json, login
from boards.gitea.forge import COLOURS
from boards.gitea.labels import ColumnLabels
from boards.gitea.web import Web
from boards.gitea.workshop import Heading, Workshop, open_workshop
from boards.guide import Account, Guide, Lack
from policies.cards import Column
from policies.errors import Denied, Missing, Refused
from policies.health.findings import Finding, ok, problem, warning
from policies.pulls import URGENT

BOARD_TITLE = "cardcrew"
BACKLOG, TO_DO = "Backlog", "To Do"
_ORDER = (Column.AI, Column.QUESTIONS, Column.IN_PROGRESS, Column.TESTING, Column.DONE)
_LABELS = {str(label): colour for label, colour in COLOURS.items()} | {URGENT: "#e11d21"}
_WRITES = ("create_repo", "commit_repo", "merge_pull_request")
_WRITING = ("write", "admin", "owner")


def account(address: Address) -> Account:
    root = address.root
    steps = (
        f"Make an ordinary user that only the worker uses, at {root}/-/admin/users/new or "
        f"{root}/user/sign_up. Do not have it change its password at the first sign-in.",
        f"Give it write access at {address.repo_url}/settings/collaboration. For an "
        "organisation's board, put it in a team that has the repository and may write projects.",
        f"Sign in as that user, and make a token at {root}/user/settings/applications that may "
        "write repository and issue, and read user and organization.",
    )
    return Account(
        steps, {"GITEA_TOKEN": "The bot's token", "GITEA_PASSWORD": "The bot's password"}
    )


@asynccontextmanager
async def open_guide(
    address: Address,
    token: str,
    password: str | None,
    totp_secret: str | None,
    names: Mapping[Column, str],
    is_forge: bool,
    seek_board: bool,
) -> AsyncIterator[Guide]:
    async with (
        aclosing(Api(address, token)) as api,
        aclosing(Web(api, password, totp_secret)) as web,
    ):
        yield GiteaGuide(api, web, names, is_forge, seek_board)


class GiteaGuide:
    base_guard = (
        "Turn on *Block merge if pull request is outdated* (`block_on_outdated_branch`) "
        "under Settings → Branches."
    )

    def __init__(
        self, api: Api, web: Web, names: Mapping[Column, str], is_forge: bool, seek_board: bool
    ) -> None:
        """`seek_board`: the address names only the repository, whose board is to be found."""
        self._api, self._web, self._is_forge, self._seek = api, web, is_forge, seek_board
        self._board = api.address.board_id
        self._labels = ColumnLabels(api, names)
        self._worked = [names[column] for column in _ORDER]

    async def identity(self) -> Finding:
        me, repository = await self._api.me(), await self._api.repository()
        fix = (
            "The worker ignores all that its own account does. "
            "Make an account for the bot alone, and put its token in GITEA_TOKEN."
        )
        if me == login(repository["owner"]):
            return problem("gitea account", f"{me} owns the repository, so is a person. {fix}")
        if link := await self._written_by_hand(me):
            return problem("gitea account", f"{me} wrote {link} by hand, so is a person. {fix}")
        if repository["permissions"]["admin"] or await self._api.get("/user/keys"):
            detail = f"{me} is an administrator or has SSH keys, which the bot does not need."
            return warning("gitea account", f"{detail} If it is a person's, mind this: {fix}")
        return ok("gitea account", f"{me} has write access, and nothing shows a person behind it.")

    async def findings(self) -> AsyncIterator[Finding]:
        if self._is_forge and not self._web.available:
            detail = "The logs and reruns of Gitea Actions need it. Set GITEA_PASSWORD."
            yield warning("gitea password", detail)
        elif self._is_forge:
            await self._web.page(f"/{self._api.address.repo}")
            yield ok("gitea password", "The bot can sign in.")
        if self._board:
            default = self._default(await (await self._workshop()).columns(self._board))
            detail = f"New cards land in {default}."
            if self._is_worked(default):
                fix = "Choose Set Default in another column's menu, or run `cardcrew init`."
                yield problem("default column", f"{detail} That is a column of the worker's. {fix}")
            else:
                yield ok("default column", detail)

    async def lacking(self) -> Sequence[Lack]:
        lacks = await self._lacking_on_board() if self._board or self._seek else []
        if self._api.address.board_owner and not (self._board or self._seek):
            there = await self._labels.existing()
            lacks += [
                Lack(f"the label {name}", partial(self._labels.create, column))
                for column, name in self._labels.names.items()
                if column not in there
            ]
        if self._is_forge:
            path = f"{self._api.repo}/labels"
            known = {label["name"] for label in await self._api.all(path)}
            for name in (name for name in _LABELS if name not in known):
                body = {"name": name, "color": _LABELS[name], "exclusive": True}
                lacks.append(
                    Lack(f"the label {name}", partial(self._api.write, "POST", path, body))
                )
        return lacks

    async def lacks_card(self, title: str) -> bool:
        own = await self._own_issues() if self._api.address.board_owner else None
        return own is not None and all(issue["title"] != title for issue in own)

    async def proposal(self) -> Mapping[str, object]:
        proposal: dict[str, object] = {}
        if self._seek:
            proposal["board.url"] = self._url(self._board)
        if self._is_forge:
            proposal["people.maintainers"] = sorted(await self._writers() - {await self._api.me()})
        return proposal

    async def _lacking_on_board(self) -> list[Lack]:
        workshop, lacks = await self._workshop(), []
        self._board = self._board or await self._find_board(workshop)
        if not self._board:
            lacks.append(Lack(f"the board {BOARD_TITLE}", partial(self._add_board, workshop)))
        columns = await workshop.columns(self._board) if self._board else []
        there = {column_key(column.title) for column in columns}
        spare = [title for title in (BACKLOG, TO_DO) if not self._is_worked(title)] or ["Inbox"]

        async def add(title: str) -> None:
            await workshop.add_column(self._board, title)

        async def make_default() -> None:
            ids = {column_key(c.title): c.id for c in await workshop.columns(self._board)}
            await workshop.make_default(self._board, ids[column_key(spare[0])])

        missing = (title for title in (*spare, *self._worked) if column_key(title) not in there)
        lacks += [Lack(f"the column {title}", partial(add, title)) for title in missing]
        if not columns or self._is_worked(self._default(columns)):
            lacks.append(Lack(f"{spare[0]} as the default column", make_default))
        return lacks

    async def _find_board(self, workshop: Workshop) -> int:
        """The only one, or the only one with an Ai column. 0 if there is none."""
        boards, ai = await workshop.boards(), column_key(self._worked[0])
        if len(boards) < 2:
            return next(iter(boards), 0)
        titles = {id: [column_key(c.title) for c in await workshop.columns(id)] for id in boards}
        if len(fitting := [id for id in boards if ai in titles[id]]) == 1:
            return fitting[0]
        listed = ", ".join(map(self._url, fitting or boards))
        raise Refused(f"The repository has several boards. Give the address of one: {listed}.")

    async def _add_board(self, workshop: Workshop) -> None:
        await workshop.add_board(BOARD_TITLE)
        if not (boards := await workshop.boards()):
            raise Denied("Gitea made no board. Give the bot write access to projects.")
        self._board = max(boards)

    async def _writers(self) -> set[str]:
        """Gitea does not tell a bot who has write access, so this gathers what proves it."""
        api, owner = self._api, login((await self._api.repository())["owner"])
        assignable = set(map(login, await api.get(f"{api.repo}/assignees")))
        if owner in assignable:
            return assignable  # Only in an organisation does this list hold readers.
        feed = await api.get(f"{api.repo}/activities/feeds", limit=50)
        found = [event["act_user"] for event in feed if event["op_type"] in _WRITES]
        for team in await api.all("/user/teams"):
            if (team["units_map"] or {}).get("repo.code", team["permission"]) in _WRITING:
                with suppress(Denied, Missing):  # The team is not on this repository.
                    await api.fetch(f"/teams/{team['id']}{api.repo}")
                    found += await api.all(f"/teams/{team['id']}/members")
        return assignable & set(map(login, found))

    async def _written_by_hand(self, me: str) -> str | None:
        """All that the worker writes starts with a marker. Someone's edit may have removed it."""
        api = self._api
        comments = await api.get(f"{api.repo}/issues/comments", page=1, limit=50)
        pulls = await api.get(f"{api.repo}/issues", type="pulls", state="all", created_by=me)
        unedited = (
            each for each in (*comments, *pulls) if each["updated_at"] == each["created_at"]
        )
        issues = (i for i in await self._own_issues("all") if i["title"] != "Start here")
        for item in (*issues, *unedited):
            if login(item["user"]) == me and "<!-- cardcrew:" not in item["body"]:
                return str(item["html_url"])
        return None

    async def _own_issues(self, state: str = "open") -> list[Json]:
        path, me = f"{self._api.repo}/issues", await self._api.me()
        return list(await self._api.get(path, type="issues", state=state, created_by=me, limit=50))

    async def _workshop(self) -> Workshop:
        return await open_workshop(self._api, self._web)

    def _url(self, board: int) -> str:
        address = self._api.address
        return address.root + replace(address, board_id=board).board_path

    def _is_worked(self, title: str) -> bool:
        return column_key(title) in map(column_key, self._worked)

    @staticmethod
    def _default(columns: Sequence[Heading]) -> str:
        return next((column.title for column in columns if column.default), "no column")
