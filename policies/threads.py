"""What people write, and where."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

from policies.value import Value


class Thread(Value):
    """The conversation on one card or pull request."""

    kind: Literal["card", "pull"]
    id: str

    def __str__(self) -> str:
        return f"{self.kind}-{self.id}"


class Form(StrEnum):
    DESCRIPTION = "description"
    COMMENT = "comment"
    INLINE = "inline comment"
    CHANGES_REQUESTED = "request for changes"
    APPROVAL = "approval"


class Anchor(Value):
    """The line of a diff that an inline comment is about."""

    path: str
    line: int
    removed: bool = False


WHOLE_CHANGE = Anchor("", 0)
"""For a comment that is a review, where the forge knows such a thing."""


class Attachment(Value):
    name: str
    url: str


class Message(Value):
    id: str
    thread: Thread
    form: Form
    author: str
    text: str
    at: datetime
    url: str = ""
    title: str = ""
    edited: bool = False
    mentions_bot: bool = False
    anchor: Anchor | None = None
    hunk: str = ""
    attachments: tuple[Attachment, ...] = ()
    revision: int = 0

    @property
    def key(self) -> str:
        return f"{self.id}@{self.revision}"

    @property
    def content(self) -> tuple[str, ...]:
        """What makes an edit a new revision."""
        return (self.title, self.text, *(file.url for file in self.attachments))


class Changes(Value):
    """The threads that may have changed since a cursor, and the cursor to ask with next."""

    threads: tuple[Thread, ...]
    cursor: str
    since: datetime
    """From when on it looked, by the service's clock."""
    labelled: frozenset[Thread] = frozenset()
    """Of those threads, the open pull requests that carry one of the worker's labels."""
