"""A Gitea repository as a forge."""

import asyncio
import base64
from contextlib import suppress
from datetime import datetime
from urllib.parse import quote

from boards.gitea.api import Api, Json, login
from boards.gitea.checks import Checks
from boards.gitea.feed import is_labelled
from boards.gitea.pulls import Commit, to_commit, to_pull
from boards.gitea.threads import GiteaThreads, find_marked, marked
from boards.gitea.web import Web
from boards.protocols import Remote
from policies.errors import Missing, Refused, ServiceError
from policies.pulls import Abilities, Base, Check, Label, Merged, MergeMethod, PullRequest
from policies.writes import Done, OpenPull, RequestReview, Stamp

RECENT_MERGES = 5
REMEMBERED_HEADS = 500

_METHODS = {
    MergeMethod.FAST_FORWARD: ("fast-forward-only", "allow_fast_forward_only_merge"),
    MergeMethod.MERGE: ("merge", "allow_merge_commits"),
    MergeMethod.SQUASH: ("squash", "allow_squash_merge"),
}
COLOURS = {
    Label.NEEDS_REVIEW: "#c5def5",
    Label.REVIEWING: "#5319e7",
    Label.NEEDS_INFO: "#d876e3",
    Label.AWAITING_APPROVAL: "#fbca04",
    Label.MERGE_READY: "#0e8a16",
    Label.MERGE_QUEUED: "#1d76db",
    Label.NEEDS_REPAIR: "#d93f0b",
    Label.NEEDS_HUMAN: "#b60205",
}


