"""Bitbucket's adapter, against a stand-in that is held to the specification."""

from datetime import timedelta

import pytest
from atlassian.bitbucket import Cloud
from markdown_it import MarkdownIt

from boards.bitbucket.address import parse
from boards.bitbucket.connect import connect
from policies.errors import Denied, Missing, Unavailable
from policies.pulls import CheckState, MergeMethod, PullState
from policies.threads import WHOLE_CHANGE, Anchor, Form, Thread
from policies.writes import OpenPull
from tests.rigs.bitbucket.server import Bitbucket
from tests.rigs.contracts import ForgeContract, ThreadsContract, stamp
from tests.rigs.proxy import reply

pytestmark = pytest.mark.anyio

REPORTS = {
    CheckState.PASSED: "SUCCESSFUL",
    CheckState.PENDING: "INPROGRESS",
    CheckState.FAILED: "FAILED",
    CheckState.CANCELLED: "STOPPED",
}


class People:
    def __init__(self, site):
        self._site, self.login, self.commit = site, site.ann.login, site.bob.commit

    def thread(self, branch="topic"):
        self.commit(branch, {"a": branch})
        return Thread("pull", str(self._site.bob.open_pull(branch)))

    def comment(self, thread, text):
        self._site.ann.comment(thread.id, text)

    def mention(self, thread):
        self.comment(thread, f"{self._site.bot.who.mention} hello")

    def copy(self, thread):
        self.comment(thread, self._site.repo.pulls[int(thread.id)].comments[-1]["content"]["raw"])

    def report(self, commit, name, state):
        self._site.ci.report(commit, REPORTS[state], name)

    def review(self, pull, approves):
        self._site.ann.review(pull, approves)


def adapter(site, folder, url=None, **options):
    address = parse(url or site.repo.page)
    return connect(address, *site.env.values(), folder / "budgets", **options)


@pytest.fixture
def site(tmp_path):
    with Bitbucket(tmp_path / "site") as site:
        yield site


@pytest.fixture
def people(site):
    return People(site)


@pytest.fixture
async def forge(site, tmp_path):
    async with adapter(site, tmp_path) as forge:
        yield forge


@pytest.fixture
def threads(forge):
    return forge.threads


@pytest.fixture
def pull(people):
    """One that bob opened from `topic`."""
    return people.thread().id


class TestThreads(ThreadsContract):
    async def test_reply_joins_the_thread_that_asked(self, site, threads, pull):
        thread, line = Thread("pull", pull), {"path": "a", "to": 1}
        root = site.ann.comment(pull, "Odd.", inline=line)["id"]
        asked = site.bob.comment(pull, f"{site.bot.who.mention} why?", parent={"id": root})["id"]
        site.ann.comment(pull, "Another matter.", inline=line)
        site.ann.comment(pull, "Not sent yet.", inline=line, pending=True)
        gone = site.ann.comment(pull, "Never mind.")["id"]
        site.ann.call("DELETE", f"/pullrequests/{pull}/comments/{gone}")
        site.ann.comment(pull, "Was needed.", inline={"path": "a", "from": 4})

        _, _, question, _, removed = await threads.thread(thread)
        await threads.comment(thread, "Because.", "key", question.anchor)

        assert (question.text, question.form) == ("@Card-Crew why?", Form.INLINE)
        assert (question.anchor, removed.anchor) == (Anchor("a", 1), Anchor("a", 4, removed=True))
        assert site.repo.pulls[1].comments[-1]["parent"] == {"id": asked}

    async def test_summary_of_a_review_is_a_plain_comment(self, threads, pull):
        await threads.comment(Thread("pull", pull), "Sound.", "key", WHOLE_CHANGE)

        assert (await threads.thread(Thread("pull", pull)))[-1].form is Form.COMMENT

    async def test_order_edited_into_a_description_is_the_editors(self, site, threads, pull):
        site.ann.call("PUT", f"/pullrequests/{pull}", description=f"{site.bot.who.mention} merge")

        (description,) = await threads.thread(Thread("pull", pull))

        assert (description.mentions_bot, description.author) == (True, site.ann.login)

    async def test_marker_does_not_show_and_people_go_by_their_names(self, site, threads, pull):
        await threads.access()
        text = f"{site.ann.login} has requested changes."

        await threads.comment(Thread("pull", pull), text, "key", None)

        raw = site.repo.pulls[1].comments[-1]["content"]["raw"]
        assert MarkdownIt("js-default").render(raw) == "<p>Ann has requested changes.</p>\n"

    async def test_feed_names_reviews_and_closings_once(self, site, threads, people, pull):
        other = people.thread("other").id
        cursor = (await threads.changes(None)).cursor

        async def named():
            nonlocal cursor
            changes = await threads.changes(cursor)
            cursor = changes.cursor
            return [thread.id for thread in changes.threads]

        assert await named() == []
        for act in (
            site.ann.review,
            site.ann.withdraw,
            lambda id: site.ann.call("POST", f"/pullrequests/{id}/decline"),
            lambda id: site.ann.comment(id, "Afterwards."),
        ):
            act(other)
            assert (await named(), await named()) == ([other], [])
        site.repo.ahead += timedelta(hours=1)
        assert (await named(), await named()) == ([], [])


