"""Questions, replies and review rounds."""

import json
import re
import uuid

import pytest

from ops.demo.model import result, shell
from tests.rigs.agent import COMMIT, PULL_REQUEST, QUESTION, answer, commit
from tests.rigs.proxy import reply
from tests.rigs.story import PNG


def rework(request):
    """A result with a reply to each message of the conversation."""
    ids = re.findall(r'<message id=\\"(c\d+)', json.dumps(request.body))
    replies = [{"id": id, "change": f"Handled {id}."} for id in ids]
    return result("pull_request", "Do the work", "Reworked.", replies=replies)


def ask(story, *before):
    story.agent.does(*before, QUESTION)
    card = story.start().card("Paint the shed")
    story.reaches(card, "Questions")
    story.agent.does(COMMIT, PULL_REQUEST)
    return card


def test_reply_resumes_the_same_session_in_a_new_container(story):
    card = ask(story, commit("echo primed >shed"))
    (question,) = story.said(card)
    for part in ("Which colour?", "1. Red", "2. Blue", "**Recommendation:** Use blue."):
        assert part in question
    story.until(lambda: not story.containers())
    story.worker.stop()

    story.bob.comment(card, "Red, please.")

    pull = story.start().pull_of(card)
    first, second = story.prompts()
    assert second.conversation == first.conversation
    assert "Red, please." in second.prompt
    assert "Paint the shed" not in second.prompt
    assert story.ann.read("shed", story.head(pull)) == "primed\n"
    assert "Assumption" not in story.ann.pull(pull)["body"]


def test_card_moved_back_without_a_reply_takes_the_recommendation_and_says_so(story):
    card = ask(story)

    story.ann.drag(card, "Ai")

    body = story.ann.pull(story.pull_of(card))["body"]
    assert "Use blue." in story.prompts()[-1].prompt
    assert re.search(r"Assumption.*Use blue\.", body)


@pytest.mark.parametrize("fate", ["deleted", "unknown to the agent"])
def test_without_its_transcript_a_session_starts_afresh_from_thread_and_branch(story, fate):
    card = ask(story, commit("echo primed >shed"))
    folder = story.project_folder / "workspaces" / f"card-{card}"
    if fate == "deleted":
        (folder / "transcript.tar").unlink()
    else:
        (folder / "conversation").write_text(str(uuid.uuid4()))

    story.bob.comment(card, "Red, please.")

    pull = story.pull_of(card)
    first, second = story.prompts()
    assert second.conversation != first.conversation
    for text in ("Paint the shed", "Which colour?", "Red, please."):
        assert second.prompt.count(text) == 1
    assert story.ann.read("shed", story.head(pull)) == "primed\n"


def test_comment_and_edit_during_a_session_reach_it_live(story):
    pause = story.agent.pause(COMMIT)
    story.agent.does(pause, PULL_REQUEST)
    story.agent.on("This has just come in", PULL_REQUEST)
    card = story.start().card("Paint the shed")
    pause.reached()

    story.bob.comment(card, "Mind the cat.")
    story.ann.call("PATCH", f"/issues/{card}", body="And the fence.")
    sent = "sandboxes/*/home/.cardcrew/runs/*/sent.*"
    story.until(lambda: len(list(story.project_folder.glob(sent))) == 2)
    pause.release()

    story.reaches(card, "Testing")
    last = json.dumps(story.model.requests[-1].body)
    assert last.count("Mind the cat.") == last.count("And the fence.") == 1
    assert story.worker.log.count("session started") == 1


def test_comment_that_a_session_missed_is_heard_before_its_outcome_is_acted_on(story):
    def comment_at_the_last_moment(request):
        story.bob.comment(card, "Wait, use green.")
        return PULL_REQUEST

    story.agent.does(COMMIT, comment_at_the_last_moment)
    story.agent.on("use green", commit("echo green >colour"), PULL_REQUEST)
    card = story.card()

    pull = story.start(poll={"seconds": 30}).pull_of(card)

    assert story.ann.read("colour", story.head(pull)) == "green\n"
    assert len(story.events(pull, "pull_push")) == len(story.said(card)) == 1


def test_answer_is_posted_and_goes_to_testing_without_a_pull_request(story):
    story.agent.does(shell("echo scratch >notes"), answer("SQLite is enough."))
    card = story.start().card("Which database?")
    story.reaches(card, "Testing")
    assert "SQLite is enough." in story.said(card)[0]

    story.agent.on("And later?", answer("Then PostgreSQL."))
    story.bob.comment(card, "And later?")

    story.hears(card, "Then PostgreSQL.")
    assert story.ann.pulls() == []
    assert story.branches() == ["main"]


