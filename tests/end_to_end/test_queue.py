"""The merge queue on real Gitea, with people's own pull requests."""

import subprocess
import sys

import pytest

from tests.rigs.agent import PULL_REQUEST, QUESTION, commit
from tests.rigs.deaths import Deaths
from tests.rigs.queueing import QuickCI, allow_batches, label, merged, open_pulls
from tests.rigs.story import PATIENCE

SEVERAL_RUNS = 3 * PATIENCE


@pytest.fixture
def ci(story):
    allow_batches(story)
    story.agent.on("CI failed", QUESTION)
    return story.enter_context(QuickCI(story))


def queued(story, ci, changes):
    """They pass on their own branches, and then the base moves on."""
    pulls = open_pulls(story, changes)
    ci.settle(pulls)
    story.ann.commit("main", {"newer": "work\n"})
    return pulls


def touching(*names):
    return [f"echo x >{name}" for name in names]


def fails_with(*names):
    return lambda files: "failure" if files.issuperset(names) else "success"


def all_land(story, pulls):
    story.until(lambda: merged(story, pulls) == pulls, SEVERAL_RUNS)


def batches(story):
    return [pull for pull in story.ann.pulls() if pull["title"].startswith("Batch")]


def test_all_that_are_ready_land_with_one_run_and_one_push(story, ci):
    story.protect(
        required_approvals=1,
        enable_push=True,
        enable_push_whitelist=True,
        push_whitelist_usernames=["crew", "ann"],
    )
    pulls = queued(story, ci, ["mkdir api; echo x >api/a", *touching("b", "c", "d")])
    (unapproved,) = open_pulls(story, touching("e"), approved=False)
    ci.settle([unapproved])
    before = story.ann.tip()

    story.start(merge={"scopes": {"api": ["api"], "web": ["web/*"]}})

    all_land(story, pulls)
    assert ci.runs == [story.ann.tip()]
    log = story.git(f"git log --first-parent --reverse --format=%s {before}..main").splitlines()
    assert log == [f"Merge pull request #{pull}" for pull in pulls]
    (batch,) = batches(story)
    assert (batch["draft"], batch["labels"]) == (False, [])
    assert "Scopes: api, other" in batch["body"]
    story.waits(unapproved, "needs an approval")

    story.report(story.ann.tip(), name="deploy")
    story.until(lambda: "| deploy | passed |" in story.status(pulls[0]))
    assert story.ann.pull(pulls[0])["merge_commit_sha"] in story.status(pulls[0])
    assert f"batch #{batch['number']}" in story.status(pulls[0])
    story.until(lambda: not story.labels(pulls[0]) and batches(story)[0]["merged"])
    story.until(lambda: len(story.branches()) == 6)  # People's own branches stay.
    assert story.model.requests == []


def test_culprit_alone_is_ejected_and_lands_after_its_repair_is_approved(story, ci):
    pulls = queued(story, ci, touching("a", "bad", "c"))
    culprit = pulls.pop(1)
    ci.verdict = fails_with("bad", "newer")
    repair = story.agent.pause(commit("git merge -q origin/main; git mv bad good"))
    story.agent.on("not on the current base", repair, PULL_REQUEST)

    story.start()

    all_land(story, pulls)
    story.until(lambda: story.labels(culprit) == ["status/needs-repair"], SEVERAL_RUNS)
    assert "taken out of the queue" in story.status(culprit)
    assert "bad" not in ci.files("main")
    repair.release()
    story.waits(culprit, "changed since ann approved")
    story.ann.review(culprit)
    story.until(lambda: merged(story, [culprit]))
    assert len(story.prompts()) == 1
    story.until(lambda: not [name for name in story.branches() if "batch" in name])


