"""What in a commit decides the outcome of `setup`."""

import re
from hashlib import sha256

from runner.git.mirror import Mirror

_LOCK_FILES = (
    r".*[.-]lock(\.\w+|b|file)?|pylock.*\.toml|npm-shrinkwrap\.json|Package\.resolved|go\.sum"
    r"|(.*[.-])?(requirements|constraints).*\.(txt|in)"
    # Where a project keeps no lock file, these stand in for one.
    r"|package\.json|composer\.json|pyproject\.toml|setup\.(py|cfg)|Pipfile|environment\.ya?ml"
    r"|Gemfile|Cargo\.toml|go\.mod|mix\.exs|pom\.xml|.*\.gradle(\.kts)?|.*\.versions\.toml"
    r"|.*\.[cf]sproj|\.tool-versions|\.nvmrc|\.(python|ruby|node)-version|rust-toolchain.*"
)
_INPUT = re.compile(rf"{_LOCK_FILES}|\.gitmodules")
_REQUIREMENTS_FOLDER = re.compile(r"(^|/)requirements/[^/]+\.(txt|in)$")


async def digest(mirror: Mirror, commit: str, setup: str) -> str:
    """Of the lock files at any depth, the submodules' commits, and the files that `setup` names."""
    named = {word.removeprefix("./") for word in re.findall(r"[\w./+@-]+", setup)}
    named |= {"Makefile"} if "make" in named else set()
    found = sha256()
    for entry in (await mirror.git("ls-tree", "-r", "-z", commit)).text.split("\0"):
        path = entry.partition("\t")[2]
        if (
            entry.startswith("160000")
            or path in named
            or _INPUT.fullmatch(path.rpartition("/")[2])
            or _REQUIREMENTS_FOLDER.search(path)
        ):
            found.update(f"{entry}\0".encode())
    return found.hexdigest()
