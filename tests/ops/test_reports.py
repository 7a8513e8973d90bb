"""`why`, `status`, `logs` and `report`, run as commands on a state that no worker attends."""

import json
import os
import pty
import signal
import sqlite3
import subprocess
from contextlib import closing
from datetime import datetime

import pytest

from ops.reports.transcript import Kind, steps
from policies import blockers as b
from policies import history as h
from policies import sessions as s
from policies.threads import Thread
from runner.health.pulse import PULSE
from runner.store import blockers
from runner.store.database import Store
from runner.store.reading import MERGED, OPENED
from tests.rigs.recorded import CARDCREW, DONE, ENV, TOKEN, Recorded, cardcrew, ran, said
from tests.rigs.values import check


@pytest.fixture
def shop(tmp_path):
    return Recorded(tmp_path)


def test_why_opens_with_the_actions_and_lists_every_reason(shop):
    shop.busy_week().save()

    with shop.running():
        shown, parsed = cardcrew(shop.config, "why"), cardcrew(shop.config, "why", "--json")

    assert "Re-review #41: waiting 6 days, unblocks 7 approved PRs" in shown.splitlines()[1]
    assert "└─ #55 Lock closed periods (approved)" in shown
    assert "The worker is running" in shown
    assert [(each["action"], each["url"], each["unblocks"]) for each in parsed["actions"]] == [
        ("Re-review #41", f"{shop.url}/pulls/41", 7),
        ("Answer #58", f"{shop.url}/issues/58", 0),
        ("Review #62", f"{shop.url}/pulls/62", 0),
    ]
    assert (shop.now - datetime.fromisoformat(parsed["actions"][0]["since"])).days == 6
    assert len(parsed["waiting"]) == 12
    assert [each["on"] for each in parsed["waiting"][0]["reasons"]] == ["ann", "a reviewer"]


def test_why_for_one_card_follows_its_chain_down(shop):
    shop.busy_week().save()

    for name in ("44", "#45", f"{shop.url}/pulls/45"):
        parsed = cardcrew(shop.config, "why", name, "--json")
        assert [each["action"] for each in parsed["actions"]] == ["Re-review #41"]
        assert [each["pull"] for each in parsed["waiting"]] == ["45", "43", "41"]
    assert "#999 is not in the worker's care" in cardcrew(shop.config, "why", "999")


def test_every_report_works_without_the_worker_says_so_and_changes_nothing(shop):
    shop.busy_week().save()
    os.utime(shop.folders.root / PULSE, (0, shop.ago(49).timestamp()))
    before = shop.folders.database.read_bytes()

    for command in (["why"], ["status"], ["report"], ["logs", "70"]):
        shown = cardcrew(shop.config, *command)
        assert "The worker is stopped. This is how things stood 2 days ago." in shown

    assert shop.folders.database.read_bytes() == before
    with shop.running():
        os.utime(shop.folders.root / PULSE, (0, shop.ago(49).timestamp()))
        (project,) = cardcrew(shop.config, "status", "--json")["projects"]
    assert project["worker"] == "stuck"
    assert [each["pull"] for each in project["queue"]] == ["66", "64"]
    assert project["sessions"][0]["latest"] == "$ pytest -q tests/test_login.py"


def test_moving_up_in_the_queue_is_the_same_wait_and_why_names_what_would_allow_batches(shop):
    shop.pull(2, "Ready")
    shop.save()
    with closing(Store(shop.folders.database)) as store:
        for place in (3, 2):
            queued = b.InQueue(place, shop.now, obstacle="Turn on `allow_manual_merge`.")
            with store.transaction() as db:
                blockers.declare(db, "queue", {Thread("pull", "2"): (queued,)}, shop.ago(place))

    shown = cardcrew(shop.config, "why")

    assert "3 hours  It is number 2 in the queue" in shown
    assert "Turn on allow_manual_merge." in shown


