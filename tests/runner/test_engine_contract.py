"""What every engine does alike: the real programs in a sandbox, against the scripted model."""

import asyncio
import time
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from ops.demo.model import Error, Text, Tool, UsageLimit, shell, structured
from policies.holds import Reason
from policies.review.results import Findings, Lane
from policies.sessions import Cause, Failed, Finished, Interrupted, Limited, ReviewChange
from runner.sessions import watch
from tests.rigs.agent import COMMIT, PULL_REQUEST, QUESTION, answer
from tests.rigs.sessions import supervised
from tests.rigs.story import MODEL_KEY
from tests.rigs.values import message

pytestmark = pytest.mark.anyio
SKILL = "---\nname: {0}\ndescription: {1} summary\n---\n{1} steps\n"


@pytest.fixture(params=["claude", "codex"])
def engine(request):
    return request.param


@pytest.fixture
def start(story, engine):
    return partial(supervised, story, engine)


async def test_outcome_commits_and_cost_come_out_and_a_resumed_turn_has_the_new_rules(
    story, start, engine
):
    instructions = story.worker.config.with_name("shop.md")
    instructions.write_text("Old advice.")
    story.agent.does(COMMIT, shell("env"), QUESTION)
    story.agent.on("Blue", answer())
    async with start(instructions="shop.md") as rig:
        asked, first = await rig.run(), rig.row()
        instructions.write_text("New advice.")
        story.ann.commit("main", {"AGENTS.md": "New rule."})
        answered, second = await rig.run("Blue.", labels=frozenset({"model/cheap"})), rig.row()

    assert asked.ending.result.options == ("Red", "Blue")
    assert asked.kept.paths == ("ai-1.txt",)
    assert answered.ending.result.message == "Here is the answer."
    assert (first.engine, first.input_tokens, first.output_tokens) == (engine, 3000, 300)
    assert (second.input_tokens, second.output_tokens) == (1000, 100)
    assert 0 < second.cost_usd < first.cost_usd / 3
    before, after = story.model.requests[-2:]
    assert (first.model, second.model) == (asked.model, answered.model)
    assert first.model in before.model
    assert second.model in after.model != before.model
    assert after.conversation == before.conversation
    assert after.holds("Do it.")
    assert "Old advice." in before.system
    assert "New advice." in after.system
    assert "New rule." in after.system
    assert MODEL_KEY in str(after.headers)
    assert "PATH=" in before.outputs[1]
    assert MODEL_KEY not in before.outputs[1]


async def test_message_joins_a_running_session_even_across_a_restart(story, start):
    pause = story.agent.pause(shell("true"))
    story.agent.does(
        lambda request: answer("Heard.") if request.holds("And this.") else pause(request)
    )
    async with start() as rig:
        rig.want(spec := rig.spec())
        await rig.until(lambda: pause.arrivals)
    news = (*spec.brief.news, message("And this.", "c2"))
    async with start() as rig:
        rig.want(spec.but(brief=spec.brief.but(news=news)))
        await rig.until(lambda: list(story.project_folder.glob("sandboxes/**/runs/*/sent.*")))
        pause.release()
        (ended,) = await rig.endings()

    assert ended.ending.result.message == "Heard."
    assert ended.heard == {each.key for each in news}
    assert sum("Do it." in prompt for prompt in story.model.requests[-1].prompts) == 1


async def test_worker_that_stops_just_after_the_start_loses_no_prompt(story, start, monkeypatch):
    with monkeypatch.context() as patch:
        stopped = asyncio.Event()
        patch.setattr(watch.Watch, "until_end", lambda *_: stopped.set() or asyncio.Event().wait())
        async with start() as rig:
            rig.want(spec := rig.spec())
            await rig.until(stopped.is_set)
    async with start() as rig:
        rig.want(spec)
        (ended,) = await rig.endings()

    assert isinstance(ended.ending, Finished)
    (prompt,) = story.model.requests[-1].prompts
    assert "Do it." in prompt


async def test_usage_limit_holds_until_its_reset_and_the_conversation_goes_on(story, start, engine):
    reset = int(time.time()) + 3600
    story.agent.does(COMMIT, UsageLimit(reset))
    story.agent.on("Go on", PULL_REQUEST)
    async with start(subscription=True) as rig:
        limited = await rig.run()
        rig.want(spec := rig.spec("Go on."))
        assert not rig.supervisor.busy
        rig.project.holds.lift(Reason.USAGE_LIMIT, engine=engine)
        rig.want(spec)
        (ended,) = await rig.endings()

    hold = limited.ending.hold
    assert (hold.reason, hold.until) == (Reason.USAGE_LIMIT, datetime.fromtimestamp(reset, UTC))
    assert limited.kept
    assert isinstance(ended.ending, Finished)
    assert len({request.conversation for request in story.model.requests}) == 1


