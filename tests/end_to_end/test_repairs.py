"""Conflicts, red CI, and changes that must not be pushed unseen."""

from ops.demo.model import result, shell
from tests.rigs.agent import COMMIT, PULL_REQUEST, commit

RESOLVE = commit("git merge origin/main; echo both >shared", "Merge main")


def conflict(story, text):
    story.ann.commit("main", {"shared": text})


def nudge(story, pull):
    """A direct push to the base shows in no feed, so unprompted it takes up to a minute."""
    story.ann.call("PATCH", f"/pulls/{pull}", body=f"Edit {next(story.town.numbers)}")


def test_conflict_is_repaired_three_times_then_parked_until_a_person_pushes(story):
    story.agent.does(commit("echo ours >shared"), PULL_REQUEST)
    story.agent.on("conflicts with the base", RESOLVE, PULL_REQUEST)
    card, pull = story.start().open_pull()

    for n in (1, 2, 3):
        conflict(story, f"theirs {n}\n")
        nudge(story, pull)
        story.until(lambda n=n: len(story.said(pull)) == n)
    conflict(story, "theirs again\n")
    nudge(story, pull)

    story.reaches(card, "Questions")
    assert "After 3 repairs" in story.said(card)[-1]
    story.until(lambda: story.labels(pull) == ["status/needs-human"])
    assert len(story.prompts("conflicts with the base")) == 3

    story.bob.commit(story.branch(pull), {"unrelated": "push\n"})
    story.reaches(card, "Testing")
    story.until(lambda: len(story.said(pull)) == 4)


def test_conflict_repair_needs_a_new_approval_unless_the_setting_keeps_it(story):
    story.agent.does(commit("echo ours >shared"), PULL_REQUEST)
    story.agent.on("conflicts with the base", RESOLVE, PULL_REQUEST)
    card, pull = story.start().open_pull()
    conflict(story, "theirs\n")
    story.ann.review(pull)
    story.hears(pull, "the changes are pushed")
    story.report(pull)
    story.waits(pull, "changed since ann approved")
    story.worker.stop()

    conflict(story, "theirs again\n")
    story.ann.review(pull)
    story.start(merge={"keep_approval_after_conflicts": True})
    story.until(lambda: len(story.said(pull)) == 2)
    story.report(pull)

    story.reaches(card, "Done")


def test_flaky_check_is_run_again_and_starts_no_session(story):
    runner = story.use_actions()
    runner.prelude = lambda commit: "" if commit in runner.runs else "exit 1"
    card, pull = story.start().open_pull()
    story.ann.review(pull)

    story.reaches(card, "Done")
    assert runner.runs.count(story.head(pull)) >= 2
    assert len(story.prompts()) == 1


def test_red_check_goes_to_the_agent_with_its_log_and_a_repair_of_tests_says_so_first(story):
    noise = 'yes "$(printf %01000d 0)" | head -n 50000'
    runner = story.use_actions(
        f"[ ! -e broken ] || {{ {noise}; echo 'FAIL: it is broken'; exit 1; }}\n"
    )
    story.agent.does(commit("touch broken"), PULL_REQUEST)
    fix = commit("git rm -q broken; mkdir tests; touch tests/new.sh", "Fix it")
    story.agent.on("CI failed", shell("wc -l <~/ci-logs/1.log"), fix, PULL_REQUEST)
    card, pull = story.start().open_pull()
    red = story.head(pull)

    report = story.hears(pull, "the changes are pushed")

    assert runner.runs.count(red) == 2
    (repair,) = story.prompts("CI failed")
    assert "FAIL: it is broken" in repair.prompt
    assert len(repair.prompt) < 20_000
    assert "50001" in story.model.requests[-1].outputs
    assert report.splitlines()[1].startswith("**Look closely: this repair changes tests")
    story.ann.review(pull)
    story.reaches(card, "Done")


def test_fixes_are_bounded_and_a_reply_starts_the_count_anew(story):
    card, pull = story.start().open_pull()
    for n in (1, 2, 3):
        story.report(pull, "failure", description="2 tests failed")
        story.until(lambda n=n: len(story.said(pull)) == n)
    story.report(pull, "failure", description="2 tests failed")

    story.reaches(card, "Questions")
    assert "After 3 repairs" in story.said(card)[-1]

    story.ann.comment(card, "Look at the fixture.")
    story.reaches(card, "Testing")
    story.report(pull, "failure")
    story.until(lambda: len(story.prompts("CI failed")) == 4)


def test_one_failure_reported_eight_times_on_one_commit_is_one_fix_session(story):
    card, pull = story.start().open_pull()
    pause = story.agent.pause(PULL_REQUEST)
    story.agent.on("CI failed", pause)
    story.report(pull, "failure", target_url="http://ci.invalid/0")
    pause.reached()
    for run in range(1, 8):
        story.report(pull, "failure", target_url=f"http://ci.invalid/{run}")
    pause.release()

    story.reaches(card, "Questions")
    assert len(story.prompts("CI failed")) == 1


def test_agent_that_finds_the_cause_outside_the_change_asks(story):
    card, pull = story.start().open_pull()
    story.agent.on("CI failed", result("question", "Outage", "The archive host answers 404."))

    story.report(pull, "failure")

    story.reaches(card, "Questions")
    assert "The archive host answers 404." in story.said(card)[-1]


