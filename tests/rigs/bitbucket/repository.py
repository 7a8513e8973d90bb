"""What the stand-in for Bitbucket Cloud knows: one repository, with real git behind it."""

import itertools
import os
import subprocess
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase
from hashlib import sha256
from uuid import UUID

HOOK = """#!/bin/sh
while read old new ref; do
  for branch in $RESTRICTED; do
    [ "$ref" != "refs/heads/$branch" ] && continue
    echo "Permission denied to update branch $branch."; exit 1
  done
done
"""


@dataclass
class Account:
    name: str
    right: str
    nickname: str = ""
    type: str = "user"

    def __post_init__(self):
        digest = sha256(self.name.encode()).hexdigest()
        self.uuid = f"{{{UUID(digest[:32])}}}"
        self.id = f"712020:{UUID(digest[32:])}"
        self.email, self.token = f"{self.name}@example.test", f"ATATT{digest[:40]}"
        self.mention = f"@{{{self.id}}}"

    @property
    def json(self):
        return {
            "type": self.type,
            "uuid": self.uuid,
            "account_id": self.id,
            "nickname": self.nickname or self.name,
            "display_name": (self.nickname or self.name).title(),
        }


@dataclass
class Pull:
    id: int
    author: Account
    branch: str
    base: str
    head: str
    floor: str
    """The base's tip when it was last updated."""
    created_on: str
    updated_on: str
    title: str = ""
    description: str = ""
    draft: bool = False
    close_source_branch: bool = False
    state: str = "OPEN"
    closed_by: Account | None = None
    merge_commit: str | None = None
    participants: dict = field(default_factory=dict)
    comments: list = field(default_factory=list)
    activity: list = field(default_factory=list)

    def participant(self, who):
        new = {"type": "participant", "user": who.json, "role": "PARTICIPANT", "approved": False}
        return self.participants.setdefault(who.id, new | {"state": None, "participated_on": None})