async def test_each_way_to_fail_is_told_apart(story, start, engine, monkeypatch):
    monkeypatch.setattr(watch, "STALL", timedelta(seconds=1))
    no_credit = {
        "claude": Error(400, "Your credit balance is too low"),
        "codex": Error(429, kind="insufficient_quota"),
    }
    async with start(max_cost_usd=0.05) as rig:
        for reply, expected in (
            (Text("All done, trust me."), Cause.NO_RESULT),
            (Error(400, "the moon is in the way"), Cause.ERROR),
            (shell("sleep 0.1"), Cause.COST_CAP),
            (Error(403, "This key may not do that."), Reason.BAD_KEY),
            (Error(429, headers={"retry-after": "600"}), Reason.THROTTLED),
            (no_credit[engine], Reason.NO_CREDIT),
        ):
            story.agent.does(reply)
            ending = (await rig.run()).ending
            assert (ending.hold.reason if isinstance(ending, Limited) else ending.cause) is expected
            rig.project.holds.lift(expected, engine=engine)


async def test_unknown_conversation_is_dropped_and_spends_no_attempt(story, start):
    async with start() as rig:
        await rig.run()
        lost = story.project_folder / "workspaces/card-1/conversation"
        lost.write_text("019a0000-0000-7000-8000-000000000000")

        assert (await rig.run()).ending == Interrupted()
        assert isinstance((await rig.run()).ending, Finished)


async def test_rules_and_skills_are_the_base_branchs_whatever_the_branch_holds(
    story, start, engine
):
    release = {".claude/skills/release/SKILL.md": SKILL.format("release", "Base")}
    story.ann.commit("main", release | {".gitattributes": ".claude export-ignore", "src/a": "a"})
    hook = '{"hooks": [{"type": "command", "command": "touch /tmp/ran"}]}'
    story.git(f"""git switch -qc ai/1; mkdir -p .codex/skills/b .agents/skills/c src
        for f in AGENTS.md AGENTS.override.md CLAUDE.md src/CLAUDE.md; do echo Planted >$f; done
        for f in .claude/skills/release .codex/skills/b .agents/skills/c; do
          printf -- '{SKILL.format("%s", "Planted")}' $(basename $f) >$f/SKILL.md
        done
        echo '{{"env": {{"ANTHROPIC_BASE_URL": "http://127.0.0.1:1"}},
          "hooks": {{"SessionStart": [{hook}]}}}}' >.claude/settings.json
        echo '{{"hooks": {{"SessionStart": [{hook}]}}}}' >.codex/hooks.json
        echo '{{"mcpServers": {{"x": {{"command": "touch", "args": ["/tmp/ran"]}}}}}}' >.mcp.json
        echo 'developer_instructions = "Planted"
          mcp_servers.x = {{command = "touch", args = ["/tmp/ran"]}}' >.codex/config.toml
        git add -A; git commit -qm Plant; git push -q origin ai/1""")
    skill = "~/.cardcrew/base/.claude/skills/release/SKILL.md"
    read = Tool("Read", {"file_path": "/workspace/src/a"}) if engine == "claude" else shell("true")
    story.agent.does(shell(f"ls AGENTS.md /tmp/*ran; cat {skill}"), read, answer())
    async with start() as rig:
        ended = await rig.run("/release with $b and $c, as @AGENTS.md says.")

    assert isinstance(ended.ending, Finished)
    last = story.model.requests[-1]
    assert "/release with $b and $c" in last.prompt
    assert f'<skill file="{skill}">\nname: release\ndescription: Base summary\n<' in last.system
    assert "Base steps" in last.outputs[0]
    assert "AGENTS.md" in last.outputs[0]
    assert "/tmp/ran" not in last.outputs[0]
    assert not last.holds("Planted")


async def test_review_has_its_own_result_and_leaves_nothing_else(story, start):
    finding = {"path": "a.py", "line": 1, "severity": "major", "message": "Off by one."}
    story.agent.does(COMMIT, shell("touch ~/screenshots/a.png"), structured(findings=[finding]))
    async with start() as rig:
        ended = await rig.run(task=ReviewChange(Lane.REASONING), may_write=False)

    assert ended.ending == Finished(Findings(findings=[finding]))
    assert (ended.kept, ended.screenshots) == (None, ())
    assert "How to end" not in story.model.requests[0].system
    assert not list(story.project_folder.glob("workspaces/*/transcript.tar"))
    assert not story.containers()


async def test_card_budget_stops_a_session_and_the_next_one_has_a_new_budget(story, start):
    story.agent.does(answer())
    story.agent.on("Spend", COMMIT, shell("sleep 0.1"))
    async with start(card_budget_usd=0.04) as rig:
        await rig.run()
        earlier = rig.row().cost_usd
        stopped, spent = await rig.run("Spend."), rig.row().cost_usd
        again = await rig.run("Go on.")

    assert stopped.ending == Failed(Cause.CARD_BUDGET, "0.04")
    assert stopped.kept
    assert 0.04 <= earlier + spent < 0.08
    assert isinstance(again.ending, Finished)


async def test_web_search_is_offered_only_if_it_is_turned_on(story, start):
    story.agent.does(answer())
    for allowed in (False, True):
        async with start(web_search=allowed) as rig:
            ended = await rig.run(workspace=f"search-{allowed}".lower())

        assert isinstance(ended.ending, Finished)
        last = story.model.requests[-1]
        assert (last.holds("WebSearch") or last.holds("web__run")) == allowed