class TestForge(ForgeContract):
    async def test_approval_stays_with_the_head_of_its_time(self, site, forge, pull):
        old = site.repo.pulls[1].head
        site.ann.review(pull)
        site.rita.review(pull, approves=False)
        new = site.ann.commit("topic", {"a": "2"})
        site.ann.comment(pull, "Pushed.")

        found = await forge.pull(pull)

        assert found.head == new
        assert [(r.who, r.approves, r.commit) for r in found.reviews] == [
            (site.ann.login, True, old),
            (site.rita.login, False, old),
        ]
        assert [(p.by, p.before, p.after) for p in found.pushes] == [(site.ann.login, old, new)]
        assert found.pushes[0].at > found.reviews[-1].at
        assert found.authors == {site.ann.login, site.bob.login}

    async def test_approval_in_doubt_is_for_no_commit(self, site, forge, pull):
        async def approved():
            return [review.commit for review in (await forge.pull(pull)).reviews]

        head = site.bob.commit("topic", {"a": "2"})
        site.ann.review(pull, after=timedelta(seconds=5))
        assert await approved() == [""]
        site.ann.withdraw(pull)
        assert await approved() == []
        site.ann.review(pull)
        assert await approved() == [head]

        site.bob.commit("topic", {"a": "3"})
        log = site.repo.pulls[1].activity
        log.pop()
        with pytest.raises(Unavailable, match="not up to date"):
            await approved()
        site.ann.review(pull)
        assert await approved() == [""]
        log[:] = [entry for entry in log if "approval" not in entry]
        with pytest.raises(Unavailable, match="not up to date"):
            await approved()
        site.repo.ahead += timedelta(minutes=1)
        assert await approved() == [""]

    async def test_approval_of_a_hash_that_has_become_ambiguous_is_for_no_commit(
        self, site, forge, pull
    ):
        short = (await forge.pull(pull)).head[:12]
        site.meddle = lambda call: reply(404) if call.path.endswith(f"/commit/{short}") else None

        site.ann.review(pull)

        assert [review.commit for review in (await forge.pull(pull)).reviews] == [""]

    async def test_approval_keeps_the_base_that_it_was_given_for(self, site, forge, pull):
        site.bob.commit("release", {"b": "1"})
        path = f"/pullrequests/{pull}"
        site.bob.call("PUT", path, destination={"branch": {"name": "release"}})
        site.ann.review(pull)
        site.bob.call("PUT", path, destination={"branch": {"name": "main"}})
        site.ci.review(pull)

        found = await forge.pull(pull)

        assert (found.base, [review.base for review in found.reviews]) == ("main", ["release"])

    async def test_only_accounts_with_write_access_may_approve(self, site, forge):
        assert site.mallory.who.nickname == "ann"
        owners = (await forge.threads.access()).owners
        assert owners == {desk.login for desk in (site.ann, site.bob, site.bot)}

        site.bot.who.right = "write"
        assert (await forge.threads.access()).owners == set()

    async def test_unchanged_pull_request_costs_one_request(self, site, forge, pull):
        site.ann.review(pull)
        before = await forge.pull(pull)
        site.asked.clear()

        assert await forge.pull(pull) == before
        assert len(site.asked) == 1

    async def test_opening_asks_the_default_reviewers_and_overwrites_nothing(self, site, forge):
        site.repo.default_reviewers = [site.ann.who, site.bot.who]
        site.bob.commit("topic", {"a": "1"})
        first = await forge.open_pull("topic", "First", "Body", "key")
        assert await forge.open_pull("topic", "Second", "Body", "other") == first
        for who in (site.bob, site.bob, site.bot):
            await forge.request_review(first.ref, who.login)

        shown = site.ann.call("GET", "/pullrequests/1")
        assert (shown["title"], shown["description"][-4:]) == ("First", "Body")
        assert [each["nickname"] for each in shown["reviewers"]] == ["ann", "bob"]
        await forge.close_pull(first.ref)
        assert await forge.find(OpenPull("topic", "", None), stamp("key")) == first
        assert not await forge.find(OpenPull("topic", "", None), stamp("other"))
        site.ann.who.right = "none"
        assert (await forge.open_pull("topic", "Third", "Body", "third")).ref == "2"

    async def test_merged_pull_request_is_read_after_its_branch_is_gone(self, site, forge, pull):
        head = site.repo.pulls[1].head
        site.ci.report(head)
        site.ann.call("POST", f"/pullrequests/{pull}/merge", merge_strategy="squash")
        site.ci.report(head, key="deploy")
        site.repo.git("branch", "-D", "topic")

        found = await forge.pull(pull)

        assert (found.state, found.head) == (PullState.MERGED, head)
        assert (found.merged_by, found.merge_commit) == (site.ann.login, (await forge.base()).tip)
        assert [(m.head, m.checks) for m in await forge.recently_merged()] == [(head, {"test"})]

    async def test_failed_pipeline_gives_its_log_and_runs_again_once(self, site, forge, pull):
        head = site.repo.pulls[1].head
        target = {
            "type": "pipeline_pullrequest_target",
            "source": "topic",
            "destination": "main",
            "commit": {"type": "commit", "hash": head},
            "pullrequest": {"id": 1},
            "selector": {"type": "pull-requests", "pattern": "**"},
        }
        run = site.repo.start_pipeline(target)
        site.repo.end_pipeline(run, ("SUCCESSFUL", "fine"), ("FAILED", "x" * 999 + "2 != 3"))
        for n in range(120):
            site.repo.report(head, f"z{n}", "FAILED")
        red, outside, *rest = await forge.checks(head)

        assert (red.name, red.can_rerun) == ("Pipeline - pullrequests: **", True)
        assert (len(rest), outside.can_rerun) == (119, False)
        assert (await forge.check_log(red, 8), await forge.check_log(outside, 8)) == (
            b"xx2 != 3",
            b"",
        )
        for _ in range(2):
            await forge.rerun(red)
        assert [run["target"]["source"] for run in site.repo.pipelines] == ["topic", "topic"]
        assert (await forge.checks(head))[0].state is CheckState.PENDING

    async def test_bot_pushes_only_where_no_restriction_is_bypassed(self, site, forge, tmp_path):
        async def obstacle(forge=forge):
            found = await forge.abilities()
            assert (found.merges, found.labels) == (set(), False)
            assert found.pushes == (set() if found.obstacle else {MergeMethod.MERGE})
            return found.obstacle

        site.repo.restrict("push", "release/*")
        site.repo.restrict("push", "{main,master}", users=[site.bot.who])
        site.repo.restrict("require_tasks_to_be_completed")
        site.repo.restrict("require_approvals_to_merge", "m*", value=2)
        assert (await obstacle(), (await forge.base()).approvals) == ("", 2)
        site.repo.restrict("enforce_merge_checks")
        assert "no unresolved tasks" in await obstacle()
        model = {"branch_match_kind": "branching_model", "branch_type": "development"}
        site.repo.restrict("push", "", users=[site.ann.who], **model)
        assert "write access to main by name" in await obstacle()
        site.bot.who.right = "write"
        assert (await forge.base()).approvals == 2
        assert "merge.approvals" in await obstacle()
        async with adapter(site, tmp_path, rules_stated=True) as told:
            assert await obstacle(told) == ""


