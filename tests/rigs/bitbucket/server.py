"""A stand-in for Bitbucket Cloud on loopback: its API, its git, and its log storage."""

import base64
import json
import re
import threading
import time
from contextlib import ExitStack
from email.utils import format_datetime
from urllib.parse import parse_qs, unquote, urlsplit

from boards.bitbucket.address import STAND_IN
from tests.rigs.bitbucket.desk import Desk
from tests.rigs.bitbucket.repository import Account, Repository
from tests.rigs.bitbucket.routes import ROUTES, Problem, Request
from tests.rigs.proxy import Call, Proxy, reply
from tests.rigs.specs import Spec, allow_extra_keys

API = f"{STAND_IN}/2.0"
REPO = "acme/shop"
NOTICING_SECONDS = 0.7
"""From a push to main until the pull requests in it show as merged."""
ALLOWANCE = 1000
"""Requests for each account. The stand-in never lives for an hour."""


def _relax(description):
    allow_extra_keys(description)
    schemas = description["components"]["schemas"]
    del schemas["object"]["discriminator"]
    for name in ("object", "pullrequest_merge_parameters"):  # Real requests leave out `type`.
        del schemas[name]["required"]
    # Paging, filtering and `fields` are described once, in prose, for every list.
    general = [{"name": name, "in": "query"} for name in ("q", "sort", "fields")]
    general += [
        {"name": n, "in": "query", "schema": {"type": "integer"}} for n in ("page", "pagelen")
    ]
    for operations in description["paths"].values():
        if "get" in operations:
            operations["get"]["parameters"] = general + operations["get"].get("parameters", [])


SPEC = Spec("bitbucket-cloud.openapi.json", API, _relax)


class Bitbucket(ExitStack):
    """ann administers, bob and ci write, rita reads, and mallory only calls herself ann.

    `meddle(call)` may answer in the stand-in's place. `faults` are breaches of the specification.
    """

    def __init__(self, folder, bot_right="admin"):
        super().__init__()
        self._lock = threading.Lock()
        self._server, self._storage = (self.enter_context(Proxy(None)) for _ in range(2))
        self._server.meddle, self._storage.meddle = self._answer, self._stored
        self.url = self._server.url + STAND_IN
        self.repo = Repository(folder / f"{REPO}.git", self.url, REPO)
        self._root, self._logs, self._landings = folder, [], []
        self.accounts = [
            Account("ann", "admin"),
            Account("bob", "write"),
            Account("ci", "write", type="app_user"),
            Account("rita", "read"),
            Account("mallory", "read", nickname="ann"),
            Account("crew", bot_right, nickname="Card Crew"),
        ]
        desks = (self.enter_context(Desk(account, self.repo)) for account in self.accounts)
        self.ann, self.bob, self.ci, self.rita, self.mallory, self.bot = desks
        self.env = {"BITBUCKET_EMAIL": self.bot.who.email, "BITBUCKET_TOKEN": self.bot.who.token}
        self.meddle = lambda call: None
        self.allowance, self.asked, self.faults = ALLOWANCE, [], []
        """`asked` has the bot's requests to the API."""
        self.ann.commit("main", {"README.md": "# Shop\n"})

    def __exit__(self, *how):
        super().__exit__(*how)
        assert not self.faults

    def _answer(self, call):
        if meddled := self.meddle(call):
            return meddled
        with self._lock:
            while self._landings and self._landings[0][0] < time.monotonic():
                self.repo.notice_merges(self._landings.pop(0)[1])
            status, headers, content = (self._api if call.path.startswith(API) else self._git)(call)
            return status, [*headers, ("Date", format_datetime(self.repo.now(), True))], content

    def _account(self, call, user_of):
        sent = {name.lower(): value for name, value in call.headers.items()}.get("authorization")
        for account in self.accounts:
            secret = f"{user_of(account)}:{account.token}".encode()
            if sent == f"Basic {base64.b64encode(secret).decode()}":
                return account
        return None

    def _api(self, call):
        parts = urlsplit(call.target)
        target = f"{parts.path.rstrip('/')}?{parts.query}"
        call = Call(call.method, target, call.headers, call.body, None)
        try:
            answer = self._route(call)
        except Problem as problem:
            status, message = problem.args
            answer = reply(status, {"type": "error", "error": {"message": message}})
        except Exception as error:
            self.faults.append(f"{call.method} {call.target}: {error!r}")
            return reply(500)
        self.faults += SPEC.faults(call, answer)
        return answer

    def _route(self, call):
        if not (who := self._account(call, lambda account: account.email)):
            raise Problem(401, "Token is invalid, expired, or not supported for this endpoint.")
        if who is self.bot.who:
            self.asked.append(call)
            if len(self.asked) > self.allowance:
                raise Problem(429, "Rate limit for this resource has been exceeded")
        path = unquote(call.path.removeprefix(API))
        hidden = self.repo.private and who.right == "none"
        if path.startswith("/repositories") and (hidden or path.split("/")[2:4] != REPO.split("/")):
            raise Problem(404, "You may not have access to this repository.")
        query, body = parse_qs(urlsplit(call.target).query), json.loads(call.body or "{}")
        request = Request(self.repo, self.accounts, who, self._server.url + call.path, query, body)
        for method, pattern, status, function in ROUTES:
            if method == call.method and (found := pattern.fullmatch(path)):
                result = function(request, *found.groups())
                if status != 307:
                    return reply(status, result, Content_Type="application/json")
                if re.match("application/json|text/", call.headers.get("Accept", "")):
                    raise Problem(406, "Not Acceptable")
                self._logs.append(result)
                return reply(307, Location=f"{self._storage.url}/{len(self._logs) - 1}")
        raise Problem(404, "Resource not found")

    def _stored(self, call):
        if "Authorization" in call.headers:
            self.faults.append("A token was sent to the log storage.")
        log = self._logs[int(call.path[1:])]
        if last := re.fullmatch(r"bytes=-(\d+)", call.headers.get("Range", "")):
            return (206, [], log[-int(last[1]) :]) if log else reply(416)
        return 200, [], log

    def _git(self, call):
        if not (who := self._account(call, lambda account: "x-bitbucket-api-token-auth")):
            return reply(401, WWW_Authenticate='Basic realm="Bitbucket.org HTTP"')
        pushing = "receive-pack" in call.target
        if who.right == "none" or (pushing and who.right == "read"):
            return reply(403)
        output = self.repo.git(
            "http-backend",
            stdin=call.body,
            raw=True,
            GIT_PROJECT_ROOT=str(self._root),
            GIT_HTTP_EXPORT_ALL="1",
            GIT_PROTOCOL=call.headers.get("Git-Protocol", ""),
            PATH_INFO=call.path.removeprefix(STAND_IN),
            QUERY_STRING=urlsplit(call.target).query,
            REQUEST_METHOD=call.method,
            CONTENT_TYPE=call.headers.get("Content-Type", ""),
            HTTP_CONTENT_ENCODING=call.headers.get("Content-Encoding", ""),
            REMOTE_USER=who.name,
            RESTRICTED=" ".join(self.repo.closed_to(who)) if pushing else "",
        )
        if pushing and call.method == "POST":
            self.repo.notice_pushes(who)
            if b" refs/heads/main" in call.body[:200]:
                self._landings.append((time.monotonic() + NOTICING_SECONDS, who))
        head, _, content = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return int(headers.pop("Status", "200")[:3]), list(headers.items()), content
