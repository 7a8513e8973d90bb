"""What in a commit decides the outcome of `setup`."""

import re
from hashlib import sha256

from runner.git.mirror import Mirror

_LOCK_FILES = (
    r".*\.lock(b|file)?|.*[.-]lock\.(json|ya?ml|toml|hcl)|pylock.*\.toml|npm-shrinkwrap\.json"
    r"|Package\.resolved|go\.sum|(.*[.-])?(requirements|constraints).*\.(txt|in)"
    # Where a project keeps no lock file, these stand in for one.
    r"|package\.json|composer\.json|pyproject\.toml|setup\.(py|cfg)|Pipfile|environment\.ya?ml"
    r"|Gemfile|Cargo\.toml|go\.mod|mix\.exs|pom\.xml|.*\.gradle(\.kts)?|.*\.versions\.toml"
    r"|.*\.[cf]sproj|\.tool-versions|\.nvmrc|\.(python|ruby|node)-version|rust-toolchain.*"
)
_INPUT = re.compile(rf"{_LOCK_FILES}|\.gitmodules")
_REQUIREMENTS_FOLDER = re.compile(r"(^|/)requirements/[^/]+\.(txt|in)$")


class Inputs:
    """The lock files at any depth, the submodules' commits, and the files that `setup` names."""

    def __init__(self, mirror: Mirror, setup: str) -> None:
        self._mirror, self._last = mirror, ("", "")
        self._named = {word.removeprefix("./") for word in re.findall(r"[\w./+@-]+", setup)}
        self._named |= {"Makefile"} if "make" in self._named else set()

    async def digest(self, commit: str) -> str:
        if self._last[0] != commit:
            tree = (await self._mirror.git("ls-tree", "-r", "-z", commit)).text.split("\0")
            listed = "\0".join(filter(self._counts, tree))
            self._last = commit, sha256(listed.encode()).hexdigest()
        return self._last[1]

    def _counts(self, entry: str) -> bool:
        path = entry.partition("\t")[2]
        return bool(
            entry.startswith("160000")
            or path in self._named
            or _INPUT.fullmatch(path.rpartition("/")[2])
            or _REQUIREMENTS_FOLDER.search(path)
        )
