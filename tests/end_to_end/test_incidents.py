"""Troubles of the host: each is one alert with the true cause, spends no attempt, and clears."""

import json
import signal
import threading

import dns.rcode

from ops.demo.model import Error
from tests.rigs.agent import COMMIT, PULL_REQUEST
from tests.rigs.commands import COMMAND, cardcrew
from tests.rigs.host import Machine, Resolver, fill, small_disk
from tests.rigs.pager import Pager


def health(story, command=COMMAND):
    done = cardcrew(story, "health", "--json", command=command)
    checks = {each["name"]: each for each in json.loads(done.stdout)["checks"]}
    assert done.returncode == any(each["status"] == "problem" for each in checks.values())
    return checks


def one_alert(story, *needles):
    (alert,) = story.until(story.alerts)
    assert all(needle in alert for needle in needles), alert


def cleared(story, *pulls):
    """Nobody has touched them, and no agent was asked to."""
    for pull in pulls:
        story.until(lambda pull=pull: story.checks_of(story.head(pull)) == {"success"})
    story.until(lambda: "Resolved" in story.alerts()[0])
    assert len(story.alerts()) == 1
    assert not story.prompts("CI failed")


def test_disk_of_the_state_folder_fills_to_the_last_byte(story):
    disk = story.enter_context(small_disk(story.worker.state, "size=96m"))
    story.callback(story.worker.__exit__)
    story.use_actions()
    caches = disk / "caches"
    caches.mkdir()
    story.start(health={"seconds": 0.5, "paths": [str(caches)], "min_free": "24MiB"})
    merging, ready = story.open_pull("Ready to merge")
    story.until(lambda: story.checks_of(story.head(ready)) == {"success"})
    assert list(disk.glob("projects/*/workspaces/*/*.log"))

    # Stopped for the moment, so that the worker meets a disk that really has nothing left.
    story.worker.process.send_signal(signal.SIGSTOP)
    fill(caches / "layers")
    assert "0 KiB of 96 MiB free" in health(story)[f"disk {story.project_folder}"]["detail"]
    story.worker.process.send_signal(signal.SIGCONT)

    one_alert(story, "Make room on the disk", "caches/layers")
    waiting = story.card("Needs a session")
    story.ann.review(ready)
    story.reaches(merging, "Done")
    story.logs("Make room on the disk")
    assert story.ann.column_of(waiting) == "Ai"

    (caches / "layers").unlink()
    cleared(story, story.pull_of(waiting))


def test_full_disk_of_ci_is_blamed_for_its_failures_and_for_a_sessions(story):
    disk = story.enter_context(small_disk(story.folder / "ci-disk", "size=32m"))
    runner = story.use_actions()
    gate = story.agent.pause(Error(400, "The tools are broken."))
    story.agent.on("Unlucky", COMMIT, gate)
    story.start(health={"seconds": 3600, "paths": [str(disk)]}, agent={"parallel": 2})
    _, pull = story.open_pull()
    unlucky = story.card("Unlucky")
    gate.reached()
    story.until(lambda: story.checks_of(story.head(pull)) == {"success"})
    logs = story.project_folder / "workspaces"
    assert len(list(logs.glob("*/*.log"))) == 2

    # No timer finds this one: it is the failure that makes the worker look.
    fill(disk / "images")
    runner.prelude = lambda _: "echo 'FAIL test_upload'; exit 1"
    story.bob.commit(story.branch(pull), {"more": "1"})
    story.waits(pull, "failed", "Make room", "needs an approval")
    one_alert(story, str(disk.name), "images (32 MiB)")
    assert len(list(logs.glob("*/*.log"))) == 1
    gate.release()
    story.until(lambda: len(story.query("SELECT id FROM session")) == 3)

    story.worker.stop()
    story.agent.does(COMMIT, PULL_REQUEST)
    story.start(health={"seconds": 0.5})
    runner.prelude = lambda _: ""
    (disk / "images").unlink()
    cleared(story, pull, story.pull_of(unlucky))
    assert "The tools are broken" not in story.prompts()[-1].prompt


