"""What git says about a pull request: is it behind, does it conflict, is it what was approved?"""

from collections.abc import Iterable
from contextlib import suppress

from policies.errors import Unavailable
from policies.pulls import PullFacts, Review, Verdict
from runner.git.mirror import Mirror

DIFFERENCE_LIMIT = 3000


async def assess(
    mirror: Mirror, facts: PullFacts, cut: str | None, mended: Iterable[tuple[str, str]]
) -> PullFacts:
    """Fill in git's part of the facts. `cut` is set while the branch is built on another."""
    head, tip = facts.pull.head, facts.tip
    await mirror.obtain(head, tip)
    behind = not await mirror.contains(head, tip)
    latest = {review.who: review for review in facts.pull.reviews}.values()
    verdicts = []
    for review in facts.pull.reviews:
        difference: str | None = ""
        if review.approves and review in latest:
            carried = review if review.cut != cut else review.but(cut=None)
            for before, after in mended:
                if await _difference(mirror, carried, before, tip) is None:
                    carried = carried.but(commit=after)
            difference = await _difference(mirror, carried, head, tip)
        verdicts.append(Verdict(review, difference))
    return facts.but(
        behind=behind,
        empty=head == tip or (behind and await mirror.contains(tip, head)),
        conflicts=(await mirror.merge(tip, head)).conflicts if behind else (),
        verdicts=tuple(verdicts),
    )


async def _difference(mirror: Mirror, approval: Review, head: str, tip: str) -> str | None:
    """None if the head is the approved change, merged cleanly with the head's own merge base.

    No other commit of the base will do: a head that silently reverts the base would pass.
    """
    if approval.commit and not await mirror.has(approval.commit):
        with suppress(Unavailable):  # It was force-pushed away, and the forge may have pruned it.
            await mirror.fetch(approval.commit)
    floor = await mirror.merge_base(head, tip)
    if floor is None or not await mirror.has(approval.commit):
        return ""
    # An approval of a stacked branch covers its own part only, unless the rest has landed.
    cut = approval.cut if approval.cut and not await mirror.contains(floor, approval.cut) else None
    expected = await mirror.merge(floor, approval.commit, since=cut)
    if not expected.conflicts and expected.tree == await mirror.tree(head):
        return None
    return (await mirror.diff(expected.tree, head, "--patch"))[:DIFFERENCE_LIMIT]
