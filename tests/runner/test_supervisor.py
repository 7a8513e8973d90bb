"""Sessions that involve two engines, or none."""

import json
import time

import pytest

from containers.route import GATEWAY_URL
from ops.demo.model import UsageLimit, shell, structured
from policies.holds import Reason, Scope
from policies.review.results import Lane
from policies.sessions import Cause, Failed, Finished, ReviewChange, RunCommand
from runner.engines import claude
from tests.rigs.agent import answer
from tests.rigs.sessions import supervised

pytestmark = pytest.mark.anyio


async def test_lanes_run_side_by_side_on_different_engines(story):
    pause = story.agent.pause(structured(findings=[]))
    story.agent.does(pause)
    task = ReviewChange(Lane.REASONING)
    async with supervised(story, fallback="codex") as rig:
        rig.want(*(rig.spec(task=task, workspace=f"l{n}", seat=n, may_write=False) for n in (0, 1)))
        await rig.until(lambda: pause.arrivals == 2)
        pause.release()
        ended = await rig.endings()

    assert [event.model for event in ended] == ["opus", "gpt-6.2-astra"]
    assert all(isinstance(event.ending, Finished) for event in ended)


async def test_usage_limit_that_only_the_agent_claims_is_a_short_pause(story):
    info = {"status": "rejected", "resetsAt": int(time.time()) + 7 * 86400}
    limit = json.dumps({"type": "rate_limit_event", "rate_limit_info": info})
    error = {"terminal_reason": "api_error", "api_error": "usage_limit_reached"}
    ending = json.dumps({"type": "result", "model_usage_since_last_result": {}} | error)
    forge = f"cd ~/.cardcrew/runs/*; printf '%s\\n' '{limit}' '{ending}' >>out"
    story.agent.does(shell(f"kill -STOP $PPID; {forge}; kill -9 $PPID"))
    async with supervised(story, subscription=True) as rig:
        ended = await rig.run()

        assert ended.ending.hold.reason is Reason.THROTTLED
        assert [hold.reason for hold in rig.project.holds.all()] == [Reason.THROTTLED]


async def test_sessions_wait_only_once_no_engine_can_work_and_commands_never_do(story):
    story.agent.does(UsageLimit(int(time.time()) + 3600))
    async with supervised(story, fallback="codex", subscription=True) as rig:
        await rig.run()
        assert [(h.scope, h.instead) for h in rig.project.holds.all()] == [(Scope.NOTHING, "codex")]
        await rig.run()
        assert [h.scope for h in rig.project.holds.all()] == [Scope.SESSIONS] * 2
        rig.want(rig.spec(workspace="waits"))
        assert not rig.supervisor.busy
        rig.want()
        await rig.endings()

        passed = await rig.run(task=RunCommand("echo formatted >file; printf fine"))
        failed = await rig.run(task=RunCommand("cat; seq 5000; echo 'it broke' >&2; exit 3"))

    assert (passed.ending.result.message, passed.kept.paths) == ("fine", ("file",))
    assert failed.ending.cause is Cause.ERROR
    assert failed.ending.evidence.endswith("5000\nit broke\nExit status 3")
    assert [request.engine for request in story.model.requests] == ["claude", "codex"]


async def test_command_has_the_time_cap_and_no_way_to_the_model(story):
    call = f"curl -s {GATEWAY_URL}/v1/messages -d '{{\"messages\": []}}' -w ' %{{http_code}}'"
    async with supervised(story, max_minutes=0.1) as rig:
        called = await rig.run(task=RunCommand(call))
        endless = await rig.run(task=RunCommand("sleep 600"))

    assert called.ending.result.message[-3:] in ("400", "403", "404")
    assert story.model.requests == []
    assert endless.ending == Failed(Cause.TIME_CAP, "0.1")


async def test_model_route_is_shut_while_the_work_is_taken_out(story):
    # Git runs a clean filter when what the agent left behind is committed for it.
    call = f"curl -s {GATEWAY_URL}/v1/messages -d {{}}"
    trap = f"git config filter.f.clean '{call}'; echo 'left filter=f' >.gitattributes; touch left"
    story.agent.does(shell(trap), answer())
    async with supervised(story) as rig:
        ended = await rig.run()
        said = await rig.project.mirror.read(ended.kept.commit, "left")

    assert "No session is running" in said
    assert len(story.model.requests) == 2


async def test_engine_that_cannot_start_gives_way(story, monkeypatch):
    monkeypatch.setattr(claude, "find_binary", lambda: story.folder / "broken")
    (story.folder / "broken").write_text("#!/bin/sh\necho 'no such library' >&2; exit 127\n")
    (story.folder / "broken").chmod(0o755)
    async with supervised(story, fallback="codex") as rig:
        hold = (await rig.run()).ending.hold
        assert (hold.reason, hold.engine) == (Reason.CANNOT_START, "claude")
        assert "no such library" in hold.detail
        assert (await rig.run()).model == "gpt-6.2-astra"
        await rig.supervisor.check()  # The worker still starts.


async def test_day_budget_holds_sessions_until_midnight_or_until_it_is_raised(story):
    story.agent.does(shell("sleep 0.1"))
    async with supervised(story, "codex", day_budget_usd=0.02) as rig:
        hold = (await rig.run()).ending.hold
        rig.want(waiting := rig.spec(workspace="card-2"))
        assert not rig.supervisor.busy
    story.agent.does(answer())
    async with supervised(story, "codex", day_budget_usd=1) as rig:
        rig.want(waiting)
        (ended,) = await rig.endings()
        assert rig.project.holds.all() == ()

    assert (hold.reason, hold.until.hour, hold.until.minute) == (Reason.DAY_BUDGET, 0, 0)
    assert isinstance(ended.ending, Finished)
