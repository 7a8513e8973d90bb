"""The merge queue, and model review."""

from typing import Annotated, Literal

from pydantic import Field

from runner.settings.section import Name, Section

Scope = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,24}$")]


class Merge(Section):
    enabled: bool = Field(default=True, description="If false, merging is left to people.")
    style: Literal["merge", "squash"] = Field(
        default="merge", description="How a pull request lands: `merge` or `squash`."
    )
    required_checks: tuple[Name, ...] = Field(
        default=(), description="Names or globs of checks that must have reported."
    )
    slots: int = Field(
        default=1, ge=1, le=64, description="CI runs that the queue may hold at once."
    )
    ci_minutes: float = Field(
        default=120, gt=0, le=10_000, description="How long the queue waits for CI's answer."
    )
    approvals: int | None = Field(
        default=None,
        ge=1,
        description="Approvals that a pull request needs, if more than branch protection asks. "
        "Where the bot cannot see that protection, it lands nothing until this is set.",
    )
    precheck: Name | None = Field(
        default=None,
        description="A quick shell command, run on each combined tree before CI is spent on it. "
        "It must succeed, and change no file.",
    )
    scopes: dict[Scope, tuple[Name, ...]] = Field(
        default={},
        description="Names for parts of the repository, each with a list of folders or globs.",
    )
    guard_pushes: bool = Field(
        default=False, description="Tell the hook of `cardcrew hook` when the queue is busy."
    )
    keep_approval_after_conflicts: bool = Field(
        default=False, description="Let an approval outlast the agent's own repair of a conflict."
    )


class Review(Section):
    own_prs: bool = Field(
        default=False, description="Put the agent's own work through the lanes before it is pushed."
    )
    cross_file: bool = Field(default=True, description="Run the optional third lane.")
