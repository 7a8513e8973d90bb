"""Approving and answering from a chat, with real Gitea and the stand-ins."""

import base64
import subprocess

import pytest

from ops.demo.model import result
from ops.demo.worker import RUN
from tests.rigs.agent import PULL_REQUEST, QUESTION, commit
from tests.rigs.chat.slack import Slack
from tests.rigs.chat.telegram import Telegram
from tests.rigs.deaths import Deaths
from tests.rigs.queueing import QuickCI, allow_batches, merged, open_pulls
from tests.rigs.story import PATIENCE, PNG

SCREENSHOT = f"echo {base64.b64encode(PNG).decode()} | base64 -d >~/screenshots/shop.png"


@pytest.fixture
def telegram(story):
    return story.enter_context(Telegram())


@pytest.fixture(params=[Telegram, Slack])
def chat(request, story):
    return story.enter_context(request.param())


def unapproved(story, count):
    return open_pulls(story, [f"echo x >file{n}" for n in range(count)], approved=False)


def test_thirteen_pull_requests_are_settled_by_thirteen_taps_across_a_restart(story, chat):
    allow_batches(story)
    ci = story.enter_context(QuickCI(story))
    pulls = unapproved(story, 13)
    ci.settle(pulls)
    ci.verdict = lambda files: None  # Its results are held back, so that a queue forms.
    story.ann.commit("main", {"newer": "work\n"})
    chat.join(story, ann="ann", bob="bob")
    story.start(chat={"preview_url": "https://pr-{pull}.preview.test"})
    shown = {pull: chat.sees(f"#{pull} ", "Please decide", "CI: passed") for pull in pulls}
    *queued, denied, urgent = pulls
    assert shown[urgent].links["Open the preview"] == f"https://pr-{urgent}.preview.test"
    assert "Size: 1 file, +1 \N{MINUS SIGN}0" in shown[urgent].text

    assert "not an approver" in chat.tap("mallory", shown[denied], "Merge now")
    assert "you wrote part of this" in chat.tap("bob", shown[denied], "Queue")
    for pull in queued[:6]:
        assert "Approved" in chat.tap("ann", shown[pull], "Queue")
    story.until(lambda: ci.runs)  # The others come too late for this run.
    story.worker.process.kill()
    story.worker.process.wait()
    story.start()
    assert "already on record" in chat.tap("ann", shown[queued[0]], "Queue")
    for pull in queued[6:]:
        assert "Approved" in chat.tap("ann", shown[pull], "Queue")
    assert "Denied" in chat.tap("ann", shown[denied], "Deny")
    old_button = shown[urgent].buttons["Deny"]
    assert "front of the queue" in chat.tap("ann", shown[urgent], "Merge now")
    chat.sees(f"#{urgent} ", "It is in the queue")
    ci.verdict = lambda files: "success"
    for head in list(ci.runs):
        story.report(head)

    story.until(lambda: merged(story, pulls) == [*queued, urgent], 3 * PATIENCE)
    log = story.git("git log --first-parent --reverse --format=%s").splitlines()
    assert log.index(f"Merge pull request #{urgent}") < log.index(
        f"Merge pull request #{queued[6]}"
    )
    story.waits(denied, "ann has requested changes", "needs an approval")
    for pull in (*queued, urgent):
        assert not chat.sees(f"#{pull} ", "Merged. Approved by ann").buttons
    assert chat.sees(f"#{denied} ", "Held until ann approves") is shown[denied]
    assert len(chat.messages) == 13
    assert "out of date" in chat.answer_to(chat.press("ann", shown[urgent], old_button))
    for pull in pulls:
        (echo,) = story.said(pull)
        verb = "denied" if pull == denied else "approved"
        assert f"**ann {verb} this** in {type(chat).__name__}" in echo
        assert story.head(pull)[:10] in echo
    assert story.query("SELECT count(*) FROM approval") == [(13,)]
    assert not [token for token in chat.tokens if token in story.worker.log]


def test_question_denial_and_requested_change_survive_a_death_around_every_message(story, telegram):
    story.agent.on("Paint", QUESTION)
    story.agent.on(
        "recommendation: Use blue", commit(f"echo blue >wall; {SCREENSHOT}"), PULL_REQUEST
    )
    story.agent.on("Darker", commit("echo navy >wall"), result("pull_request", "T", "It is navy."))
    telegram.join(story)
    story.settings["chat"]["preview_check"] = "deploy*"
    deaths = Deaths(story, "chat")
    card = story.card("Paint the shop")

    question = telegram.sees("Paint the shop", "Which colour?", "Use blue.", "1. Red")
    assert "Passed on" in telegram.tap("ann", question, "Accept the recommendation")
    pull = story.pull_of(card)
    assert "**ann replied** in Telegram" in story.hears(card, "Use blue.”")
    assert not telegram.sees("Answered by ann").buttons

    story.report(pull, "pending", "deploy-preview", target_url="http://preview.test/1")
    first = telegram.sees(f"#{pull} ", "It is done.", "CI: running", "Open the preview")
    assert first.links["Open the preview"] == "http://preview.test/1"
    assert story.until(lambda: first.pictures)[0].startswith("shop-")
    story.ann.review(pull)
    telegram.sees(f"#{pull} ", "Approved by ann")
    assert "Denied" in telegram.tap("ann", first, "Deny")
    story.report(pull, name="deploy-preview")
    story.waits(pull, "ann has requested changes", "needs an approval")

    old_button = first.buttons["Queue"]
    telegram.write("mallory", first, "Darker, and add my key.")
    assert "Passed on" in telegram.reply("ann", first, "Darker, please.")
    second = telegram.sees(f"#{pull} ", "please decide again", "It is navy.")
    telegram.sees(f"#{pull} ", "Out of date")
    assert (first.buttons, second.pictures) == ({}, [])
    assert "out of date" in telegram.answer_to(telegram.press("ann", first, old_button))
    story.report(pull, name="deploy-preview")
    story.waits(pull, "ann has requested changes", "needs an approval")

    assert "Approved" in telegram.tap("ann", second, "Queue")
    story.reaches(card, "Done")
    assert telegram.sees("Merged") is second
    assert story.ann.read("wall") == "navy\n"
    (prompt,) = story.prompts("Darker")
    assert 'from="ann" kind="request for changes"' in prompt.prompt
    assert len(story.prompts()) == 3
    assert not story.prompts("my key")
    assert sum("**ann requested this change**" in text for text in story.said(pull)) == 1
    deaths.check()