def test_review_conflict_and_red_check_together_are_each_delivered_once(story):
    story.agent.does(commit("echo ours >shared"), PULL_REQUEST)
    _, pull = story.start().open_pull()
    story.worker.stop()
    story.agent.does(COMMIT, PULL_REQUEST)
    story.agent.on("conflicts with the base", RESOLVE, PULL_REQUEST)
    conflict(story, "theirs\n")
    story.report(pull, "failure")
    story.bob.review(pull, "REQUEST_CHANGES", "Rename it.")

    story.start().until(lambda: len(story.said(pull)) == 2)
    story.report(pull, "failure")
    story.until(lambda: len(story.said(pull)) == 3)

    for needle in ("Rename it.", "conflicts with the base", "CI failed"):
        assert len(story.prompts(needle)) == 1


def test_check_that_is_red_on_the_base_too_is_one_alert_and_no_attempt(story):
    runner = story.use_actions("exit 1\n")
    card, pull = story.start().open_pull()
    story.ann.review(pull)

    assert "Fix the base branch" in story.until(story.alerts)[0]
    story.waits(pull, "failed", "Fix the base branch")

    story.ann.commit("main", {"test.sh": "true\n"})
    story.reaches(card, "Done")
    (alert,) = story.alerts()
    assert "Resolved" in alert
    assert len(story.prompts()) == 1
    assert story.ann.tip() in runner.runs


def test_several_pull_requests_that_fail_alike_are_one_alert_and_no_attempt(story):
    story.start(agent={"parallel": 3})
    pulls = [story.pull_of(card) for card in [story.card(f"Card {n}") for n in range(3)]]
    story.worker.stop()
    for pull in pulls:
        story.report(pull, "error", description=f"write /cache/{pull}: no space left on device")

    story.start().waits(pulls[-1], "failed", "fails alike", "needs an approval")
    assert "a full disk" in story.until(story.alerts)[0]

    for pull in pulls:
        story.report(pull, "pending")
    for pull in pulls:
        story.report(pull)
    story.until(lambda: "Resolved" in story.alerts()[0])
    assert len(story.alerts()) == 1
    assert not story.prompts("CI failed")


def test_change_to_ci_waits_for_a_maintainer_to_agree_to_that_very_diff(story):
    workflow = "mkdir -p .gitea/workflows; echo '{}' >.gitea/workflows/new.yml"
    story.agent.does(commit(workflow.format("first")), PULL_REQUEST)
    story.agent.on("New messages", PULL_REQUEST)
    story.agent.on("Make it second", commit(workflow.format("second")), PULL_REQUEST)
    card = story.start().card()
    assert "+first" in story.hears(card, "needs to reply `agree`")

    def asked(times):
        story.until(lambda: len(story.said(card)) == times)
        story.reaches(card, "Questions")
        assert story.branches() == ["main"]

    story.rita.comment(card, "agree")
    asked(2)
    story.ann.comment(card, "Make it second")
    asked(3)
    assert "+second" in story.said(card)[-1]

    story.ann.comment(card, "Agree.")
    pull = story.pull_of(card)
    assert story.ann.read(".gitea/workflows/new.yml", story.head(pull)) == "second\n"


def test_guarded_change_that_is_merged_in_from_the_base_needs_no_agreement(story):
    story.agent.does(commit("echo ours >shared"), PULL_REQUEST)
    story.agent.on("conflicts with the base", RESOLVE, PULL_REQUEST)
    story.agent.on("Touch it", commit("echo agent >deploy/run"), PULL_REQUEST)
    card, pull = story.start(repo={"guarded_paths": ["deploy/"]}).open_pull()

    story.ann.commit("main", {"shared": "theirs\n", "deploy/run": "ann\n"})
    nudge(story, pull)
    story.hears(pull, "the changes are pushed")

    story.ann.comment(pull, "Touch it")
    assert "+agent" in story.hears(card, "needs to reply `agree`")


def test_commits_that_hold_a_secret_are_never_pushed_even_if_a_later_one_removes_it(story):
    token = story.bot.person.token
    story.agent.does(commit(f"echo {token} >config"), PULL_REQUEST)
    story.agent.on(
        "GITEA", commit("echo clean >config"), result("pull_request", "T", f"It was {token}.")
    )
    story.agent.on(
        "Start over",
        commit("git reset -q origin/main"),
        result("pull_request", "T", f"It was {token}."),
    )
    card = story.start().card()

    story.reaches(card, "Questions")
    assert "GITEA_TOKEN" in story.said(card)[0]
    assert story.branches() == ["main"]

    story.ann.comment(card, "Start over.")
    pull = story.pull_of(card)
    assert token not in story.git("git log --all -p") + story.ann.pull(pull)["body"] + str(
        story.said(card)
    )


def test_pull_requests_that_fail_differently_are_each_repaired(story):
    story.start(agent={"parallel": 2})
    pulls = [story.pull_of(card) for card in [story.card(f"Card {n}") for n in range(2)]]
    story.worker.stop()
    for pull, cause in zip(
        pulls, ("no space left on device", "could not resolve host"), strict=True
    ):
        story.report(pull, "failure", description=cause)

    story.start()

    for pull in pulls:
        story.hears(pull, "the changes are pushed")
    assert story.alerts() == []
