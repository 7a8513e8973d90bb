"""The coding agents, their models and their budgets."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeFloat, model_validator

from policies.engines import CHEAP, MODEL_NAME, STRONG, Offer, Wishes
from runner.settings.section import Section


def _model(name: str) -> str:
    if not re.fullmatch(MODEL_NAME, name):
        raise ValueError('must be one word, such as "cheap" or "opus"')
    return name


def _three(prices: object) -> object:
    if not isinstance(prices, list | tuple) or len(prices) != 3:
        raise ValueError("must be three prices, for input, cached and output: [2, 0.1, 10]")
    return prices


EngineName = Literal["claude", "codex"]
Model = Annotated[str, AfterValidator(_model)]
Usd = NonNegativeFloat
Prices = Annotated[tuple[Usd, Usd, Usd], BeforeValidator(_three)]


class Agent(Section):
    engine: EngineName = Field(default="claude", description="`claude` or `codex`.")
    fallback: EngineName | None = Field(
        default=None,
        description="The engine that works while the first cannot start, is limited or is down.",
    )
    card_model: Model = Field(
        default=STRONG,
        description="For cards, replies, retries and hard repairs: `strong`, `cheap`, or the name "
        "of an engine or a model. A card's label `model/NAME` goes before all four such settings.",
    )
    review_model: Model = Field(default=STRONG, description="For reviews of pull requests.")
    repair_model: Model = Field(
        default=CHEAP, description="For a first fix of CI, and for conflicts in up to five files."
    )
    mention_model: Model = Field(
        default=CHEAP, description="For mentions, and for checking a pull request's description."
    )
    claude_strong: Model = Field(default="opus", description="What `strong` means on Claude Code.")
    claude_cheap: Model = Field(default="sonnet", description="What `cheap` means on Claude Code.")
    codex_strong: Model = Field(
        default="gpt-6.2-astra", description="What `strong` means on Codex."
    )
    codex_cheap: Model = Field(default="gpt-6.2-sol", description="What `cheap` means on Codex.")
    parallel: int = Field(
        default=1, ge=1, le=64, description="Cards at once. Mentions have one more slot."
    )
    instructions: Path | None = Field(
        default=None,
        description="A file that is added to the base prompt, relative to the settings file.",
    )
    web_search: bool = Field(
        default=False,
        description="Lets the agent search the web through the model's provider, which is a way "
        "past the container's allowed hosts.",
    )
    max_minutes: float = Field(
        default=120, gt=0, le=10_000, description="The time cap of one session."
    )
    silent_minutes: float = Field(
        default=20, gt=0, le=10_000, description="How long a session may show no sign of life."
    )
    max_cost_usd: float = Field(default=25, gt=0, description="The cost cap of one session.")
    card_budget_usd: float = Field(
        default=100, gt=0, description="What one card's sessions may cost before a person is asked."
    )
    day_budget_usd: float | None = Field(
        default=None, gt=0, description="What the project's sessions may cost in a day (UTC)."
    )
    prices: dict[Model, Prices] = Field(
        default={},
        description="By model, where its engine reports no cost: USD for a million input, cached "
        "and output tokens.",
    )
    window_share: float = Field(
        default=0.8,
        gt=0,
        le=1,
        description="On a subscription, no new card starts above this share of a usage window.",
    )

    @model_validator(mode="after")
    def _two_engines(self) -> Self:
        if self.fallback == self.engine:
            raise ValueError("has the same `engine` and `fallback`; change or remove one")
        return self

    @property
    def offers(self) -> tuple[Offer, ...]:
        """In the order of preference."""
        models = {
            "claude": (self.claude_strong, self.claude_cheap),
            "codex": (self.codex_strong, self.codex_cheap),
        }
        return tuple(Offer(name, *models[name]) for name in (self.engine, self.fallback) if name)

    @property
    def wishes(self) -> Wishes:
        return Wishes(self.card_model, self.review_model, self.repair_model, self.mention_model)
