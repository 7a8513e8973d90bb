"""Conditions that stop a whole class of work. Each yields a blocker and one alert."""

import re
from datetime import datetime, timedelta
from enum import StrEnum

from policies.value import Value

SHORTEST_PAUSE = timedelta(seconds=5)
LONGEST_PAUSE = timedelta(minutes=10)
PATIENCE = timedelta(minutes=10)


class Scope(StrEnum):
    SESSIONS = "sessions"
    NEW_CARDS = "new cards"
    REPAIRS = "repairs"
    MERGING = "merging"
    PARALLELISM = "parallelism"
    """One session and one CI run at a time."""
    EVERYTHING = "everything"
    """Nothing new begins, and what runs comes to its end."""
    NOTHING = "nothing"
    """Only worth an alert, or heeded by the one job that raised it."""


class Reason(StrEnum):
    USAGE_LIMIT = "usage_limit"
    WINDOW_SHARE = "window_share"
    BAD_KEY = "bad_key"
    NO_CREDIT = "no_credit"
    THROTTLED = "throttled"
    MODEL_DOWN = "model_down"
    CANNOT_START = "cannot_start"
    DAY_BUDGET = "day_budget"
    CANNOT_RUN = "cannot_run"
    CANNOT_READ = "cannot_read"
    RED_BASE = "red_base"
    FAILING_ALIKE = "failing_alike"
    UNTESTED_BASE = "untested_base"
    BASE_FAILS_ALONE = "base_fails_alone"
    CI_SILENT = "ci_silent"
    CANNOT_LAND = "cannot_land"
    OVERRIDE = "override"
    STRANDED = "stranded"
    CHAT_DOWN = "chat_down"
    REFUSED_WRITE = "refused_write"
    OVERLOAD = "overload"
    PAUSED = "paused"
    SETTING_UP = "setting_up"
    SETUP_FAILED = "setup_failed"
    REFUSED_HOST = "refused_host"
    LOW_DISK = "low_disk"
    DNS_DOWN = "dns_down"


SCOPES = {
    Reason.WINDOW_SHARE: Scope.NEW_CARDS,
    Reason.CANNOT_READ: Scope.NEW_CARDS,
    Reason.RED_BASE: Scope.REPAIRS,
    Reason.FAILING_ALIKE: Scope.REPAIRS,
    Reason.UNTESTED_BASE: Scope.MERGING,
    Reason.BASE_FAILS_ALONE: Scope.NOTHING,
    Reason.CI_SILENT: Scope.NOTHING,
    Reason.CANNOT_LAND: Scope.NOTHING,
    Reason.OVERRIDE: Scope.NOTHING,
    Reason.STRANDED: Scope.NOTHING,
    Reason.CHAT_DOWN: Scope.NOTHING,
    Reason.REFUSED_WRITE: Scope.NOTHING,
    Reason.DNS_DOWN: Scope.REPAIRS,
    Reason.OVERLOAD: Scope.PARALLELISM,
    Reason.PAUSED: Scope.EVERYTHING,
    Reason.REFUSED_HOST: Scope.NOTHING,
}
ENDS_BY_THE_CLOCK = {
    Reason.REFUSED_WRITE,
    Reason.USAGE_LIMIT,
    Reason.WINDOW_SHARE,
    Reason.DAY_BUDGET,
    Reason.REFUSED_HOST,
}
ENDS_WHEN_LIFTED = {Reason.STRANDED, Reason.SETTING_UP, Reason.SETUP_FAILED}
ABOUT_THE_CODE = {
    *(Reason.RED_BASE, Reason.FAILING_ALIKE, Reason.UNTESTED_BASE, Reason.BASE_FAILS_ALONE),
    *(Reason.CI_SILENT, Reason.CANNOT_LAND, Reason.OVERRIDE),
}
"""The others are about this host or the model's account, and no client's business."""
OFTEN_BRIEF = {
    Reason.CHAT_DOWN,
    Reason.THROTTLED,
    Reason.MODEL_DOWN,
    Reason.CANNOT_RUN,
    Reason.CANNOT_READ,
}


class Hold(Value):
    reason: Reason
    since: datetime
    until: datetime | None = None
    """When work may be tried again. Unless the clock ends it, only a success lifts the hold."""
    subject: str = ""
    detail: str = ""
    engine: str = ""
    """Set if it stops this engine only."""
    instead: str = ""
    """The engine that works meanwhile."""

    @property
    def scope(self) -> Scope:
        return Scope.NOTHING if self.instead else SCOPES.get(self.reason, Scope.SESSIONS)

    @property
    def key(self) -> str:
        return f"{self.reason}:{self.engine}{self.subject}"

    @property
    def gist(self) -> str:
        """The detail without its figures, which drift by the minute."""
        return re.sub(r"[\d.,]", "", self.detail)

    def in_force(self, now: datetime) -> bool:
        return self.until is None or now < self.until

    def deserves_alert(self, now: datetime) -> bool:
        if self.reason in ENDS_BY_THE_CLOCK:
            return self.in_force(now)
        if self.reason is Reason.SETTING_UP:
            return False
        lasting = (self.until or now) - self.since > PATIENCE
        return self.reason not in OFTEN_BRIEF or lasting or bool(self.instead)


def renewed(hold: Hold, earlier: Hold | None) -> Hold:
    """A hold that has come back. Without a stated end, it pauses for as long as it has lasted."""
    since = earlier.since if earlier else hold.since
    if hold.reason in ENDS_WHEN_LIFTED:
        return hold.but(since=since)
    pause = min(max(hold.since - since, SHORTEST_PAUSE), LONGEST_PAUSE)
    if hold.reason in ENDS_BY_THE_CLOCK and hold.until:
        # A reset time in the past (clocks differ) must not turn into a tight loop.
        return hold.but(until=max(hold.until, hold.since + SHORTEST_PAUSE))
    return hold.but(since=since, until=hold.since + pause)