def test_fleet_is_one_list_and_a_broken_project_hides_no_other(shop, tmp_path):
    shop.pull(2, "Old and alone", b.NeedsApproval(), hours=500)
    shop.save()
    Recorded(tmp_path, "portal").busy_week().save()
    (tmp_path / "new.toml").write_text(shop.config.read_text().replace("shop", "new"))
    (tmp_path / "typo.toml").write_text("[bord]")
    damaged, older = Recorded(tmp_path, "damaged"), Recorded(tmp_path, "older")
    damaged.folders.database.write_bytes(b"x" * 5000)
    with closing(sqlite3.connect(older.folders.database)) as db, db:
        db.execute("UPDATE alembic_version SET version_num = '0001'")

    parsed = cardcrew(tmp_path, "why", "--json")

    assert [each["project"] for each in parsed["actions"]] == ["portal", "shop", "portal", "portal"]
    assert [each["project"] for each in parsed["projects"]] == ["new", "portal", "shop"]
    for problem, cause in zip(parsed["problems"], ("bord", "damaged", "older format"), strict=True):
        assert cause in problem
    assert "has not run here yet" in cardcrew(tmp_path, "report")
    assert "Start the worker to update it" in cardcrew(older.config, "why", code=2)


def test_peoples_text_cannot_steer_the_terminal_and_no_secret_shows(shop):
    title = f"[bold]x[/nope] \x1b]0;gotcha\x07 :smile: {TOKEN}"
    shop.pull(2, title, b.NeedsApproval(), b.RedCheck(title, ""))
    shop.session("card-1.1", title)
    shop.log("card-1.1", said(title))
    shop.save()

    for command in (["why"], ["status"], ["logs", "2"]):
        shown = cardcrew(shop.config, *command)
        assert "[bold]x[/nope] ?]0;gotcha? :smile: [GITEA_TOKEN]" in shown
        assert "\x1b" not in shown


def test_status_keeps_itself_current_on_a_terminal(shop):
    shop.save()
    ours, theirs = pty.openpty()
    argv = [*CARDCREW, "status", "--config", shop.config]
    with subprocess.Popen(argv, env=ENV | {"TERM": "xterm"}, stdout=theirs) as process:
        os.close(theirs)

        def shows(needle, screen=b""):
            while needle not in screen:
                screen += os.read(ours, 4096)

        try:
            shows(b"Nothing waits for a person")
            shop.pull(2, "New", b.NeedsApproval())
            shop.save()
            shows(b"Review #2")
        finally:
            process.send_signal(signal.SIGINT)
    os.close(ours)
    assert process.returncode == 0


def test_logs_follow_sessions_side_by_side_and_repeat_nothing_after_a_restart(shop):
    shop.session("pull-5.1", ending=DONE, hours=1)
    shop.session("pull-5.2")
    shop.log("pull-5.2", said("One."))
    shop.save()
    argv = [*CARDCREW, "logs", "5", "--follow", "--json", "--config", shop.config]
    with subprocess.Popen(argv, env=ENV, stdout=subprocess.PIPE) as process:

        def next_step():
            step = json.loads(process.stdout.readline())
            return step["session"], step["text"]

        try:
            assert next_step() == ("pull-5.2", "One.")
            (shop.folders.workspace("pull-5") / "pull-5.2.log").write_text("")
            shop.session("pull-5.3")
            shop.log("pull-5.3", said("Other."))
            shop.save()
            assert next_step() == ("pull-5.3", "Other.")
            shop.log("pull-5.2", said("One."), said("Two."))
            assert next_step() == ("pull-5.2", "Two.")
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0
    assert "Finished after 30 minutes. Its log is gone" in cardcrew(shop.config, "logs", "#5")
    assert "#6 has had no session" in cardcrew(shop.config, "logs", "6", code=2)


