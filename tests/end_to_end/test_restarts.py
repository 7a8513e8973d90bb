"""Whenever the worker or a service dies, nothing is lost and nothing is done twice."""

import signal
from collections import Counter
from contextlib import suppress
from dataclasses import replace

import psutil
import pytest

from ops.demo.model import result, shell
from tests.rigs.agent import COMMIT, PULL_REQUEST, QUESTION, answer, commit
from tests.rigs.deaths import Deaths
from tests.rigs.pager import Pager
from tests.rigs.proxy import reply
from tests.rigs.story import PATIENCE


def commits(story, pull):
    return [c["commit"]["message"] for c in story.ann.call("GET", f"/pulls/{pull}/commits")]


@pytest.mark.usefixtures("anywhere")
def test_sigterm_is_a_clean_stop_and_a_restart_picks_up_the_running_session(story):
    started = story.agent.pause(shell("sleep 3; echo survived >note"))
    story.agent.does(started, PULL_REQUEST)
    card = story.start().card()
    started.reached()
    started.release()
    story.until(
        lambda: any(
            b"survived" in log.read_bytes()
            for log in story.project_folder.glob("workspaces/*/*.log")
        )
    )

    story.worker.process.send_signal(signal.SIGTERM)
    assert story.worker.process.wait(10) == 0
    assert story.containers()

    pull = story.start().pull_of(card)
    assert story.ann.read("note", story.head(pull)) == "survived\n"
    assert started.arrivals == 1
    assert len(story.said(card)) == 1


@pytest.mark.usefixtures("anywhere")
def test_sigkill_in_the_middle_of_a_reply_repeats_nothing(story):
    def kill():
        story.agent.does(COMMIT, PULL_REQUEST)
        story.agent.on("Go on with the card", PULL_REQUEST)
        story.worker.process.kill()

    story.agent.does(COMMIT, replace(PULL_REQUEST, halfway=kill))
    card = story.start().card()
    story.worker.process.wait(60)

    pull = story.start().pull_of(card)

    assert commits(story, pull) == ["Do the work\n"]
    assert len(story.said(card)) == len(story.ann.pulls()) == 1
    assert "Failed" not in story.worker.log


def test_session_that_died_with_the_host_resumes_and_spends_no_attempt(story):
    pause = story.agent.pause()
    story.agent.does(shell("echo half >unfinished"), pause)
    story.agent.on("Go on with the card", pause)
    card = story.start().card()
    for death in (1, 2, 3):
        pause.reached(death)
        story.until(
            lambda: list(story.project_folder.glob("sandboxes/*/home/.claude/projects/*/*"))
        )
        children = psutil.Process(story.worker.process.pid).children(recursive=True)
        story.worker.process.kill()
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        story.start()

    pause.release()

    assert story.ann.read("unfinished", story.head(story.pull_of(card))) == "half\n"


def test_gitea_restart_in_the_middle_of_a_session_loses_nothing(story):
    pause = story.agent.pause()
    story.agent.does(COMMIT, pause)
    card = story.start().card()
    pause.reached()

    story.town.gitea.stop()
    try:
        story.logs("cannot read the project")
        pause.release()
        story.logs("session ended")
    finally:
        story.town.gitea.start()

    story.land(card, story.pull_of(card))
    assert len(story.prompts()) == 1


def test_writes_whose_replies_are_lost_are_not_repeated(story):
    lost = set()

    def meddle(call):
        write = call.method != "GET" and "login" not in call.path and "upload-pack" not in call.path
        if write and call.path not in lost:
            lost.add(call.path)
            call.forward()
            return reply(502)
        return None

    story.use_proxy().meddle = meddle
    card, pull = story.start(time={"factor": 1}).open_pull()
    story.land(card, pull)

    assert len(story.said(card)) == len(story.ann.pulls()) == len(commits(story, pull)) == 1
    assert len(story.ann.call("GET", f"/issues/{card}/times")) == 1
    assert story.status(pull)


def test_move_that_fails_is_retried_alone(story):
    testing = story.ann.columns()["Testing"][0]
    proxy = story.use_proxy()
    proxy.meddle = lambda call: reply(422) if call.path.endswith(f"/{testing}/move") else None
    card = story.start().card()
    story.logs("Rejected", times=2)
    story.hears(card, "Gitea answered 422")

    proxy.meddle = lambda call: None

    story.reaches(card, "Testing")
    assert len(story.prompts()) == sum("Please review" in text for text in story.said(card)) == 1


