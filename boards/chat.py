"""What the worker needs of a chat. Methods raise only the errors in `policies.errors`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, NoReturn, Protocol

from policies.chat.talk import ChatReply, Tap


class Button(NamedTuple):
    label: str
    data: str
    """At most 64 bytes. A tap brings it back."""


class Chat(Protocol):
    """One room of one service. Texts are Markdown, and are cut to the service's limits."""

    @property
    def name(self) -> str:
        """The service, as people call it."""

    @property
    def bot(self) -> str:
        """No secret. It is the same for all who would take each other's taps by listening."""

    @property
    def room(self) -> str: ...

    async def check(self) -> str:
        """A sentence on who and where the bot is. It sends no message, and takes no tap."""

    async def post(self, text: str, buttons: Sequence[Button]) -> str:
        """Returns the message's id."""

    async def edit(self, message: str, text: str, buttons: Sequence[Button]) -> None: ...

    async def picture(self, message: str, name: str, content: bytes) -> str:
        """Show it under a message. Returns the id that replies to the picture will name."""

    async def answer(self, act: Tap | ChatReply, text: str) -> None:
        """Tell the person, in a line of plain text, what came of it."""

    async def listen(
        self, keep: Callable[[Tap | ChatReply], None], caught_up: Callable[[], None]
    ) -> NoReturn:
        """To all rooms of the bot. Each act is confirmed after `keep`, so it may come twice.

        `caught_up` is called once, when all that was waiting has been kept.
        """

    async def aclose(self) -> None: ...
