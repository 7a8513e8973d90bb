"""Who is obeyed, and who may approve."""

from datetime import datetime

from policies.threads import Message
from policies.value import Value

APP = "app:"
GUEST = "guest:"
"""How a board's login begins if the board knows it to be a program, or an outsider."""


class Access(Value):
    """What a service reveals about who belongs to a project. Logins are lower-case."""

    private: bool
    owners: frozenset[str] = frozenset()
    collaborators: frozenset[str] = frozenset()
    bots: frozenset[str] = frozenset()
    realm: str = ""
    """Where the board has accounts of its own, each of its logins begins with this."""


class Trust(Value):
    me: str
    access: Access
    """The forge's."""
    maintainers: frozenset[str] = frozenset()
    """Named in the settings."""
    writers: frozenset[str] = frozenset()
    """Lately seen giving a review that the forge called official."""
    bots: frozenset[str] = frozenset()
    members: frozenset[str] = frozenset()
    """Named in the settings as obeyed."""
    listed_only: bool = False
    """Nobody is obeyed whom the settings do not name."""
    board: Access | None = None
    """Set if the board has accounts of its own."""

    def is_person(self, login: str) -> bool:
        home = self._home(login)
        is_app = login.startswith(home.realm + APP)
        return not is_app and self._plain(login) not in {"", self.me, *self.bots, *home.bots}

    def is_named(self, login: str) -> bool:
        """A maintainer by ownership or by the settings, whatever the forge says of their review."""
        named = self.maintainers | self.access.owners
        return self.is_person(login) and self._is_admitted(login) and self._plain(login) in named

    def is_maintainer(self, login: str) -> bool:
        writes = self.is_person(login) and self._is_admitted(login) and login in self.writers
        return self.is_named(login) or writes

    def may_consent(self, message: Message, asked_at: datetime | None) -> bool:
        """Whether a maintainer wrote these very words, after the question was put."""
        # Writers can edit each other's comments, so an edited one proves nothing.
        edited = message.edited or message.revision
        in_time = asked_at is not None and message.at >= asked_at
        return self.is_maintainer(message.author) and in_time and not edited

    def obeys(self, login: str) -> bool:
        home = self._home(login)
        is_guest = login.startswith(home.realm + GUEST)
        inside = (home.private and not is_guest) or login in home.collaborators
        obeyed = self._plain(login) in self.members or (inside and not self.listed_only)
        return self.is_maintainer(login) or (self.is_person(login) and obeyed)

    def may_schedule(self, login: str) -> bool:
        """By moving a card. On the forge's own board, only those with write access can."""
        if self.board or self.listed_only:
            return self.obeys(login)
        return self.is_person(login) and not login.startswith(GUEST)

    def _is_admitted(self, login: str) -> bool:
        return not self.listed_only or self._plain(login) in self.maintainers | self.members

    def _plain(self, login: str) -> str:
        """As the settings name it, which is the same for a guest."""
        realm = self._home(login).realm
        return realm + login.removeprefix(realm).removeprefix(GUEST)

    def _home(self, login: str) -> Access:
        return self.board if self.board and login.startswith(self.board.realm) else self.access
