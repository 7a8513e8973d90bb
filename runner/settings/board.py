"""Where the cards are, and who the people are."""

from pydantic import Field, model_validator

from boards.columns import column_key
from policies.cards import Column
from runner.settings.section import Login, Name, Section, Url


class Columns(Section):
    ai: Name = "Ai"
    in_progress: Name = "In Progress"
    questions: Name = "Questions"
    testing: Name = "Testing"
    done: Name = "Done"

    @property
    def names(self) -> dict[Column, str]:
        return {Column(role): name for role, name in self}

    @model_validator(mode="after")
    def _distinct(self) -> "Columns":
        if len({column_key(name) for name in self.names.values()}) < len(self.names):
            raise ValueError("must name five different columns")
        return self


class Board(Section):
    url: Url = Field(description="The board's address, as copied from the browser.")
    columns: Columns = Field(
        default=Columns(),
        description="The names of the five columns. Case and spacing do not matter.",
    )
    filter: Name | None = Field(
        default=None,
        description="On Jira, a query (JQL) that picks this repository's cards.",
    )
    blocking_link: Name = Field(
        default="Blocks",
        description="On Jira, the type of link by which one card waits for another.",
    )
    via: tuple[Name, ...] = Field(
        default=(),
        description="On Jira, statuses that a card may pass through if there is no direct route.",
    )
    host_alerts: bool = Field(
        default=True,
        description="Show alerts about this host and the model's usage on the board.",
    )


class People(Section):
    maintainers: frozenset[Login] = Field(
        default=frozenset(),
        description="Who may approve, beside those with write access on the forge.",
    )
    bots: frozenset[Login] = Field(
        default=frozenset(), description="Accounts whose words, moves and approvals never count."
    )
    members: frozenset[Login] = Field(
        default=frozenset(), description="Who is obeyed, beside those with access."
    )
    listed_only: bool = Field(
        default=False, description="Obey nobody but `maintainers` and `members`."
    )

    @model_validator(mode="after")
    def _someone_is_obeyed(self) -> "People":
        if self.listed_only and not self.maintainers | self.members:
            raise ValueError("lists nobody, although listed_only is set; add people.maintainers")
        return self


class Time(Section):
    factor: float | None = Field(
        default=None,
        gt=0,
        le=100,
        description="Log the time of merged cards, scaled by this. Off if unset.",
    )


class Poll(Section):
    seconds: float = Field(
        default=1, ge=0.05, le=3600, description="Between polls while the board is in use."
    )
    quiet_seconds: float = Field(
        default=5, ge=0.05, le=3600, description="Between polls after a quiet spell."
    )
    quiet_after_minutes: float = Field(
        default=10, ge=0, le=10_000, description="The length of that spell."
    )
    requests_per_hour: int | None = Field(
        default=None,
        ge=100,
        description="On Bitbucket, the most requests that all workers on the bot's account "
        "may make. Unset, nine tenths of what it allows. Polling takes about a third.",
    )
