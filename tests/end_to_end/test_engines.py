"""Whole cards on Codex, on a fallback engine, and on a budget."""

import time

import pytest

from ops.demo.model import Error, UsageLimit, shell
from tests.rigs.agent import COMMIT, PULL_REQUEST, commit, use_engine
from tests.rigs.story import PNG


@pytest.mark.usefixtures("anywhere")
def test_codex_takes_a_card_with_its_picture_to_a_merge_on_the_model_of_its_label(story):
    card = story.card("Fix the header", column=None)
    label = story.ann.call("POST", "/labels", name="model/gpt-6-luna", color="#000000")
    story.ann.call("POST", f"/issues/{card}/labels", labels=[label["id"]])
    assets = f"/repos/{story.ann.repo}/issues/{card}/assets"
    story.ann.person.upload("POST", assets, files={"attachment": ("narrow.png", PNG)})
    use_engine(story, "codex").start()

    story.ann.drag(card, "Ai")

    story.land(card, story.pull_of(card))
    assert {(r.engine, r.model, r.images) for r in story.model.requests} == {
        ("codex", "gpt-6-luna", 1)
    }


@pytest.mark.parametrize(
    ("first", "second", "trouble", "named"),
    [
        ("claude", "codex", lambda: UsageLimit(int(time.time()) + 3600), "usage limit"),
        ("codex", "claude", lambda: Error(500), "not answering"),
    ],
    ids=["limited", "down"],
)
def test_fallback_goes_on_from_the_branch_and_the_thread(story, first, second, trouble, named):
    def script(request):
        half, rest = (
            (commit("echo half >work"), trouble()),
            (commit("echo rest >>work"), PULL_REQUEST),
        )
        return (half if request.engine == first else rest)[request.step]

    story.agent.does(script)
    use_engine(story, first, subscription=True, fallback=second).start()

    card, pull = story.open_pull("Paint the shed")

    assert story.ann.read("work", story.head(pull)) == "half\nrest\n"
    last = story.model.requests[-1]
    assert (last.engine, len(last.prompts)) == (second, 1)
    assert "Paint the shed" in last.prompt
    (alert,) = story.until(story.alerts)
    assert named in alert
    assert f"Sessions run on {second}" in alert
    assert len(story.said(card)) == 1
    assert "Failed" not in story.worker.log


def test_card_that_spent_its_budget_asks_and_a_reply_grants_more(story):
    story.agent.does(COMMIT, shell("sleep 0.1"))
    story.agent.on("Go ahead", PULL_REQUEST)
    card = story.start(agent={"card_budget_usd": 0.02}).card()

    story.reaches(card, "Questions")
    assert "budget of 0.02 USD" in story.said(card)[0]
    assert story.worker.log.count("session started") == 1

    story.ann.comment(card, "Go ahead.")
    story.reaches(card, "Testing")
