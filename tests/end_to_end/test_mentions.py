"""Mentioning the bot, anywhere."""

import time
from datetime import datetime

from ops.demo.model import result, shell
from tests.rigs.agent import COMMIT, PULL_REQUEST, QUESTION, answer, commit


def reactions(story, target):
    return [r["user"]["login"] for r in story.ann.call("GET", f"/issues/{target}/reactions") or ()]


def persons_pull(story):
    story.bob.call("POST", "/branches", new_branch_name="bobs")
    story.bob.commit("bobs", {"his.txt": "one\ntwo\n"})
    return story.bob.call("POST", "/pulls", head="bobs", base="main", title="His change")["number"]


def test_mention_gets_a_reaction_and_an_answer_while_a_card_runs_and_moves_no_card(story):
    pause = story.agent.pause()
    story.agent.does(COMMIT, pause)
    story.agent.on("how long", answer("About a day."))
    other = story.card("Later", "Some context.", column="Backlog")
    running = story.start().card()
    pause.reached()

    said = story.bob.comment(other, "@Crew how long would this take?")

    story.hears(other, "About a day.")
    assert reactions(story, f"comments/{said['id']}") == ["crew"]
    assert "Some context." in story.prompts("how long")[0].prompt
    assert [story.ann.column_of(card) for card in (other, running)] == ["Backlog", "In Progress"]


def test_mention_on_the_running_card_is_answered_at_once_and_opens_no_second_pull_request(story):
    pause = story.agent.pause()
    story.agent.does(COMMIT, pause)
    story.agent.on("You were addressed", COMMIT, result("pull_request", "Extra", "It is noted."))
    card = story.start().card()
    pause.reached()

    story.bob.comment(card, "@crew mind the cat")

    story.hears(card, "It is noted.")
    pause.release()
    story.reaches(card, "Testing")
    assert len(story.ann.pulls()) == 1
    assert story.model.requests[-1].holds("mind the cat")
    assert story.model.requests[-1].conversation == story.model.requests[0].conversation


def test_mention_only_in_an_inline_comment_is_answered_at_that_line(story):
    pull = persons_pull(story)
    story.agent.does(shell("git show pull-request/head:his.txt"), answer("It follows one."))
    story.start()

    story.ann.review(pull, "COMMENT", inline=[("his.txt", 2, "@crew why two?")])

    def own_review():
        reviews = story.ann.call("GET", f"/pulls/{pull}/reviews")
        return [
            review
            for review in reviews
            if review["user"]["login"] == "crew" and review["state"] == "COMMENT"
        ]

    (review,) = story.until(own_review)
    (reply,) = story.ann.call("GET", f"/pulls/{pull}/reviews/{review['id']}/comments")
    assert (reply["path"], reply["position"]) == ("his.txt", 2)
    assert "It follows one." in reply["body"]
    assert story.model.requests[-1].outputs == ["one\ntwo"]


def test_mentions_in_a_review_and_in_a_new_issue_are_answered(story):
    pull = persons_pull(story)
    story.agent.does(answer())
    story.start()

    story.ann.review(pull, "APPROVED", "Fine by me. @crew do you agree?")
    issue = story.ann.call("POST", "/issues", title="Hello", body="@crew are you there?")["number"]

    story.hears(pull, "Here is the answer.")
    story.hears(issue, "Here is the answer.")
    assert reactions(story, issue) == ["crew"]
    assert not story.ann.pull(pull)["merged"]


def test_mention_that_needs_code_opens_a_pull_request_that_is_reviewed_and_merged(story):
    card = story.card("Typo", column="Backlog")
    story.agent.on("fix the typo", QUESTION)
    story.agent.on("The second one", commit("echo fixed >typo"), PULL_REQUEST)
    story.start().bob.comment(card, "@crew fix the typo")
    story.hears(card, "Which colour?")
    story.bob.comment(card, "The second one.")
    story.hears(card, "Please review")
    (pull,) = (each["number"] for each in story.ann.pulls())

    story.bob.review(pull, "REQUEST_CHANGES", "And the other.")
    story.hears(pull, "the changes are pushed")
    story.report(pull)
    story.bob.review(pull)

    story.until(lambda: story.ann.pull(pull)["merged"] and story.branches() == ["main"])
    assert story.ann.column_of(card) == "Backlog"
    assert story.ann.call("GET", f"/issues/{card}")["state"] == "open"


def test_mention_on_its_own_pull_request_is_one_round_even_while_another_card_runs(story):
    card, pull = story.start().open_pull()
    pause = story.agent.pause()
    story.agent.on("Busy", COMMIT, pause)
    story.card("Busy")
    pause.reached()

    said = story.bob.comment(pull, "@crew please add more")

    story.hears(pull, "the changes are pushed")
    assert reactions(story, f"comments/{said['id']}") == ["crew"]
    assert len(story.prompts("please add more")) == len(story.ann.pulls()) == 1
    assert len(story.events(card, "project_board")) == 3


def test_quotes_code_bots_and_old_history_start_nothing(story):
    card = story.card("Chatter", column="Backlog")
    old = story.bob.comment(card, "@crew this is history")
    story.until(lambda: time.time() > datetime.fromisoformat(old["created_at"]).timestamp() + 1)
    story.start(people={"bots": ["ci"]})

    for text in (
        "> @crew quoted",
        "```\n@crew fenced\n```",
        "`@crew` inline",
        "@crewmate",
        "a@crew",
    ):
        story.bob.comment(card, text)
    story.ci.comment(card, "@crew from a bot")
    story.bot.comment(card, "@crew from itself")

    story.catch_up()
    assert len(story.prompts()) == 1
    assert story.query("SELECT count(*) FROM job WHERE kind = 'mention'") == [(1,)]


def test_mention_made_while_the_worker_was_down_is_answered_once(story):
    card = story.card("Chatter", column="Backlog")
    story.agent.does(answer())
    story.start().worker.stop()

    said = story.bob.comment(card, "@crew are you back?")

    story.start().hears(card, "Here is the answer.")
    story.worker.stop()
    story.bob.call("PATCH", f"/issues/comments/{said['id']}", body="@crew are you back yet?")
    story.bob.comment(card, "Thanks.")
    story.start().catch_up()
    assert len(story.said(card)) == 1


def test_mention_is_answered_although_its_pull_request_was_merged_meanwhile(story):
    card, pull = story.start().open_pull()
    story.worker.stop()
    story.agent.does(answer())

    story.bob.comment(pull, "@crew is this documented?")
    story.merge_by_hand(pull)

    story.start().hears(pull, "Here is the answer.")
    story.reaches(card, "Done")
    assert len(story.prompts("is this documented")) == 1
