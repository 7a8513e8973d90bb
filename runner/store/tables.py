"""The tables. A change here, or to a value that they hold, needs a migration."""

from datetime import datetime
from enum import StrEnum
from functools import cache, lru_cache
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Column, Dialect, Text, TypeDecorator, UniqueConstraint
from sqlmodel import Field, SQLModel
from typing_extensions import TypedDict

from policies.blockers import Blocker
from policies.chat.state import Conversation
from policies.events import Event
from policies.holds import Hold
from policies.jobs.alerts import Alerts
from policies.jobs.pager import Pager
from policies.jobs.work import Work
from policies.landing.state import Queue
from policies.sessions import Ending, SessionSpec
from policies.value import Value
from policies.writes import Receipt, Write

State = Work | Queue | Alerts | Pager | Conversation


_keys: dict[Any, str] = {}


@cache
def _adapter() -> TypeAdapter[Any]:
    """One for all columns, with a key for each kind. They share most classes, so it saves 4 MB."""
    kinds = {key: kind for kind, key in _keys.items()}
    return TypeAdapter(TypedDict("Stored", kinds, total=False))  # type: ignore[operator]


def _parse(key: str, text: str) -> Any:
    return _adapter().validate_json(f'{{"{key}":{text}}}')[key]


# Each turn reads the blockers and statuses of all pull requests, and wide unions parse slowly.
_parse_short = lru_cache(maxsize=512)(_parse)


class Json(TypeDecorator[Any]):
    """A typed value, stored as JSON text."""

    impl = Text
    cache_ok = True

    def __init__(self, kind: Any) -> None:
        super().__init__()
        self.kind, self._key = kind, _keys.setdefault(kind, str(len(_keys)))

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        if value is None:
            return None
        return _adapter().dump_json({self._key: value}).decode().partition(":")[2][:-1]

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        if value is None:
            return None
        return (_parse_short if len(value) < 500 else _parse)(self._key, value)


def _value(kind: Any, index: bool = False) -> Any:
    return Field(sa_column=Column(Json(kind), nullable=False, index=index))


def _optional(kind: Any, index: bool = False) -> Any:
    return Field(default=None, sa_column=Column(Json(kind), index=index))


class _Row(SQLModel):
    # Rows are never validated whole, and their validators would take 6 MB.
    model_config = {"defer_build": True}


class Kind(StrEnum):
    CARD = "card"
    MENTION = "mention"
    ADOPTION = "adoption"
    QUEUE = "queue"
    ALERTS = "alerts"
    PAGER = "pager"
    CHAT = "chat"


class JobRow(_Row, table=True):
    __tablename__ = "job"

    name: str = Field(primary_key=True)
    kind: str
    subject: str = Field(default="", index=True)
    pull: str | None = Field(default=None, index=True)
    state: State = _value(State)
    wake: datetime | None = _optional(datetime)
    asleep: bool = Field(default=False, index=True)


class InboxRow(_Row, table=True):
    """A message's latest revision has a row without a job, and one for each job that gets it."""

    __tablename__ = "inbox"
    __table_args__ = (UniqueConstraint("source", "revision", "job"),)

    id: int | None = Field(default=None, primary_key=True)
    job: str
    source: str
    revision: int = 0
    digest: str = ""
    summons: bool = False
    waiting: bool = Field(default=False, index=True)
    event: Event | None = _optional(Event)


class Status(StrEnum):
    PENDING = "pending"
    SENT = "sent"
    ENDED = "ended"


class OutboxRow(_Row, table=True):
    __tablename__ = "outbox"

    id: int | None = Field(default=None, primary_key=True)
    job: str
    lane: str
    """Writes of one lane go out in order. A job has one, and each view its own."""
    key: str = Field(unique=True)
    write: Write = _value(Write)
    status: str = Field(default=Status.PENDING, index=True)
    sent_at: datetime | None = _optional(datetime)
    receipt: Receipt | None = _optional(Receipt)


class Start(Value):
    """The commits that a container was given."""

    commit: str
    root: str
    base: str


class Launch(Value):
    start: Start
    at: datetime
    briefed: frozenset[str]
    """The messages in the first prompt."""


class SessionRow(_Row, table=True):
    __tablename__ = "session"

    number: int | None = Field(default=None, primary_key=True)
    id: str = Field(unique=True)
    job: str = Field(index=True)
    workspace: str = Field(index=True)
    spec: SessionSpec = _value(SessionSpec)
    wanted: bool = True
    open: bool = Field(default=True, index=True)
    launch: Launch | None = _optional(Launch)
    ending: Ending | None = _optional(Ending)
    ended_at: datetime | None = _optional(datetime, index=True)
    engine: str = ""
    model: str = ""
    cost_usd: float = 0
    input_tokens: int = 0
    """Without those that were read from the provider's cache, which are `cached_tokens`."""
    cached_tokens: int = 0
    output_tokens: int = 0
    stranded: Start | None = _optional(Start)
    """Set if its work could not be taken out, so that the container must stay."""


class ApprovalRow(_Row, table=True):
    """A verdict as it was first seen. Forges later clear its flag, or move its commit."""

    __tablename__ = "approval"

    source: str = Field(primary_key=True)
    pull: str = Field(index=True)
    who: str
    commit: str
    base: str
    tip: str
    cut: str | None = None
    official: bool
    via: str = ""
    urgent: bool = False
    denies: bool = False
    at: datetime = _value(datetime)


class HoldRow(_Row, table=True):
    __tablename__ = "hold"

    account: str = Field(primary_key=True)
    key: str = Field(primary_key=True)
    hold: Hold = _value(Hold)


class BlockerRow(_Row, table=True):
    __tablename__ = "blocker"

    id: int | None = Field(default=None, primary_key=True)
    owner: str = Field(index=True)
    subject: str = Field(index=True)
    blocker: Blocker = _value(Blocker)
    since: datetime = _value(datetime)


class SeenRow(_Row, table=True):
    __tablename__ = "seen"

    key: str = Field(primary_key=True)
    value: str


class HistoryRow(_Row, table=True):
    __tablename__ = "history"

    id: int | None = Field(default=None, primary_key=True)
    at: datetime = _value(datetime, index=True)
    job: str
    what: str
    detail: str = ""
