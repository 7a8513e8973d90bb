"""Fetching, pushing, and merging without a working tree."""

import asyncio
import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from boards.protocols import Remote
from policies.errors import Refused, Unavailable
from policies.pulls import Fork
from runner.git.program import TIMEOUT_SECONDS, check_version, git

# A ref that cannot be locked has moved in the last instant, perhaps by this very push.
_PASSING_TROUBLE = re.compile(
    r"internal|unpack|no space|failed to|unable to|cannot lock ref", re.IGNORECASE
)


@dataclass(frozen=True)
class Merge:
    tree: str
    conflicts: tuple[str, ...] = ()


class Mirror:
    def __init__(self, folder: Path, remote: Remote) -> None:
        self.folder, self.remote = folder, remote
        self.git = partial(git, folder)
        self._fetching = asyncio.Lock()

    async def open(self) -> None:
        await check_version(self.folder)
        for lock in list(self.folder.rglob("*.lock")):  # Of a git that died with the last worker.
            lock.unlink(missing_ok=True)
        await self.git("init", "--quiet", "--bare", "--template=")
        await self.git("config", "core.fsync", "committed")  # Kept work must outlast a power cut.
        # Else trial merges pile up as loose files, which git's gc can neither drop yet nor pack.
        await self.git("config", "gc.cruftPacks", "true")
        await self.fetch()

    async def fetch(self, refspec: str = "+refs/heads/*:refs/remotes/origin/*", *more: str) -> None:
        options = ("--quiet", "--prune", "--no-tags", "--no-write-fetch-head", *more)
        async with self._fetching:
            try:
                await self.git(
                    "fetch",
                    *options,
                    "--",
                    self.remote.url,
                    refspec,
                    env=self._online(self.remote.url),
                )
            except Unavailable:
                for lock in self.folder.rglob("*.lock"):  # Left by a git that died with the host.
                    if time.time() - lock.stat().st_mtime > TIMEOUT_SECONDS:
                        lock.unlink(missing_ok=True)
                raise

    async def fetch_fork(self, fork: Fork, branch: str) -> None:
        options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--", fork.url)
        await self.git("fetch", *options, f"refs/heads/{branch}", env=self._online(fork.url))

    async def has(self, commit: str) -> bool:
        return await self.resolve(commit) is not None

    async def obtain(self, *commits: str) -> None:
        """Fetch only if one of these is not here yet."""
        for commit in commits:
            if not await self.has(commit):
                await self.fetch()
                if not await self.has(commit):
                    await self.fetch(commit)

    async def resolve(self, name: str) -> str | None:
        args = ("--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
        return (await self.git("rev-parse", *args, ok=(0, 1))).text or None

    async def tip(self, branch: str) -> str | None:
        """As of the last fetch."""
        return await self.resolve(f"refs/remotes/origin/{branch}")

    async def push(
        self, branch: str, commit: str | None, expected: str | None, fork: Fork | None = None
    ) -> bool:
        """Set or delete a branch, if it still stands at `expected`. Tells whether it did."""
        ref = f"refs/heads/{branch}"
        return await self._push(ref, commit, f"--force-with-lease={ref}:{expected or ''}", fork)

    async def set_ref(self, ref: str, commit: str | None) -> None:
        await self._push(ref, commit, "--force", None)

    async def _push(self, ref: str, commit: str | None, force: str, fork: Fork | None) -> bool:
        url, branch = fork.url if fork else self.remote.url, ref.removeprefix("refs/heads/")
        args = ("--porcelain", force, "--", url, f"{commit or ''}:{ref}")
        done = await self.git("push", *args, env=self._online(url), ok=(0, 1))
        if done.status == 0 or "(stale info)" in done.text:
            return done.status == 0
        said = " ".join(done.error.replace("remote:", "").split())[:400]
        cause = (done.error.partition("error: failed to push")[0] + done.text).replace(branch, "")
        rejected = "[remote rejected]" in cause or "HTTP 413" in cause
        if rejected and not _PASSING_TROUBLE.search(cause.replace(url, "")):
            raise Refused(f"The forge refused the push to {branch}: {said}")
        raise Unavailable(f"git push failed: {said}")

    async def tree(self, commit: str) -> str:
        return (await self.git("rev-parse", f"{commit}^{{tree}}")).text

    async def contains(self, commit: str, ancestor: str) -> bool:
        return not (
            await self.git("merge-base", "--is-ancestor", ancestor, commit, ok=(0, 1))
        ).status

    async def merge_base(self, one: str, other: str) -> str | None:
        return (await self.git("merge-base", one, other, ok=(0, 1))).text or None

    async def merge_bases(self, one: str, other: str) -> list[str]:
        return (await self.git("merge-base", "--all", one, other, ok=(0, 1))).text.split()

    async def merge(self, ours: str, theirs: str, since: str | None = None) -> Merge:
        """With `since`, only what changed between it and `theirs` is brought over."""
        if since:
            # Before git 2.40 a merge base cannot be named, only implied by two children of it.
            ours, theirs = [
                await self.commit(await self.tree(side), [since], "") for side in (ours, theirs)
            ]
        options = (
            "--write-tree",
            "--name-only",
            "--no-messages",
            "-z",
            "--allow-unrelated-histories",
        )
        done = await self.git("merge-tree", *options, ours, theirs, ok=(0, 1))
        tree, *paths = done.text.rstrip("\0").split("\0")
        if not tree:
            raise Unavailable(f"git merge-tree failed: {done.error}")
        # Some conflicts, such as those of a renamed folder, name no file.
        return Merge(tree, tuple(dict.fromkeys(paths or ["."])) if done.status else ())

    async def commit(
        self,
        tree: str,
        parents: Iterable[str],
        message: str,
        author: Mapping[str, str] | None = None,
        at: datetime | None = None,
    ) -> str:
        bot = {"NAME": self.remote.name, "EMAIL": self.remote.email}
        bot |= {"DATE": f"{int(at.timestamp())} +0000"} if at else {}
        env = {f"GIT_{role}_{k}": v for role in ("AUTHOR", "COMMITTER") for k, v in bot.items()}
        env |= {f"GIT_AUTHOR_{key}": value for key, value in (author or {}).items()}
        args = (word for parent in parents for word in ("-p", parent))
        return (await self.git("commit-tree", tree, *args, stdin=message.encode(), env=env)).text

    async def author(self, commit: str) -> dict[str, str]:
        """As `commit` takes it."""
        shown = await self.git("show", "--no-patch", "--format=%an%x00%ae%x00%aI", commit)
        return dict(zip(("NAME", "EMAIL", "DATE"), shown.text.split("\0"), strict=True))

    async def message(self, commit: str) -> str:
        return (await self.git("show", "--no-patch", "--format=%B", commit)).text

    async def commits(self, *revisions: str) -> list[str]:
        """Parents before children."""
        return (await self.git("rev-list", "--reverse", "--topo-order", *revisions)).text.split()

    async def diff(self, old: str, new: str, *options: str, paths: Iterable[str] = ()) -> str:
        return (await self.git("diff-tree", "-r", *options, old, new, "--", *paths)).text

    async def read(self, commit: str, path: str) -> str | None:
        request = f"{commit}:{path}\n".encode()
        found = await self.git("cat-file", "--batch", "--follow-symlinks", stdin=request)
        header, _, content = found.text.partition("\n")
        return content if " blob " in header else None

    async def keep(self, name: str, commit: str | None) -> None:
        """Save a commit from garbage collection, or stop saving it."""
        ref = f"refs/kept/{name}"
        await self.git("update-ref", *((ref, commit) if commit else ("-d", ref)))

    def _online(self, url: str) -> dict[str, str]:
        """In the environment, so that the token is in no process list, URL or file."""
        if urlsplit(url)[:2] != urlsplit(self.remote.url)[:2]:
            raise Refused(f"{url} is not on the forge.")
        settings = {
            f"http.{url}.extraHeader": f"Authorization: {self.remote.authorization}",
            "http.followRedirects": "false" if self.remote.authorization else "initial",
            "http.lowSpeedLimit": "1",
            "http.lowSpeedTime": "120",
        }
        env = {"GIT_CONFIG_COUNT": str(len(settings))}
        for n, (key, value) in enumerate(settings.items()):
            env |= {f"GIT_CONFIG_KEY_{n}": key, f"GIT_CONFIG_VALUE_{n}": value}
        return env
