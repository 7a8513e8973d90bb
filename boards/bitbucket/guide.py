"""Bitbucket's part of `init` and `doctor`."""

from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress

from boards.bitbucket.address import Address
from boards.bitbucket.api import EVERY_STATE, Forbidden
from boards.bitbucket.forge import BitbucketForge
from boards.bitbucket.people import login
from boards.bitbucket.pulls import link
from boards.bitbucket.text import is_account_id, is_marked
from boards.bitbucket.threads import summary
from boards.guide import Account, Guide, Lack
from boards.http import Json
from policies.health.findings import Finding, ok, problem, warning

LISTED_PEOPLE = 30


def account(address: Address) -> Account:
    steps = (
        "Make an Atlassian account that only the worker uses, and give it write access at "
        f"{address.repo_url}/admin/permissions. As an administrator it can also see who may "
        "approve, and the branch restrictions.",
        "Sign in as that account, and at https://id.atlassian.com/manage-profile/security/api-tokens"
        " make an API token with scopes for Bitbucket: read user and workspace; read and write "
        "repository, pullrequest and pipeline; and for an administrator, admin repository.",
    )
    questions = {"BITBUCKET_TOKEN": "The bot's API token", "BITBUCKET_EMAIL": "The bot's email"}
    return Account(steps, questions)


@asynccontextmanager
async def open_guide(
    connection: AbstractAsyncContextManager[BitbucketForge], listed: Collection[str]
) -> AsyncIterator[Guide]:
    """`listed`: the logins in the settings, other than the board's."""
    async with connection as forge:
        yield BitbucketGuide(forge, listed)


class BitbucketGuide:
    base_guard = ""  # The worker only ever lands by a push, which guards the base itself.

    def __init__(self, forge: BitbucketForge, listed: Collection[str]) -> None:
        self._forge, self._api, self._people, self._listed = forge, forge.api, forge.people, listed

    async def identity(self) -> Finding:
        await self._forge.abilities()
        me = await self._people.me()
        name, pulls = self._people.names[me], await self._recent_pulls()
        fix = (
            "The worker ignores all that its own account does. Make an account for the bot alone, "
            "and put it in BITBUCKET_EMAIL and BITBUCKET_TOKEN."
        )
        for pull in pulls:
            if any(login(each["user"]) == me and each["approved"] for each in pull["participants"]):
                detail = f"{name} approved {link(pull)}, so is a person."
                return problem("bitbucket account", f"{detail} {fix}")
        for pull in pulls:
            if login(pull["author"]) == me and not is_marked(summary(pull)):
                detail = f"{name} seems to have opened {link(pull)} by hand. If so, mind this:"
                return warning("bitbucket account", f"{detail} {fix}")
        detail = f"{name} has write access, and nothing shows a person behind it."
        return ok("bitbucket account", detail)

    async def findings(self) -> AsyncIterator[Finding]:
        yield await self._approvers()
        try:
            await self._api.get(f"{self._api.repo}/pipelines", pagelen=1)
        except Forbidden as error:
            yield warning("pipelines", f"The agent gets no logs of failed runs. {error}")
        if not (await self._forge.base()).approvals:
            detail = "Restrictions that the repository inherits from its project may not show."
            yield warning(
                "bitbucket rules",
                f"{detail} If they ask for several approvals, set merge.approvals.",
            )
        budget = self._api.budget
        spent = f"{budget.usage.requests} of {budget.per_hour}"
        yield ok("bitbucket requests", f"This host's workers made {spent} in the past hour.")

    async def lacking(self) -> Sequence[Lack]:
        return []

    async def lacks_card(self, title: str) -> bool:
        return False

    async def proposal(self) -> Mapping[str, object]:
        """Where rights are hidden from the bot, having merged is what proves them."""
        if (await self._people.access()).owners:
            return {}
        merged = (pull for pull in await self._recent_pulls() if pull["state"] == "MERGED")
        mergers = {login(pull.get("closed_by")) for pull in merged}
        return {"people.maintainers": sorted(mergers - {"", await self._people.me()})}

    async def _approvers(self) -> Finding:
        owners = (await self._people.access()).owners
        for pull in await self._recent_pulls():
            for each in (pull["author"], *(each["user"] for each in pull["participants"])):
                self._people.meet(each)
        with suppress(Forbidden):
            path = f"/workspaces/{self._api.address.workspace}/members"
            for member in (await self._api.get(path, pagelen=100))["values"]:
                self._people.meet(member["user"])
        me = await self._people.me()
        others = [f"{name} is {id}" for id, name in self._people.names.items() if id != me]
        ids = f"{'; '.join(others[:LISTED_PEOPLE])}." if others else ""
        if wrong := sorted(name for name in self._listed if not is_account_id(name)):
            detail = f"The settings list {', '.join(wrong)}, but people go by their account ids."
            return problem("bitbucket people", f"{detail} {ids}")
        if owners:
            return ok("bitbucket people", f"Everyone with write access may approve. {ids}")
        detail = "The bot is no administrator, so only people.maintainers may approve."
        return ok("bitbucket people", f"{detail} {ids}")

    async def _recent_pulls(self) -> list[Json]:
        page = await self._api.get(
            f"{self._api.repo}/pullrequests",
            state=EVERY_STATE,
            sort="-updated_on",
            fields="+values.participants",
            pagelen=50,
        )
        return list(page["values"])
