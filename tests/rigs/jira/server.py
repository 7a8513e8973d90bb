"""A stand-in for Jira Cloud or Data Center, over HTTP on loopback, with their known quirks on."""

import base64
import json
import re
import traceback
from contextlib import ExitStack
from dataclasses import replace
from email.utils import formatdate
from functools import cache
from urllib.parse import parse_qsl, unquote, urlsplit

from jsonschema import Draft4Validator

from tests.rigs import specs
from tests.rigs.jira.routes import ROUTES, Problem, Resources
from tests.rigs.jira.site import Site
from tests.rigs.proxy import Proxy, reply

GATEWAY = "/gateway/ex/jira/cloud-id-1"


def _relax_data_center(description):
    schemas, paths = description["components"]["schemas"], description["paths"]
    # It types every field of an issue as an object, and lists as one of their elements.
    for name in ("IssueBean", "IssueUpdateBean"):
        schemas[name]["properties"]["fields"] = {"type": "object"}
    for path, method in [("/field", "get"), ("/issue/{issueIdOrKey}/attachments", "post")]:
        for content in paths[f"/api/2{path}"][method]["responses"]["200"]["content"].values():
            content["schema"] = {"type": "array", "items": content["schema"]}
    # Atlassian's guides show both of these, and the description lacks them.
    schemas["EntityPropertyBean"]["properties"]["value"] = {}
    transitions = paths["/api/2/issue/{issueIdOrKey}/transitions"]["get"]
    transitions["parameters"].append({"name": "expand", "in": "query"})


CLOUD = (
    specs.Spec("jira-software-cloud.openapi.json", relax=specs.allow_extra_keys),
    specs.Spec("jira-cloud-v3.openapi.json"),
)
DATA_CENTER = (specs.Spec("jira-dc-10.3.openapi.json", "/rest", _relax_data_center),)


@cache
def _adf():
    return Draft4Validator(specs.document("adf-v1.schema.json"))


def document_faults(document):
    return [error.message[:300] for error in _adf().iter_errors(document)] if specs.FOLDER else []


class Jira(Site):
    """`kind` is cloud or dc. ann and bob are people, and crew is the bot."""

    def __init__(self, kind="cloud"):
        super().__init__(kind == "cloud")
        self.ann, self.bob = self.desk("ann"), self.desk("bob")
        self.bot = self.desk("crew", "Crew Bot")
        self.expired = False
        self.scoped = False
        """Tokens work only at the gateway."""
        self.repeats_page = False
        self.withheld = set()
        """Permissions that nobody has."""
        self.meddle = lambda call: None
        self.faults = []
        self._stack = ExitStack()
        self._context = "" if self.cloud else "/jira"

    def __enter__(self):
        self._server, self.media = (self._stack.enter_context(Proxy(None)) for _ in range(2))
        self._server.meddle = lambda call: self.meddle(call) or self.answer(call)
        self.media.meddle = lambda call: self._file(call.path.lstrip("/"))
        self.url, self.calls = self._server.url + self._context, self._server.calls
        cloud = "/jira/software/c/projects/SHOP/boards/3"
        classic = "/secure/RapidBoard.jspa?rapidView=3&projectKey=SHOP"
        self.board_url = self.url + (cloud if self.cloud else classic)
        self.env = {"JIRA_TOKEN": self.bot.user.token, "JIRA_GATEWAY_URL": f"{self.url}/gateway"}
        self.env |= {"JIRA_EMAIL": self.bot.user.email} if self.cloud else {}
        return self

    def __exit__(self, *_):
        self._stack.close()
        assert not self.faults, "\n".join(self.faults)

    def check_document(self, body):
        if self.cloud and (faults := document_faults(body)):
            self.faults += faults
            raise Problem(400, "INVALID_INPUT")

    def answer(self, call):
        at_gateway = call.path.startswith(GATEWAY)
        call = replace(call, target=call.target.removeprefix(GATEWAY).removeprefix(self._context))
        headers = {name.lower(): value for name, value in call.headers.items()}
        user = self._user(headers) if at_gateway or not self.scoped else None
        try:
            with self.lock:
                status, extra, content = self._serve(call, user)
        except Problem as problem:
            status, extra, content = reply(problem.status, problem.body)
        except Exception:
            self.faults.append(traceback.format_exc())
            status, extra, content = reply(500)
        if call.path.startswith("/rest/"):
            candidates = CLOUD if self.cloud else DATA_CENTER
            spec = next((each for each in candidates if each.covers(call)), candidates[0])
            self.faults += spec.faults(call, (status, extra, content))
        extra += [("Date", formatdate(usegmt=True)), ("Content-Type", "application/json")]
        if "authorization" in headers and not user:
            extra.append(("X-Seraph-LoginReason", "AUTHENTICATED_FAILED"))
        elif user and not self.cloud:
            extra.append(("Set-Cookie", f"JSESSIONID={user.name}; Path=/"))
        return status, extra, content

    def _user(self, headers):
        given = headers.get("authorization")
        for user in () if self.expired else self.users.values():
            basic = base64.b64encode(f"{user.email}:{user.token}".encode()).decode()
            if given == (f"Basic {basic}" if self.cloud else f"Bearer {user.token}"):
                return user
            if not given and headers.get("cookie") == f"JSESSIONID={user.name}":
                return user
        return None

    def _serve(self, call, user):
        if self.cloud and call.path == "/_edge/tenant_info":
            return reply(200, {"cloudId": GATEWAY.rpartition("/")[2]})
        if not user:
            return self._serve_visitor(call)
        if found := re.fullmatch(r"/rest/api/3/attachment/content/(\d+)", call.path):
            return reply(303, location=f"{self.media.url}/{found[1]}")
        if not self.cloud and (found := re.fullmatch(r"/secure/attachment/(\d+)/.+", call.path)):
            return self._file(found[1])
        query = dict(parse_qsl(urlsplit(call.target).query))
        for method, pattern, status, handler in ROUTES:
            if method == call.method and (found := pattern.fullmatch(call.path)):
                given = found.groupdict()
                if "issue" in given:
                    given["issue"] = self.issue(unquote(given["issue"]))
                    if not given["issue"] or "BROWSE_PROJECTS" in self.withheld:
                        raise Problem(404, "Issue does not exist or you may not see it.")
                resources = Resources(self, user, query, call)
                body = handler(resources, **given)
                text = "" if body is None else json.dumps(body, default=resources.encode)
                return status, [], text.encode()
        raise Problem(404)

    def _serve_visitor(self, call):
        if "/search" in call.path:
            return reply(200, {"issues": []} | ({"isLast": True} if self.cloud else {"total": 0}))
        if self.public and (found := re.search(r"/project/(\w+)$", call.path)):
            return reply(200, {"key": found[1]})
        raise Problem(401 if call.path.endswith(("/myself", "/configuration")) else 404)

    def _file(self, id):
        files = (file for issue in self.issues.values() for file in issue.files)
        return 200, [], next(file["content"] for file in files if file["id"] == id)
