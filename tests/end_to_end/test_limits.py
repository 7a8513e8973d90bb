"""Errors, caps and usage limits."""

import time

import pytest

from ops.demo.model import Error, UsageLimit, shell
from tests.rigs.agent import COMMIT, PULL_REQUEST, answer
from tests.rigs.story import MODEL_KEY

LIMITS = "anthropic-ratelimit-unified-"
DIE = shell("kill -9 $PPID")


def subscribe(story):
    story.worker.env["CLAUDE_CODE_OAUTH_TOKEN"] = story.worker.env.pop("ANTHROPIC_API_KEY")


def test_error_gets_one_retry_in_the_same_session(story):
    story.agent.does(COMMIT, shell("sleep 0.5"), DIE)
    story.agent.on("only retry", PULL_REQUEST)

    story.start().open_pull()

    assert len({request.conversation for request in story.model.requests}) == 1


def test_second_error_becomes_a_question_with_the_evidence_and_a_reply_goes_on(story):
    story.agent.does(Error(400, "the moon is in the way"))
    card = story.start().card()

    story.reaches(card, "Questions")
    assert "the moon is in the way" in story.said(card)[0]
    assert story.worker.log.count("session started") == 2

    story.agent.does(COMMIT, PULL_REQUEST)
    story.ann.comment(card, "Try again.")
    story.reaches(card, "Testing")


@pytest.mark.parametrize(
    ("cap", "step", "named", "sessions"),
    [
        ({"silent_minutes": 0.04}, shell("sleep 600"), "was silent for", 2),
        ({"max_minutes": 0.02}, shell("sleep 0.3"), "time cap", 1),
        ({"max_cost_usd": 0.01}, shell("true"), "cost cap", 1),
    ],
    ids=["silent", "time", "cost"],
)
def test_silence_and_caps_are_named_as_such(story, cap, step, named, sessions):
    story.agent.does(step)
    card = story.start(agent=cap).card()

    story.reaches(card, "Questions")

    assert named in story.said(card)[0]
    assert story.worker.log.count("session started") == sessions
    story.until(lambda: not story.containers())


def test_session_killed_for_memory_is_named_as_such(story, docker):
    story.use_docker(docker)
    # The kernel picks the process with the highest score, so point it at the agent itself.
    story.agent.does(shell("echo 1000 >/proc/$PPID/oom_score_adj; tail /dev/zero"))
    card = story.start(container={"memory": "400m"}).card()

    story.reaches(card, "Questions")

    assert "running out of memory" in story.said(card)[0]


def test_session_that_runs_out_of_processes_is_named_as_such(story, docker):
    story.use_docker(docker)
    flood = "dash -c 'while :; do sleep 600 & done' >/dev/null 2>&1; kill -9 $PPID"
    story.agent.does(shell(flood))
    card = story.start().card()

    story.reaches(card, "Questions")

    assert "more processes than its container allows" in story.said(card)[0]
    story.until(lambda: not story.containers())


def test_work_that_cannot_be_taken_out_stays_in_its_container(story):
    story.agent.does(COMMIT, shell("mv .git /tmp/git"), PULL_REQUEST)
    story.agent.on("only retry", PULL_REQUEST)
    card = story.start().card()
    story.reaches(card, "Questions")
    story.worker.stop()
    story.start()
    assert story.containers()

    story.agent.on("Put it back", shell("mv /tmp/git .git"), PULL_REQUEST)
    story.ann.comment(card, "Put it back.")

    story.reaches(card, "Testing")
    story.until(lambda: not story.containers())


def test_usage_limit_pauses_every_worker_on_the_account_while_merging_goes_on(story, new_story):
    other = new_story()
    other.worker.env |= {
        k: story.worker.env[k] for k in ("CARDCREW_STATE_DIR", "ANTHROPIC_BASE_URL")
    }
    other.callback(other.worker.stop)
    for each in (story, other):
        subscribe(each)
        each.start()
    ready = story.open_pull("Ready")
    story.agent.on("Limited", COMMIT, lambda request: UsageLimit(int(time.time()) + 40))
    story.agent.on("Go on with the card", PULL_REQUEST)

    card = story.card("Limited")

    assert "resume by themselves at" in story.until(story.alerts)[0]
    paused = len(story.model.requests)
    waiting = other.card("Elsewhere")
    other.logs("usage limit is reached")
    story.land(*ready)
    assert (story.ann.column_of(card), other.ann.column_of(waiting)) == ("In Progress", "Ai")
    assert len(story.model.requests) == paused

    story.reaches(card, "Testing")
    other.reaches(waiting, "Testing")
    assert story.prompts("Go on")[0].conversation == story.prompts("Limited")[0].conversation
    assert story.model.requests[0].headers["authorization"] == f"Bearer {MODEL_KEY}"
    (alert,) = story.alerts()
    assert "Resolved" in alert
    assert "Failed" not in story.worker.log


@pytest.mark.parametrize(
    ("error", "named"),
    [
        (Error(401), "Replace the model key"),
        (Error(400, "Your credit balance is too low"), "Add credit"),
    ],
    ids=["bad key", "no credit"],
)
def test_bad_key_or_empty_credit_pauses_with_one_alert(story, error, named):
    story.agent.does(error)
    card = story.start().card()
    story.logs("Limited", times=2)
    assert named in story.alerts()[0]
    assert story.ann.column_of(card) == "In Progress"

    story.agent.does(COMMIT, PULL_REQUEST)

    story.reaches(card, "Testing")
    (alert,) = story.alerts()
    assert "Resolved" in alert


def test_short_throttle_just_backs_off(story):
    story.agent.does(Error(429, headers={"retry-after": "600"}))
    card = story.start().card()
    story.logs("Limited")

    story.agent.does(COMMIT, PULL_REQUEST)

    story.reaches(card, "Testing")
    assert story.alerts() == []
    assert len(story.said(card)) == 1


def test_no_new_card_starts_above_the_set_share_of_a_window_but_reviews_go_on(story):
    def nearly_used_up(request):
        headers = {"status": "allowed", "5h-utilization": 0.85, "5h-reset": int(time.time()) + 3600}
        request.reply_headers |= {LIMITS + name: str(value) for name, value in headers.items()}
        return PULL_REQUEST

    subscribe(story)
    story.agent.does(COMMIT, nearly_used_up)
    story.agent.on("A remark", answer())
    _, pull = story.start().open_pull()

    card = story.card("Second")
    story.logs("window is over 80% used")
    story.bob.comment(pull, "A remark.")

    story.hears(pull, "Here is the answer.")
    assert story.ann.column_of(card) == "Ai"


def test_huge_event_and_an_agent_that_hangs_after_its_result_do_no_harm(story):
    huge = shell("cd ~/.cardcrew/runs/*; printf '%05000000d\\n' 0 >>out; cd /workspace")
    never_told_to_end = shell("rm ~/.cardcrew/runs/*/close")
    story.agent.does(COMMIT, huge, never_told_to_end, PULL_REQUEST)

    story.start().open_pull()

    story.until(lambda: not story.containers())
    assert story.worker.log.count("session started") == 1
