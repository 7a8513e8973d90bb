"""Proposing an image and a setup command from the files at the top of a repository."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from boards.protocols import Remote
from runner.git.mirror import Mirror

PLAIN_IMAGE = "buildpack-deps:bookworm"
_READ = (".python-version", ".nvmrc", ".node-version", ".ruby-version", "go.mod", "pyproject.toml")
_APT = "apt-get update && apt-get install -y"

Files = Mapping[str, str]
"""By name. Only those that name a version come with their text."""


@dataclass(frozen=True)
class Stack:
    image: str = PLAIN_IMAGE
    setup: str | None = None
    lacking: str = ""
    """A command that gives plain Ubuntu what the image has."""

    @property
    def setup_on_ubuntu(self) -> str | None:
        return " && ".join(filter(None, (self.lacking, self.setup))) or None


async def read_files(remote: Remote, base: str) -> Files:
    with TemporaryDirectory(prefix="cardcrew-init-") as folder:
        mirror = Mirror(Path(folder) / "top.git", remote)
        await mirror.git("init", "--quiet", "--bare", "--template=")
        await mirror.fetch(f"+refs/heads/{base}:refs/top", "--depth=1")
        names = (await mirror.git("ls-tree", "--name-only", "-z", "refs/top")).text.split("\0")
        return {
            name: (await mirror.git("show", f"refs/top:{name}")).text if name in _READ else ""
            for name in names
        }


def propose(files: Files) -> Stack:
    """The first stack gives the image. A front end beside it is installed too."""
    first = next(_back_ends(files), None)
    if "package.json" not in files:
        return first or Stack()
    tool, install = _node(files)
    if first is None:
        version = _version(r"\d+", "22", files.get(".nvmrc"), files.get(".node-version"))
        setup = f"corepack enable && {install}" if tool else install
        return Stack(
            f"node:{version}", setup, f"{_APT} npm" + " && npm install -g corepack" * bool(tool)
        )
    tools = f"{_APT} npm" + (f" && npm install -g {tool}" if tool else "")
    return Stack(first.image, f"{first.setup} && {tools} && {install}", first.lacking)


def _back_ends(files: Files) -> Iterator[Stack]:
    if "composer.json" in files:
        php = "composer php-cli php-curl php-mbstring php-sqlite3 php-xml php-zip"
        yield Stack(PLAIN_IMAGE, f"{_APT} {php} && composer install --no-interaction")
    if "go.mod" in files:
        version = _version(r"(?m)(?<=^go )\d+\.\d+", "1", files["go.mod"])
        yield Stack(f"golang:{version}", "go mod download", f"{_APT} golang")
    if "Cargo.toml" in files:
        yield Stack("rust:1", "cargo fetch", f"{_APT} cargo")
    if "Gemfile" in files:
        version = _version(r"\d+\.\d+", "3", files.get(".ruby-version"))
        yield Stack(f"ruby:{version}", "bundle install", f"{_APT} ruby-bundler ruby-dev make g++")
    if "pom.xml" in files:
        yield Stack(
            "maven:3-eclipse-temurin-21",
            "mvn --batch-mode dependency:go-offline",
            f"{_APT} maven default-jdk-headless",
        )
    if "gradlew" in files:
        yield Stack(
            "eclipse-temurin:21",
            "./gradlew --no-daemon dependencies",
            f"{_APT} default-jdk-headless",
        )
    if install := _python(files):
        version = _version(r"3\.\d+", "3.12", files.get(".python-version"))
        pip = f"{_APT} python3-pip python-is-python3 && export PIP_BREAK_SYSTEM_PACKAGES=1"
        yield Stack(f"python:{version}", install, pip)


def _python(files: Files) -> str | None:
    if "uv.lock" in files:
        return "pip install uv && uv sync --frozen"
    if "poetry.lock" in files:
        return "pip install poetry && POETRY_VIRTUALENVS_CREATE=false poetry install"
    if lists := sorted(name for name in files if re.fullmatch(r"requirements[\w.-]*\.txt", name)):
        return "pip install " + " ".join(f"-r {name}" for name in lists)
    if "setup.py" in files or re.search(r"(?m)^\[project\]", files.get("pyproject.toml", "")):
        extras = re.findall(r"(?m)^(dev|tests?) *= *\[", files.get("pyproject.toml", ""))
        return f"pip install -e '.[{','.join(extras)}]'" if extras else "pip install -e ."
    return None


def _node(files: Files) -> tuple[str | None, str]:
    """The package manager, unless it is npm, and its command."""
    if "pnpm-lock.yaml" in files:
        return "pnpm", "pnpm install --frozen-lockfile"
    if "yarn.lock" in files:
        return "yarn", "yarn install"
    return None, "npm ci" if "package-lock.json" in files else "npm install --no-package-lock"


def _version(pattern: str, default: str, *texts: str | None) -> str:
    found = re.search(pattern, "\n".join(filter(None, texts)), re.ASCII)
    return found[0] if found else default
