"""The coding agent."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from runner.settings.section import Name, Section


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
