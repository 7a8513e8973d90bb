"""The hosts that `setup` and agents may reach, and telling the operator of those refused."""

import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import timedelta
from urllib.parse import urlsplit

import structlog

from containers.hosts import Host, HostRule
from policies.holds import Hold, Reason
from runner import clock
from runner.images.record import Built
from runner.project import Project
from runner.settings.file import Settings
from runner.store import seen

log = structlog.get_logger()

ALERTS_AT_ONCE = 10
ALERT_TIME = timedelta(days=7)
REMEMBERED = 200
_KEY = "refused hosts"
_SHARED_APIS = ("api.atlassian.com",)
"""A hosted board answers there too, whatever its own name is."""


def for_agents(settings: Settings, image: Built | None) -> HostRule:
    learned = image.hosts if image and settings.container.learn_hosts else ()
    own = (urlsplit(url).hostname for url in (settings.board.url, settings.repo.url) if url)
    never = [name for host in own if host for name in (host, f"api.{host}")]
    return HostRule(settings.container.allow_hosts, learned, never=(*never, *_SHARED_APIS))


def for_setup(settings: Settings) -> HostRule:
    return replace(for_agents(settings, None), any_public=True)


def allowing(settings: Settings, hosts: Iterable[str]) -> str:
    """The settings line that would let these pass."""
    entries = dict.fromkeys((*settings.container.allow_hosts, *hosts))
    return f"allow_hosts = {json.dumps(list(entries))}"


class Refusals:
    """Each host is an alert once. An agent can name any number of them, so the rate is bounded."""

    def __init__(self, project: Project, changed: Callable[[], None]) -> None:
        self._project, self._changed = project, changed
        with project.store.transaction() as db:
            self._told: list[str] = json.loads(seen.get(db, _KEY) or "[]")

    def report(self, host: str) -> None:
        if host in self._told or len(self._alerts()) >= ALERTS_AT_ONCE:
            return
        project, now = self._project, clock.now()
        line = allowing(project.settings, [host])
        log.warning("a host was refused", host=host, to_allow_it=line)
        project.holds.place(Hold(Reason.REFUSED_HOST, now, now + ALERT_TIME, host, line))
        self._told = [*self._told, host][-REMEMBERED:]
        with project.store.transaction() as db:
            seen.put(db, _KEY, json.dumps(self._told))
        self._changed()

    def settle(self, rule: HostRule) -> None:
        """End the alerts that are old, or whose hosts pass now."""
        holds = self._project.holds
        standing = [hold for hold in self._alerts() if not _passes(rule, hold.subject)]
        if len(standing) < sum(hold.reason is Reason.REFUSED_HOST for hold in holds.all()):
            holds.lift(Reason.REFUSED_HOST)
            for hold in standing:
                holds.place(hold)

    def _alerts(self) -> list[Hold]:
        holds = self._project.holds.all()
        return [h for h in holds if h.reason is Reason.REFUSED_HOST and h.in_force(clock.now())]


def _passes(rule: HostRule, entry: str) -> bool:
    host = Host.parse(entry)
    return rule.allows(replace(host, port=host.port or 443))
