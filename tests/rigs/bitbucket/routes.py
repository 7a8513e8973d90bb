"""The stand-in's REST API, with the habits that the real one is reported to have."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from urllib.parse import urlencode

from tests.rigs.bitbucket.repository import Account, Pull, Repository, links, rendered

ROUTES = []
REPO = "/repositories/[^/]+/[^/]+"
PULL = REPO + r"/pullrequests/(\d+)"


class Problem(Exception):
    """A status and a message."""


@dataclass
class Request:
    repo: Repository
    accounts: list[Account]
    who: Account
    url: str
    query: dict[str, list[str]]
    body: dict

    def param(self, name, default=""):
        return self.query.get(name, [default])[-1]

    def needs(self, *rights):
        if self.who.right not in rights:
            raise Problem(403, f"Access denied. You must have {rights[0]} access.")

    def pull(self, id, still_open=False):
        if not (pull := self.repo.pulls.get(int(id))):
            raise Problem(404, "No such pull request")
        if still_open and pull.state != "OPEN":
            raise Problem(400, "You can only update an open pull request.")
        return pull

    def commit(self, name):
        if not (commit := self.repo.resolve(name)):
            raise Problem(404, "Commit not found")
        return commit

    def page(self, values, longest=100):
        """Of those that `q` lets through, in the order of `sort`."""
        values = [value for value in values if _matches(self.param("q"), value)]
        if order := self.param("sort"):
            values.sort(key=lambda value: value[order.lstrip("-")], reverse=order[0] == "-")
        length, number = int(self.param("pagelen", 10)), int(self.param("page", 1))
        if length > longest:
            raise Problem(400, "Invalid pagelen")
        page = {
            "pagelen": length,
            "page": number,
            "values": values[(number - 1) * length :][:length],
        }
        if number * length < len(values):
            page["next"] = f"{self.url}?{urlencode(self.query | {'page': number + 1}, doseq=True)}"
        return page


def _matches(query, value):
    def holds(term):
        path, operator, wanted = re.fullmatch(r'([\w.]+) ?([=>]) ?("[^"]*"|\S+)', term).groups()
        found = value
        for key in path.split("."):
            found = found[key]
        if operator == ">":
            return datetime.fromisoformat(found) > datetime.fromisoformat(wanted)
        return f'"{found}"' == wanted

    return not query or any(all(map(holds, each.split(" AND "))) for each in query.split(" OR "))


def route(method, pattern, status=200):
    return lambda function: ROUTES.append((method, re.compile(pattern), status, function))


@route("GET", "/user")
def _(r):
    return r.who.json


def _permission(r, account):
    shown = {"user": account.json, "repository": r.repo.json, "permission": account.right}
    return {"type": "repository_permission"} | shown


@route("GET", "/user/workspaces/[^/]+/permissions/repositories")
def _(r):
    return r.page([_permission(r, r.who)] if r.who.right != "none" else [])


@route("GET", "/workspaces/[^/]+/permissions/repositories/[^/]+")
def _(r):
    r.needs("admin")
    return r.page(_permission(r, each) for each in r.accounts if each.right != "none")


@route("GET", "/workspaces/[^/]+/members")
def _(r):
    members = (each for each in r.accounts if each.right != "none")
    return r.page({"type": "workspace_membership", "user": each.json} for each in members)


@route("GET", REPO)
def _(r):
    main = {"type": "branch", "name": "main"}
    return r.repo.json | {"is_private": r.repo.private, "mainbranch": main}


@route("GET", REPO + "/branch-restrictions")
def _(r):
    r.needs("admin")
    return r.page(r.repo.restrictions)


@route("GET", REPO + "/effective-default-reviewers")
def _(r):
    kind = {"type": "default_reviewer", "reviewer_type": "repository"}
    return r.page(kind | {"user": each.json} for each in r.repo.default_reviewers)


@route("GET", REPO + "/refs/branches/(.+)")
def _(r, name):
    target = {"type": "commit", "hash": r.commit(f"refs/heads/{name}")}
    return {"type": "branch", "name": name, "target": target}


@route("GET", REPO + r"/commit/(\w+)")
def _(r, name):
    return r.repo.commits(r.accounts, "-1", r.commit(name))[0]


@route("GET", REPO + r"/commit/(\w+)/statuses")
def _(r, name):
    return r.page(r.repo.statuses.get(r.commit(name), {}).values())


@route("POST", REPO + r"/commit/(\w+)/statuses/build", 201)
def _(r, name):
    r.needs("write", "admin")
    return r.repo.report(r.commit(name), **r.body)


@route("GET", REPO + "/pullrequests")
def _(r):
    pulls = [r.repo.pull_json(pull) for pull in reversed(r.repo.pulls.values())]
    if not r.param("q"):
        pulls = [pull for pull in pulls if pull["state"] in r.query.get("state", ["OPEN"])]
    hidden = {"reviewers", "participants"} - set(re.findall(r"\+values\.(\w+)", r.param("fields")))
    return r.page(({k: v for k, v in pull.items() if k not in hidden} for pull in pulls), 50)


@route("POST", REPO + "/pullrequests", 201)
def _(r):
    repo, branch = r.repo, r.body["source"]["branch"]["name"]
    base = r.body.get("destination", {}).get("branch", {}).get("name") or "main"
    tips, now = repo.branches(), repo.stamp()
    if not {branch, base} <= tips.keys():
        raise Problem(400, "source: branch not found")
    if repo.git("merge-base", tips[branch], tips[base]) == tips[branch]:
        raise Problem(400, "There are no changes to be pulled")
    twins = (
        p for p in repo.pulls.values() if (p.branch, p.base, p.state) == (branch, base, "OPEN")
    )
    new = Pull(len(repo.pulls) + 1, r.who, branch, base, tips[branch], tips[base], now, now)
    pull = next(twins, new)  # A second one silently overwrites the first.
    shown = _edit(r, pull)
    repo.pulls[pull.id] = pull
    return shown


@route("GET", PULL)
def _(r, id):
    return r.repo.pull_json(r.pull(id))


@route("PUT", PULL)
def _(r, id):
    pull = r.pull(id, still_open=True)
    pull.base = r.body.get("destination", {}).get("branch", {}).get("name", pull.base)
    return _edit(r, pull)


def _edit(r, pull):
    named = {value for each in r.body.get("reviewers", ()) for value in each.values()}
    reviewers = [each for each in r.accounts if {each.uuid, each.id} & named]
    if pull.author in reviewers or any(each.right == "none" for each in reviewers):
        raise Problem(400, "reviewers: Malformed reviewers list")
    for each in pull.participants.values():  # Reviewers that are left out are dropped.
        each["role"] = "PARTICIPANT"
    for each in reviewers:
        pull.participant(each)["role"] = "REVIEWER"
    for key in ("title", "description", "draft", "close_source_branch"):
        setattr(pull, key, r.body.get(key, getattr(pull, key)))
    r.repo.update(pull, r.who)
    return r.repo.pull_json(pull)


@route("POST", PULL + "/decline")
def _(r, id):
    r.repo.close(r.pull(id, still_open=True), "DECLINED", r.who)
    return r.repo.pull_json(r.pull(id))


@route("POST", PULL + "/merge")
def _(r, id):
    """Whatever the branch holds now: there is no way to name the expected head."""
    r.needs("write", "admin")
    pull, git = r.pull(id, still_open=True), r.repo.git
    if not (tree := git("merge-tree", "--write-tree", pull.base, pull.head)):
        raise Problem(400, "You can't merge until you resolve all merge conflicts.")
    who = ("-c", f"user.name={r.who.name}", "-c", f"user.email={r.who.email}")
    parents = ("-p", pull.base, *(("-p", pull.head) * (r.body.get("merge_strategy") != "squash")))
    pull.merge_commit = git(*who, "commit-tree", tree, *parents, "-m", f"Merged in {pull.branch}")
    git("update-ref", f"refs/heads/{pull.base}", pull.merge_commit)
    r.repo.close(pull, "MERGED", r.who)
    return r.repo.pull_json(pull)


@route("POST", PULL + "/(approve|request-changes)")
def _(r, id, verdict):
    """Anyone may, the author included. It names no commit, and leaves `updated_on` alone."""
    pull, now, approves = r.pull(id, still_open=True), r.repo.stamp(), verdict == "approve"
    state = "approved" if approves else "changes_requested"
    pull.participant(r.who).update(approved=approves, state=state, participated_on=now)
    pull.activity.append({"approval" if approves else state: {"date": now, "user": r.who.json}})
    return pull.participant(r.who)


@route("DELETE", PULL + "/(?:approve|request-changes)", 204)
def _(r, id):
    r.pull(id).participant(r.who).update(approved=False, state=None)


@route("GET", PULL + "/activity")
def _(r, id):
    about = {"pull_request": {"type": "pullrequest", "id": int(id)}}
    return r.page((entry | about for entry in reversed(r.pull(id).activity)), 50)


@route("GET", PULL + "/commits")
def _(r, id):
    pull = r.pull(id)
    if pull.state != "OPEN":
        r.commit(f"refs/heads/{pull.branch}")
    return r.page(r.repo.commits(r.accounts, f"{pull.floor}..{pull.head}"))


@route("GET", PULL + "/comments")
def _(r, id):
    return r.page(r.pull(id).comments)


@route("POST", PULL + "/comments", 201)
def _(r, id):
    """Any line will do for an anchor."""
    pull, now, number = r.pull(id), r.repo.now(), next(r.repo.numbers)
    page = f"{r.repo.page}/pull-requests/{id}/_/diff#comment-{number}"
    comment = {
        "type": "pullrequest_comment",
        "id": number,
        "content": rendered(r.body["content"]["raw"]),
        "user": r.who.json,
        "deleted": False,
        "pending": r.body.get("pending", False),
        "created_on": now.isoformat(),
        "updated_on": (now + timedelta(milliseconds=16)).isoformat(),
        "links": links(f"{r.url}/{number}", page),
    }
    if "parent" in r.body:
        comment["parent"] = {"id": _comment(r, id, r.body["parent"]["id"])["id"]}
    elif "inline" in r.body:
        comment["inline"] = {"from": None, "to": None, "outdated": False} | r.body["inline"]
    if not pull.participant(r.who)["approved"]:
        pull.participant(r.who)["participated_on"] = comment["created_on"]
    pull.comments.append(comment)
    pull.activity.append({"comment": comment})
    pull.updated_on = r.repo.stamp()
    return comment


@route("PUT", PULL + r"/comments/(\d+)")
def _(r, id, number):
    comment = _comment(r, id, number)
    if comment["user"] != r.who.json:
        raise Problem(403, "You can only edit your own comments.")
    comment.update(content=rendered(r.body["content"]["raw"]), updated_on=r.repo.stamp())
    r.pull(id).updated_on = comment["updated_on"]
    return comment


@route("DELETE", PULL + r"/comments/(\d+)", 204)
def _(r, id, number):
    _comment(r, id, number).update(deleted=True, content=rendered(""))


def _comment(r, id, number):
    for comment in r.pull(id).comments:
        if comment["id"] == int(number) and not comment["deleted"]:
            return comment
    raise Problem(404, "No such comment")


def _without(key, item):
    return {k: v for k, v in item.items() if k != key}


@route("GET", REPO + "/pipelines")
def _(r):
    """Oldest first, and only a whole hash finds anything."""
    commit = r.param("target.commit.hash")
    runs = (run for run in r.repo.pipelines if commit in ("", run["target"]["commit"]["hash"]))
    return r.page(_without("steps", run) for run in runs)


@route("POST", REPO + "/pipelines", 201)
def _(r):
    r.needs("write", "admin")
    target = r.body["target"]
    commit = r.commit(target["commit"]["hash"] if "commit" in target else target["ref_name"])
    return _without("steps", r.repo.start_pipeline(target | {"commit": {"hash": commit}}))


def _run(r, uuid):
    for run in r.repo.pipelines:
        if run["uuid"] == uuid:
            return run
    raise Problem(404, "No such pipeline")


@route("GET", REPO + "/pipelines/([^/]+)/steps")
def _(r, uuid):
    return r.page(_without("log", step) for step in _run(r, uuid)["steps"])


@route("GET", REPO + "/pipelines/([^/]+)/steps/([^/]+)/log", 307)
def _(r, uuid, step):
    return next(each["log"] for each in _run(r, uuid)["steps"] if each["uuid"] == step)
