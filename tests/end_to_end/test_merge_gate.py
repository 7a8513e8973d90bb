"""What must not merge. Most stories end by removing the cause, to show that it was the only one."""

import pytest

from tests.rigs.agent import PULL_REQUEST, QUESTION, commit


@pytest.fixture
def opened(story):
    story.agent.on("CI failed", QUESTION)
    return story.start().open_pull()


def test_approval_before_any_check_waits_for_one(story, opened):
    card, pull = opened
    story.ann.review(pull)
    story.waits(pull, "No check has reported")

    story.report(pull, "pending")
    story.waits(pull, "has not finished")

    story.report(pull)
    story.reaches(card, "Done")


def test_red_check_on_page_two_blocks(story, opened):
    _, pull = opened
    story.worker.stop()
    head = story.head(pull)
    story.report(head, "failure", "oldest")
    for n in range(55):
        story.report(head, name=f"check {n}")
    assert story.ann.call("GET", f"/commits/{head}/status", limit=50)["state"] == "success"
    story.ann.review(pull)

    story.start().waits(pull, "**oldest** failed", "Answer the worker's question")


def test_only_skipped_checks_are_not_green(story, opened):
    card, pull = opened
    story.report(pull, "skipped")
    story.ann.review(pull)
    story.waits(pull, "Every check was skipped")

    story.report(pull, name="unit")
    story.reaches(card, "Done")


def test_check_written_with_the_bots_account_proves_nothing(story, opened):
    _, pull = opened
    story.report(pull, by=story.bot)
    story.ann.review(pull)

    story.waits(pull, "bot's own account")


def test_required_checks_must_all_report(story):
    story.protect(enable_status_check=True, status_check_contexts=["lint*"])
    card, pull = story.start(merge={"required_checks": ["e2e"]}).open_pull()
    story.report(pull)
    story.ann.review(pull)
    story.waits(pull, "**e2e** has not reported", "**lint\\*** has not reported")

    story.report(pull, name="e2e")
    story.report(pull, name="lint / python")
    story.reaches(card, "Done")


def test_customary_check_is_awaited_but_a_deploy_on_the_base_is_not(story, opened):
    story.report(opened[1], name="lint")
    story.land(*opened)
    story.report(story.ann.tip(), name="deploy")
    card, pull = story.open_pull("Second")

    story.report(pull)
    story.ann.review(pull)
    story.waits(pull, "**lint** has not reported, as it did on earlier")

    story.report(pull, name="lint")
    story.reaches(card, "Done")


def test_approvals_by_a_reader_a_bot_or_an_author_do_not_count(story):
    card, pull = story.start(people={"bots": ["CI"]}).open_pull()
    story.bob.commit(story.branch(pull), {"bobs": "own change\n"})
    story.report(pull)
    for who in (story.rita, story.ci, story.bob):
        who.review(pull)

    story.waits(pull, "bob wrote part of this change")
    assert "rita is not known to have write access" in story.status(pull)
    assert "ci is a bot" in story.status(pull)

    story.ann.review(pull)
    story.reaches(card, "Done")


def test_writers_approval_counts_even_after_the_forge_cleared_its_standing(story, opened):
    card, pull = opened
    story.bob.review(pull)
    story.waits(pull, "No check has reported")
    story.ann.call("POST", f"/pulls/{pull}/requested_reviewers", reviewers=["bob"])
    assert not story.ann.call("GET", f"/pulls/{pull}/reviews")[0]["official"]
    story.worker.stop()

    story.report(pull)

    story.start().reaches(card, "Done")


def test_protected_number_of_approvals_holds(story):
    story.protect(required_approvals=2)
    card, pull = story.start().open_pull()
    story.report(pull)
    story.waits(pull, "needs 2 approvals")
    story.ann.review(pull)
    story.waits(pull, "needs an approval")

    story.bob.review(pull)
    story.reaches(card, "Done")


def test_push_after_approval_waits_for_a_new_review_even_if_only_whitespace(story):
    story.agent.does(commit("printf 'if x:\\n    run()\\n    stop()\\n' >app.py"), PULL_REQUEST)
    card, pull = story.start().open_pull()
    story.ann.review(pull)
    story.bob.commit(story.branch(pull), {"app.py": "if x:\n    run()\nstop()\n"})
    story.report(pull)

    story.waits(pull, "changed since ann approved")
    assert "-    stop()\n+stop()" in story.status(pull)

    story.ann.review(pull)
    story.reaches(card, "Done")


def test_head_that_silently_reverts_newer_base_commits_is_not_what_was_approved(story, opened):
    _, pull = opened
    story.ann.review(pull)
    story.ann.commit("main", {"fix": "an important fix\n"})
    story.git(f"git checkout -q {story.branch(pull)}; git merge -s ours main; git push -q")
    story.report(pull)

    story.waits(pull, "changed since ann approved")
    assert "-an important fix" in story.status(pull)


