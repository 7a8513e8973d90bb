"""Build statuses, and the logs and reruns of Bitbucket Pipelines."""

import re
from contextlib import suppress
from datetime import datetime
from urllib.parse import quote

from boards.bitbucket.api import Api
from boards.http import Json
from policies.errors import Missing, Refused
from policies.pulls import Check, CheckState

LOGGED_STEPS = 3

_STATES = {
    "SUCCESSFUL": CheckState.PASSED,
    "FAILED": CheckState.FAILED,
    "STOPPED": CheckState.CANCELLED,
}
_TARGET = ("type", "ref_type", "ref_name", "source", "destination", "selector")


class Checks:
    def __init__(self, api: Api) -> None:
        self._api, self._pipelines = api, f"{api.repo}/pipelines"
        self._run = re.compile(
            re.escape(api.address.repo_url)
            + r"/(?:pipelines|addon/pipelines/home#!)/results/(\d+)",
            re.IGNORECASE,
        )

    async def latest(self, commit: str) -> tuple[Check, ...]:
        checks = (self._check(commit, status) for status in await self._statuses(commit))
        return tuple(sorted(checks, key=lambda check: (check.name, check.id)))

    async def reported_before(self, commit: str, moment: datetime) -> frozenset[str]:
        return frozenset(
            self._name(status)
            for status in await self._statuses(commit)
            if datetime.fromisoformat(status["created_on"]) < moment
        )

    async def log(self, check: Check, limit: int) -> bytes:
        """Of the steps that failed."""
        runs = await self._runs_since(check)
        if not runs:
            return b""
        path = f"{self._pipelines}/{quote(runs[0]['uuid'])}/steps"
        failed = [
            step
            for step in await self._api.all(path)
            if (step["state"].get("result") or {}).get("name") in ("FAILED", "ERROR")
        ][:LOGGED_STEPS]
        logs = []
        for step in failed:
            with suppress(Missing, Refused):  # A step that never started has no log.
                log = f"{path}/{quote(step['uuid'])}/log"
                logs.append(await self._api.tail(log, max(1, limit // len(failed))))
        return b"\n".join(logs)[-limit:]

    async def rerun(self, check: Check) -> None:
        """Pipelines can only start a new run, for the same target."""
        runs = await self._runs_since(check)
        if not runs:
            raise Refused(f"Bitbucket no longer lists the run behind {check.name}.")
        target, *later = (run["target"] for run in runs)
        if any(each.get("selector") == target.get("selector") for each in later):
            return
        again = {key: target[key] for key in _TARGET if key in target}
        for key in ("commit", "destination_commit"):
            again |= {key: {"type": "commit", "hash": target[key]["hash"]}} if key in target else {}
        if "pullrequest" in target:
            again["pullrequest"] = {"id": str(target["pullrequest"]["id"])}
        await self._api.write("POST", self._pipelines, {"target": again})

    async def _runs_since(self, check: Check) -> list[Json]:
        """The check's own run, and the later ones on its commit. Empty for another CI's check."""
        if not (found := self._run.match(check.url)):
            return []
        commit, number = check.id.partition(" ")[0], int(found[1])
        query = {"target.commit.hash": commit}
        runs = {
            run["build_number"]: run for run in await self._api.all(self._pipelines, 50, **query)
        }
        return [runs[n] for n in sorted(runs) if n >= number] if number in runs else []

    async def _statuses(self, commit: str) -> list[Json]:
        # In an order that a new report does not change, so that none slips between two pages.
        path = f"{self._api.repo}/commit/{commit}/statuses"
        statuses = await self._api.all(path, 100, sort="created_on")
        return list({status["key"]: status for status in statuses}.values())

    def _name(self, status: Json) -> str:
        """One that stays the same from commit to commit. A pipeline's key holds its branch."""
        if self._run.match(status.get("url") or ""):
            return re.sub(r" #\d+.*", "", status.get("name") or "Pipeline")
        return str(status["key"])

    def _check(self, commit: str, status: Json) -> Check:
        name, url = self._name(status), status.get("url") or ""
        return Check(
            name=name,
            state=_STATES.get(status["state"], CheckState.PENDING),
            id=f"{commit} {status['key']} {status['updated_on']}",
            job=name,
            url=url,
            summary=status.get("description") or "",
            # A custom pipeline is one that a person starts, and may well deploy.
            can_rerun=bool(self._run.match(url)) and not status["key"].startswith("custom"),
        )
