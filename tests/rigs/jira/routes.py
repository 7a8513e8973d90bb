"""Jira's REST resources, as they answer one signed-in user."""

import itertools
import json
import re
from datetime import datetime
from email.parser import BytesParser
from email.policy import HTTP

from tests.rigs.jira.jql import BadQuery, Query
from tests.rigs.jira.site import FILTER, STATUSES, User

ROUTES = []
PAGE_SIZES = (37, 100, 13)
EMBEDDED_HISTORY = 5
LIST_PAGE = 3
RESOLUTIONS = [{"id": "2", "name": "Won't Do"}, {"id": "1", "name": "Done"}]
BLOCKS = {"id": "1", "name": "Blocks", "inward": "is blocked by", "outward": "blocks"}
PROJECTS = {"SHOP": "100", "OPS": "101"}
ISSUE_TYPES = [
    {"id": str(n), "name": name, "subtask": name == "Subtask"}
    for n, name in enumerate(("Epic", "Subtask", "Task"), 1)
]


class Problem(Exception):
    def __init__(self, status, *messages, **fields):
        self.status, self.body = status, {"errorMessages": list(messages), "errors": fields}


def route(method, path, status=200):
    """A path without a leading slash is below the platform's API. `{issue}` is looked up."""
    pattern = path if path.startswith("/") else rf"/rest/api/[23]/{path}"

    def register(handler):
        compiled = re.compile(pattern.replace("{issue}", "(?P<issue>[^/]+)"))
        ROUTES.append((method, compiled, status, handler))
        return handler

    return register