def test_log_line_of_any_shape_is_read_or_passed_over():
    def read(event):
        return steps(json.dumps(event).encode())

    refusal = {"error": {"message": "401"}}
    assert read({"method": "error", "params": refusal}) == [(Kind.ERROR, "401")]
    assert read({"id": "hello", "result": {}}) == []
    assert read(said("half \ud83d \x1b[31mred")) == [(Kind.SAYS, "half ? red")]
    assert steps(b"[" * 100_000)[0].kind == steps(b"plain \xff\n")[0].kind == Kind.OUTPUT
    for odd in (None, 1, [], [1], [{}], {"content": [None, {"type": "tool_use"}]}):
        for kind in ("assistant", "user", "result", "item/completed", odd):
            assert (
                read({"type": kind, "method": kind, "message": odd, "params": {"item": odd}}) == []
            )
    (long,) = read(ran("seq", "\n".join(map(str, range(100))))[1])
    assert long.brief.splitlines()[5:8] == ["5", "… 88 more lines …", "94"]


def test_report_sums_up_grades_and_names_what_keeps_failing(shop):
    shop.happened(24 * 40, OPENED, "1")
    shop.session("card-99.1", hours=24 * 40, ending=DONE, cost_usd=100)
    for n in range(10):
        failure = s.Failed(s.Cause.ERROR, f"npm ERR! 404 in {n} s") if n < 3 else None
        task = s.FixChecks("head", (check("lint"),)) if n > 7 else s.Build()
        shop.session(f"card-{n}.1", "A", task, 20 - n, failure or DONE, cost_usd=1.5)
        shop.happened(9, h.Enqueued(str(n)))
        shop.happened(8, h.Landed(str(n), 60 * (n + 1)))
    shop.session("card-50.1", hours=5, ending=s.Failed(s.Cause.ERROR, "Something else"))
    for what, pull in ((OPENED, "2"), (OPENED, "2"), (OPENED, "3"), (MERGED, "2")):
        shop.happened(9, what, pull)
    for run, (width, passed) in enumerate([(8, False), (4, True), (2, True), (2, True), (9, None)]):
        shop.happened(8, h.RunEnded(run, width, passed, 60, depth=run))
    for each in (
        h.Ejected("4", "red"),
        h.Acquitted("4"),
        h.Flaked("e2e", "a"),
        h.Flaked("e2e", "b"),
    ):
        shop.happened(7, each)
    shop.waited("pull-2", "NeedsApproval", 20, 10)
    shop.waited("pull-2", "ChangesRequested", 15, 8)
    shop.waited("pull-2", "AgentAtWork", 15, 13)
    shop.waited("pull-2", "PendingCheck", 30, 1)
    shop.waited("pull-3", "WaitsForCard", 30, 1)
    shop.waited("card-4", "AwaitsAnswer", 5, 2)
    shop.waited("pull-5", "AwaitsAnswer", 5, 2)
    shop.save()

    (card,) = cardcrew(shop.config, "report", "--json")["projects"]

    assert (card["pulls_opened"], card["pulls_merged"]) == (2, 1)
    assert [list(each.values()) for each in card["by_kind"]] == [
        ["build", 9, 4, 4.5, 12],
        ["check repair", 2, 0, 1, 3],
    ]
    assert card["hours_waiting_on_people"] == 12 - 2 + 3
    assert card["queue"] == {
        "arrivals": 10,
        "arrivals_per_day": 10 / 30,
        "landed": 10,
        "wait_p50_seconds": 300,
        "wait_p95_seconds": 600,
        "runs": 4,
        "batch_width": 4,
        "failure_rate": 0.25,
        "bisection_depth": 3,
        "ejections": 1,
        "innocent": 1,
        "flaky_checks": {"e2e": 2},
    }
    assert [each["passed"] for each in card["grades"]] == [
        False,
        True,
        None,
        True,
        None,
        False,
        None,
    ]
    assert [(each["what"], each["times"]) for each in card["recurring"]] == [
        ("A session failed: error", 3),
        ("The check lint needed a repair", 2),
        ("The check e2e is flaky", 2),
    ]
    shown = cardcrew(shop.config, "report", "--days", "60")
    for expected in ("3 opened, 1 merged", "$115.00", "on #2, #1, #0", "│ npm ERR! 404 in 2 s"):
        assert expected in shown
