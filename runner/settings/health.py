"""What is watched on the host."""

from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from runner.settings.section import Section, size


def resolver_address(text: str) -> tuple[str, int]:
    try:
        return str(ip_address(text)), 53
    except ValueError:
        parts = urlsplit(f"//{text}")
        return str(ip_address(parts.hostname or "")), parts.port or 53


def _resolver(text: str) -> str:
    try:
        resolver_address(text)
    except ValueError:
        raise ValueError('must be IP addresses, such as "10.0.0.1" or "[::1]:5353"') from None
    return text


def _absolute(path: Path) -> Path:
    if not path.is_absolute():
        raise ValueError("must start with /")
    return path


class Health(Section):
    checks: tuple[Literal["disk", "dns", "ci"], ...] = Field(
        default=("disk", "dns", "ci"), description="What the worker and `health` look at."
    )
    seconds: float = Field(
        default=60, ge=0.1, le=3600, description="Between the worker's own checks."
    )
    paths: tuple[Annotated[Path, AfterValidator(_absolute)], ...] = Field(
        default=(), description="CI's folders on this host, whose disks are watched too."
    )
    min_free: Annotated[int, size(least_mib=1)] | None = Field(
        default=None,
        description='With less free than this, such as `"20GiB"`, a disk is low. '
        "Unset, 5 GiB or a tenth of the disk, whichever is less.",
    )
    resolvers: tuple[Annotated[str, AfterValidator(_resolver)], ...] = Field(
        default=(), description="The DNS servers to try. If empty, those that the host uses."
    )
    ci_slots: int | None = Field(
        default=None,
        ge=1,
        description="How many jobs CI may run at once on this host. Unset, as many as are seen.",
    )