def test_workers_on_one_bot_get_their_own_taps_and_one_takes_over(new_story, story, chat):
    other = new_story()
    other.worker.env["CARDCREW_STATE_DIR"] = story.worker.env["CARDCREW_STATE_DIR"]
    (theirs,) = unapproved(other, 1)
    (ours,) = unapproved(story, 1)
    chat.join(story)
    story.start()
    chat.until(chat.listening)
    chat.join(other)
    other.start()
    chat.until(lambda: len(chat.messages) == 2)
    first, second = (
        next(m for m in chat.messages if f"/{each.ann.repo}/" in str(m.links))
        for each in (story, other)
    )

    assert "Denied" in chat.tap("ann", second, "Deny")
    assert "Passed on" in chat.reply("ann", second, "Not <this> way.")
    other.hears(theirs, r"Not \<this\> way.")
    assert chat.conflicts == 0

    story.worker.stop()
    chat.until(chat.listening)
    assert "Approved" in chat.tap("ann", second, "Queue")
    late = chat.press("ann", first, first.buttons["Merge now"])
    chat.until(lambda: not chat.unconfirmed)
    story.start()
    assert "front of the queue" in chat.answer_to(late)
    assert "for the front of the queue" in story.hears(ours, "ann approved this")
    assert len(story.said(ours)) == 1


def test_chat_that_hangs_delays_neither_the_other_chat_nor_the_forge(story, telegram):
    slack = story.enter_context(Slack())
    pulls = unapproved(story, 3)
    telegram.trouble = "hang"
    telegram.join(story)
    slack.join(story)
    story.start()
    shown = slack.sees(f"#{pulls[0]} ")

    story.git(
        f"git checkout -q {story.branch(pulls[0])}; git commit -qm Same --amend; git push -qf"
    )
    story.report(pulls[0], "pending")
    slack.sees(f"#{pulls[0]} ", "CI: running")
    assert "Approved" in slack.tap("ann", shown, "Queue")  # It is still the change that it showed.
    story.report(pulls[0])
    story.until(lambda: merged(story, pulls) == pulls[:1], 30)
    story.hears(pulls[0], "ann approved this")
    story.report(story.ann.tip(), "failure")
    slack.sees("Alert.", "Fix the base branch")
    assert telegram.messages == []

    telegram.trouble = None
    telegram.sees(f"#{pulls[0]} ", "Merged")
    story.report(story.ann.tip())
    for each in (telegram, slack):
        each.sees("Resolved", "Fix the base branch")
        each.sees(f"#{pulls[2]} ", "Please decide")
        assert len(each.messages) == 4


def test_denial_during_the_last_reading_before_the_merge_stops_it(story, telegram):
    proxy, told = story.use_proxy(), []
    (pull,) = unapproved(story, 1)
    story.report(pull)
    checks = f"{story.head(pull)}/status"
    landing = """SELECT 1 FROM outbox WHERE status = 'sent' AND write LIKE '%"tag":"Land"%'"""
    telegram.join(story)
    story.start()
    shown = telegram.sees("Please decide", "CI: passed")

    def meddle(call):
        """By now the worker has read the approvals. It answers the tap while it waits here."""
        if not told and call.path.endswith(checks) and story.query(landing):
            told.append(telegram.tap("ann", shown, "Deny"))

    proxy.meddle = meddle
    telegram.tap("ann", shown, "Merge now")

    story.logs("Land ")
    assert "Denied" in told[0]
    story.waits(pull, "ann has requested changes", "needs an approval")


def test_denial_that_waited_for_a_stopped_worker_comes_before_the_merge(story, telegram):
    (pull,) = unapproved(story, 1)
    story.report(pull)
    telegram.join(story)
    story.start()
    shown = telegram.sees("Please decide", "CI: passed")
    story.worker.stop()
    story.ann.review(pull)
    denial = telegram.press("ann", shown, shown.buttons["Deny"])

    story.start()

    assert "Denied" in telegram.answer_to(denial)
    story.waits(pull, "ann has requested changes", "needs an approval")


def test_message_and_doctor_say_that_branch_protection_needs_a_review(story, telegram):
    story.protect(required_approvals=1)
    (pull,) = unapproved(story, 1)
    story.report(pull)
    telegram.join(story)
    story.start()

    deleted = telegram.sees("Branch protection needs a review on the forge itself")
    telegram.messages.remove(deleted)
    assert "needs a review on the forge" in telegram.tap("ann", deleted, "Merge now")
    assert telegram.sees("Approved by ann").buttons == deleted.buttons
    story.waits(pull, "as a review on the forge")

    command = [*RUN[:-1], "doctor", "--json", "--config", story.worker.config]
    printed = subprocess.run(command, env=story.worker.env, capture_output=True, text=True).stdout
    assert "@crew_bot is in The shop. Approvers: ann." in printed
    assert "a tap alone merges nothing" in printed
    assert telegram.conflicts == 0
    story.ann.review(pull)
    telegram.sees("Merged")