async def test_wrong_set_up_is_named(site, forge, tmp_path):
    async with adapter(site, tmp_path, base="trunk") as other:
        with pytest.raises(Missing, match="no branch 'trunk'"):
            await other.base()
    async with adapter(site, tmp_path, f"{site.url}/acme/other") as other:
        with pytest.raises(Missing, match="sees no repository"):
            await other.threads.access()
    site.bot.who.right = "read"
    with pytest.raises(Denied, match="may only read"):
        await forge.abilities()
    lack = {"message": "Your credentials lack one or more required privilege scopes."}
    lack["detail"] = {"required": ["read:pullrequest:bitbucket"]}
    site.meddle = lambda call: reply(403, {"type": "error", "error": lack})
    with pytest.raises(Denied, match="scopes: read:pullrequest:bitbucket"):
        await forge.pull("1")
    site.meddle, site.bot.who.token = lambda call: None, "renewed"
    with pytest.raises(Denied, match="BITBUCKET_TOKEN"):
        await forge.pull("1")


async def test_429_silences_every_worker_of_the_account(site, forge, tmp_path):
    site.meddle = lambda call: reply(429, Retry_After=90)
    with pytest.raises(Unavailable):
        await forge.base()
    site.meddle = lambda call: None

    async with adapter(site, tmp_path, f"{site.url}/acme/other") as other:
        with pytest.raises(Unavailable) as caught:
            await other.base()

    assert 30 < caught.value.retry_after <= 90
    assert site.asked == []