class Repository:
    def __init__(self, folder, url, name):
        self.folder, self.name = folder, name
        self.page, self.api = f"{url}/{name}", f"{url}/2.0/repositories/{name}"
        self.private = True
        self.pulls, self.statuses, self.pipelines = {}, {}, []
        self.restrictions, self.default_reviewers = [], []
        self.ahead = timedelta()
        self.numbers = itertools.count(1)
        folder.mkdir(parents=True)
        self.git("init", "--quiet", "--bare", "--template=", "--initial-branch=main")
        self.git("config", "uploadpack.allowAnySHA1InWant", "true")
        (folder / "hooks").mkdir()
        (folder / "hooks/pre-receive").write_text(HOOK)
        (folder / "hooks/pre-receive").chmod(0o755)

    def now(self):
        return datetime.now(UTC) + self.ahead

    def stamp(self):
        return self.now().isoformat(timespec="microseconds")

    def git(self, *args, stdin=b"", raw=False, **env):
        """What it printed, or None if it failed."""
        env |= {"PATH": os.environ["PATH"], "GIT_DIR": str(self.folder), "HOME": str(self.folder)}
        done = subprocess.run(["git", *args], input=stdin, env=env, capture_output=True)
        if raw:
            return done.stdout
        return None if done.returncode else done.stdout.decode().strip()

    def resolve(self, name):
        return self.git("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")

    def branches(self):
        lines = self.git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads")
        return dict(line.split() for line in lines.splitlines())

    def restrict(self, kind, pattern="main", users=(), **more):
        rule = {"type": "branchrestriction", "kind": kind, "branch_match_kind": "glob"}
        people = {"users": [user.json for user in users], "groups": []}
        self.restrictions.append(rule | {"pattern": pattern} | people | more)

    def closed_to(self, who):
        return [
            branch
            for branch in self.branches()
            for rule in self.restrictions
            if rule["kind"] == "push"
            and fnmatchcase(branch, rule["pattern"])
            and who.json not in rule["users"]
        ]

    def notice_pushes(self, who):
        """A pull request follows its branch."""
        tips = self.branches()
        for pull in self._open_pulls():
            if tips.get(pull.branch, pull.head) != pull.head:
                pull.head, pull.floor = tips[pull.branch], tips[pull.base]
                self.update(pull, who)

    def notice_merges(self, who):
        """A pull request is merged once its base holds its branch."""
        tips = self.branches()
        for pull in self._open_pulls():
            tip, head = tips[pull.base], tips.get(pull.branch)
            if head and tip != pull.floor and self.git("merge-base", head, tip) == head:
                after = self.git("rev-list", "--ancestry-path", "--merges", f"{pull.head}..{tip}")
                pull.merge_commit = (after.split() or [pull.head])[-1]
                self.close(pull, "MERGED", who)

    def _open_pulls(self):
        return [pull for pull in self.pulls.values() if pull.state == "OPEN"]

    def close(self, pull, state, who):
        pull.state, pull.closed_by = state, who
        self.update(pull, who)

    def update(self, pull, who):
        pull.updated_on = self.stamp()
        shown = self.pull_json(pull)
        kept = {
            key: shown[key] for key in ("title", "description", "state", "source", "destination")
        }
        pull.activity.append({"update": kept | {"author": who.json, "date": pull.updated_on}})

    def report(self, commit, key, state, **more):
        """A status takes the place of any with its key."""
        statuses, now = self.statuses.setdefault(commit, {}), self.stamp()
        first = statuses.get(key, {}).get("created_on", now)
        statuses[key] = {"type": "build", "key": key, "state": state, "url": "http://ci.test/1"}
        statuses[key] |= more | {"created_on": first, "updated_on": now}
        return statuses[key]

    def start_pipeline(self, target):
        number = len(self.pipelines) + 1
        run = {"type": "pipeline", "uuid": f"{{{UUID(int=number)}}}", "build_number": number}
        self.pipelines.append(run | {"target": target, "created_on": self.stamp(), "steps": []})
        return self._show_pipeline(self.pipelines[-1], "INPROGRESS")

    def end_pipeline(self, run, *steps):
        """Each step is a result and a log."""
        run["steps"] = [
            {"type": "pipeline_step", "uuid": f"{{{UUID(int=n)}}}", "state": _ended(result)}
            | {"log": log.encode()}
            for n, (result, log) in enumerate(steps)
        ]
        results = [result for result, _ in steps if result != "SUCCESSFUL"]
        self._show_pipeline(run, [*results, "SUCCESSFUL"][0])

    def _show_pipeline(self, run, state):
        target = run["target"]
        running = {"type": "pipeline_state_in_progress", "name": "IN_PROGRESS"}
        run["state"] = running if state == "INPROGRESS" else _ended(state)
        key, name = "default", "Pipeline - default"
        if "pullrequest" in target:
            key, name = f"prs:**:{target['source']}", "Pipeline - pullrequests: **"
        url = f"{self.page}/pipelines/results/{run['build_number']}"
        self.report(self.resolve(target["commit"]["hash"]), key, state, name=name, url=url)
        return run

    def commits(self, accounts, *revisions):
        by_email = {account.email: {"user": account.json} for account in accounts}
        lines = self.git("log", "--format=%H|%P|%aI|%an|%ae", *revisions).splitlines()
        return [
            {
                "type": "commit",
                "hash": id,
                "date": date,
                "links": links(f"{self.api}/commit/{id}", f"{self.page}/commits/{id}"),
                "author": {"type": "author", "raw": f"{name} <{email}>"} | by_email.get(email, {}),
                "parents": [{"type": "commit", "hash": each} for each in parents.split()],
            }
            for id, parents, date, name, email in (line.split("|") for line in lines)
        ]

    @property
    def json(self):
        return {
            "type": "repository",
            "name": self.name.partition("/")[2].title(),
            "full_name": self.name,
            "links": links(self.api, self.page),
        }

    def pull_json(self, pull):
        def end(branch, commit):
            short = {"type": "commit", "hash": commit[:12]}
            return {"branch": {"name": branch}, "commit": short, "repository": self.json}

        plain = ("id", "title", "description", "state", "draft", "close_source_branch")
        people = list(pull.participants.values())
        return {key: getattr(pull, key) for key in (*plain, "created_on", "updated_on")} | {
            "type": "pullrequest",
            "summary": rendered(pull.description),
            "author": pull.author.json,
            "source": end(pull.branch, pull.head),
            "destination": end(pull.base, pull.floor),
            "merge_commit": pull.merge_commit and {"hash": pull.merge_commit[:12]},
            "closed_by": pull.closed_by and pull.closed_by.json,
            "comment_count": sum(not (c["deleted"] or c["pending"]) for c in pull.comments),
            "reviewers": [each["user"] for each in people if each["role"] == "REVIEWER"],
            "participants": people,
            "links": links(
                f"{self.api}/pullrequests/{pull.id}", f"{self.page}/pull-requests/{pull.id}"
            ),
        }


def links(api, page):
    return {"self": {"href": api}, "html": {"href": page}}


def rendered(raw):
    return {"type": "rendered", "raw": raw, "markup": "markdown"}


def _ended(result):
    outcome = {"type": f"pipeline_state_completed_{result.lower()}", "name": result}
    return {"type": "pipeline_state_completed", "name": "COMPLETED", "result": outcome}