def test_clean_rebase_by_a_person_keeps_the_approval(story, opened):
    card, pull = opened
    story.bob.review(pull)
    story.ann.commit("main", {"other": "work\n"})
    story.git(f"git checkout -q {story.branch(pull)}; git rebase -q main; git push -qf")
    story.pushed_by("bob", pull)

    story.report(pull)

    story.reaches(card, "Done")


def test_request_for_changes_stands_until_lifted_or_dismissed(story, opened):
    card, pull = opened
    story.agent.on("Not like this", PULL_REQUEST)
    objection = story.rita.review(pull, "REQUEST_CHANGES", "Not like this.")
    story.report(pull)
    story.ann.review(pull)
    story.hears(pull, "Nothing was pushed")
    story.waits(pull, "rita has requested changes")

    story.ann.call("POST", f"/pulls/{pull}/reviews/{objection['id']}/dismissals", message="Fine.")
    story.reaches(card, "Done")


def test_dismissed_approval_never_counts(story, opened):
    _, pull = opened
    approval = story.bob.review(pull)
    story.ann.call("POST", f"/pulls/{pull}/reviews/{approval['id']}/dismissals", message="No.")
    story.report(pull)

    story.waits(pull, "needs an approval")


def test_draft_closed_card_and_parked_card_each_wait(story, opened):
    card, pull = opened
    story.ann.call("PATCH", f"/pulls/{pull}", title="WIP: Do the work")
    story.report(pull)
    story.ann.review(pull)
    story.waits(pull, "it is a draft")

    story.ann.call("PATCH", f"/issues/{card}", state="closed")
    story.ann.call("PATCH", f"/pulls/{pull}", title="Do the work")
    story.waits(pull, "the card is closed")

    story.ann.drag(card, "Backlog")
    story.ann.call("PATCH", f"/issues/{card}", state="open")
    story.waits(pull, "a person took it out")

    story.ann.drag(card, "Testing")
    story.reaches(card, "Done")


def test_approval_given_for_another_base_does_not_carry_over(story, opened):
    _, pull = opened
    story.worker.stop()
    story.ann.call("POST", "/branches", new_branch_name="playground")
    story.ann.call("PATCH", f"/pulls/{pull}", base="playground")
    story.ann.review(pull)
    story.ann.call("PATCH", f"/pulls/{pull}", base="main")
    story.report(pull)

    story.start().waits(pull, "approved it for another base")


def test_base_that_moved_after_the_test_means_an_update_and_a_new_test(story, opened):
    card, pull = opened
    old = story.head(pull)
    story.report(pull)
    moved = story.ann.commit("main", {"other": "work\n"})
    story.ann.review(pull)

    story.waits(pull, "No check has reported", "is being tested")
    new = story.head(pull)
    assert new != old
    assert story.ann.tip() == moved

    story.report(pull)  # The approval holds across a clean update.
    story.reaches(card, "Done")
    assert story.ann.tip() == new
    assert story.git("git rev-parse main^").strip() == moved


def move_base_just_before_the_merge(story):
    def meddle(call):
        if call.path.endswith("/merge"):
            proxy.meddle = lambda call: None
            story.ann.commit("main", {"late": "arrival\n"})
            story.until(lambda: (answer := call.forward())[0] != 405 and not replies.append(answer))
            return replies[0]
        return None

    proxy, replies = story.use_proxy(), []
    proxy.meddle = meddle


def test_base_that_moves_at_the_last_instant_stops_the_merge(story):
    move_base_just_before_the_merge(story)
    card, pull = story.start().open_pull()
    old = story.head(pull)
    story.report(pull)
    story.ann.review(pull)

    story.until(lambda: story.head(pull) != old)
    story.waits(pull, "No check has reported", "is being tested")

    story.report(pull)
    story.reaches(card, "Done")


def test_squash_that_left_an_untested_tree_halts_merging(story):
    move_base_just_before_the_merge(story)
    story.start(merge={"style": "squash"})
    first, (card, pull) = story.open_pull(), story.open_pull("Second")
    story.land(*first)
    story.report(pull)
    story.ann.review(pull)

    story.waits(pull, "is not the tree that CI tested")
    assert "Check the base branch" in story.until(story.alerts)[0]

    story.ann.commit("main", {"checked": "by a person\n"})
    story.ann.review(pull)
    story.waits(pull, "No check has reported", "is being tested")
    story.report(pull)
    story.reaches(card, "Done")


def test_gate_is_read_again_before_a_merge_is_resent(story):
    def meddle(call):
        if call.path.endswith("/merge"):
            story.report(pull, "pending")
            return 503, [], b""
        return None

    proxy = story.use_proxy()
    proxy.meddle = meddle
    _, pull = story.start().open_pull()
    story.report(pull)
    story.ann.review(pull)

    story.waits(pull, "has not finished")
    assert sum(call.path.endswith("/merge") for call in proxy.calls) == 1


