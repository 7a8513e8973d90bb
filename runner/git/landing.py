"""Building a batch, and moving the base to it."""

from collections.abc import Sequence
from datetime import datetime

from policies import defuse
from policies.errors import Refused
from policies.pulls import Member, MergeMethod
from policies.sessions import Cause, Failed
from policies.writes import BuildBatch, Clashed, Done, Land, Receipt
from runner.git.mirror import Merge, Mirror


async def build(mirror: Mirror, batch: BuildBatch) -> Receipt:
    """The same write always gives the same commit."""
    await mirror.obtain(batch.tip, *(member.head for member in batch.members))
    commits, clashes = await _merged(mirror, batch.tip, batch.members, batch.at)
    if clashes:
        return Clashed(tuple(clashes))
    if not commits:
        tree, message = await mirror.tree(batch.tip), "Test the base alone\n"
        commits = [await mirror.commit(tree, [batch.tip], message, at=batch.at)]
    await mirror.keep(batch.name, commits[-1])
    return Done(commits[-1])


async def plan(mirror: Mirror, land: Land, at: datetime) -> list[str] | Failed:
    """One commit for each member, from the tip to the very tree that was tested."""
    await mirror.obtain(land.tip, land.tested)
    count = len(land.members)
    if land.tested == land.members[0].head and await mirror.contains(land.tested, land.tip):
        commits = [land.tested]
    elif await mirror.resolve(f"{land.tested}~{count}") == land.tip and await _holds(mirror, land):
        commits = await mirror.commits("--first-parent", f"{land.tip}..{land.tested}")
    else:  # It was built before some of its members landed.
        commits, _ = await _merged(mirror, land.tip, land.members, at)
    if len(commits) != count or await mirror.tree(commits[-1]) != await mirror.tree(land.tested):
        return Failed(Cause.DIVERGED)
    if land.method is MergeMethod.SQUASH:
        return await _squashed(mirror, land, commits, at)
    return commits


async def revert(
    mirror: Mirror, tip: str, changes: Sequence[tuple[str, str]], message: str, at: datetime
) -> str:
    await mirror.obtain(tip)
    commit = tip
    for before, after in reversed(changes):
        merge = await mirror.merge(commit, before, since=after)
        if merge.conflicts:
            raise Refused(f"Later work has changed {', '.join(merge.conflicts[:10])}.")
        commit = await mirror.commit(merge.tree, [tip], f"{message}\n", at=at)
    return commit


async def _holds(mirror: Mirror, land: Land) -> bool:
    """Whether the tested commit merges exactly these heads, in this order."""
    merges = (f"{land.tested}~{n}^2" for n in reversed(range(len(land.members))))
    said = await mirror.git("rev-parse", *merges, ok=(0, 128))
    return said.text.split() == [member.head for member in land.members]


async def _merged(
    mirror: Mirror, tip: str, members: Sequence[Member], at: datetime
) -> tuple[list[str], list[tuple[str, str]]]:
    """A merge commit for each member that goes in cleanly, and who conflicts with whom."""
    commits, clashes, taken = [tip], [], list[Member]()
    for member in members:
        merge = await mirror.merge(commits[-1], member.head)
        if merge.conflicts or not await _adds_its_own(mirror, tip, commits[-1], member, merge):
            rivals = [m for m in taken if (await mirror.merge(m.head, member.head)).conflicts]
            clashes += [(member.pull, rival.pull) for rival in rivals or taken or [member]]
            continue
        # No title goes in: it could close an issue, or tell CI to skip.
        message = f"Merge pull request #{member.pull}\n"
        commits.append(await mirror.commit(merge.tree, [commits[-1], member.head], message, at=at))
        taken.append(member)
    return commits[1:], clashes


async def _adds_its_own(mirror: Mirror, tip: str, onto: str, member: Member, merge: Merge) -> bool:
    """Its approval was judged against the tip. By sharing commits with another member, and
    reverting them, it could still undo that member's work."""
    shared = await mirror.merge_bases(onto, member.head)
    floor = await mirror.merge_base(tip, member.head)
    if onto == tip or shared == [floor]:
        return True
    stacked = member.cut and await mirror.contains(onto, member.cut)
    return merge == await mirror.merge(onto, member.head, since=member.cut if stacked else floor)


async def _squashed(mirror: Mirror, land: Land, merges: Sequence[str], at: datetime) -> list[str]:
    commits = [land.tip]
    for member, merge in zip(land.members, merges, strict=True):
        own = await mirror.commits("--no-merges", member.head, f"^{land.tip}")
        authors = [await mirror.author(commit) for commit in own[-50:] or [member.head]]
        first, *others = dict.fromkeys((each["NAME"], each["EMAIL"]) for each in authors)
        message = f"{defuse.plain(' '.join(member.title.split()))} (#{member.pull})\n\n"
        message += "".join(f"Co-authored-by: {name} <{email}>\n" for name, email in others)
        author = {"NAME": first[0], "EMAIL": first[1]}
        tree = await mirror.tree(merge)
        commits.append(await mirror.commit(tree, commits[-1:], message.strip() + "\n", author, at))
    return commits[1:]
