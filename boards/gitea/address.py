"""Gitea's addresses, as people copy them from the browser."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

_REPO = r"(?P<prefix>.*?)/(?P<owner>[\w.-]+)/(?P<name>[\w.-]+?)"
_BOARD = re.compile(_REPO + r"/(projects/(?P<id>[1-9]\d*)|labels)/?")
_PAGE = re.compile(_REPO + r"(\.git|/(src/(branch|tag|commit)|pulls|issues)(/.*)?)?/?")


@dataclass(frozen=True)
class Address:
    root: str
    """The server, with its sub-path if it has one."""
    repo: str
    """`owner/name`."""
    board_owner: str = ""
    """Empty where the board is on another service."""
    board_repo: str | None = None
    """None for an organisation's board."""
    board_id: int = 0
    """0 where labels stand in for columns."""

    @property
    def repo_url(self) -> str:
        return f"{self.root}/{self.repo}"

    @property
    def board_path(self) -> str:
        return f"/{self.board_owner}/{self.board_repo or '-'}/projects/{self.board_id}"


def parse(board_url: str, repo_url: str | None) -> Address:
    """Raises ValueError with the fix."""
    parts = urlsplit(board_url)
    board = _BOARD.fullmatch(parts.path)
    if not board:
        raise ValueError(
            "board.url is not a board. Open the board and copy its address, which looks like "
            "https://git.example.org/acme/shop/projects/3 or "
            "https://acme.atlassian.net/jira/software/projects/SHOP/boards/3."
        )
    root = f"{parts.scheme}://{parts.netloc.lower()}{board['prefix']}"
    name = None if board["name"] == "-" else board["name"]
    own = f"{board['owner']}/{name}" if name else None
    repo = _repo(repo_url, root) if repo_url else own
    if repo is None:
        raise ValueError("An organisation's board has no repository of its own. Set repo.url.")
    if own and own.lower() != repo.lower():
        raise ValueError(f"The board belongs to {own}, but repo.url names {repo}. Remove repo.url.")
    return Address(root, repo, board["owner"], name, int(board["id"] or 0))


def parse_repo(url: str) -> Address:
    """A repository whose board is elsewhere. Raises ValueError with the fix."""
    parts = urlsplit(url)
    found = _PAGE.fullmatch(parts.path)
    if not found:
        raise ValueError(
            "repo.url is not a repository. Open its front page and copy the address, "
            "which looks like https://git.example.org/acme/shop."
        )
    root = f"{parts.scheme}://{parts.netloc.lower()}{found['prefix']}"
    return Address(root, f"{found['owner']}/{found['name']}")


def _repo(url: str, root: str) -> str:
    parts = urlsplit(url)
    pattern = re.escape(root) + r"/([\w.-]+/[\w.-]+?)(\.git)?(/.*)?"
    if found := re.fullmatch(pattern, f"{parts.scheme}://{parts.netloc.lower()}{parts.path}"):
        return found[1]
    raise ValueError(f"repo.url must be a repository on the board's server: {root}/OWNER/NAME.")
