"""The real worker, with its repository on the stand-in for Bitbucket."""

from ops.demo.model import result, shell
from tests.benchmarks import bitbucket as requests
from tests.rigs.agent import COMMIT, PULL_REQUEST, QUESTION, answer
from tests.rigs.bitbucket.story import OnBitbucket
from tests.rigs.commands import cardcrew
from tests.rigs.jira.story import JiraStory


def script(story):
    story.agent.does(QUESTION)
    story.agent.on("Blue.", COMMIT, PULL_REQUEST)
    story.agent.on("why this line?", answer("It is the work."))
    story.agent.on("Twice, please.", COMMIT, result("pull_request", "More", "Now twice."))


def review_and_merge(forge):
    site, pull = forge.site, forge.pulls[1]
    line = {"path": f"{pull.branch.replace('/', '-')}.txt", "to": 1}
    asked = site.bob.comment(1, f"{site.bot.who.mention} why this line?", inline=line)
    assert forge.says(1, "It is the work.")["parent"] == {"id": asked["id"]}
    site.ann.review(1, approves=False)
    site.ann.comment(1, "Twice, please.", inline=line)
    forge.says(1, "Now twice.", "[Ann]")
    site.mallory.review(1)
    forge.says(1, "Ann has requested changes", "does not count")

    forge.make_ready(1)

    forge.merges(1)
    assert site.repo.git("show", f"main:{line['path']}") == "work\nwork"
    forge.says(1, "Merged")
    forge.until(lambda: list(site.repo.branches()) == ["main"])
    assert site.bot.who.token not in forge.story.worker.log


def test_card_on_jira_becomes_a_merged_pull_request(story):
    forge = OnBitbucket(story)
    board = JiraStory(story, forge.site.repo.page)
    script(story)
    card = board.card("Paint it")
    story.start(time={"factor": 1})
    board.reaches(card, "Questions")

    board.ann.comment(card, "Blue.")

    assert board.pull_of(card) == 1
    review_and_merge(forge)
    board.reaches(card, "Done")
    assert len(board.ann.worklogs(card)) == 1


def test_card_on_gitea_becomes_a_merged_pull_request_with_the_same_number(story):
    forge = OnBitbucket(story)
    script(story)
    card = story.card("Paint it")
    story.start(time={"factor": 1}).reaches(card, "Questions")

    story.ann.comment(card, "Blue.")

    assert (card, story.pull_of(card)) == (1, 1)
    review_and_merge(forge)
    story.reaches(card, "Done")
    assert len(story.ann.call("GET", f"/issues/{card}/times")) == 1


def test_handed_over_pull_requests_land_as_a_batch_by_one_push(story):
    forge = OnBitbucket(story)
    site = forge.site
    site.repo.default_reviewers = [site.ann.who]
    story.start().worker.stop()
    pulls = [forge.by_hand(branch, "merge") for branch in "abc"]
    stale, kept = forge.by_hand("stale", "merge"), forge.by_hand("kept")
    for pull in (*pulls, stale, kept):
        forge.make_ready(pull)
    site.bob.commit("stale", {"unreviewed": "x"})
    site.ann.commit("main", {"newer": "x"})
    site.repo.restrict("push", users=[site.bot.who])

    story.start()

    forge.merges(*pulls)
    forge.says(stale, "changed since Ann approved")
    assert forge.files() == {"README.md", "newer", "a.txt", "b.txt", "c.txt"}
    batch = forge.pulls[max(forge.pulls)]
    story.until(lambda: batch.branch not in site.repo.branches())
    assert (len(forge.pulls), batch.state, batch.head) == (6, "MERGED", site.repo.resolve("main"))
    assert site.ann.login not in batch.participants
    assert forge.comments(kept) == []
    assert not [call for call in site.asked if call.path.endswith("/merge")]
    assert story.model.requests == []


def test_push_after_the_last_check_does_not_land(story):
    forge = OnBitbucket(story)
    site, late = forge.site, []

    def push_first(call):
        if call.method == "POST" and b" refs/heads/main" in call.body[:200] and not late:
            late.append(site.bob.commit("topic", {"unreviewed": "x"}))

    story.start()
    pull = forge.by_hand("topic", "merge")
    site.meddle = push_first

    forge.make_ready(pull)

    forge.says(pull, "changed since Ann approved")
    assert forge.files() == {"README.md", "topic.txt"}
    assert (forge.pulls[pull].state, [forge.pulls[pull].head]) == ("OPEN", late)


def test_bot_that_may_not_push_leaves_the_button_to_a_person(story):
    forge = OnBitbucket(story)
    site = forge.site
    site.repo.restrict("push", users=[site.ann.who])
    card, pull = story.start().open_pull()

    forge.make_ready(pull)

    story.until(
        lambda: "Review it" not in forge.status(pull) and "No check" not in forge.status(pull)
    )
    forge.says(pull, "Merge it by hand", "write access to main")
    assert forge.files() == {"README.md"}
    site.ann.call("POST", f"/pullrequests/{pull}/merge", merge_strategy="squash")
    story.reaches(card, "Done")


def test_bot_without_admin_rights_lands_by_the_stated_rules(story):
    forge = OnBitbucket(story, bot_right="write")
    site = forge.site
    site.repo.restrict("push", users=[site.ann.who])
    story.agent.on("what is in", shell("git show pull-request/head:topic.txt"), answer("Seen."))
    story.start(people={"maintainers": [site.ann.login]}, merge={"approvals": 1})
    pull = forge.by_hand("topic", "what is in this?")
    forge.says(pull, "Seen.")
    assert story.model.requests[-1].outputs[0].strip() == "topic"
    site.ann.comment(pull, f"{site.bot.who.mention} merge")

    forge.make_ready(pull)

    forge.says(pull, "Permission denied to update branch main")
    site.repo.restrictions.clear()
    forge.merges(pull)


def test_twenty_open_pull_requests_stay_within_500_requests_an_hour(story):
    assert requests.hour_with_twenty(story, speed=240).total() <= 500


def test_init_and_doctor_show_a_bot_without_admin_rights_what_to_set(story):
    forge = OnBitbucket(story, bot_right="write")
    site, board = forge.site, story.settings["board"]["url"]
    pull = forge.by_hand("earlier")
    forge.make_ready(pull)
    site.ann.call("POST", f"/pullrequests/{pull}/merge")
    assert "add --repo" in cardcrew(story, "init", site.repo.page, save=False).stderr

    done = cardcrew(story, "init", board, "--repo", site.repo.page, "--yes", save=False)

    assert done.returncode == 0, done.stderr
    assert f'maintainers = ["{site.ann.login}"]' in story.worker.config.read_text()
    story.settings["people"] = {"maintainers": ["bob", "gitea:ann"]}
    said = " ".join(cardcrew(story, "doctor").stdout.split())
    assert "The settings list bob, but people go by their account ids" in said
    assert f"Bob is {site.bob.login}" in said
    assert "A person has to merge what is ready" in said
    assert "Checks that have reported: test" in said
    site.bot.review(forge.by_hand("later"))
    assert "so is a person" in " ".join(cardcrew(story, "doctor").stdout.split())
