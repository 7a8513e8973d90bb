"""A card's way from Ai to Done."""

import os

import psutil
import pytest

from ops.demo.model import Text, result, shell
from tests.rigs.agent import COMMIT, PULL_REQUEST, QUESTION, commit
from tests.rigs.rest_board import RestBoard
from tests.rigs.story import MODEL_KEY, PNG


@pytest.mark.usefixtures("everywhere")
def test_card_becomes_a_merged_pull_request(story):
    story.use_actions("test ! -e broken\n")
    card, pull = story.start().open_pull("Add a greeting")

    assert story.branch(pull) == f"ai/{card}-add-a-greeting"
    (comment,) = story.said(card)
    assert "It is done." in comment
    assert story.ann.pull(pull)["html_url"] in comment
    story.waits(pull, "needs an approval")
    story.until(lambda: story.labels(pull) == ["status/awaiting-approval"])
    tested = story.head(pull)

    story.ann.review(pull)

    story.reaches(card, "Done")
    assert story.ann.pull(pull)["merged"]
    assert story.ann.tip() == tested
    assert story.ann.call("GET", f"/issues/{card}")["state"] == "closed"
    assert story.branches() == ["main"]
    assert story.containers() == []
    assert list(story.project_folder.glob("workspaces/*")) == []
    story.until(lambda: "Merged" in story.status(pull) and not story.labels(pull))


def test_organisation_board_leaves_other_repositories_cards_alone(new_story):
    story = new_story(org=True)
    ann, org = story.ann, story.ann.repo.split("/")[0]
    other = type(ann)(ann.person, ann.person.create_repo("other", org=org), ann.board)
    other.invite(story.bot.person)
    foreign = other.add_card("Not ours", column="Ai")
    story.start(repo={"url": f"{ann.person.url}/{ann.repo}"})

    story.land(*story.open_pull())

    assert other.column_of(foreign) == "Ai"
    assert len(story.prompts()) == 1


def test_rest_board_is_used_where_the_server_offers_it(story):
    story.use_proxy().meddle = RestBoard(story.bot)
    del story.worker.env["GITEA_PASSWORD"]

    story.land(*story.start().open_pull())


def test_column_names_match_whatever_their_case_or_spacing(new_story):
    story = new_story(columns=["Backlog", "AI", "questions", "InProgress", "TESTING", "Fertig"])
    story.start(board={"columns": {"done": " fer tig"}})

    story.reaches(story.card(column="AI"), "TESTING")


def test_prompt_has_the_card_its_thread_its_screenshots_and_the_rules(story):
    story.ann.commit("main", {"AGENTS.md": "Always use tabs."})
    story.worker.config.with_name("shop.md").write_text("Never touch billing.")
    card = story.card("Fix the header", "It overlaps the logo.", column=None)
    said = story.bob.comment(card, "Only on narrow screens.")
    shot = f"/repos/{story.ann.repo}/issues/comments/{said['id']}/assets"
    story.bob.person.upload("POST", shot, files={"attachment": ("narrow.png", PNG)})
    story.agent.does(shell("ls ~/attachments"), COMMIT, PULL_REQUEST)
    story.start(agent={"instructions": "shop.md"})

    story.ann.drag(card, "Ai")

    story.reaches(card, "Testing")
    first, second, _ = story.model.requests
    for text in ("Fix the header", "It overlaps the logo.", "Only on narrow screens."):
        assert first.prompts[0].count(text) == 1
    assert first.images == 1
    assert "narrow.png" in second.outputs[0]
    for text in ("You work for a team", "Always use tabs.", "Never touch billing."):
        assert text in first.system


def test_cards_are_taken_from_the_top_even_after_a_reordering(story):
    first, second, third = (story.card(title) for title in ("First", "Second", "Third"))
    pause = story.agent.pause()
    story.agent.on("First", COMMIT, pause)
    story.start()
    pause.reached()
    assert [story.ann.column_of(card) for card in (first, second)] == ["In Progress", "Ai"]

    story.ann.drag(third, "Ai", position=0)
    pause.release()

    assert story.pull_of(first) < story.pull_of(third) < story.pull_of(second)


