"""The mirror's work, on real repositories."""

import pytest

from policies.errors import Refused
from policies.sessions import Cause, Failed
from policies.writes import Done, Obsolete, UpdateBranch
from runner.git import branches

pytestmark = pytest.mark.anyio


async def test_malformed_commit_and_unrelated_history_are_refused(scene):
    text = "printf 'tree %s\\nauthor x\\n\\nm' $(git write-tree)"
    bad = f"{text} | git hash-object -wt commit --literally --stdin"
    with pytest.raises(Refused, match="does not accept"):
        await scene.take(f"git update-ref HEAD $({bad})")
    with pytest.raises(Refused, match="no history in common"):
        await scene.take("git checkout -q --orphan other; add b 1")


async def test_only_messages_that_would_act_are_rewritten(scene):
    harmless = scene.sh("add b 1")

    kept = await scene.take("add c 1 'Fixes #1'; add d 1")

    log = await scene.mirror.git("log", "--format=%s", f"{harmless}..{kept.commit}")
    assert log.text == "Add d\nFixes issue #1"
    assert kept.paths == ("b", "c", "d")


async def test_agent_that_rewrites_pushed_history_only_adds_to_the_branch(scene):
    pushed = scene.sh("add b 1; git push -q origin work")
    kept = await scene.take("git reset -q --hard main; add b 2", root=pushed)

    first, again = await scene.publish(kept), await scene.publish(kept)

    assert first == again == Done(await scene.mirror.tip("work"))
    assert await scene.mirror.contains(first.ref, pushed)
    assert await scene.mirror.read(first.ref, "b") == "2"


async def test_commit_that_a_person_force_pushed_away_is_not_brought_back(scene):
    leak = scene.sh("add leak 1; git push -q origin work")
    kept = await scene.take("add b 1", root=leak)
    scene.sh("git reset -q --hard main; add clean 1; git push -qf origin work")

    tip = (await scene.publish(kept)).ref

    assert not await scene.mirror.contains(tip, leak)
    assert [await scene.mirror.read(tip, name) for name in ("leak", "clean", "b")] == [
        None,
        "1",
        "1",
    ]


async def test_conflict_markers_are_not_pushed(scene):
    pushed = scene.sh("add a ours; git push -q origin work")
    scene.sh("git checkout -q main; add a theirs; git push -q origin main; git checkout -q work")
    kept = await scene.take("git merge main || git commit -qam Merge", root=pushed)

    assert await scene.publish(kept) == Failed(
        Cause.UNUSABLE_WORK, "Conflict markers are left in a."
    )


@pytest.mark.parametrize(
    "trick",
    [
        "git merge -q -s ours main -m M",
        "git merge -q main; printf 'a\\0b' >.ci/run; git commit -qam M",
    ],
    ids=["dropping the base's change", "posing as binary"],
)
async def test_guarded_change_cannot_hide(scene, trick):
    pushed = scene.sh("add b 1; git push -q origin work")
    scene.sh("git switch main; mkdir .ci; add .ci/run strict; git push origin main; git switch -")

    kept = await scene.take(trick, root=pushed)

    assert "-strict" in kept.guarded.diff


async def test_update_and_delete_never_overwrite_a_persons_push(scene):
    head = scene.sh("add b 1; git push -q origin work")
    tip = scene.sh("git checkout -q main; add c 1; git push -q origin main; git checkout -q work")
    await scene.mirror.fetch()
    theirs = scene.sh("add d 1; git push -q origin work")

    assert await branches.update(scene.mirror, UpdateBranch("2", "work", head, tip)) == Obsolete()
    assert not await scene.mirror.push("work", None, expected=head)

    await scene.mirror.fetch()
    assert await scene.mirror.tip("work") == theirs