def test_queue_lands_one_tested_tree_at_a_time(story):
    runner = story.use_actions()
    story.start(agent={"parallel": 3})
    cards = [story.card(f"Card {n}") for n in range(3)]
    pulls = [story.pull_of(card) for card in cards]
    start = story.ann.tip()

    for pull in pulls:
        story.ann.review(pull)

    for card in cards:
        story.reaches(card, "Done")
    landed = story.git(f"git rev-list --first-parent {start}..main").split()
    assert sorted(landed) == sorted(story.head(pull) for pull in pulls)
    assert set(landed) <= set(runner.runs)
    assert sum(len(story.events(pull, "pull_push")) - 1 for pull in pulls) <= 2


def test_approval_that_protection_dropped_is_asked_for_once(story):
    lines = [f"line {n}\n" for n in range(30)]
    story.ann.commit("main", {"long": "".join(lines)})
    story.protect(dismiss_stale_approvals=True, required_approvals=1, enable_push=True)
    story.agent.does(commit("echo end >>long"), PULL_REQUEST)
    card, pull = story.start().open_pull()
    story.ann.commit("main", {"long": "".join(["start\n", *lines])})
    story.report(pull)
    story.bob.review(pull)

    story.waits(pull, "branch protection dropped your approval", "No check has reported")
    story.report(pull)
    story.waits(pull, "branch protection dropped your approval")
    assert len(story.events(pull, "review_request")) == 1

    story.bob.review(pull)
    story.reaches(card, "Done")


def test_refused_merge_is_explained_and_tried_again(story):
    story.protect(enable_merge_whitelist=True, merge_whitelist_usernames=["ann"])
    card, pull = story.start().open_pull()
    story.report(pull)
    story.ann.review(pull)
    story.until(lambda: "not allowed to merge" in story.status(pull))

    story.ann.call("DELETE", "/branch_protections/main")
    story.reaches(card, "Done")


def test_with_merging_off_a_person_merges_and_the_card_still_finishes(story):
    card, pull = story.start(merge={"enabled": False}).open_pull()
    story.report(pull)
    story.ann.review(pull)
    story.waits(pull, "Merge it by hand")

    story.merge_by_hand(pull)

    story.reaches(card, "Done")
    assert story.ann.call("GET", f"/issues/{card}")["state"] == "closed"
    assert story.branches() == ["main"]


def test_updated_branch_must_pass_again_all_that_it_passed_before(story, opened):
    card, pull = opened
    for name in ("lint", "test"):
        story.report(pull, name=name)
    story.ann.commit("main", {"other": "work\n"})
    story.ann.review(pull)
    story.waits(pull, "No check has reported", "is being tested")

    story.report(pull, name="lint")
    story.waits(pull, "**test** passed before the branch was updated", "is being tested")

    story.report(pull, name="test")
    story.reaches(card, "Done")


@pytest.mark.parametrize(
    "change",
    [
        "git merge -q --no-commit main; touch own; git add .; git commit -qm Merge",
        "touch own; git add .; git commit -q --amend --no-edit",
    ],
    ids=["in a merge", "under the bot's name"],
)
def test_author_of_a_hidden_change_stays_one_after_a_force_push(story, opened, change):
    _, pull = opened
    branch = story.branch(pull)
    story.ann.commit("main", {"other": "work\n"})
    story.git(f"git checkout -q {branch}; {change}; git push -qf")
    story.pushed_by("bob", pull)
    story.catch_up()
    story.git(f"git checkout -q {branch}; git commit -q --amend -m New; git push -qf", story.ann)
    story.pushed_by("ann", pull)

    story.report(pull)
    story.bob.review(pull)

    story.waits(pull, "bob wrote part of this change")


def test_commit_that_was_dropped_from_the_base_does_not_come_back_with_an_approval(story):
    story.ann.commit("main", {"leak": "a secret\n"})
    _, pull = story.start().open_pull()
    story.bob.review(pull)
    story.waits(pull, "No check has reported")

    story.git("git push -qf origin main^:main")
    story.report(pull)

    story.waits(pull, "changed since bob approved")


def test_label_that_someone_removed_comes_back(story, opened):
    _, pull = opened
    story.until(lambda: story.labels(pull))

    story.ann.call("DELETE", f"/issues/{pull}/labels")

    story.until(lambda: story.labels(pull) == ["status/awaiting-approval"])


def test_comment_on_a_card_in_done_holds_the_merge_with_the_true_reason(story, opened):
    card, pull = opened
    story.ann.drag(card, "Done")
    story.bob.comment(pull, "One more thing.")
    story.report(pull)
    story.ann.review(pull)

    story.waits(pull, "Move its card back to Testing")
