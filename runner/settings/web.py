"""The web page."""

from typing import Annotated
from urllib.parse import quote, urlsplit

from pydantic import AfterValidator, Field

from runner.settings.section import Section, Url


def _bare(url: str) -> str:
    """As copied from the browser, its query may hold the token."""
    return urlsplit(url)._replace(query="", fragment="").geturl().rstrip("/")


class Web(Section):
    url: Annotated[Url, AfterValidator(_bare)] | None = Field(
        default=None,
        description="Where people reach `cardcrew web`. If set, the bot links to live sessions.",
    )

    def job_url(self, project: str, job: str) -> str | None:
        """The page of a job's sessions. `project` is the name of the project's state folder."""
        return f"{self.url}/{job_path(project, job)}" if self.url else None


def job_path(project: str, job: str) -> str:
    return f"{quote(project, safe='')}/jobs/{quote(job, safe='')}"
