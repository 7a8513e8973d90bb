"""A person's part on a Gitea: what they would click, as requests."""

import base64
import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import httpx
from selectolax.lexbor import LexborHTMLParser

Json = dict[str, Any]

COLUMNS = ("Backlog", "To Do", "Ai", "Questions", "In Progress", "Testing", "Done")


class Person:
    def __init__(self, url: str, name: str, password: str, token: str) -> None:
        self.url, self.name, self.password, self.token = url, name, password, token
        self.http = httpx.Client(base_url=url, timeout=60, trust_env=False)

    def close(self) -> None:
        self.http.close()

    def sign_out(self) -> None:
        self.http.cookies.clear()

    def call(self, method: str, path: str, /, **body: Any) -> Any:
        """Through the API. For GET, `body` is the query."""
        given: Json = {"params": body} if method == "GET" else {"json": body}
        return self.upload(method, path, **given)

    def upload(self, method: str, path: str, **options: Any) -> Any:
        headers = {"Authorization": f"token {self.token}"}
        reply = _ok(self.http.request(method, f"/api/v1{path}", headers=headers, **options))
        return reply.json() if reply.content else None

    def browse(self, method: str, path: str, **options: Any) -> httpx.Response:
        """As a signed-in browser."""
        if "_csrf" not in self.http.cookies:
            form = {"user_name": self.name, "password": self.password}
            self.http.post("/user/login", data=form)
            _ok(self.http.get("/user/settings/appearance"))
        headers = {"X-Csrf-Token": self.http.cookies["_csrf"]}
        return _ok(self.http.request(method, path, headers=headers, **options))

    def create_repo(self, name: str, private: bool = True, org: str | None = None) -> str:
        path = f"/orgs/{org}/repos" if org else "/user/repos"
        made = self.call(
            "POST", path, name=name, private=private, auto_init=True, default_branch="main"
        )
        return str(made["full_name"])

    def create_board(self, scope: str, columns: Iterable[str] = COLUMNS) -> str:
        """`scope` is `owner/name`, or `org/-`. New cards land in the first column."""
        projects = f"/{scope}/projects"
        form = {"title": "Board", "template_type": 0, "card_type": 0}
        self.browse("POST", f"{projects}/new", data=form)
        ids = re.findall(rf'href="{projects}/(\d+)"', self.browse("GET", projects).text)
        board = f"{projects}/{max(map(int, ids))}"
        for title in columns:
            self.browse("POST", f"{board}/columns/new", data={"title": title})
        return board


@dataclass(frozen=True)
class Desk:
    """One person, at one repository and its board."""

    person: Person
    repo: str
    board: str

    def call(self, method: str, path: str, /, **body: Any) -> Any:
        return self.person.call(method, f"/repos/{self.repo}{path}", **body)

    def invite(self, other: Person, permission: str = "write") -> "Desk":
        self.call("PUT", f"/collaborators/{other.name}", permission=permission)
        return Desk(other, self.repo, self.board)

    def add_card(self, title: str, body: str = "", column: str | None = None) -> int:
        issue = self.call("POST", "/issues", title=title, body=body)
        form = {"issue_ids": issue["id"], "id": self.board.rpartition("/")[2]}
        self.person.browse("POST", f"/{self.repo}/issues/projects", data=form)
        if column:
            self.drag(issue["number"], column)
        return int(issue["number"])

    def drag(self, card: int, column: str, position: int | None = None) -> None:
        """To the bottom, or to `position`, for which the whole column is sent as by a browser."""
        id, cards = self.columns()[column]
        own = self.call("GET", f"/issues/{card}")["id"]
        order = {own: time.time_ns() // 10**6}
        if position is not None:
            ids = [each for each in cards if each != own]
            ids.insert(position, own)
            order = {each: n for n, each in enumerate(ids)}
        body = {"issues": [{"issueID": each, "sorting": n} for each, n in order.items()]}
        self.person.browse("POST", f"{self.board}/{id}/move", json=body)

    def column_of(self, card: int) -> str | None:
        link = f"/{self.repo}/issues/{card}"
        return next((t for t, (_, cards) in self.columns().items() if link in cards.values()), None)

    def comment(self, number: int, text: str) -> Json:
        return dict(self.call("POST", f"/issues/{number}/comments", body=text))

    def comments(self, number: int, by: str | None = None) -> list[str]:
        found = self.call("GET", f"/issues/{number}/comments")
        return [each["body"] for each in found if by in (None, each["user"]["login"])]

    def pulls(self) -> list[Json]:
        """Oldest first."""
        found: list[Json] = self.call("GET", "/pulls", state="all", sort="oldest", limit=50)
        return sorted(found, key=lambda pull: pull["number"])

    def pull(self, number: int) -> Json:
        return dict(self.call("GET", f"/pulls/{number}"))

    def review(
        self,
        pull: int,
        verdict: str = "APPROVED",
        text: str = "",
        inline: Iterable[tuple[str, int, str]] = (),
    ) -> Json:
        """`verdict` is APPROVED, REQUEST_CHANGES or COMMENT. `inline` has path, line and text."""
        comments = [
            {"path": path, "new_position": line, "body": body} for path, line, body in inline
        ]
        return dict(
            self.call("POST", f"/pulls/{pull}/reviews", event=verdict, body=text, comments=comments)
        )

    def commit(self, branch: str, files: Mapping[str, str], message: str = "Change") -> str:
        tree = self.call("GET", f"/git/trees/{self.tip(branch)}", recursive=True)["tree"]
        existing = {entry["path"]: entry["sha"] for entry in tree}
        changes = [
            {"path": path, "content": base64.b64encode(text.encode()).decode()}
            | (
                {"operation": "update", "sha": existing[path]}
                if path in existing
                else {"operation": "create"}
            )
            for path, text in files.items()
        ]
        made = self.call("POST", "/contents", branch=branch, message=message, files=changes)
        return str(made["commit"]["sha"])

    def tip(self, branch: str = "main") -> str:
        return str(self.call("GET", f"/branches/{branch}")["commit"]["id"])

    def read(self, path: str, ref: str = "main") -> str:
        return base64.b64decode(self.call("GET", f"/contents/{path}", ref=ref)["content"]).decode()

    def columns(self) -> dict[str, tuple[str | None, dict[int, str | None]]]:
        """By title: the id, and the link of each card by its id."""
        page = LexborHTMLParser(self.person.browse("GET", self.board).text)
        return {
            column.css(".project-column-title-text")[0].text(strip=True): (
                column.attributes["data-id"],
                {
                    int(card.attributes["data-issue"] or 0): card.css(".issue-card-title")[
                        0
                    ].attributes["href"]
                    for card in column.css(".issue-card")
                },
            )
            for column in page.css(".project-column[data-id]")
        }


def _ok(reply: httpx.Response) -> httpx.Response:
    if reply.is_error:
        what = f"{reply.status_code} from {reply.request.url.path}: {reply.text[:300]}"
        raise httpx.HTTPStatusError(what, request=reply.request, response=reply)
    return reply
