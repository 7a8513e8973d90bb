"""Pointers without their objects. The end-to-end stories have those with them."""

import pytest

from policies.sessions import Cause
from policies.writes import Done

pytestmark = pytest.mark.anyio

TRACK = "add .gitattributes '*.bin filter=lfs'"


def pointer(name, digit):
    text = f"version https://git-lfs.github.com/spec/v1\noid sha256:{digit * 64}\nsize 5"
    return f"add {name} '{text}'"


async def test_pointer_whose_object_is_missing_is_not_pushed(scene):
    kept = await scene.take(f"{TRACK}; {pointer('a.bin', '1')}")

    failure = await scene.publish(kept)

    assert (failure.cause, "1" * 64 in failure.evidence) == (Cause.UNUSABLE_WORK, True)
    assert await scene.mirror.tip("work") is None


async def test_pointer_that_people_once_pushed_can_be_brought_back(scene):
    removed = "git rm -q a.bin; add b 1; git push -q origin work"
    pushed = scene.sh(f"{TRACK}; {pointer('a.bin', '1')}; {removed}")

    kept = await scene.take("git revert --no-edit HEAD", root=pushed)

    assert await scene.publish(kept) == Done(kept.commit)


async def test_text_like_a_pointer_is_only_text_without_lfs(scene):
    kept = await scene.take(pointer("example.txt", "2"))

    assert await scene.publish(kept) == Done(kept.commit)
