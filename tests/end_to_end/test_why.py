"""Finding out why nothing moves, on a real board."""

import re
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

from ops.demo.model import UsageLimit, shell
from tests.rigs.agent import PULL_REQUEST, QUESTION, commit, use_engine
from tests.rigs.recorded import Served, cardcrew


def run(story, *arguments):
    return cardcrew(story.worker.config, *arguments, env=story.worker.env)


def start_here(story):
    cards = story.ann.call("GET", "/issues", type="issues", created_by="crew")
    return cards[0] if cards else {"body": ""}


def let_days_pass(story, days):
    """For the stopped worker's record of when each wait and each head began."""
    then = (datetime.now(UTC) - timedelta(days=days, hours=1)).isoformat()
    with closing(sqlite3.connect(story.project_folder / "state.db")) as db, db:
        db.execute("UPDATE blocker SET since = json_quote(?)", [then])
        db.execute(
            "UPDATE seen SET value = substr(value, 1, 41) || ? WHERE key LIKE 'head %'", [then]
        )


def test_seven_approved_pull_requests_behind_one_stale_re_review(story):
    story.agent.on("Cite the law", commit("echo law >law"), PULL_REQUEST)
    bottom, stale = story.start(agent={"parallel": 3}).open_pull("Book VAT")
    story.ann.review(stale, "REQUEST_CHANGES", "Cite the law.")
    story.hears(stale, "Please look again")
    story.report(stale)
    cards = [story.card(f"Part {n}") for n in range(7)]
    pulls = [story.pull_of(card) for card in cards]
    for n, (card, pull) in enumerate(zip(cards, pulls, strict=True)):
        story.depend(card, on=[bottom, *cards][n // 2])
        story.report(pull)
    for pull in pulls:
        story.until(lambda pull=pull: "depends on" in story.status(pull))
        story.bob.review(pull)
    story.until(lambda: "unblocks 7 approved PRs" in start_here(story)["body"])
    story.worker.stop()
    let_days_pass(story, 6)

    assert "The worker is stopped" in run(story, "why")
    assert re.search(r"\$ echo law >law\n(.*\n)+✓ pull request", run(story, "logs", str(stale)))
    story.worker.start()

    headline = f"Re-review #{stale}: waiting 6 days, unblocks 7 approved PRs"
    assert headline in re.sub(r"[*\[]|\]\(.*?\)", "", story.until(story.alerts)[0])
    assert headline in run(story, "why").splitlines()[1]
    (action,) = run(story, "why", "--json")["actions"]
    assert (action["url"], action["unblocks"]) == (story.ann.pull(stale)["html_url"], 7)
    with Served(story.worker.config, story.worker.env) as served:
        assert "unblocks 7 approved PRs" in served.http.get("/").text
    assert f"#{stale} Do the work (in review)\n├─ #{pulls[0]}" in start_here(story)["body"]

    story.worker.stop()
    story.worker.start()
    story.ann.review(stale)

    story.reaches(bottom, "Done")
    story.until(lambda: "Nothing waits for a person" in start_here(story)["body"])
    assert len(story.alerts()) == 1
    (report,) = run(story, "report", "--json")["projects"]
    assert (report["pulls_opened"], report["pulls_merged"]) == (8, 1)
    assert report["queue"]["landed"] == 1
    assert [(e["kind"], e["sessions"]) for e in report["by_kind"]] == [
        ("build", 8),
        ("reply or review", 1),
    ]


def test_clients_board_shows_a_question_but_nothing_of_the_host_or_the_account(story):
    story.agent.on("Pick a colour", shell("echo looking; exit 3"), QUESTION)
    story.agent.on("Paint", UsageLimit(int(time.time()) + 3600))
    use_engine(story, "codex").start(board={"host_alerts": False})
    card = story.card("Pick a colour")
    story.reaches(card, "Questions")
    story.card("Paint")

    story.until(lambda: "usage limit" in run(story, "why"))
    body = story.until(lambda: f"Answer #{card}" in (b := start_here(story)["body"]) and b)

    assert not re.search("usage limit|Health", body)
    assert story.alerts() == []
    log = run(story, "logs", str(card))
    assert re.search(r"\$ .*echo looking.*\n  ! Exit code 3\n  ! looking\n✓ question: Colour", log)