def test_parallel_cards_run_at_once_up_to_the_limit(story):
    pause = story.agent.pause()
    story.agent.does(COMMIT, pause)
    cards = [story.card(f"Card {n}") for n in range(3)]
    story.start(agent={"parallel": 2})

    pause.reached(2)

    assert [story.ann.column_of(card) for card in cards] == ["In Progress", "In Progress", "Ai"]
    pause.release()
    assert len({story.pull_of(card) for card in cards}) == 3


def test_uncommitted_work_is_published_too(story):
    story.agent.does(commit("echo a >committed"), shell("echo b >forgotten"), PULL_REQUEST)

    _, pull = story.start().open_pull()

    assert story.ann.read("committed", story.head(pull)) == "a\n"
    assert story.ann.read("forgotten", story.head(pull)) == "b\n"


@pytest.mark.parametrize(
    ("steps", "named"),
    [
        ([PULL_REQUEST], "changed nothing"),
        ([shell("git commit -q --allow-empty -m Nothing"), PULL_REQUEST], "changed nothing"),
        ([Text("All done, trust me.")], "without reporting an outcome"),
    ],
    ids=["no commits", "an empty commit", "no outcome"],
)
def test_session_without_work_to_show_never_reaches_testing(story, steps, named):
    story.agent.does(*steps)
    card = story.start().card()

    story.reaches(card, "Questions")

    assert named in story.said(card)[0]
    assert story.ann.pulls() == []
    assert story.branches() == ["main"]


@pytest.mark.usefixtures("anywhere")
@pytest.mark.parametrize("how", ["pulled out", "closed"])
def test_taking_a_card_away_stops_its_session_and_keeps_its_work(story, how):
    pause = story.agent.pause()
    story.agent.does(shell("echo half >unfinished"), pause)
    card = story.start().card()
    pause.reached()

    if how == "closed":
        story.ann.call("PATCH", f"/issues/{card}", state="closed")
    else:
        story.ann.drag(card, "To Do")

    story.until(lambda: not story.containers())
    assert story.ann.column_of(card) == ("In Progress" if how == "closed" else "To Do")
    assert story.ann.pulls() == []

    story.agent.does(COMMIT, PULL_REQUEST)
    story.ann.drag(card, "Ai")
    story.ann.call("PATCH", f"/issues/{card}", state="open")
    assert story.ann.read("unfinished", story.head(story.pull_of(card))) == "half\n"
    assert len({request.conversation for request in story.model.requests}) == 1


def test_card_that_a_person_put_in_progress_is_theirs_and_takes_no_slot(story):
    theirs = story.card("Mine", column="In Progress")

    story.start().open_pull("Yours")

    assert story.ann.column_of(theirs) == "In Progress"
    assert not story.prompts("Mine")


def test_persons_move_wins_over_a_move_that_the_worker_had_decided(story):
    card = story.card(column="To Do")

    def meddle(call):
        if call.method == "POST" and call.path.endswith(f"/issues/{card}/comments"):
            story.ann.drag(card, "Backlog")

    story.use_proxy().meddle = meddle
    story.start().ann.drag(card, "Ai")

    story.logs("a person took it out")
    assert story.ann.column_of(card) == "Backlog"


def test_card_that_a_bot_moved_to_ai_is_not_work(story):
    story.start(people={"bots": ["bob"]})
    card = story.bob.add_card("Sneaked in", column="Ai")

    story.hears(card, "only people whom")
    assert not story.model.requests

    story.ann.drag(card, "To Do")
    story.ann.drag(card, "Ai")
    story.reaches(card, "Testing")
    story.hears(card, "no longer passed over")


