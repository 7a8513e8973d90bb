"""A board and a forge on different services, made to look like one.

Each service has its own accounts, and a name on one proves nothing about the other. So the board's
logins get its realm in front, as in `jira:ann`, which no forge's login can have. Only the bot is
known to be the same on both, and it goes by its forge login.
"""

from typing import Any, Literal, cast

from boards.protocols import Board, Forge, Threads
from policies.cards import Card
from policies.threads import Changes, Message, Thread
from policies.trust import Access


def pair(board: Board, realm: str, forge: Forge) -> tuple[Board, Forge]:
    pulls = _Over(forge, threads=_OneKind(forge.threads, "pull"))
    cards = _Board(board, _BoardThreads(board.threads, f"{realm}:", forge.threads))
    return cast(Board, cards), cast(Forge, pulls)


class _Over:
    """An adapter as it is, but for what is set here."""

    def __init__(self, adapter: object, **replaced: object) -> None:
        vars(self).update(replaced, _adapter=adapter)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._adapter, name)


class _OneKind(_Over):
    """A forge's own issues are no cards, and the pull requests beside a board are not ours."""

    def __init__(self, threads: Threads, kind: Literal["card", "pull"]) -> None:
        super().__init__(threads)
        self._threads, self._kind = threads, kind

    async def changes(self, cursor: str | None) -> Changes:
        changes = await self._threads.changes(cursor)
        return changes.but(threads=tuple(t for t in changes.threads if t.kind == self._kind))


class _BoardThreads(_OneKind):
    def __init__(self, threads: Threads, realm: str, forge: Threads) -> None:
        super().__init__(threads, "card")
        self._realm, self._forge = realm, forge
        self._id_prefix = realm.replace(":", "-")

    async def me(self) -> str:
        return await self._forge.me()

    async def access(self) -> Access:
        access = await self._threads.access()
        return Access(
            access.private,
            collaborators=frozenset(self._realm + n for n in access.owners | access.collaborators),
            bots=frozenset(self._realm + name for name in access.bots),
            realm=self._realm,
        )

    async def thread(self, thread: Thread) -> tuple[Message, ...]:
        return tuple([await self.message(each) for each in await self._threads.thread(thread)])

    async def react(self, message: Message) -> None:
        await self._threads.react(message.but(id=message.id.removeprefix(self._id_prefix)))

    async def message(self, message: Message) -> Message:
        """The two services count their comments apart, too."""
        return message.but(id=self._id_prefix + message.id, author=await self.login(message.author))

    async def login(self, login: str) -> str:
        if login == await self._threads.me():
            return await self.me()
        return login and self._realm + login


class _Board(_Over):
    def __init__(self, board: Board, threads: _BoardThreads) -> None:
        super().__init__(board)
        self._board, self.threads = board, threads

    async def card(self, key: str) -> Card:
        card = await self._board.card(key)
        return card.but(
            description=await self.threads.message(card.description),
            moved_by=await self.threads.login(card.moved_by),
        )
