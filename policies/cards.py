"""Cards and their places on the board."""

from enum import StrEnum

from policies.threads import Message
from policies.value import Value


class Column(StrEnum):
    """The part that a column plays. The settings give each its name on the board."""

    AI = "ai"
    IN_PROGRESS = "in_progress"
    QUESTIONS = "questions"
    TESTING = "testing"
    DONE = "done"
    OTHER = "other"


class Place(Value):
    """A card's column, and how far from its top."""

    column: Column
    rank: int = 0


class Position(Value):
    """A column and the move that put a card there. Out and back in is a new position."""

    column: Column
    move: str


class Dependency(Value):
    key: str
    """Empty if the bot may not read the card."""
    open: bool
    url: str = ""
    here: bool = True
    """Whether the card belongs to this project."""


class Card(Value):
    key: str
    description: Message
    open: bool = True
    place: Place = Place(Column.OTHER)
    move: str = ""
    moved_by: str = ""
    reopenings: int = 0
    dependencies: tuple[Dependency, ...] = ()
    labels: frozenset[str] = frozenset()
    moved_to: Column | None = None
    """Where `move` put it, if that can be told without reading the whole board."""
    changed_since_move: bool = False
    """The description may not be the one that the mover saw."""
    stale_mark: bool = False
    """The board records no moves, and the card still has the mark of one that a person undid."""

    @property
    def column(self) -> Column:
        return self.place.column

    @property
    def position(self) -> Position:
        return Position(self.column, self.move)

    def is_claimed_by(self, login: str) -> bool:
        return self.column is Column.IN_PROGRESS and self.moved_by == login
