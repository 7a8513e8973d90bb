"""The web page."""

from urllib.parse import quote

from pydantic import Field

from runner.settings.section import Section, Url


class Web(Section):
    url: Url | None = Field(
        default=None,
        description="Where people reach `cardcrew web`. If set, the bot links to live sessions.",
    )

    def job_url(self, project: str, job: str) -> str | None:
        """The page of a job's sessions. `project` is the name of the project's state folder."""
        return f"{self.url.rstrip('/')}/{job_path(project, job)}" if self.url else None


def job_path(project: str, job: str) -> str:
    return f"{quote(project, safe='')}/jobs/{quote(job, safe='')}"