class GiteaForge:
    def __init__(
        self, api: Api, web: Web, threads: GiteaThreads, token: str, base: str | None
    ) -> None:
        self._api, self._token, self._base = api, token, base
        self._checks = Checks(api, web)
        self._pulls = f"{api.repo}/pulls"
        self._merged: dict[str, Merged] = {}
        self._known_commits: dict[tuple[str, str], list[Commit]] = {}
        self._labelling = asyncio.Lock()
        self.threads = threads

    async def remote(self) -> Remote:
        user = await self._api.user()
        secret = base64.b64encode(f"{user['login']}:{self._token}".encode()).decode()
        url = f"{self._api.address.repo_url}.git"
        return Remote(url, f"Basic {secret}", user["full_name"] or user["login"], user["email"])

    async def abilities(self) -> Abilities:
        repository, branch = await asyncio.gather(self._api.repository(), self._branch())
        merges = frozenset(method for method, (_, flag) in _METHODS.items() if repository.get(flag))
        manual, push = repository["allow_manual_merge"], branch["user_can_push"]
        needed = {
            "allow *Manually merged* under Settings → Pull Requests (`allow_manual_merge`)": manual,
            f"let the bot push to {branch['name']} under Settings → Branches": push,
        }
        if lacking := [step for step, given in needed.items() if not given]:
            return Abilities(merges, obstacle=f"To allow batches, {', and '.join(lacking)}.")
        return Abilities(merges, frozenset({MergeMethod.MERGE, MergeMethod.SQUASH}))

    async def base(self) -> Base:
        branch = await self._branch()
        required = branch["status_check_contexts"] if branch["enable_status_check"] else None
        tip = branch["commit"]["id"]
        return Base(branch["name"], tip, branch["required_approvals"], tuple(required or ()))

    async def pull(self, pull: str) -> PullRequest:
        # The head comes first: what is read after it can only add reasons to wait.
        found = await self._api.get(f"{self._pulls}/{pull}")
        reviews, timeline, commits = await asyncio.gather(
            self._api.all(f"{self._pulls}/{pull}/reviews"),
            self._api.timeline(pull),
            self._commits(found),
        )
        value = to_pull(found, reviews, timeline, commits, self._api.address.root)
        if any(event["type"] == "add_dependency" for event in timeline):
            with suppress(Missing):  # The repository has dependencies turned off.
                blocking = await self._api.all(f"{self._api.repo}/issues/{pull}/dependencies")
                still = (each["html_url"] for each in blocking if each["state"] != "closed")
                return value.but(blocked_by=tuple(still))
        return value

    async def head(self, pull: str) -> str:
        return str((await self._api.get(f"{self._pulls}/{pull}"))["head"]["sha"])

    async def labelled(self) -> frozenset[str]:
        # As issues they come without the git work that Gitea does for each pull request.
        pulls = await self._api.all(f"{self._api.repo}/issues", type="pulls", state="open")
        return frozenset(str(pull["number"]) for pull in pulls if is_labelled(pull))

    def pull_url(self, pull: str) -> str:
        return f"{self._api.address.repo_url}/pulls/{pull}"

    def compare_url(self, commit: str, branch: str) -> str:
        return f"{self._api.address.repo_url}/compare/{commit}...{quote(branch)}"

    async def recently_merged(self) -> tuple[Merged, ...]:
        base = await self._base_name()
        closed = await self._api.get(
            self._pulls, state="closed", sort="recentupdate", base_branch=base, page=1, limit=15
        )
        merged = [pull for pull in closed if pull["merged"] and pull["base"]["ref"] == base]
        merged.sort(key=lambda pull: (pull["merged_at"], pull["number"]))
        self._merged = {
            pull["head"]["sha"]: self._merged.get(pull["head"]["sha"]) or await self._tested(pull)
            for pull in merged[-RECENT_MERGES:]
        }
        return tuple(self._merged.values())

    async def checks(self, commit: str) -> tuple[Check, ...]:
        return await self._checks.latest(commit)

    async def check_log(self, check: Check, limit: int) -> bytes:
        return await self._checks.log(check, limit)

    async def open_pull(self, branch: str, title: str, text: str, key: str) -> Done:
        base = await self._base_name()
        body = {"head": branch, "base": base, "title": title, "body": marked(text, key)}
        return _receipt(await self._api.write("POST", self._pulls, body))

    async def close_pull(self, pull: str) -> None:
        await self._api.write("PATCH", f"{self._pulls}/{pull}", {"state": "closed"})

    async def request_review(self, pull: str, who: str) -> None:
        path = f"{self._pulls}/{pull}/requested_reviewers"
        await self._api.write("POST", path, {"reviewers": [who]})

    async def rerun(self, check: Check) -> None:
        await self._checks.rerun(check)

    async def label(self, pull: str, label: Label | None) -> None:
        path = f"{self._api.repo}/issues/{pull}/labels"
        if label:
            labels = await self._api.write("POST", path, {"labels": [await self._label_id(label)]})
        else:
            labels = await self._api.get(path)
        for shown in labels:
            if shown["name"] in COLOURS and shown["name"] != label:
                await self._api.write("DELETE", f"{path}/{shown['id']}")

    async def merge(self, pull: str, head: str, method: MergeMethod) -> None:
        body = {"do": _METHODS[method][0], "head_commit_id": head}
        reply = await self._api.send("POST", f"{self._pulls}/{pull}/merge", json=body)
        if reply.status_code == 500:  # Gitea's whole answer in both of these cases.
            raise Refused("Gitea did not merge: the base moved, or a dependency is still open.")
        self._api.checked(reply)

    async def mark_merged(self, pull: str, commit: str) -> None:
        # Gitea 1.26 renamed the field.
        body = {"do": "manually-merged", "MergeCommitID": commit, "merge_commit_id": commit}
        try:
            await self._api.write("POST", f"{self._pulls}/{pull}/merge", body)
        except ServiceError:
            if not (await self._api.get(f"{self._pulls}/{pull}"))["merged"]:
                raise

    async def find(self, write: OpenPull | RequestReview, stamp: Stamp) -> Done | None:
        me = await self._api.me()
        match write:
            case OpenPull(branch):
                own = await self._api.get(self._pulls, state="all", poster=me, page=1, limit=50)
                found = find_marked(own, me, stamp.key) or next(
                    (p for p in own if p["head"]["label"] == branch and p["state"] == "open"), None
                )
                return _receipt(found) if found else None
            case RequestReview(pull, who):
                asked = any(
                    event["type"] == "review_request"
                    and (login(event["user"]), login(event["assignee"])) == (me, who)
                    and datetime.fromisoformat(event["created_at"])
                    >= stamp.at.replace(microsecond=0)
                    for event in await self._api.timeline(pull)
                )
                return Done() if asked else None

    async def _branch(self) -> Json:
        name = await self._base_name()
        try:
            return dict(await self._api.get(f"{self._api.repo}/branches/{quote(name)}"))
        except Missing:
            raise Missing(
                f"{self._api.address.repo} has no branch {name!r}. Push it, or set repo.base."
            ) from None

    async def _base_name(self) -> str:
        if self._base is None:
            self._base = str((await self._api.repository())["default_branch"])
        return self._base

    async def _commits(self, pull: Json) -> list[Commit]:
        """The dearest of these requests, and the same for as long as the head stays."""
        head = pull["head"]["sha"]
        key = head, pull["merge_base"]
        if (commits := self._known_commits.pop(key, None)) is None:
            path = f"{self._pulls}/{pull['number']}/commits"
            commits = [
                to_commit(c) for c in await self._api.all(path, verification=False, files=False)
            ]
        if any(commit.id == head for commit in commits):
            self._known_commits[key] = commits
        if len(self._known_commits) > REMEMBERED_HEADS:
            del self._known_commits[next(iter(self._known_commits))]
        return commits

    async def _tested(self, pull: Json) -> Merged:
        # After a fast-forward, checks of the base report on the same commit. They come later.
        head, at = pull["head"]["sha"], datetime.fromisoformat(pull["merged_at"])
        return Merged(head, await self._checks.reported_before(head, at))

    async def _label_id(self, label: Label) -> int:
        async with self._labelling:  # Gitea would accept two labels of one name.
            path = f"{self._api.repo}/labels"
            known = (each for each in await self._api.all(path) if each["name"] == label)
            body = {"name": label, "color": COLOURS[label], "exclusive": True}
            return int((next(known, None) or await self._api.write("POST", path, body))["id"])


def _receipt(pull: Json) -> Done:
    return Done(str(pull["number"]), pull["html_url"])
