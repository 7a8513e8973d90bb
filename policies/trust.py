"""Who is obeyed, and who may approve."""

from policies.value import Value


class Access(Value):
    """What a service reveals about who belongs to a project. Logins are lower-case."""

    private: bool
    owners: frozenset[str] = frozenset()
    collaborators: frozenset[str] = frozenset()
    bots: frozenset[str] = frozenset()


class Trust(Value):
    me: str
    access: Access
    maintainers: frozenset[str] = frozenset()
    """Named in the settings."""
    writers: frozenset[str] = frozenset()
    """Lately seen giving a review that the forge called official."""
    bots: frozenset[str] = frozenset()

    def is_person(self, login: str) -> bool:
        return login not in {"", self.me, *self.bots, *self.access.bots}

    def is_named(self, login: str) -> bool:
        """A maintainer by ownership or by the settings, whatever the forge says of their review."""
        return self.is_person(login) and login in self.maintainers | self.access.owners

    def is_maintainer(self, login: str) -> bool:
        return self.is_named(login) or (self.is_person(login) and login in self.writers)

    def obeys(self, login: str) -> bool:
        insider = self.access.private or login in self.access.collaborators
        return self.is_maintainer(login) or (self.is_person(login) and insider)
