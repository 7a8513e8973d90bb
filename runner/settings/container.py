"""Where agents run."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from containers.hosts import Host
from runner.settings.section import Name, Section, size


def _host(text: str) -> str:
    Host.parse(text)
    return text


class Container(Section):
    backend: Literal["docker", "lxd", "bubblewrap"] = Field(
        default="docker",
        description="Where agents run: `docker`, `lxd` (also Incus) or `bubblewrap`.",
    )
    image: Name | None = Field(
        default=None,
        description="Any image with glibc. Unset, `python:3.12` on Docker and Ubuntu 24.04 on LXD.",
    )
    cpus: float = Field(default=2, ge=0.1, description="For each container, except on bubblewrap.")
    memory: Annotated[int, size(least_mib=256)] = Field(
        default=4 * 2**30,
        description="For each container, except on bubblewrap.",
    )
    processes: int = Field(
        default=4096, ge=64, description="With threads. For each container, except on bubblewrap."
    )
    setup: Name | None = Field(
        default=None,
        description="A shell command that runs once, as root, in a checkout of the base branch. "
        "Its result is cached as an image.",
    )
    setup_minutes: float = Field(
        default=60, gt=0, le=10_000, description="How long `setup` may take."
    )
    start: Name | None = Field(
        default=None, description="A shell command that brings up each card's own services."
    )
    secrets: tuple[Name, ...] = Field(default=(), description="Variables that only `setup` sees.")
    allow_hosts: tuple[Annotated[Name, AfterValidator(_host)], ...] = Field(
        default=(), description="Hosts that the agent may reach, beside those that `setup` used."
    )
    learn_hosts: bool = Field(
        default=True, description="Let the agent reach the hosts that `setup` used."
    )
