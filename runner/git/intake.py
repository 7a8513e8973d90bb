"""Taking in what an agent committed. Nothing in it is trusted."""

import re
import tempfile
from collections.abc import Sequence
from hashlib import sha256
from typing import IO

from policies import defuse
from policies.errors import Refused
from policies.sessions import Guarded, Kept
from runner.git.mirror import Mirror

COMMIT_LIMIT = 1000
MESSAGE_LIMIT = 100_000
PATH_LIMIT = 2000
GUARDED_DIFF_LIMIT = 40_000


async def unpack(mirror: Mirror, pack: IO[bytes]) -> None:
    """A pack rather than a bundle, because git does not check the objects in a bundle."""
    done = await mirror.git("index-pack", "--strict", "--stdin", stdin=pack, ok=(0, 1, 128))
    if done.status and re.search("No space left|Out of diskspace|quota exceeded", done.error):
        raise OSError(done.error)
    if done.status:
        raise Refused(f"git does not accept the commits: {done.error[-400:]}")


async def defused(mirror: Mirror, head: str, start: str) -> str:
    """The same history, with messages that cannot close an issue, skip CI or ping anyone."""
    commits = await mirror.commits(head, f"^{start}", "--not", "--remotes")
    if len(commits) > COMMIT_LIMIT:
        raise Refused(f"There are more than {COMMIT_LIMIT} new commits.")
    rewritten: dict[bytes, bytes] = {}
    for commit in commits:
        raw = await _at_most(
            MESSAGE_LIMIT, "A commit message", mirror, "cat-file", "commit", commit
        )
        header, _, message = raw.partition(b"\n\n")
        fields = [line.partition(b" ") for line in header.split(b"\n")]
        lines = [
            b"%s %s" % (name, rewritten.get(value, value))
            for name, _, value in fields
            if name in (b"tree", b"parent", b"author", b"committer")
        ]
        safe = b"\n".join(lines) + b"\n\n" + defuse.plain(message.decode(errors="replace")).encode()
        if safe != raw:
            stored = await mirror.git("hash-object", "-t", "commit", "-w", "--stdin", stdin=safe)
            rewritten[commit.encode()] = stored.text.encode()
    return rewritten.get(head.encode(), head.encode()).decode()


async def describe(
    mirror: Mirror, commit: str, root: str, branch: str, base: str, guarded_paths: Sequence[str]
) -> Kept | None:
    """What these commits would add to the forge, if anything."""
    pushed = await mirror.tip(branch)
    if pushed and await mirror.contains(commit, pushed):
        root = pushed
    if await mirror.contains(root, commit):
        return None
    floor = await mirror.merge_base(commit, base)
    if floor is None:
        raise Refused("The commits have no history in common with the base branch.")
    # What was merged in from the base is not the agent's change.
    before = (await mirror.merge(root, floor)).tree
    paths = (await mirror.diff(before, commit, "--name-only", "-z")).split("\0")[:-1]
    if not paths and (pushed is None or await mirror.contains(root, floor)):
        return None
    patch = "diff-tree", "-r", "--patch", "--text", "--full-index", before, commit, "--"
    what = "The change to CI definitions or other guarded paths"
    raw = await _at_most(GUARDED_DIFF_LIMIT, what, mirror, *patch, *guarded_paths)
    diff = raw.decode(errors="replace").rstrip("\n")
    guarded = Guarded(sha256(diff.encode()).hexdigest(), diff) if diff else None
    return Kept(commit, root, tuple(paths[:PATH_LIMIT]), guarded)


async def _at_most(limit: int, what: str, mirror: Mirror, *args: str) -> bytes:
    """Through a file, since a small pack can hold more than would fit in memory."""
    with tempfile.TemporaryFile(dir=mirror.folder) as output:
        await mirror.git(*args, stdout=output)
        output.seek(0)
        if len(content := output.read(limit + 1)) > limit:
            raise Refused(f"{what} is longer than {limit:,} bytes.")
        return content