def test_text_with_shell_template_and_markup_syntax_stays_text(story):
    title = "/context $(touch /workspace/x) `id` {{ 7*7 }} [bold]hi[/] ../é; @/etc/passwd"
    body = "{% include 'rules.md' %} '; echo \"$HOME\" \x1b[31m"
    story.agent.does(COMMIT, result("pull_request", title, body))

    card, pull = story.start().open_pull(title, body)

    assert story.branch(pull) == f"ai/{card}-context-touch-workspace-x-id-7-7-bold-hi"
    assert title in story.prompts()[0].prompt
    assert body in story.prompts()[0].prompt
    assert not story.prompts()[0].holds("agent:x:")
    assert story.ann.pull(pull)["title"] == title
    assert [file["filename"] for file in story.ann.call("GET", f"/pulls/{pull}/files")] == [
        f"{story.branch(pull).replace('/', '-')}.txt"
    ]


def test_agents_words_close_no_issue_skip_no_ci_and_ping_nobody(story):
    story.use_actions()
    bystander = story.card("Unrelated", column="Backlog")
    url = f"{story.ann.person.url}/{story.ann.repo}/issues/{bystander}"
    words = (
        f"Fixes #{bystander}, closes: {story.ann.repo}#{bystander} [skip ci] @rita resolves {url}"
    )
    text = f"{words}\n\n**@rita** fixes **#{bystander}**\n\n```python\n@rita\n```"
    story.agent.does(commit("touch new", words), result("pull_request", words, text))
    card, pull = story.start().open_pull()

    story.ann.review(pull)

    story.reaches(card, "Done")  # So CI ran.
    story.until(lambda: story.events(bystander, "commit_ref"))
    story.ann.comment(bystander, "@rita this one does ping.")
    notices = f"/repos/{story.ann.repo}/notifications"
    pings = story.until(lambda: story.rita.person.call("GET", notices))
    assert [ping["subject"]["title"] for ping in pings] == ["Unrelated"]
    assert story.ann.call("GET", f"/issues/{bystander}")["state"] == "open"
    assert "```python\n@rita\n```" in story.said(card)[0]


@pytest.mark.usefixtures("anywhere")
def test_no_secret_is_in_the_container_a_process_list_or_the_state(story):
    look = "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline .git/config ~/.gitconfig"
    pause = story.agent.pause()
    story.agent.does(shell(f"({look}) 2>&1 | tr '\\0' ' '"), COMMIT, pause)
    card = story.start().card()
    pause.reached()
    commands = " ".join(" ".join(p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"]))
    pause.release()
    story.reaches(card, "Testing")

    seen = story.model.requests[-1].outputs[0]
    assert "added-by-the-gateway" in seen
    assert story.model.requests[-1].headers["x-api-key"] == MODEL_KEY
    story.worker.stop()
    stored = b"".join(p.read_bytes() for p in story.worker.state.rglob("*") if p.is_file())
    assert MODEL_KEY not in commands
    for secret in (MODEL_KEY, story.bot.person.token, story.bot.person.password):
        assert secret not in seen
        assert secret.encode() not in stored


def test_push_that_the_forge_refuses_is_a_question_and_the_work_is_kept(story):
    story.ann.call("POST", "/branch_protections", rule_name="ai/*")
    story.agent.on("Try again", PULL_REQUEST)
    card = story.start().card("Fix internal error")

    story.reaches(card, "Questions")
    assert "refused the push" in story.said(card)[0]

    story.ann.call("DELETE", "/branch_protections/ai%2F*")
    story.ann.comment(card, "Try again.")
    story.reaches(card, "Testing")


def test_finished_cards_leave_nothing_behind_but_unpushed_work(story):
    story.agent.on("Unpushed", COMMIT, QUESTION)
    unpushed = story.start(agent={"parallel": 3}).card("Unpushed")
    story.reaches(unpushed, "Questions")
    story.ann.call("PATCH", f"/issues/{unpushed}", state="closed")
    cards = [story.card(f"Card {n}") for n in range(int(os.environ.get("CARDCREW_TEST_CARDS", 4)))]

    for card in cards:
        story.merge_by_hand(story.pull_of(card))

    for card in cards:
        story.reaches(card, "Done")
    left = ("workspaces/*", "sandboxes/*", "gateways/*", "mirror.git/refs/kept/*")
    names = [path.name for pattern in left for path in story.project_folder.glob(pattern)]
    assert names == [f"card-{unpushed}"] * 2
    assert story.branches() == ["main"]
