"""Work that a session leaves in a bad state is not lost."""

import asyncio
from contextlib import suppress
from datetime import timedelta

import pytest
from docker.errors import APIError

from policies.holds import Reason
from policies.sessions import Cause, Finished, RunCommand
from runner.sessions import supervisor
from tests.rigs.sessions import supervised

pytestmark = pytest.mark.anyio


async def test_container_stays_with_work_that_cannot_be_taken_out(story, monkeypatch):
    async with supervised(story) as rig:
        failed = await rig.run(task=RunCommand("echo precious >work; git init -q nested"))
        assert (failed.ending.cause, failed.kept) == (Cause.UNUSABLE_WORK, None)
        await rig.supervisor.sweep()
        assert story.containers()
        assert rig.project.holds.all() == ()

        monkeypatch.setattr(supervisor, "FORGOTTEN", timedelta(0))
        await rig.supervisor.sweep()
        (hold,) = rig.project.holds.all()
        assert (hold.reason, hold.detail) == (Reason.STRANDED, "card-1")
        assert hold.deserves_alert(hold.since)

        # The locks are those of a git that was killed as it committed.
        locks = "touch .git/index.lock .git/HEAD.lock .git/refs/heads/ai/1.lock"
        mended = await rig.run(task=RunCommand(f"rm -r nested; {locks}"))
        await rig.supervisor.sweep()

        assert await rig.project.mirror.read(mended.kept.commit, "work") == "precious"
        assert (story.containers(), rig.project.holds.all()) == ([], ())


async def test_container_that_stops_as_its_work_is_taken_out_costs_no_attempt(story, docker):
    story.use_docker(docker)
    once = "[ -e ~/once ] || { touch ~/once; sleep 600; }; cat"
    slow = f"git config filter.f.clean '{once}'; echo 'work filter=f' >.gitattributes; date >work"

    def is_adding():
        with suppress(APIError):  # It is restarted first, to end the session's processes.
            listed = (story.docker.top(each)["Processes"] or () for each in story.containers())
            return any(process[-1] == "sleep 600" for each in listed for process in each)

    async with supervised(story) as rig:
        rig.want(rig.spec(task=RunCommand(slow)))
        await rig.until(is_adding)
        await asyncio.to_thread(story.docker.kill, story.containers()[0])
        (ended,) = await rig.endings()

    assert isinstance(ended.ending, Finished)
    assert "work" in ended.kept.paths