def test_only_resolver_dies_and_the_alert_arrives_although_the_forge_is_down(story):
    resolver, pager = story.enter_context(Resolver()), story.enter_context(Pager())
    runner = story.use_actions()
    story.worker.env["APPRISE_URLS"] = pager.url
    story.settings["container"]["allow_hosts"] = ["packages.example.test", "*.wild.test"]
    story.start(health={"checks": ["dns"], "seconds": 0.5, "resolvers": [resolver.address]})
    checks = health(story)
    assert checks[f"dns {resolver.address}"]["status"] == "ok"
    assert "only resolver" in checks["dns"]["detail"]
    assert resolver.asked == {"packages.example.test."}

    story.town.gitea.stop()
    try:
        story.logs("cannot read the project")
        resolver.code = None
        (paged,) = story.until(lambda: list(pager.messages))
    finally:
        story.town.gitea.start()
    assert f"{resolver.address} fails for packages.example.test (no answer)" in paged

    resolver.code = dns.rcode.SERVFAIL
    runner.prelude = lambda _: "echo 'Could not resolve host: packages.example.test'; exit 1"
    pulls = [story.open_pull(title)[1] for title in ("One", "Two")]
    story.until(lambda: all("DNS fails" in story.status(pull) for pull in pulls))
    one_alert(story, "DNS fails", resolver.address)

    runner.prelude = lambda _: ""
    resolver.code = dns.rcode.NOERROR
    cleared(story, *pulls)
    story.until(lambda: "Resolved" in pager.messages[-1])
    assert len(pager.messages) == 2
    assert "hook-with-a-secret" not in story.worker.log


def test_sixteen_slots_on_twelve_threads_slow_down_the_whole_fleet(new_story):
    story, neighbour = new_story(), new_story()
    machine, runner = Machine(story, threads=12), story.use_actions()
    neighbour.worker.env["CARDCREW_STATE_DIR"] = str(story.worker.state)
    neighbour.start(agent={"parallel": 2})
    story.settings["health"] = {"checks": ["ci"], "seconds": 0.5, "ci_slots": 16}
    story.worker.launch((*machine.command, "run"))
    story.logs("watching")
    assert health(story, machine.command)["ci"]["status"] == "warning"

    machine.shows(load=38, pressure=91)
    runner.prelude = lambda _: "echo 'Timeout of 5000ms exceeded in a browser test'; exit 1"
    one_alert(story, "Load 38.0 on 12 threads", "16 jobs at once", "fits 5 CI slots")
    assert health(story, machine.command)["ci"]["status"] == "problem"
    _, pull = story.open_pull()
    story.waits(pull, "failed", "overloaded", "needs an approval")

    gate = neighbour.agent.pause()
    neighbour.agent.does(COMMIT, gate)
    cards = [neighbour.card(title) for title in ("One", "Two")]
    gate.reached()
    neighbour.until(lambda: neighbour.worker.log.count("This host is overloaded"))
    neighbour.catch_up()
    assert [neighbour.ann.column_of(card) for card in cards] == ["In Progress", "Ai"]

    runner.prelude = lambda _: ""
    machine.shows(load=9, pressure=5)
    gate.reached(2)
    gate.release()
    cleared(story, pull)
    for card in cards:
        neighbour.reaches(card, "Testing")


def test_empty_secret_in_ci_is_named_and_tried_again_until_it_is_filled(story):
    machine, runner, slow = Machine(story), story.use_actions(), threading.Event()
    script = "echo 'composer: DEPLOY_TOKEN is empty'; echo 'Authentication failed'; exit 1"
    runner.prelude = lambda _: script
    story.ann.commit("main", {"composer.json": "{}"})
    story.until(lambda: story.checks_of(story.ann.tip()) == {"failure"})
    story.worker.launch((*machine.command, "run"))

    # CI is slow, so that for a while only the base shows it.
    runner.prelude = lambda _: slow.wait(120) and script
    try:
        pulls = [story.open_pull(title)[1] for title in ("One", "Two")]
        one_alert(story, "the empty secret DEPLOY_TOKEN")
    finally:
        slow.set()

    story.until(lambda: all("DEPLOY" in story.status(pull) for pull in pulls))
    one_alert(story, "the empty secret DEPLOY_TOKEN")

    runner.prelude = lambda _: ""
    story.until(lambda: story.checks_of(story.ann.tip()) == {"success"})
    cleared(story, *pulls)
