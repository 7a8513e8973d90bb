"""The project's settings file. Only `board.url` is required."""

import re
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from boards.columns import column_key
from policies.cards import Column

CI_PATHS = (
    *(
        f".{forge}/{each}"
        for forge in ("gitea", "forgejo", "github")
        for each in ("workflows", "actions")
    ),
    *(".ci", ".circleci", ".drone.*", ".gitlab-ci.yml", ".woodpecker*"),
    *("Jenkinsfile", "bitbucket-pipelines.yml"),
)


def web_address(text: str) -> str:
    parts = urlsplit(text.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be a whole address, starting with https:// or http://")
    if "@" in parts.netloc:
        raise ValueError("must not hold a name or password; secrets go in the environment")
    return parts.geturl()


def _size(text: object) -> int:
    found = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([mg])(?:i?b?)", str(text).strip().lower())
    size = int(float(found[1]) * 2 ** (20 if found[2] == "m" else 30)) if found else 0
    if size < 256 * 2**20:
        raise ValueError('must be a size of at least 256 MiB with its unit, such as "4GiB"')
    return size


def _branch_template(text: str) -> str:
    word = r"[A-Za-z0-9_][A-Za-z0-9_-]*"
    if "{key}" not in text or not re.fullmatch(
        f"{word}(/{word})*", text.replace("{key}", "1").replace("{slug}", "a")
    ):
        raise ValueError("must hold {key}, and otherwise only {slug}, letters, digits, - _ and /")
    return text


def _inside_repository(path: str) -> str:
    if ".." in path.split("/") or not path.strip("/") or path.startswith(":"):
        raise ValueError("must be a path within the repository")
    return path.lstrip("/")


Url = Annotated[str, AfterValidator(web_address)]
Name = Annotated[str, Field(min_length=1)]
Login = Annotated[Name, AfterValidator(lambda name: name.removeprefix("@").lower())]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, str_strip_whitespace=True, allow_inf_nan=False
    )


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


class Repo(Section):
    url: Url | None = Field(default=None, description="Needed only with an organisation's board.")
    base: Name | None = Field(default=None, description="Unset, the repository's default branch.")
    branch: Annotated[str, AfterValidator(_branch_template)] = Field(
        default="ai/{key}-{slug}", description="The name of a card's branch."
    )
    guarded_paths: tuple[Annotated[str, AfterValidator(_inside_repository)], ...] = Field(
        default=(),
        description="Files, folders or globs that, like CI definitions, are not pushed until a "
        "maintainer agrees to the diff.",
    )
    build_on_dependencies: bool = Field(
        default=True,
        description="Start a card on its dependency's open pull request, rather than wait.",
    )


class People(Section):
    maintainers: frozenset[Login] = Field(
        default=frozenset(),
        description="Who may approve, beside those with write access on the forge.",
    )
    bots: frozenset[Login] = Field(
        default=frozenset(), description="Accounts whose words, moves and approvals never count."
    )


class Agent(Section):
    engine: Literal["claude"] = Field(
        default="claude", description="The coding agent. There is only this one."
    )
    model: Name | None = Field(default=None, description="Unset, the engine's own default.")
    parallel: int = Field(
        default=1, ge=1, le=64, description="Cards at once. Mentions have one more slot."
    )
    instructions: Path | None = Field(
        default=None,
        description="A file that is added to the base prompt, relative to the settings file.",
    )
    max_minutes: float = Field(
        default=120, gt=0, le=10_000, description="The time cap of one session."
    )
    silent_minutes: float = Field(
        default=20, gt=0, le=10_000, description="How long a session may show no sign of life."
    )
    max_cost_usd: float = Field(default=25, gt=0, description="The cost cap of one session.")
    window_share: float = Field(
        default=0.8,
        gt=0,
        le=1,
        description="On a subscription, no new card starts above this share of a usage window.",
    )


class Container(Section):
    backend: Literal["docker", "bubblewrap"] = Field(
        default="docker", description="Where agents run: `docker` or `bubblewrap`."
    )
    image: Name = Field(default="python:3.12", description="Docker only. It needs glibc and git.")
    cpus: float = Field(default=2, ge=0.1, description="Docker only. For each container.")
    memory: Annotated[int, BeforeValidator(_size)] = Field(
        default=4 * 2**30,
        description="Docker only. For each container; g, GB and GiB all mean 2³⁰ bytes.",
    )


class Merge(Section):
    enabled: bool = Field(default=True, description="If false, merging is left to people.")
    style: Literal["merge", "squash"] = Field(
        default="merge", description="How a pull request lands: `merge` or `squash`."
    )
    required_checks: tuple[Name, ...] = Field(
        default=(), description="Names or globs of checks that must have reported."
    )
    keep_approval_after_conflicts: bool = Field(
        default=False, description="Let an approval outlast the agent's own repair of a conflict."
    )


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


class Settings(Section):
    board: Board
    repo: Repo = Repo()
    people: People = People()
    agent: Agent = Agent()
    container: Container = Container()
    merge: Merge = Merge()
    time: Time = Time()
    poll: Poll = Poll()