def test_sigkill_before_and_after_every_kind_of_write_of_a_card(story):
    runner = story.use_actions("test ! -e broken\n")
    story.settings |= {"time": {"factor": 0.5}, "merge": {"style": "squash"}}
    story.worker.env["APPRISE_URLS"] = story.enter_context(Pager()).url
    deaths = Deaths(story, "cards")
    ann, agent = story.ann, story.agent

    # A question, then a pull request with a note and a screenshot.
    agent.on("Foundation", QUESTION)
    noted = result("pull_request", "Foundation", "Laid.", notes=["We chose blue."])
    agent.on("Blue, please", commit("touch base; echo png >~/screenshots/a.png"), noted)
    first = story.card("Foundation")
    story.reaches(first, "Questions")
    ann.comment(first, "Blue, please.")
    below = story.pull_of(first)

    # A card on top of it, and a mention in an inline comment.
    second = story.card("Roof", column="To Do")
    story.depend(second, on=first)
    ann.drag(second, "Ai")
    above = story.pull_of(second)
    agent.on("why this", answer("Because."))
    name = story.branch(above).replace("/", "-") + ".txt"
    ann.review(above, "REQUEST_CHANGES", "See below.", [(name, 1, "@crew why this?")])
    story.until(lambda: story.events(above, "review_request"))

    # A red base, which is run again and raises an alert, and then heals.
    agent.on("Break it", commit("touch more"), PULL_REQUEST)
    runner.prelude = lambda _: "echo 'No space left on device'; exit 1"
    ann.commit("main", {"elsewhere": "1"})
    story.until(lambda: story.checks_of(ann.tip()) == {"failure"})
    ann.comment(below, "Break it")
    story.until(story.alerts)
    story.hears(below, "the changes are pushed")
    story.waits(below, "failed", "Fix the base branch", "needs an approval")
    runner.prelude = lambda _: ""
    ann.commit("main", {"elsewhere": "2"})
    story.until(lambda: story.checks_of(ann.tip()) == {"success"})
    ann.review(below)
    story.until(lambda: ann.column_of(first) == "Done", 3 * PATIENCE)  # Some twenty deaths.

    # The second is replayed, fails once by chance, and lands.
    story.until(
        lambda: story.checks_of(story.head(above)) == {"success"} and "Replay" in story.worker.log
    )
    runner.prelude = lambda commit: "" if commit in runner.runs else "exit 1"
    agent.on("Once more", COMMIT, PULL_REQUEST)
    story.until(lambda: commits(story, above) == ["Do the work\n"])
    ann.comment(above, "Once more")
    story.until(
        lambda: (
            len(commits(story, above)) == 2 and story.checks_of(story.head(above)) == {"success"}
        )
    )
    runner.prelude = lambda _: ""
    ann.review(above)
    story.reaches(second, "Done")
    story.until(lambda: "Merged" in story.status(above) and "Resolved" in story.alerts()[0])

    deaths.check()
    assert [len(story.said(number)) for number in (first, second, below, above)] == [2, 1, 1, 2]
    assert len(ann.pulls()) == 2
    assert len(story.alerts()) == 1
    assert (
        Counter(r["user"]["login"] for r in ann.call("GET", f"/pulls/{above}/reviews"))["crew"] == 1
    )
    assert len(ann.call("GET", f"/issues/{below}/assets")) == 1
    assert [len(ann.call("GET", f"/issues/{card}/times")) for card in (first, second)] == [1, 1]
    assert [len(story.events(card, "close")) for card in (first, second)] == [1, 1]
    moves = Counter(event["user"]["login"] for event in story.events(first, "project_board"))
    assert moves == {"ann": 1, "crew": 5}
    assert story.git("git ls-files").split() == sorted(
        [".gitea/workflows/ci.yml", "README.md", name, "base", "elsewhere", "more", "test.sh"]
    )
    assert ann.read(name) == "work\nwork\n"
    assert story.branches() == ["main"]
    assert story.containers() == []
    assert "Failed" not in story.worker.log
