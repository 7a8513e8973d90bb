"""A Bitbucket Cloud repository as a forge."""

from contextlib import suppress
from datetime import datetime
from urllib.parse import quote

from boards.bitbucket import restrictions
from boards.bitbucket.api import EVERY_STATE, Api, basic
from boards.bitbucket.checks import Checks
from boards.bitbucket.people import People, login
from boards.bitbucket.pulls import Pulls, home_of, link
from boards.bitbucket.text import bears, marked, outgoing
from boards.bitbucket.threads import BitbucketThreads, summary
from boards.http import Json
from boards.protocols import Remote
from policies.branches import BRANCHES
from policies.errors import Denied, Missing, Refused, Unavailable
from policies.pulls import Abilities, Base, Check, Label, Merged, MergeMethod, PullRequest
from policies.writes import Done, OpenPull, RequestReview, Stamp

RECENT_MERGES = 5

_BLIND = (
    "The bot cannot see the branch restrictions, which a push might bypass. To let it merge, set "
    "`merge.approvals`, or make it an administrator with the scope `admin:repository:bitbucket`."
)


class BitbucketForge:
    def __init__(
        self, api: Api, email: str, token: str, base: str | None, rules_stated: bool
    ) -> None:
        """`rules_stated`: the settings say how many approvals the base needs."""
        self.api, self._email, self._token = api, email, token
        self._base, self._rules_stated = base, rules_stated
        self.people = People(api)
        self.threads = BitbucketThreads(api, self.people)
        self._pulls, self._checks = Pulls(api, self.people), Checks(api)
        self._list = f"{api.repo}/pullrequests"
        self._sees_restrictions = True
        self._approvals = 0
        """As last seen: losing sight of the restrictions must not lower it."""
        self._merged: dict[int, Merged] = {}

    async def remote(self) -> Remote:
        url = f"{self.api.address.repo_url}.git"
        authorization = basic("x-bitbucket-api-token-auth", self._token)
        return Remote(url, authorization, (await self.people.user())["display_name"], self._email)

    async def abilities(self) -> Abilities:
        # Its merge cannot be told which head to expect, so it is never used.
        await self._check_write_access()
        rules = await self._restrictions()
        if rules is None:
            obstacle = "" if self._rules_stated else _BLIND
        else:
            obstacle = restrictions.obstacle(rules, await self._base_name(), await self.people.me())
        # Only a merge commit has a pull request shown as merged.
        pushes = frozenset(() if obstacle else {MergeMethod.MERGE})
        return Abilities(pushes=pushes, obstacle=obstacle, labels=False, attachments=False)

    async def base(self) -> Base:
        name = await self._base_name()
        try:
            branch = await self.api.get(f"{self.api.repo}/refs/branches/{quote(name)}")
        except Missing:
            raise Missing(
                f"{self.api.address.repo} has no branch {name!r}. Push it, or set repo.base."
            ) from None
        if self._sees_restrictions:
            await self._restrictions()
        return Base(name, branch["target"]["hash"], self._approvals)

    async def pull(self, pull: str) -> PullRequest:
        return await self._pulls.read(pull)

    async def head(self, pull: str) -> str:
        return (await self.pull(pull)).head

    async def labelled(self) -> frozenset[str]:
        return frozenset()

    def pull_url(self, pull: str) -> str:
        return f"{self.api.address.repo_url}/pull-requests/{pull}"

    def compare_url(self, commit: str, branch: str) -> str:
        return f"{self.api.address.repo_url}/branches/compare/{quote(branch)}%0D{commit}#diff"

    async def recently_merged(self) -> tuple[Merged, ...]:
        query = f'state = "MERGED" AND destination.branch.name = {_text(await self._base_name())}'
        page = await self.api.get(
            self._list, q=query, state="MERGED", sort="-updated_on", pagelen=RECENT_MERGES
        )
        self._merged = {
            pull["id"]: self._merged.get(pull["id"]) or await self._tested(pull)
            for pull in reversed(page["values"])
        }
        return tuple(self._merged.values())

    async def checks(self, commit: str) -> tuple[Check, ...]:
        return await self._checks.latest(commit)

    async def check_log(self, check: Check, limit: int) -> bytes:
        return await self._checks.log(check, limit)

    async def open_pull(self, branch: str, title: str, text: str, key: str) -> Done:
        # A second pull request from the branch would silently overwrite the first.
        if opened := await self._opened(branch, key):
            return opened
        body = {
            "title": title,
            "description": marked(outgoing(text, self.people.names), key),
            "source": {"branch": {"name": branch}},
            "destination": {"branch": {"name": await self._base_name()}},
        }
        # The queue's own pull requests are only there for CI.
        if not branch.startswith(BRANCHES) and (reviewers := await self._default_reviewers()):
            with suppress(Refused):  # One of them who has left spoils the whole list.
                asking = body | {"reviewers": reviewers}
                return _receipt(await self.api.write("POST", self._list, asking))
        return _receipt(await self.api.write("POST", self._list, body))

    async def close_pull(self, pull: str) -> None:
        await self.api.write("POST", f"{self.api.pull(pull)}/decline")

    async def request_review(self, pull: str, who: str) -> None:
        """Adds a reviewer. One who is listed cannot be asked again, and hears of pushes anyway."""
        found = await self.api.get(self.api.pull(pull))
        if who in map(login, (found["author"], *found["reviewers"])):
            return
        reviewers = [*({"uuid": each["uuid"]} for each in found["reviewers"]), {"account_id": who}]
        kept = {key: found[key] for key in ("title", "draft", "close_source_branch")}
        body = kept | {"description": summary(found), "reviewers": reviewers}
        await self.api.write("PUT", self.api.pull(pull), body)

    async def rerun(self, check: Check) -> None:
        await self._checks.rerun(check)

    async def label(self, pull: str, label: Label | None) -> None:
        """There are no labels. The status comment says it all."""

    async def merge(self, pull: str, head: str, method: MergeMethod) -> None:
        raise Refused("Bitbucket cannot merge on condition that the head has not moved.")

    async def mark_merged(self, pull: str, commit: str) -> None:
        """Bitbucket does so by itself, a moment after the base has come to hold the head."""
        if (await self.api.get(self.api.pull(pull)))["state"] == "OPEN":
            pause = self.threads.pace.checks
            raise Unavailable(f"Bitbucket has not noticed that #{pull} is merged.", pause)

    async def find(self, write: OpenPull | RequestReview, stamp: Stamp) -> Done | None:
        # Asking for a review twice is asking once.
        return await self._opened(write.branch, stamp.key) if isinstance(write, OpenPull) else None

    async def _opened(self, branch: str, key: str) -> Done | None:
        """The pull request that was made with this key, or else the branch's open one."""
        me, base = await self.people.me(), await self._base_name()
        # With a query, only the states that it names count.
        query = " OR ".join(
            f'source.branch.name = {_text(branch)} AND state = "{state}"' for state in EVERY_STATE
        )
        listed = await self.api.all(self._list, q=query, state=EVERY_STATE)
        pulls = [pull for pull in listed if home_of(pull) == self.api.address.repo]
        found = [p for p in pulls if login(p["author"]) == me and bears(summary(p), key)] or [
            p for p in pulls if p["state"] == "OPEN" and p["destination"]["branch"]["name"] == base
        ]
        return _receipt(found[0]) if found else None

    async def _default_reviewers(self) -> list[Json]:
        """The web page adds them to a new pull request. The API does not."""
        me = await self.people.me()
        listed = await self.api.all(f"{self.api.repo}/effective-default-reviewers")
        return [{"uuid": each["user"]["uuid"]} for each in listed if login(each["user"]) != me]

    async def _check_write_access(self) -> None:
        address = self.api.address
        path = f"/user/workspaces/{address.workspace}/permissions/repositories"
        name = (await self.api.repository())["name"]
        rights = await self.api.all(path, q=f"repository.name = {_text(name)}")
        if not any(each["permission"] in ("write", "admin") for each in rights):
            raise Denied(f"The bot may only read {address.repo_url}. Give it write access.")

    async def _restrictions(self) -> list[Json] | None:
        listed = await self.api.for_admins(f"{self.api.repo}/branch-restrictions")
        self._sees_restrictions = listed is not None
        if listed is None:
            return None
        rules = restrictions.covering(listed, await self._base_name())
        self._approvals = restrictions.approvals(rules)
        return rules

    async def _base_name(self) -> str:
        if self._base is None:
            if not (main := (await self.api.repository()).get("mainbranch")):
                raise Missing(f"{self.api.address.repo} is empty. Push a first commit.")
            self._base = str(main["name"])
        return self._base

    async def _tested(self, pull: Json) -> Merged:
        head = await self._pulls.whole(pull["source"]["commit"]["hash"])
        at = datetime.fromisoformat(pull["updated_on"])
        return Merged(head, await self._checks.reported_before(head, at) if head else frozenset())


def _text(value: str) -> str:
    """As a string in a query."""
    return '"{}"'.format(value.replace("\\", "\\\\").replace('"', '\\"'))


def _receipt(pull: Json) -> Done:
    return Done(str(pull["id"]), link(pull))
