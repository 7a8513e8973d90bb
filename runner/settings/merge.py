"""The merge queue."""

from typing import Literal

from pydantic import Field

from runner.settings.section import Name, Section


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
    keep_approval_after_conflicts: bool = Field(
        default=False, description="Let an approval outlast the agent's own repair of a conflict."
    )
