"""What a session must come back with. One model gives the schema and validates the reply."""

from enum import StrEnum

from pydantic import BaseModel, Field


class Outcome(StrEnum):
    PULL_REQUEST = "pull_request"
    QUESTION = "question"
    ANSWER = "answer"


class Reply(BaseModel, frozen=True):
    id: str = Field(description="The id of the message, as given in the prompt.")
    change: str = Field(max_length=2000, description="What you did about it, or why you did not.")


class Result(BaseModel, frozen=True):
    outcome: Outcome = Field(
        description="pull_request: your changes are ready for review. question: you need a "
        "person's decision. answer: no change to the code is needed."
    )
    title: str = Field(max_length=250, description="One line: the pull request's title.")
    message: str = Field(
        max_length=30_000, description="Markdown: the summary, the question or the answer."
    )
    recommendation: str | None = Field(
        default=None, max_length=4000, description="With a question: what you would do, and why."
    )
    options: tuple[str, ...] = Field(
        default=(), max_length=10, description="With a question: the choices, one line each."
    )
    replies: tuple[Reply, ...] = Field(
        default=(), description="One entry for each review comment that you were given."
    )
    notes: tuple[str, ...] = Field(
        default=(),
        max_length=5,
        description="Rarely: decisions that later cards need and the code does not show. "
        "A sentence or two each.",
    )