class Resources:
    def __init__(self, site, user, query, call):
        self.site, self.user, self.query, self.call = site, user, query, call
        self.body = json.loads(call.body) if call.body[:1] == b"{" else {}

    def encode(self, value):
        if isinstance(value, datetime):
            return f"{value:%Y-%m-%dT%H:%M:%S}.{value.microsecond // 1000:03d}{value:%z}"
        assert isinstance(value, User)
        cloud = {"accountId": value.id, "accountType": value.kind}
        named = cloud if self.site.cloud else {"name": value.id, "key": f"JIRAUSER-{value.id}"}
        return named | {"displayName": value.shown, "timeZone": "America/Los_Angeles"}

    @route("GET", "myself")
    def myself(self):
        return self.user

    @route("GET", "serverInfo")
    def server_info(self):
        kind = "Cloud" if self.site.cloud else "Server"
        return {"deploymentType": kind, "versionNumbers": [1001 if self.site.cloud else 10, 3, 0]}

    @route("GET", "configuration")
    def configuration(self):
        return {"timeTrackingEnabled": self.site.time_tracking, "attachmentsEnabled": True}

    @route("GET", "field")
    def fields(self):
        return [{"id": "status", "name": "Status", "clauseNames": ["status"]}]

    @route("GET", "mypermissions")
    def permissions(self):
        if self.site.cloud and "permissions" not in self.query:
            raise Problem(400, "The 'permissions' query parameter is required.")
        names = "BROWSE_PROJECTS TRANSITION_ISSUES ADD_COMMENTS EDIT_OWN_COMMENTS CREATE_ISSUES"
        names += " EDIT_ISSUES CREATE_ATTACHMENTS WORK_ON_ISSUES"
        has = {name: name not in self.site.withheld for name in names.split()}
        return {"permissions": {k: {"key": k, "havePermission": v} for k, v in has.items()}}

    @route("GET", r"project/(?P<key>\w+)")
    def project(self, key):
        if key not in PROJECTS:
            raise Problem(404, f"No project could be found with key '{key}'.")
        return self._project(key) | {"issueTypes": ISSUE_TYPES}

    @route("GET", "issueLinkType")
    def link_types(self):
        return {"issueLinkTypes": [BLOCKS]}

    @route("GET", "/rest/agile/1.0/board/3/configuration")
    def board(self):
        columns = [
            {"name": name, "statuses": [{"id": id} for id in ids]}
            for name, ids in self.site.columns.items()
        ]
        location = {"location": {"type": "project", "key": "SHOP"}} if self.site.cloud else {}
        return location | {
            "id": 3,
            "filter": {"id": FILTER},
            "subQuery": {"query": "fixVersion is EMPTY OR project = OPS"},
            "columnConfig": {"columns": columns},
            "ranking": {"rankCustomFieldId": 10019},
        }

    @route("GET", "search/jql")
    @route("POST", "search/jql")
    def search_by_token(self):
        if not self.site.cloud:
            raise Problem(404)
        self.query |= {k: ",".join(v) if isinstance(v, list) else v for k, v in self.body.items()}
        number, start = map(int, (self.query.get("nextPageToken") or "0.0").split("."))
        found, page = self._found(number, start)
        last = start + len(page) >= len(found)
        token = "1.0" if self.site.repeats_page else f"{number + 1}.{start + len(page)}"
        return {"issues": page, "isLast": last, "nextPageToken": None if last else token}

    @route("GET", "search")
    def search_by_offset(self):
        if self.site.cloud:
            raise Problem(410, "The requested API has been removed.")
        start = int(self.query.get("startAt", 0))
        self.query.setdefault("fields", "*navigable")
        found, page = self._found(0, start)  # Every page is cut to the server's own limit.
        return {"startAt": start, "maxResults": PAGE_SIZES[0], "total": len(found), "issues": page}

    @route("POST", "issue", 201)
    def create(self):
        fields = self.body["fields"]
        project = next(k for k, id in PROJECTS.items() if {k, id} & {*fields["project"].values()})
        text = self._rich(fields["description"]) if "description" in fields else None
        issue = self.site.create(self.user, project, fields["summary"], text)
        return {"id": issue.id, "key": issue.key}

    @route("GET", "issue/{issue}")
    def read(self, issue):
        self.query.setdefault("fields", "*all")
        return self._issue(issue)

    @route("PUT", "issue/{issue}", 204)
    def edit(self, issue):
        issue.description = self._rich(self.body["fields"]["description"])
        self.site.change(issue, self.user, "description")

    @route("GET", "issue/{issue}/changelog")
    def changelog(self, issue):
        if not self.site.cloud:
            raise Problem(404)
        return self._page("values", _histories(issue))

    @route("GET", "issue/{issue}/transitions")
    def transitions(self, issue):
        return {"transitions": [self._transition(each) for each in self._open_to(issue)]}

    @route("POST", "issue/{issue}/transitions", 204)
    def take_transition(self, issue):
        id, given = str(self.body["transition"]["id"]), self.body.get("fields") or {}
        transition = next((each for each in self._open_to(issue) if each.id == id), None)
        if transition is None:
            raise Problem(400, f"Transition id '{id}' is not valid for this issue.")
        if wrong := given.keys() - transition.required:
            raise Problem(400, **dict.fromkeys(wrong, "It is not on the appropriate screen."))
        if lacking := transition.required - (issue.extra | given).keys():
            raise Problem(400, **dict.fromkeys(lacking, "This field is required."))
        issue.extra |= given
        if (status := transition.lands_in or transition.to) != issue.status:
            self.site.set_status(issue, self.user, status)

    @route("GET", "issue/{issue}/comment")
    def comments(self, issue):
        return self._page("comments", [self._comment(each) for each in issue.comments])

    @route("POST", "issue/{issue}/comment", 201)
    def add_comment(self, issue):
        more = {name: self.body[name] for name in ("properties", "visibility") if name in self.body}
        body = self._rich(self.body["body"])
        return self._comment(self.site.add_comment(issue, self.user, body, **more))

    @route("PUT", r"issue/{issue}/comment/(?P<id>\d+)")
    def edit_comment(self, issue, id):
        comment = next(each for each in issue.comments if each["id"] == id)
        body = self._rich(self.body["body"])
        comment.update(body=body, updateAuthor=self.user, updated=self.site.now())
        self.site.touch(issue)
        return self._comment(comment)

    @route("GET", "issue/{issue}/worklog")
    def worklogs(self, issue):
        return self._page("worklogs", issue.worklogs, 5000)

    @route("POST", "issue/{issue}/worklog", 201)
    def add_worklog(self, issue):
        if not self.site.time_tracking:
            raise Problem(400, "Time Tracking is currently disabled.")
        if not re.fullmatch(r"[\d-]{10}T[\d:]{8}\.\d{3}[+-]\d{4}", self.body.get("started", "")):
            raise Problem(400, started="Invalid date format.")
        if int(self.body["timeSpentSeconds"]) < 60:
            raise Problem(400, timeLogged="You must indicate the time spent working.")
        entry = {"id": str(next(self.site.ids)), "author": self.user, "created": self.site.now()}
        issue.worklogs.append(entry | {"timeSpentSeconds": int(self.body["timeSpentSeconds"])})
        if self.query.get("adjustEstimate") != "leave":
            issue.extra["estimate reduced"] = True
        self.site.touch(issue)
        return issue.worklogs[-1]

    @route("POST", "issue/{issue}/attachments")
    def attach(self, issue):
        headers = {name.lower(): value for name, value in self.call.headers.items()}
        if headers.get("x-atlassian-token") != "no-check":
            raise Problem(403, "XSRF check failed")
        head = f"Content-Type: {headers['content-type']}\r\n\r\n".encode()
        (part,) = BytesParser(policy=HTTP).parsebytes(head + self.call.body).iter_parts()
        assert part.get_param("name", header="content-disposition") == "file"
        content = part.get_payload(decode=True)
        return [_file(self.site.add_file(issue, self.user, part.get_filename(), content))]

    @route("POST", "issueLink", 201)
    def link(self):
        ends = (self.site.issue(self.body[end]["key"]) for end in ("inwardIssue", "outwardIssue"))
        self.site.links.append((self.body["type"]["name"], *ends))

    def _rich(self, body):
        if not isinstance(body, dict if self.site.cloud else str):
            raise Problem(400, comment="Comment body is not valid!")
        if len(json.dumps(body, ensure_ascii=False)) > 32_767:
            raise Problem(400, comment="CONTENT_LIMIT_EXCEEDED")
        self.site.check_document(body)
        return body

    def _page(self, name, items, size=LIST_PAGE):
        start = int(self.query.get("startAt", 0))
        page = items[start : start + size]
        return {"startAt": start, "maxResults": size, "total": len(items), name: page}

    def _found(self, number, start):
        values = {
            "filter": lambda issue: [FILTER],
            "project": lambda issue: [issue.project],
            "status": lambda issue: [issue.status, STATUSES[issue.status][0]],
            "labels": lambda issue: issue.labels,
            "creator": lambda issue: [issue.creator.id],
            "fixversion": lambda issue: [],
            "updated": lambda issue: issue.updated,
        }
        try:
            query = Query(self.query.get("jql", ""), values, self.user.id, self.site.now())
        except BadQuery as error:
            raise Problem(400, str(error)) from None
        if self.site.cloud and not query.is_bounded:
            raise Problem(400, "Unbounded JQL queries are not allowed here.")
        found = [] if "BROWSE_PROJECTS" in self.site.withheld else self.site.indexed()
        found = list(filter(query.matches, found))
        found.sort(key=lambda each: (getattr(each, query.order), each.id), reverse=query.descending)
        size = min(PAGE_SIZES[number % len(PAGE_SIZES)], int(self.query.get("maxResults", 50)))
        return found, [self._issue(each) for each in itertools.islice(found, start, start + size)]

    def _project(self, key):
        kind = "service_desk" if self.site.service_desk else "software"
        return {"id": PROJECTS[key], "key": key, "projectTypeKey": kind}

    def _issue(self, issue):
        asked = set(self.query.get("fields", "").split(",")) - {""}
        if not asked:
            return {"id": issue.id}
        fields = {
            **{name: getattr(issue, name) for name in ("summary", "description", "labels")},
            **{name: getattr(issue, name) for name in ("creator", "created", "updated")},
            "status": _status(issue.status),
            "project": self._project(issue.project),
            "attachment": [_file(each) for each in issue.files],
            "issuelinks": list(self._links(issue)),
        }
        if not asked & {"*all", "*navigable"}:
            fields = {name: value for name, value in fields.items() if name in asked}
        found = {"id": issue.id, "key": issue.key, "fields": fields}
        if "changelog" in (self.query.get("expand") or ""):
            whole = _histories(issue)
            shown = whole[::-1][:EMBEDDED_HISTORY] if self.site.cloud else whole
            found["changelog"] = {"startAt": 0, "total": len(whole), "histories": shown}
        return found

    def _links(self, issue):
        for kind, inward, outward in self.site.links:
            if issue.id in (inward.id, outward.id):
                end, other = ("outward", outward) if issue.id == inward.id else ("inward", inward)
                shown = {"id": other.id, "key": other.key}
                shown["fields"] = {"status": _status(other.status)}
                yield {"type": BLOCKS | {"name": kind}, f"{end}Issue": shown}

    def _comment(self, comment):
        shown = dict(comment)
        if self.site.cloud:
            shown["jsdPublic"] = not any(p["value"].get("internal") for p in shown["properties"])
        if "properties" not in self.query.get("expand", ""):
            del shown["properties"]
        return shown

    def _open_to(self, issue):
        return [t for t in self.site.transitions if t.sources is None or issue.status in t.sources]

    def _transition(self, transition):
        shown = {"id": transition.id, "name": transition.name, "to": _status(transition.to)}
        if "transitions.fields" in self.query.get("expand", ""):
            shown["fields"] = {name: _field(name) for name in transition.required}
        return shown


def _status(id):
    return {"id": id, "name": STATUSES[id][0], "statusCategory": {"key": STATUSES[id][1]}}


def _field(name):
    shown = {"key": name, "name": name.title(), "required": True, "hasDefaultValue": False}
    shown |= {"operations": ["set"], "schema": {"type": "string"}}
    return shown | ({"allowedValues": RESOLUTIONS} if name == "resolution" else {})


def _file(file):
    return file | {"content": f"https://jira.invalid/{file['id']}", "size": len(file["content"])}


def _histories(issue):
    return [
        {"id": id, "author": user, "created": at, "items": [item]}
        for id, user, at, item in issue.history
    ]
