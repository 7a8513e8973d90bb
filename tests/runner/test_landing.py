"""Building and landing batches, on real repositories."""

import pytest

from policies.pulls import Member, MergeMethod, PullFacts, PullRequest, Review
from policies.sessions import Failed
from policies.writes import BuildBatch, Clashed, Land
from runner.git import landing
from runner.git.comparing import assess
from tests.rigs.values import NOW

pytestmark = pytest.mark.anyio


async def build(scene, *members):
    scene.sh("git push -q --all origin")
    return await landing.build(scene.mirror, BuildBatch("batch", scene.base, members, NOW))


@pytest.fixture
def sly(scene):
    """Two heads. The second has taken in the first's first commit, and undone it."""
    guard = scene.sh("add guard 1")
    first = scene.sh("add endpoint 1")
    second = scene.sh(
        f"git checkout -qb other main; add b 1; git merge -q --no-edit {guard}\n"
        f"git revert --no-edit {guard} >/dev/null"
    )
    return scene, Member("1", first), Member("2", second)


async def test_member_cannot_undo_another_by_sharing_its_commits(sly):
    scene, first, second = sly

    assert await build(scene, first, second) == Clashed((("2", "1"),))
    assert await build(scene, second, first) == Clashed((("1", "2"),))


async def test_approval_lapses_once_the_base_has_undone_a_part_of_it(sly):
    scene, first, second = sly
    scene.sh("git push -q origin work other:main")
    review = Review("r", "ann", True, first.head, "main", NOW, tip=scene.base)
    pull = PullRequest("1", "", "work", first.head, "main", reviews=(review,))

    facts = await assess(scene.mirror, PullFacts(pull, NOW, second.head), None, ())

    assert "guard" in facts.verdicts[0].difference


async def test_stack_that_rewrites_its_foundation_is_one_batch(scene):
    below = scene.sh("add b 1")
    above = scene.sh("git checkout -qb above; add b 2")

    built = await build(scene, Member("1", below), Member("2", above, cut=below))

    assert await scene.mirror.read(built.ref, "b") == "2"


async def test_only_the_tested_tree_lands_also_after_a_part_of_it_has(scene):
    first = Member("1", scene.sh("add b 1"))
    second = Member("2", scene.sh("git checkout -qb other main; add c 1"))
    tested, tip = (await build(scene, second, first)).ref, (await build(scene, first)).ref
    land = Land((second,), tip, tested, MergeMethod.MERGE, frozenset(), by_push=True)

    (commit,) = await landing.plan(scene.mirror, land, NOW)

    assert await scene.mirror.tree(commit) == await scene.mirror.tree(tested)
    assert await scene.mirror.contains(commit, tip)
    assert isinstance(await landing.plan(scene.mirror, land.but(tip=scene.base), NOW), Failed)