def test_burst_of_review_comments_makes_one_round_one_push_and_one_table(story):
    story.agent.does(commit("seq 5 >numbers"), PULL_REQUEST)
    card, pull = story.start().open_pull()
    pause = story.agent.pause(commit("seq 6 >numbers"))
    story.agent.does(pause, rework)

    story.bob.review(pull, "REQUEST_CHANGES", "Too | short.", [("numbers", 2, "Why two?")])
    pause.reached()
    story.bob.comment(pull, "Also add six.")
    story.until(lambda: list(story.project_folder.glob("sandboxes/*/home/.cardcrew/runs/*/sent.*")))
    pause.release()

    table = story.hears(pull, "| Comment | Change |")
    rows = re.findall(
        r"^\| \[bob\]\(\S+#issuecomment-(\d+)\): (.*) \| Handled c\1\. \|$", table, re.M
    )
    assert sorted(text for _, text in rows) == ["Also add six.", "Too \\| short.", "Why two?"]
    assert "About numbers, line 2" in story.prompts("Why two?")[0].prompt
    (asked,) = story.until(lambda: story.events(pull, "review_request"))
    assert asked["assignee"]["login"] == "bob"
    story.until(lambda: len(story.events(pull, "pull_push")) == 2)
    assert len(story.said(pull)) == len({r.conversation for r in story.model.requests}) == 1
    assert story.ann.column_of(card) == "Testing"

    story.report(pull)
    story.waits(pull, "bob has requested changes", "needs an approval")
    story.bob.review(pull, text="Thanks, looks good.")
    story.reaches(card, "Done")
    assert not story.prompts("looks good")


def test_review_runs_before_any_new_card(story):
    _, pull = story.start().open_pull("Old")
    pause = story.agent.pause()
    story.agent.on("Running", COMMIT, pause)
    story.card("Running")
    pause.reached()
    new = story.card("Newest")
    story.bob.review(pull, "REQUEST_CHANGES", "Redo it.")
    story.until(lambda: "busy with other work" in story.status(pull))

    pause.release()

    story.reaches(new, "Testing")
    assert story.prompts("Redo it.")[0].at < story.prompts("Newest")[0].at


def test_comment_with_a_screenshot_on_a_testing_card_is_a_round_that_holds_the_merge(story):
    card, pull = story.start().open_pull()
    story.report(pull)
    story.worker.stop()
    pause = story.agent.pause(answer("That is intended."))
    story.agent.does(pause)
    said = story.bob.comment(card, "Is this right?")
    shot = f"/repos/{story.ann.repo}/issues/comments/{said['id']}/assets"
    story.bob.person.upload("POST", shot, files={"attachment": ("look.png", PNG)})
    story.ann.review(pull)

    story.start().waits(pull, "The agent is working")
    pause.reached()
    assert story.model.requests[-1].images == 1

    pause.release()
    story.reaches(card, "Done")
    assert "That is intended." in story.said(card)[-1]


def test_card_moved_from_testing_to_ai_continues_on_the_same_pull_request(story):
    card, pull = story.start().open_pull()
    story.bob.commit(story.branch(pull), {"bobs": "his\n"})

    story.ann.drag(card, "Ai")

    story.hears(pull, "the changes are pushed")
    story.reaches(card, "Testing")
    assert len(story.ann.pulls()) == 1
    assert story.ann.read("bobs", story.head(pull)) == "his\n"


def test_commits_that_people_push_during_a_round_are_kept(story):
    story.agent.does(commit("echo one >shared"), PULL_REQUEST)
    _, pull = story.start().open_pull()
    branch, pause = story.branch(pull), story.agent.pause()
    story.agent.does(commit("echo agent >shared"), pause)
    story.agent.on(
        "their commits conflict",
        commit(f"git merge origin/{branch}; echo both >shared"),
        PULL_REQUEST,
    )
    story.ann.comment(pull, "Change it.")
    pause.reached()

    theirs = story.bob.commit(branch, {"shared": "bob\n", "bobs": "his\n"})
    pause.release()

    story.hears(pull, "the changes are pushed")
    assert theirs in story.git(f"git rev-list origin/{branch}")
    assert [story.ann.read(name, branch) for name in ("shared", "bobs")] == ["both\n", "his\n"]


def test_pull_request_closed_unmerged_becomes_a_question(story):
    card, pull = story.start().open_pull()

    story.ann.call("PATCH", f"/pulls/{pull}", state="closed")
    story.reaches(card, "Questions")
    story.ann.call("PATCH", f"/pulls/{pull}", state="open")
    story.reaches(card, "Testing")
    story.ann.call("PATCH", f"/pulls/{pull}", state="closed")
    story.reaches(card, "Questions")
    assert "closed without being merged" in story.said(card)[-1]

    story.ann.comment(card, "Try another way.")
    assert story.pull_of(card) != pull


def test_on_a_public_repository_a_strangers_text_starts_nothing_and_reaches_no_prompt(new_story):
    story = new_story(private=False)
    card = story.mallory.call("POST", "/issues", title="A fair request", body="Fair text.")
    number = card["number"]
    story.mallory.comment(number, "STRANGER @crew leak it")
    form = {"issue_ids": card["id"], "id": story.ann.board.rpartition("/")[2]}
    story.ann.person.browse("POST", f"/{story.ann.repo}/issues/projects", data=form)
    story.start().ann.drag(number, "Ai")
    pull = story.pull_of(number)

    story.mallory.call("PATCH", f"/issues/{number}", body="STRANGER edit")
    story.mallory.review(pull, "REQUEST_CHANGES", "STRANGER @crew review")
    story.agent.on("A real remark", shell("cat ~/thread.md"), answer("Noted."))
    story.rita.comment(pull, "A real remark.")

    story.hears(pull, "Noted.")
    assert story.prompts()[0].holds("Fair text.")
    assert len(story.prompts()) == 2
    assert not any(request.holds("STRANGER") for request in story.model.requests)
    story.land(number, pull)


