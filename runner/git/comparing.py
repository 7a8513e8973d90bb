"""What git says about a pull request: is it behind, does it conflict, is it what was approved?"""

import re
from collections.abc import Iterable
from contextlib import suppress

from policies.errors import Unavailable
from policies.pulls import PullFacts, Pushed, Review, Size, Verdict
from runner.git.intake import PATH_LIMIT
from runner.git.mirror import Mirror

DIFFERENCE_LIMIT = 3000


async def assess(
    mirror: Mirror,
    facts: PullFacts,
    cut: str | None,
    mended: Iterable[tuple[str, str]],
    shown: Iterable[str] = (),
) -> PullFacts:
    """Fill in git's part of the facts. `cut` is set while the branch is built on another.

    `shown` are commits that the head may be a clean update of.
    """
    head, tip = facts.pull.head, facts.tip
    await mirror.obtain(head, tip)
    floor = await mirror.merge_base(head, tip)
    behind = floor != tip
    latest = {(review.who, bool(review.via)): review for review in facts.pull.reviews}.values()
    verdicts = []
    for review in facts.pull.reviews:
        difference: str | None = ""
        if review.approves and review in latest and not await _base_dropped(mirror, review, tip):
            # An approval of a stacked branch covers its own part only.
            approved, own = review.commit, review.cut if review.cut != cut else None
            for before, after in mended:
                if await _difference(mirror, approved, before, tip, own) is None:
                    approved = after
            difference = await _difference(mirror, approved, head, tip, own)
            if difference is None:
                difference = await _undone(mirror, review, tip)
        verdicts.append(Verdict(review, difference))
    stat = await mirror.diff(floor, head, "--numstat", "-z") if floor else ""
    files = [line.split("\t", 2) for line in stat.split("\0")[:-1]]
    added, removed = (sum(int(file[n]) for file in files if file[n] != "-") for n in (0, 1))
    same = {
        commit
        for commit in set(shown)
        if commit == head or await _difference(mirror, commit, head, tip) is None
    }
    return facts.but(
        paths=frozenset(path for _, _, path in files[:PATH_LIMIT]),
        size=Size(len(files), added, removed),
        updates=frozenset(same),
        behind=behind,
        empty=floor == head,
        conflicts=(await mirror.merge(tip, head)).conflicts if behind else (),
        verdicts=tuple(verdicts),
    )


async def advance(mirror: Mirror, old: str, new: str) -> frozenset[str] | None:
    """The paths that changed as the base went on. None if it did not simply go on."""
    await mirror.obtain(new)
    if not (await mirror.has(old) and await mirror.contains(new, old)):
        return None
    return frozenset((await mirror.diff(old, new, "--name-only", "-z")).split("\0"))


def is_only_overtaken(facts: PullFacts, changed: frozenset[str] | None) -> bool:
    """Whether a change of these paths on the base does no more than leave it behind.

    This overlooks such things as a renamed folder, so it never holds for one that is approved.
    """
    approved = any(review.approves for review in facts.pull.reviews)
    plain = 0 < facts.size.files == len(facts.paths) and not (facts.conflicts or approved)
    return plain and changed is not None and changed.isdisjoint(facts.paths)


async def alters(mirror: Mirror, push: Pushed, tip: str) -> bool:
    """Whether it did more than update the branch, by a clean merge or rebase."""
    return await _difference(mirror, push.before, push.after, tip) is not None


async def _base_dropped(mirror: Mirror, review: Review, tip: str) -> bool:
    """Whether the base was rewound. The branch still has what it dropped, unreviewed."""
    if review.tip == tip:
        return False
    if not await _available(mirror, review.commit, review.tip):
        return True
    floor = await mirror.merge_base(review.commit, review.tip)
    return floor is None or not await mirror.contains(tip, floor)


async def _undone(mirror: Mirror, review: Review, tip: str) -> str | None:
    """What it would lack, because the base has since taken some of its commits and undone them."""
    if review.tip == tip:
        return None
    then, now = [await mirror.merge_base(review.commit, each) for each in (review.tip, tip)]
    if then == now or now == review.cut:
        return None
    whole = await mirror.merge(tip, review.commit, since=review.cut or then)
    rest = await mirror.merge(tip, review.commit)
    if whole.conflicts or rest.conflicts or whole.tree == rest.tree:
        return None
    return (await mirror.diff(whole.tree, rest.tree, "--patch"))[:DIFFERENCE_LIMIT]


async def _difference(
    mirror: Mirror, old: str, head: str, tip: str, cut: str | None = None
) -> str | None:
    """None if the head is the old commit's change, merged cleanly with the head's own merge base.

    No other commit of the base will do: a head that silently reverts the base would pass.
    """
    floor = await mirror.merge_base(head, tip) if await _available(mirror, old, head) else None
    if floor is None:
        return ""
    since = cut if cut and not await mirror.contains(floor, cut) else None
    expected = await mirror.merge(floor, old, since=since)
    if not expected.conflicts and expected.tree == await mirror.tree(head):
        return None
    return (await mirror.diff(expected.tree, head, "--patch"))[:DIFFERENCE_LIMIT]


async def _available(mirror: Mirror, *commits: str) -> bool:
    for commit in commits:
        if not re.fullmatch(r"[0-9a-f]{40,64}", commit):  # A reviewer can name any text.
            return False
        if not await mirror.has(commit):
            with suppress(
                Unavailable
            ):  # It was force-pushed away, and the forge may have pruned it.
                await mirror.fetch(commit)
            if not await mirror.has(commit):
                return False
    return True