def test_of_two_that_clash_one_is_ejected_and_a_conflict_is_set_aside(story, ci):
    story.agent.on("conflicts with the base", QUESTION)
    pulls = queued(story, ci, [*touching("one", "two"), "echo 1 >same", "echo 2 >same"])
    ci.verdict = fails_with("one", "two")

    story.start(merge={"slots": 2})

    asking = ["status/needs-human"]
    story.until(lambda: sum(story.labels(pull) == asking for pull in pulls) == 2, SEVERAL_RUNS)
    story.until(lambda: len(merged(story, pulls)) == 2)
    assert len(merged(story, pulls[:2])) == 1
    assert sum("taken out of the queue" in story.status(pull) for pull in pulls) == 1


def test_squashed_batch_has_the_tested_tree_and_a_flake_costs_nobody(story, ci):
    pulls = queued(story, ci, touching("a", "b"))
    before = story.ann.tip()
    ci.verdict = lambda files: "success" if ci.runs else "failure"

    story.start(merge={"style": "squash"})

    all_land(story, pulls)
    assert ci.git("rev-parse", "main^{tree}") == ci.git("rev-parse", ci.runs[-1] + "^{tree}")
    log = story.git(f"git log --format='%an: %s' {before}..main").splitlines()
    assert sorted(log) == sorted(f"bob: {story.ann.pull(n)['title']} (#{n})" for n in pulls)
    story.until(lambda: any("Flaky" in story.status(pull) for pull in pulls))
    assert story.model.requests == []


def test_push_withdrawal_or_moved_base_during_the_run_means_a_new_batch(story, ci):
    pulls = queued(story, ci, touching("a", "b", "c", "d"))
    ci.verdict = lambda files: None
    proxy = story.use_proxy()
    story.start()
    story.until(lambda: ci.runs and "being tested in batch" in story.status(pulls[3]))
    assert "number 4 in the queue" in story.status(pulls[3])
    ci.verdict = lambda files: "success"

    def at_the_last_instant(call):
        if "receive-pack" in call.target:
            proxy.meddle = lambda call: None
            story.ann.commit("main", {"late": "arrival\n"})
            story.bob.commit(story.branch(pulls[0]), {"unreviewed": "x"})
            story.ann.review(pulls[1], "REQUEST_CHANGES", "On second thoughts.")

    proxy.meddle = at_the_last_instant
    story.report(ci.runs[0])

    story.until(lambda: merged(story, pulls) == pulls[2:])
    assert ci.files("main") == {"README.md", "newer", "late", "c", "d"}
    assert story.ann.tip() in ci.runs


def test_precheck_spares_ci_and_sends_stale_generated_files_to_repair(story, ci):
    pulls = queued(story, ci, touching("a", "source", "b"))
    stale = pulls.pop(1)

    story.start(merge={"precheck": "[ ! -e source ] || cp source generated"})

    all_land(story, pulls)
    story.until(lambda: story.prompts("out of date"), SEVERAL_RUNS)
    story.until(lambda: "generated" in story.status(stale))
    assert not any("source" in ci.files(commit) for commit in ci.runs)


def test_failed_deploy_pauses_the_queue_until_the_revert_that_a_reply_asked_for(story, ci):
    broken, fine = queued(story, ci, touching("broken", "fine"))
    story.start().until(lambda: merged(story, [broken, fine]) == [broken, fine])

    story.report(story.ann.tip(), "failure", "deploy")

    assert "**deploy** fails there" in story.until(story.alerts)[0]
    (later,) = open_pulls(story, touching("later"))
    story.waits(later, "Fix the base branch")
    story.until(lambda: "Reply `revert`" in story.status(broken))
    story.ann.comment(broken, "revert")
    revert = int(story.hears(broken, "reverts it").partition("#")[2].partition("]")[0])
    story.waits(revert, "needs an approval")
    story.ann.review(revert)
    story.until(lambda: merged(story, [revert]))
    assert ci.files("main") == {"README.md", "newer", "fine"}

    story.report(story.ann.tip(), name="deploy")
    story.until(lambda: merged(story, [later]))
    story.until(lambda: [text for text in story.alerts() if "Resolved" in text] == story.alerts())
    assert len(story.alerts()) == 1


