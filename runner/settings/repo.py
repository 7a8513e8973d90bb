"""The repository and its branches."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from runner.settings.section import Name, Section, Url

CI_PATHS = (
    *(
        f".{forge}/{each}"
        for forge in ("gitea", "forgejo", "github")
        for each in ("workflows", "actions")
    ),
    *(".ci", ".circleci", ".drone.*", ".gitlab-ci.yml", ".woodpecker*"),
    *("Jenkinsfile", "bitbucket-pipelines.yml"),
)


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


class Repo(Section):
    url: Url | None = Field(
        default=None,
        description="Needed with Jira, with Bitbucket, and with an organisation's board.",
    )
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
