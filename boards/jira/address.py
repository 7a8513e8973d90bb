"""A Jira board's address, as people copy it from the browser."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qs, urlsplit

REALM = "jira"
"""What its logins begin with, as in `jira:ann`."""

_CLOUD = re.compile(r"/jira/(?:software/(?:c/)?projects|people)/([^/]+)/boards/(\d+)(?:/.*)?")
_CLASSIC = re.compile(r"(.*)/secure/RapidBoard\.jspa")


@dataclass(frozen=True)
class Address:
    site: str
    """Where people's browsers go, with its sub-path if it has one."""
    board: int
    cloud: bool
    project: str = ""
    """The project's key, if the address holds it."""


def parse(url: str) -> Address | None:
    """None if it is not Jira's. Raises ValueError, with the fix, for a page that is no board."""
    parts = urlsplit(url)
    host, query = f"{parts.scheme}://{parts.netloc.lower()}", parse_qs(parts.query)
    if found := _CLOUD.fullmatch(parts.path):
        return Address(host, int(found[2]), True, found[1] if "/projects/" in parts.path else "")
    found, board = _CLASSIC.fullmatch(parts.path), query.get("rapidView", [""])[0]
    hosted = host.endswith(".atlassian.net")
    if found and board.isdecimal():
        return Address(host + found[1], int(board), hosted, query.get("projectKey", [""])[0])
    if found or hosted or re.search(r"/browse/\w+-\d+$", parts.path):
        raise ValueError(
            "board.url is a page of Jira, but not of a Scrum or Kanban board. Open the board and "
            "copy its address, which holds /boards/NUMBER or rapidView=NUMBER."
        )
    return None
