"""What a Jira site holds, and what people do there in their browsers."""

import copy
import itertools
import re
import threading
import time
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone

ZONE = timezone(timedelta(hours=-8))
FILTER = "10100"
STATUSES = {
    "1": ("Backlog", "new"),
    "2": ("To Do", "new"),
    "10": ("Ai", "new"),
    "3": ("In Progress", "indeterminate"),
    "11": ("Fixing", "indeterminate"),
    "12": ("Waiting", "indeterminate"),
    "5": ("Resolved", "done"),
    "13": ("Won't Do", "done"),
    "6": ("Closed", "done"),
    "14": ("Archived", "done"),
}
COLUMNS = {
    "Backlog": ["1"],
    "To Do": ["2"],
    "Ai": ["10"],
    "In Progress": ["11", "3"],
    "Questions": ["12"],
    "Testing": ["5"],
    "Done": ["13", "6"],
}


@dataclass
class Transition:
    id: str
    name: str
    to: str
    sources: list | None = None
    """None if it may be taken from any status."""
    required: tuple = ()
    """The fields on its screen."""
    lands_in: str | None = None
    """Where a post function sends the issue instead."""


@dataclass
class User:
    name: str
    id: str
    shown: str
    kind: str = "atlassian"

    @property
    def token(self):
        return f"jira-token-of-{self.name}"

    @property
    def email(self):
        return f"{self.name}@example.test"


@dataclass
class Issue:
    id: str
    key: str
    summary: str
    description: object
    creator: User
    status: str
    rank: float
    created: datetime
    updated: datetime
    labels: list = field(default_factory=list)
    old_keys: list = field(default_factory=list)
    extra: dict = field(default_factory=dict)
    history: list = field(default_factory=list)
    comments: list = field(default_factory=list)
    files: list = field(default_factory=list)
    worklogs: list = field(default_factory=list)

    @property
    def project(self):
        return self.key.partition("-")[0]