def test_ci_that_never_answers_blames_nobody_and_alerts_once(story, ci):
    pulls = queued(story, ci, touching("a", "b"))
    ci.verdict = lambda files: None

    story.start(merge={"ci_minutes": 0.05})

    assert "three of the queue's runs" in story.until(story.alerts)[0]
    ci.verdict = lambda files: "success"
    all_land(story, pulls)
    assert len(story.alerts()) == 1
    assert story.model.requests == []


def test_without_the_right_setting_they_land_one_by_one_and_urgent_first(story):
    ci = story.enter_context(QuickCI(story))
    first, second, urgent = pulls = queued(story, ci, touching("a", "b", "c"))
    label(story, urgent, "priority/urgent")
    ci.verdict = lambda files: None

    story.start()

    story.until(lambda: "allow_manual_merge" in story.status(second))
    story.ann.call("DELETE", f"/issues/{first}/labels")
    story.until(lambda: "has let go" in story.status(first))
    assert ci.runs == [story.head(urgent)]
    ci.verdict = lambda files: "success"
    story.report(urgent)
    story.until(lambda: merged(story, pulls) == [second, urgent])
    assert len(ci.runs) == 2
    assert batches(story) == []


def test_chain_of_cards_lands_in_one_batch_and_closes_in_order(story, ci):
    below, first = story.start().open_pull("Foundation")
    above = story.card("Roof", column="To Do")
    story.depend(above, on=below)
    story.ann.drag(above, "Ai")
    second = story.pull_of(above)
    story.ann.review(second)
    ci.settle([first, second])
    story.ann.commit("main", {"newer": "work\n"})

    story.ann.review(first)

    for card in (below, above):
        story.reaches(card, "Done")
        assert story.ann.call("GET", f"/issues/{card}")["state"] == "closed"
    assert ci.runs == [story.ann.tip()]


def test_hook_keeps_a_direct_push_off_a_busy_queue_unless_it_has_a_reason(story, ci):
    queued(story, ci, touching("a", "b"))
    ci.verdict = lambda files: None
    hook = story.folder / "pre-push"
    hook.write_bytes(subprocess.check_output([sys.executable, "-m", "ops", "hook"]))
    hook.chmod(0o755)
    prepare = f"cp {hook} .git/hooks; git commit -q --allow-empty -m Direct\n"
    story.start(merge={"guard_pushes": True})
    story.until(lambda: ci.git("for-each-ref", "refs/cardcrew/busy"))
    before = story.ann.tip()

    assert "is busy" in story.git(prepare + "git push -q origin HEAD:other; ! git push -q 2>&1")
    assert story.ann.tip() == before
    story.git(prepare + "echo a b refs/heads/main c | .git/hooks/pre-push origin /no/such/forge")

    story.git(prepare + "CARDCREW_OVERRIDE='The shop is down' git push -q")
    assert story.ann.tip() != before
    story.report(ci.runs[0])
    assert "bob: The shop is down" in story.until(story.alerts)[0]


def test_sigkill_before_and_after_every_kind_of_write_of_the_queue(story, ci):
    pulls = queued(story, ci, touching("a", "b"))
    ci.verdict = lambda files: None
    deaths = Deaths(story, "queue")
    story.until(lambda: "being tested in batch" in story.status(pulls[0]), SEVERAL_RUNS)
    ci.verdict = lambda files: "success"
    moved = story.ann.commit("main", {"late": "arrival\n"})
    story.report(ci.runs[0])
    all_land(story, pulls)

    story.report(story.ann.tip(), "failure", "deploy")
    story.until(story.alerts, SEVERAL_RUNS)
    (start_here,) = story.ann.call("GET", "/issues", type="issues", created_by="crew")
    story.ann.comment(start_here["number"], "revert")
    story.hears(start_here["number"], "reverts it")

    deaths.check()
    assert len(story.git(f"git rev-list --first-parent {moved}..main").split()) == 2
    *_, stale, landed, revert = story.ann.pulls()
    assert (len(batches(story)), stale["merged"], landed["merged"]) == (2, False, True)
    assert revert["title"] == f"Revert #{pulls[0]}, #{pulls[1]}"
    assert ci.files(revert["head"]["sha"]) == {"README.md", "newer", "late"}
