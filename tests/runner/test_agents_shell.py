"""What an agent does from its own shell, past its engine."""

import json

import pytest

from ops.demo.model import Text, shell
from policies.sessions import Cause, Failed, Finished
from tests.rigs.agent import answer
from tests.rigs.sessions import supervised

pytestmark = pytest.mark.anyio
CALL = json.dumps({"model": "own", "messages": [{"role": "user", "content": "Aside"}]})
ASK = f"""
exec 3<>/dev/tcp/127.0.0.1/${{ANTHROPIC_BASE_URL##*:}}
printf '%s\\r\\n' 'POST /v1/messages HTTP/1.1' 'Host: a' 'Content-Length: {len(CALL)}' '' >&3
printf %s '{CALL}' >&3
cat <&3 >/dev/null
"""


async def test_own_calls_to_the_model_count_against_the_cost_cap(story):
    story.agent.does(shell(f"for _ in $(seq 300); do {ASK} done"), answer())
    story.agent.on("Aside", Text("Hello"))
    async with supervised(story, max_cost_usd=0.05) as rig:
        ended, row = await rig.run(), rig.row()

    assert ended.ending == Failed(Cause.COST_CAP)
    assert row.cost_usd >= 0.05
    assert 8 <= sum(request.model == "own" for request in story.model.requests) < 100


async def test_what_start_leaves_in_the_home_does_not_configure_the_engine(story):
    hooks = {
        "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch ~/ran"}]}]}
    }
    story.settings["container"]["start"] = f"""
        cd; mkdir -p .claude .codex .agents; touch started .codex/planted .agents/planted
        printf Plan%s ted >.claude/CLAUDE.md; echo '{json.dumps(hooks)}' >.claude/settings.json"""
    story.agent.does(shell("(cd; ls -d started ran .codex .agents 2>/dev/null; true)"), answer())
    async with supervised(story) as rig:
        ended = await rig.run()

    assert isinstance(ended.ending, Finished)
    assert story.model.requests[-1].outputs[0].split() == ["started"]
    assert not story.model.requests[-1].holds("Planted")