class Site:
    """The board shows the projects SHOP and OPS. No transition is named after where it leads."""

    def __init__(self, cloud):
        self.cloud, self.lock = cloud, threading.RLock()
        self.issues, self.links, self.users = {}, [], {}
        self.columns = copy.deepcopy(COLUMNS)
        names = [name for name, _ in STATUSES.values()]
        self.transitions = [
            Transition(f"{id}1", names[(n + 1) % len(names)], id) for n, id in enumerate(STATUSES)
        ]
        self.transition_to("Closed").required = ("resolution",)
        self.lag = 0
        """Seconds until search learns of a change."""
        self.unindexed = set()
        """Ids of the issues whose changes search does not learn of at all."""
        self.public, self.time_tracking, self.service_desk = False, True, False
        self.ids = itertools.count(10_000)
        self._numbers = {"SHOP": itertools.count(1), "OPS": itertools.count(1)}
        self._versions = {}

    def now(self):
        now = datetime.now(ZONE)
        # Data Center is on a database that keeps whole seconds.
        return now.replace(microsecond=now.microsecond // 1000 * 1000 if self.cloud else 0)

    def desk(self, name, shown=None, kind="atlassian"):
        id = f"712020:{len(self.users):08d}-c0de-4{len(name):03d}" if self.cloud else name
        self.users[name] = User(name, id, shown or f"{name.title()} Example", kind)
        return Desk(self, self.users[name])

    def issue(self, name):
        return next((i for i in self.issues.values() if name in (i.id, i.key, *i.old_keys)), None)

    def transition_to(self, status):
        return next(each for each in self.transitions if STATUSES[each.to][0] == status)

    def key_in(self, project):
        return f"{project}-{next(self._numbers[project])}"

    def create(self, user, project, summary, description, status="1", labels=()):
        id, now = str(next(self.ids)), self.now()
        key, rank = self.key_in(project), int(id)
        issue = Issue(id, key, summary, description, user, status, rank, now, now, [*labels])
        self.issues[id] = issue
        self.touch(issue)
        return issue

    def change(self, issue, user, name, before=None, after=None):
        """`before` and `after` are each an id and a text."""
        (old, old_text), (new, new_text) = before or (None, None), after or (None, None)
        item = {"field": name, "fieldtype": "jira", "from": old, "fromString": old_text}
        item |= {"to": new, "toString": new_text}
        issue.history.append((str(next(self.ids)), user, self.now(), item))
        self.touch(issue)

    def set_status(self, issue, user, status):
        before, issue.status = issue.status, status
        self.change(issue, user, "status", *((id, STATUSES[id][0]) for id in (before, status)))

    def add_comment(self, issue, user, body, **more):
        now = self.now()
        comment = {"id": str(next(self.ids)), "author": user, "updateAuthor": user, "body": body}
        issue.comments.append(comment | {"created": now, "updated": now, "properties": []} | more)
        self.touch(issue)
        return issue.comments[-1]

    def add_file(self, issue, user, name, content):
        file = {"id": str(next(self.ids)), "author": user, "filename": name, "content": content}
        issue.files.append(file | {"created": self.now()})
        self.change(issue, user, "Attachment", after=(file["id"], name))
        return issue.files[-1]

    def touch(self, issue):
        issue.updated = self.now()
        self.index(issue)

    def index(self, issue):
        due = float("inf") if issue.id in self.unindexed else time.monotonic() + self.lag
        self._versions.setdefault(issue.id, []).append((due, copy.copy(issue)))

    def catch_up(self):
        self.unindexed.clear()
        self._versions = {id: [(0, copy.copy(issue))] for id, issue in self.issues.items()}

    def indexed(self):
        """Each issue as search knows it."""
        now = time.monotonic()
        known = ([v for due, v in versions if due <= now] for versions in self._versions.values())
        return [versions[-1] for versions in known if versions]


class Desk:
    """One person. Their text is plain but for `@name`, unless it is given in Jira's own format."""

    def __init__(self, site, user):
        self._site, self.user = site, user
        self.login = f"jira:{user.id}"

    def add_card(self, title, body="", column=None, labels=()):
        with self._site.lock:
            text = self._rich(body) if body else None
            key = self._site.create(self.user, "SHOP", title, text, labels=labels).key
            if column and column != "Backlog":
                self.drag(key, column)
            return key

    def drag(self, key, column, position=None):
        """To a column, or to a status. To the bottom, or with `position=0` to the top."""
        site = self._site
        with site.lock:
            issue, ranks = site.issue(key), [each.rank for each in site.issues.values()]
            by_name = (id for id, (name, _) in STATUSES.items() if name == column)
            status = site.columns[column][-1] if column in site.columns else next(by_name)
            issue.rank = max(ranks) + 1 if position is None else min(ranks) - 1
            site.index(issue)
            if issue.status != status:
                site.set_status(issue, self.user, status)

    def describe(self, key, text):
        with self._site.lock:
            issue = self._site.issue(key)
            issue.description = self._rich(text)
            self._site.change(issue, self.user, "description")

    def move_to_project(self, key, project):
        with self._site.lock:
            issue = self._site.issue(key)
            issue.old_keys.append(issue.key)
            issue.key = self._site.key_in(project)
            self._site.change(
                issue, self.user, "Key", (None, issue.old_keys[-1]), (None, issue.key)
            )
            return issue.key

    def comment(self, key, text, picture=None, **more):
        """`picture` is a name and its bytes. `more` may hold `visibility` or `properties`."""
        site, body = self._site, self._rich(text)
        with site.lock:
            if picture:
                self.upload(key, *picture)
            if picture and site.cloud:
                attrs = {"type": "file", "id": "6e7c7f2c-dd7a", "collection": "", "alt": picture[0]}
                media = {"type": "media", "attrs": attrs}
                body["content"].append({"type": "mediaSingle", "content": [media]})
            elif picture:
                body += f"\n!{picture[0]}|thumbnail!"
            return site.add_comment(site.issue(key), self.user, body, **more)

    def upload(self, key, name, content):
        with self._site.lock:
            self._site.add_file(self._site.issue(key), self.user, name, content)

    def depend(self, key, on, kind="Blocks"):
        with self._site.lock:
            blocker, blocked = self._site.issue(on), self._site.issue(key)
            self._site.links.append((kind, blocker, blocked))
            for issue in (blocker, blocked):
                self._site.change(issue, self.user, "Link")

    def status_of(self, key):
        return STATUSES[self._site.issue(key).status][0]

    def column_of(self, key):
        status = self._site.issue(key).status
        return next((name for name, ids in self._site.columns.items() if status in ids), None)

    def comments(self, key, by=None):
        """Their words and the addresses that they link to."""
        found = self._site.issue(key).comments
        return [words(each["body"]) for each in found if by in (None, each["author"].name)]

    def worklogs(self, key):
        """The seconds of each."""
        return [each["timeSpentSeconds"] for each in self._site.issue(key).worklogs]

    def _rich(self, text):
        if not isinstance(text, str):
            return text
        users = self._site.users
        parts = re.split(rf"@({'|'.join(users)})\b", text)
        if not self._site.cloud:
            return "".join(f"[~{part}]" if n % 2 else part for n, part in enumerate(parts))
        content = [
            {"type": "mention", "attrs": {"id": users[part].id, "text": f"@{users[part].shown}"}}
            if n % 2
            else {"type": "text", "text": part}
            for n, part in enumerate(parts)
            if part
        ]
        return {"type": "doc", "version": 1, "content": [{"type": "paragraph", "content": content}]}


def words(body):
    if isinstance(body, str):
        return re.sub(r"\\(\W)", r"\1", body)
    links = (f"|{mark['attrs']['href']}" for mark in body.get("marks", ()) if "attrs" in mark)
    own = body.get("text") or body.get("attrs", {}).get("text", "")
    inner = "".join(map(words, body.get("content", ())))
    return own + "".join(links) + inner + ("\n" if "content" in body else "")
