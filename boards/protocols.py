"""What the worker needs of a board and of a forge.

Methods raise only the errors in `policies.errors`. A write that is not safe to repeat has a
`find`, which looks for evidence that it already took effect.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from policies.cards import Card, Column, Place
from policies.pulls import Abilities, Base, Check, Label, Merged, MergeMethod, PullRequest
from policies.threads import Anchor, Attachment, Changes, Message, Thread
from policies.trust import Access
from policies.writes import (
    Attach,
    Comment,
    CreateCard,
    Done,
    LogTime,
    Move,
    OpenPull,
    RequestReview,
    Stamp,
)


@dataclass(frozen=True)
class Remote:
    """How git reaches the repository, and who the bot is there."""

    url: str
    authorization: str = field(repr=False)
    name: str
    email: str


@dataclass(frozen=True)
class Pace:
    """The least seconds between the reads that nothing has prompted, for a service that rations."""

    poll: float = 0
    checks: float = 0
    """Between the checks of one commit and those of the next. The commits take turns."""
    resync: float = 60
    reread: float = 0
    """Between two readings of a thread that the feed has not named."""


class Threads(Protocol):
    """Conversations. A board and a forge in one service share one, and so one poll."""

    @property
    def pace(self) -> Pace: ...

    async def me(self) -> str: ...

    async def access(self) -> Access: ...

    async def changes(self, cursor: str | None) -> Changes:
        """It may name a thread more often than it changed, never less often."""

    async def thread(self, thread: Thread) -> tuple[Message, ...]:
        """The description, then every message, oldest first."""

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        """Refused past `limit` bytes."""

    async def comment(self, thread: Thread, text: str, key: str, anchor: Anchor | None) -> Done: ...

    async def keep_comment(self, thread: Thread, text: str, key: str) -> None:
        """Make the bot's comment with this key say `text`, posting it if there is none."""

    async def react(self, message: Message) -> None: ...

    async def attach(self, thread: Thread, name: str, content: bytes) -> None: ...

    async def find(self, write: Comment | Attach, stamp: Stamp) -> Done | None: ...


class Board(Protocol):
    @property
    def threads(self) -> Threads: ...

    @property
    def announces_moves(self) -> bool:
        """Whether the feed names a card that has changed columns."""

    async def cards(self) -> Mapping[str, Place]:
        """This project's cards in the worker's columns. An unreadable board is an error."""

    async def card(self, key: str) -> Card:
        """Without its place, which only `cards` knows."""

    async def create(self, title: str, text: str) -> Done: ...

    async def describe(self, key: str, text: str) -> None:
        """Replace the description of a card that the bot created."""

    async def move(self, key: str, to: Column) -> None: ...

    async def unmark(self, key: str) -> None:
        """Only for a card with a `stale_mark`. Safe to repeat."""

    async def close(self, key: str) -> None: ...

    async def log_time(self, key: str, seconds: int) -> None: ...

    async def find(self, write: CreateCard | Move | LogTime, stamp: Stamp) -> Done | None: ...


class Forge(Protocol):
    @property
    def threads(self) -> Threads: ...

    async def remote(self) -> Remote: ...

    async def abilities(self) -> Abilities: ...

    async def base(self) -> Base: ...

    async def pull(self, pull: str) -> PullRequest: ...

    async def head(self, pull: str) -> str:
        """As `pull` would give it, with fewer requests if the forge allows."""

    async def labelled(self) -> frozenset[str]:
        """The open pull requests that carry one of the worker's labels."""

    def pull_url(self, pull: str) -> str: ...

    def compare_url(self, commit: str, branch: str) -> str:
        """A page that shows what the branch adds to the commit."""

    async def recently_merged(self) -> tuple[Merged, ...]: ...

    async def checks(self, commit: str) -> tuple[Check, ...]:
        """The latest report of every check, from every page."""

    async def check_log(self, check: Check, limit: int) -> bytes:
        """The last `limit` bytes. Empty where the forge does not hold the log."""

    async def open_pull(self, branch: str, title: str, text: str, key: str) -> Done: ...

    async def close_pull(self, pull: str) -> None: ...

    async def request_review(self, pull: str, who: str) -> None: ...

    async def rerun(self, check: Check) -> None: ...

    async def label(self, pull: str, label: Label | None) -> None:
        """Leave this one of the worker's labels on the pull request, and no other of them."""

    async def merge(self, pull: str, head: str, method: MergeMethod) -> None:
        """Refused unless the pull request still stands at `head`."""

    async def mark_merged(self, pull: str, commit: str) -> None:
        """Have it shown as merged by this commit, which was pushed to the base. Safe to repeat."""

    async def find(self, write: OpenPull | RequestReview, stamp: Stamp) -> Done | None: ...