async def test_workers_on_one_account_share_its_pace(site, threads, tmp_path):
    await threads.changes(None)
    alone = threads.pace
    async with adapter(site, tmp_path, f"{site.url}/acme/other") as other:
        await other.threads.me()
    await threads.changes(None)

    assert (alone.poll, threads.pace.poll) == (30, 60)


async def test_polls_slow_down_once_half_of_the_budget_is_spent(site, tmp_path):
    async with adapter(site, tmp_path, per_hour=4) as forge:
        polls = [forge.threads.pace.poll for _ in range(3) if await forge.threads.changes(None)]

    assert polls[2] == 3 * polls[1] == 3 * polls[0]


async def test_link_to_a_next_page_elsewhere_is_not_followed(site, threads):
    elsewhere = f"{site.url}/elsewhere"
    site.meddle = lambda call: reply(200, {"values": [], "next": elsewhere})
    with pytest.raises(Unavailable, match="last one"):
        await threads.changes(None)


def test_independent_client_gets_along_with_the_stand_in(site):
    head = site.bob.commit("topic", {"a": "1"})
    site.ci.report(head)
    cloud = Cloud(url=site.url, username=site.ann.who.email, password=site.ann.who.token)
    cloud.session.trust_env = False
    repository = cloud.repositories.get("acme", "shop")

    pull = repository.pullrequests.create(
        "Title", "topic", "main", "Text", reviewers=[site.bob.who.uuid]
    )
    for n in range(12):
        pull.comment(f"Comment {n}")
    pull.request_changes()
    pull.approve()
    run = repository.pipelines.trigger(branch="topic")
    site.repo.end_pipeline(site.repo.pipelines[0], ("FAILED", "It broke."))

    (pull,) = repository.pullrequests.each()
    assert (pull.title, pull.source_commit, pull.author.nickname) == ("Title", head[:12], "ann")
    assert [comment.raw for comment in pull.comments()] == [f"Comment {n}" for n in range(12)]
    assert {p.user.nickname: p.has_approved for p in pull.participants()} == {"bob": 0, "ann": 1}
    assert [commit.hash for commit in pull.commits] == [head]
    assert [build.successful for build in repository.commits.get(head).builds()] == [True, False]
    assert [step.log() for step in run.steps()] == [b"It broke."]
    assert repository.branches.get("topic").hash == head
    pull.merge()
    assert repository.pullrequests.get(pull.id).is_merged
