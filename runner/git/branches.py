"""Changing the worker's own branches. Each step is safe to repeat, and loses nobody's commits."""

import mmap
import tempfile
from collections.abc import Mapping

from policies import defuse
from policies.errors import Refused, Unavailable
from policies.pulls import Fork
from policies.sessions import Cause, Failed, Kept
from policies.writes import Amend, Amended, Done, Obsolete, Rebase, Receipt, Replace, UpdateBranch
from runner.git import intake, lfs
from runner.git.mirror import Mirror

UNPACKED_LIMIT = 2**30


async def publish(
    mirror: Mirror, branch: str, kept: Kept, base: str, secrets: Mapping[str, str]
) -> Receipt:
    await mirror.fetch()
    tip = await mirror.tip(branch)
    if tip and await mirror.contains(tip, kept.commit):
        return Done(tip)
    if flaw := await _cleared(mirror, kept, base, secrets):
        return flaw
    commit = kept.commit
    if tip and not await mirror.contains(commit, tip):
        # People pushed meanwhile, or one side rewrote history. Either way the branch only grows.
        merge = await mirror.merge(tip, commit, since=kept.root)
        if merge.conflicts:
            return Failed(Cause.DIVERGED, "\n".join(merge.conflicts))
        both_grew = all([await mirror.contains(side, kept.root) for side in (tip, commit)])
        other = commit if both_grew else await mirror.merge_base(commit, f"origin/{base}")
        parents = [tip, other] if other and not await mirror.contains(tip, other) else [tip]
        if parents == [tip] and merge.tree == await mirror.tree(tip):
            return Done(tip)
        commit = await mirror.commit(merge.tree, parents, f"Add the agent's work to {branch}\n")
    if not await mirror.push(branch, commit, expected=tip):
        raise Unavailable(f"{branch} moved during the push.")
    return Done(commit)


async def replace(mirror: Mirror, write: Replace, base: str, secrets: Mapping[str, str]) -> Receipt:
    if flaw := await _cleared(mirror, write.kept, base, secrets, write.fork):
        return flaw
    done = await mirror.push(write.branch, write.kept.commit, write.expected, write.fork)
    return Done(write.kept.commit) if done else Obsolete()


async def update(mirror: Mirror, write: UpdateBranch) -> Receipt:
    head, tip = write.head, write.tip
    merge = await mirror.merge(tip, head)
    if merge.conflicts or await mirror.contains(head, tip):
        return Obsolete()
    # The base is the first parent, so that a fast-forward leaves its own line of history straight.
    commit = await mirror.commit(merge.tree, [tip, head], f"Merge pull request #{write.pull}\n")
    return Done(commit) if await mirror.push(write.branch, commit, head, write.fork) else Obsolete()


async def replay(mirror: Mirror, branch: str, head: str, cut: str, base: str) -> Receipt:
    await mirror.fetch()
    onto = await mirror.tip(base)
    if onto is None or await mirror.tip(branch) != head:
        return Obsolete()
    if await mirror.contains(onto, cut) or not await mirror.contains(head, cut):
        return Done(head)
    commit = await _rebased(mirror, head, onto, cut)
    return Done(commit) if await mirror.push(branch, commit, expected=head) else Obsolete()


async def rebase(mirror: Mirror, write: Rebase) -> Receipt:
    commit = await _rebased(mirror, write.head, write.tip)
    await mirror.keep(write.workspace, commit)
    return Done(commit)


async def amend(mirror: Mirror, write: Amend) -> Receipt:
    commit = write.kept.commit
    if write.floor:
        lines = "".join(f"- {defuse.plain(' '.join(fix.split()))}\n" for fix in write.fixes)
        tree, message = await mirror.tree(commit), f"Address the review\n\n{lines}"
        commit = await mirror.commit(tree, [write.floor], message)
    await mirror.keep(write.workspace, commit)
    shown = ("show", "--format=", "--remerge-diff", "--no-ext-diff", "--no-textconv", commit)
    return Amended(commit, (await mirror.git(*shown)).text[: intake.GUARDED_DIFF_LIMIT])


async def _rebased(mirror: Mirror, head: str, onto: str, cut: str | None = None) -> str:
    """Each commit keeps its author and its message."""
    whole = await mirror.merge(onto, head, since=cut)
    for commit in await mirror.commits("--no-merges", head, f"^{cut or onto}", f"^{onto}"):
        merge = await mirror.merge(onto, commit, since=await mirror.resolve(f"{commit}^"))
        if merge.conflicts:
            raise Refused("The commits do not apply cleanly to the base.")
        message, author = await mirror.message(commit), await mirror.author(commit)
        onto = await mirror.commit(merge.tree, [onto], message + "\n", author)
    if whole.conflicts or whole.tree != await mirror.tree(onto):
        raise Refused("Replaying the commits would lose what a merge among them resolved.")
    return onto


async def _cleared(
    mirror: Mirror, kept: Kept, base: str, secrets: Mapping[str, str], fork: Fork | None = None
) -> Failed | None:
    """Upload what the commits point to, unless they must not leave the host."""
    flaw = await _flaw(mirror, kept, secrets)
    return flaw or await lfs.publish(mirror, kept, base, secrets, fork)


async def _flaw(mirror: Mirror, kept: Kept, secrets: Mapping[str, str]) -> Failed | None:
    """Why these commits must not leave the host. Every new object counts, not only the last."""
    new = (kept.commit, "--not", "--remotes")
    objects = (await mirror.git("rev-list", "--objects", "--no-object-names", *new)).raw
    sizes = await mirror.git("cat-file", "--batch-check=%(objectsize)", stdin=objects)
    if sum(map(int, sizes.text.split())) > UNPACKED_LIMIT:
        return Failed(Cause.UNUSABLE_WORK, f"The new files exceed {UNPACKED_LIMIT // 2**30} GiB.")
    if objects:
        with tempfile.TemporaryFile(dir=mirror.folder) as dump:
            await mirror.git("cat-file", "--batch", stdin=objects, stdout=dump)
            with mmap.mmap(dump.fileno(), 0, access=mmap.ACCESS_READ) as content:
                found = [
                    name for name, value in secrets.items() if content.find(value.encode()) >= 0
                ]
        if found:
            return Failed(Cause.SECRET, ", ".join(found))
    if await mirror.commits("--merges", *new):
        marked = await mirror.diff(kept.root, kept.commit, "--name-only", "-z", "-G^<<<<<<< ")
        if paths := [path for path in marked.split("\0") if path in kept.paths]:
            return Failed(Cause.UNUSABLE_WORK, f"Conflict markers are left in {', '.join(paths)}.")
    return None
