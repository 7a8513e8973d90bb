"""Commit statuses, and the logs and reruns of Gitea Actions."""

import re
from contextlib import suppress
from datetime import datetime
from urllib.parse import urljoin

from boards.gitea.api import Api, Json, login
from boards.gitea.web import Web
from boards.http import tail
from policies.errors import Missing, Unavailable
from policies.pulls import Check, CheckState

_STATES = {
    "success": CheckState.PASSED,
    "failure": CheckState.FAILED,
    "error": CheckState.FAILED,
    # Gitea counts these two as successes, but neither shows that anything passed.
    "skipped": CheckState.SKIPPED,
    "warning": CheckState.SKIPPED,
}
_TRIGGER = re.compile(r" \((push|pull_request\w*)\)$")


class Checks:
    def __init__(self, api: Api, web: Web) -> None:
        self._api, self._web = api, web
        self._job = re.compile(
            re.escape(api.address.root)
            + rf"(/{re.escape(api.address.repo)}/actions/runs/\d+/jobs/\d+)",
            re.IGNORECASE,
        )

    async def latest(self, commit: str) -> tuple[Check, ...]:
        # The combined state covers only its own page, so each status is judged here.
        statuses: dict[str, Json] = {}
        stated = 0
        async for page, total in self._api.pages(f"{self._api.repo}/commits/{commit}/status"):
            statuses |= {status["context"]: status for status in page["statuses"] or ()}
            stated = max(stated, total or 0)
        if len(statuses) < stated:
            raise Unavailable("The checks changed between two pages.")
        return tuple(self._check(commit, statuses[name]) for name in sorted(statuses))

    async def reported_before(self, commit: str, moment: datetime) -> frozenset[str]:
        history = await self._api.all(f"{self._api.repo}/commits/{commit}/statuses")
        earlier = (s for s in history if datetime.fromisoformat(s["created_at"]) < moment)
        return frozenset(status["context"] for status in earlier)

    async def log(self, check: Check, limit: int) -> bytes:
        if path := self._job_path(check.url):
            with suppress(Missing):
                async with self._web.stream(f"{path}/logs") as reply:
                    return await tail(reply, limit)
        return b""

    async def rerun(self, check: Check) -> None:
        await self._web.post(f"{self._job_path(check.url)}/rerun")

    def _job_path(self, url: str) -> str | None:
        """Logs and reruns have web routes only, and the link holds no id that REST would take."""
        found = self._job.fullmatch(url)
        return found[1] if found and self._web.available else None

    def _check(self, commit: str, status: Json) -> Check:
        state = _STATES.get(status["status"], CheckState.PENDING)
        if state is CheckState.FAILED and status["description"] == "Has been cancelled":
            state = CheckState.CANCELLED
        url = urljoin(self._api.address.root, status["target_url"]) if status["target_url"] else ""
        queued = state is CheckState.PENDING and status["description"] == "Waiting to run"
        return Check(
            name=status["context"],
            state=state,
            id=f"{commit}:{status['id']}",  # Gitea counts from one on each commit.
            job=_TRIGGER.sub("", status["context"]),
            url=url,
            summary=status["description"],
            author=login(status["creator"]) or None,
            can_rerun=self._job_path(url) is not None,
            queued_at=datetime.fromisoformat(status["created_at"]) if queued else None,
        )
