"""What the sessions of a review come back with."""

from enum import StrEnum

from pydantic import BaseModel, Field


class Lane(StrEnum):
    REASONING = "reasoning"
    EVIDENCE = "evidence"
    CROSS_FILE = "cross-file"


class Severity(StrEnum):
    """From the mildest to the strictest."""

    NIT = "nit"
    MINOR = "minor"
    MAJOR = "major"
    BLOCKER = "blocker"


class Preflight(BaseModel, frozen=True):
    matches_description: bool = Field(
        description="Whether the diff does what the description says, and little else."
    )
    message: str = Field(
        default="",
        max_length=4000,
        description="What the change does, in a few sentences. If it does not match: where it "
        "differs, addressed kindly to its author.",
    )


class Finding(BaseModel, frozen=True):
    path: str = Field(max_length=500, description="From the repository's root.")
    line: int = Field(ge=0, description="In the new version of the file. 0 for the whole file.")
    severity: Severity = Field(
        description="blocker: loses data, opens a hole or breaks users. major: a real fault, or "
        "new behaviour without a test. minor: worth fixing. nit: a matter of taste."
    )
    message: str = Field(default="", max_length=2000, description="The fault, and the evidence.")


class Findings(BaseModel, frozen=True):
    findings: tuple[Finding, ...] = Field(max_length=100, description="Empty if all is well.")
