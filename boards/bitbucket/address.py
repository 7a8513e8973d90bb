"""A repository's address, as people copy it from the browser."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

STAND_IN = "/bitbucket.org"
"""On loopback, an address with this path leads to a stand-in."""

_SITE = "https://bitbucket.org"
_API = "https://api.bitbucket.org/2.0"
_PATH = re.compile(r"/([\w-][\w.-]*/[\w-][\w.-]*?)(\.git)?(/.*)?", re.ASCII)


@dataclass(frozen=True)
class Address:
    root: str
    api: str
    repo: str
    """`workspace/slug`."""

    @property
    def repo_url(self) -> str:
        return f"{self.root}/{self.repo}"

    @property
    def workspace(self) -> str:
        return self.repo.partition("/")[0]

    @property
    def slug(self) -> str:
        return self.repo.partition("/")[2]


def parse(repo_url: str) -> Address | None:
    """None if it is elsewhere. Raises ValueError with the fix."""
    parts = urlsplit(repo_url)
    if parts.hostname in ("bitbucket.org", "www.bitbucket.org"):
        root, api, path = _SITE, _API, parts.path
    elif parts.hostname == "127.0.0.1" and parts.path.startswith(f"{STAND_IN}/"):
        root = f"{parts.scheme}://{parts.netloc}{STAND_IN}"
        api, path = f"{root}/2.0", parts.path.removeprefix(STAND_IN)
    else:
        return None
    found = _PATH.fullmatch(path)
    if not found or found[1].endswith("/workspace"):  # That is a workspace's own page.
        raise ValueError(
            "repo.url is not a Bitbucket repository. Open the repository and copy its address, "
            f"which looks like {_SITE}/acme/shop."
        )
    return Address(root, api, found[1].lower())
