"""Alerts for the operator's channels. Of a trouble that projects share, only one of them tells."""

import time
from contextlib import suppress
from hashlib import sha256

from filelock import AsyncFileLock

from policies.holds import Reason
from policies.incidents import OF_THE_HOST
from policies.notices import Alert, Notice
from policies.writes import Done, Obsolete, Receipt
from runner.health import alarm
from runner.project import Project

SAME_NEWS_SECONDS = 3600
"""After that another project tells it again, for the first may have been removed meanwhile."""


async def send(project: Project, notice: Notice, text: str) -> Receipt:
    urls, title = project.secrets.values.get(alarm.VARIABLE), project.settings.board.url
    if not urls:
        return Obsolete()
    if not isinstance(notice, Alert) or not (trouble := _shared(project, notice)):
        await alarm.send(urls, title, text)
        return Done()
    last = project.folders.host / "paged" / sha256(f"{urls} {trouble}".encode()).hexdigest()[:16]
    news = "resolved" if notice.resolved else "raised"
    async with AsyncFileLock(last.with_suffix(".lock")):
        recent = last.exists() and time.time() - last.stat().st_mtime < SAME_NEWS_SECONDS
        if not (recent and last.read_text() == news):
            await alarm.send(urls, title, text)
            with suppress(OSError):  # The news may be that this very disk is full.
                last.write_text(news)
    return Done()


def _shared(project: Project, alert: Alert) -> str | None:
    """What other projects call this trouble, if they can have it too."""
    hold = alert.hold
    if hold.reason in OF_THE_HOST:
        return hold.key
    accounts = {engine.name: engine.account for engine in project.engines}
    if hold.engine in accounts and hold.reason is not Reason.CANNOT_START:
        return f"{hold.key} {accounts[hold.engine]}"
    return None