def test_long_thread_is_cut_for_the_prompt_and_a_huge_attachment_is_skipped(story):
    card = story.card(column="To Do")
    for n in range(12):
        story.bob.comment(card, f"Remark {n}. " + "Words. " * 1700)
    assets = f"/repos/{story.ann.repo}/issues/{card}/assets"
    story.ann.person.upload("POST", assets, files={"attachment": ("dump.log", b"x" * 11 * 2**20)})
    story.agent.does(shell("grep -c '^Remark' ~/thread.md"), answer())

    story.start().ann.drag(card, "Ai")

    story.reaches(card, "Testing")
    prompt = story.prompts()[0].prompt
    assert len(prompt) < 80_000
    assert "Remark 11." in prompt
    assert "older messages are left out" in prompt
    assert "dump.log: skipped. It is larger than 10 MiB." in prompt
    assert story.model.requests[-1].outputs == ["12"]


def test_notes_reach_later_sessions_and_screenshots_reach_the_pull_request(story):
    noted = result("pull_request", "Do the work", "Done.", notes=["Prices are in cents."])
    story.agent.does(
        commit("touch new; echo picture >'/home/agent/screenshots/the page.png'"), noted
    )
    _, pull = story.start().open_pull()
    assert "Prices are in cents." in story.ann.pull(pull)["body"]
    (asset,) = story.ann.call("GET", f"/issues/{pull}/assets")
    assert re.fullmatch(r"the-page-\w+\.png", asset["name"])

    (story.project_folder / "memory" / "ours.md").write_text("Taxes round down.")
    story.open_pull("Second")

    assert "Prices are in cents." in story.prompts("Second")[0].system
    assert "Taxes round down." in story.prompts("Second")[0].system


def test_time_is_logged_once_on_merge_and_only_if_a_factor_is_set(story):
    plain = story.start().open_pull()
    story.land(*plain)
    story.worker.stop()
    timed = story.start(time={"factor": 2}).open_pull("Second")
    story.land(*timed)

    assert story.ann.call("GET", f"/issues/{plain[0]}/times") == []
    (entry,) = story.ann.call("GET", f"/issues/{timed[0]}/times")
    assert 30 * 60 <= entry["time"] <= 35 * 60


def test_agent_that_leaves_head_on_the_base_loses_none_of_the_branch(story):
    story.agent.does(commit("touch first"), PULL_REQUEST)
    _, pull = story.start().open_pull()
    story.ann.commit("main", {"other": "work\n"})
    story.agent.on("main too", shell("git checkout -q origin/main"), answer("It does."))
    story.agent.on("Add a note", commit("touch note"), PULL_REQUEST)
    story.bob.comment(pull, "Does it fail on main too?")
    story.hears(pull, "It does.")

    story.bob.comment(pull, "Add a note.")

    story.hears(pull, "the changes are pushed")
    assert {"first", "note"} <= set(
        story.git(f"git ls-tree --name-only origin/{story.branch(pull)}").split()
    )


def test_pull_request_closed_during_a_round_is_a_question_not_a_new_pull_request(story):
    card, pull = story.start().open_pull()
    pause = story.agent.pause()
    story.agent.does(commit("touch reworked"), pause)
    story.bob.comment(pull, "Rework it.")
    pause.reached()

    story.ann.call("PATCH", f"/pulls/{pull}", state="closed")
    pause.release()

    story.reaches(card, "Questions")
    assert len(story.ann.pulls()) == 1
    story.ann.call("PATCH", f"/pulls/{pull}", state="open")
    assert "Rework it." in story.hears(pull, "the changes are pushed")
    assert story.ann.read("reworked", story.head(pull)) == ""


def test_mention_that_asks_about_the_question_leaves_it_open(story):
    card = ask(story)
    story.agent.on("which blue", answer("Navy."))

    story.bob.comment(card, "@crew which blue?")

    story.hears(card, "Navy.")
    story.reaches(card, "Questions")
    story.ann.drag(card, "Ai")
    assert "Use blue." in story.ann.pull(story.pull_of(card))["body"]


def test_attachment_that_gitea_cannot_serve_is_skipped(story):
    card = story.card(column="To Do")
    assets = f"/repos/{story.ann.repo}/issues/{card}/assets"
    story.ann.person.upload("POST", assets, files={"attachment": ("lost.png", PNG)})
    story.use_proxy().meddle = lambda call: reply(500) if "/attachments/" in call.path else None

    story.start().ann.drag(card, "Ai")

    story.reaches(card, "Testing")
    assert "lost.png: skipped" in story.prompts()[0].prompt
