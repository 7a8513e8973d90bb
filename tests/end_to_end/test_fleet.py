"""`fleet`, `pause` and `resume`, and moving to another host."""

import re
import shutil
import signal
import socket
import subprocess
from contextlib import suppress

import httpx
import psutil
import tomlkit

from ops.demo import processes
from ops.demo.model import shell
from tests.rigs.agent import COMMIT, PULL_REQUEST, QUESTION
from tests.rigs.commands import COMMAND, cardcrew
from tests.rigs.host import Machine
from tests.rigs.pager import Pager


class Fleet:
    """It takes the place of the story's worker, with the same log and state folder."""

    def __init__(self, story):
        self.story, self.folder = story, story.folder / "fleet"
        self.folder.mkdir()

    def start(self, *options, command=COMMAND):
        worker = self.story.worker
        argv = [*command, "fleet", str(self.folder), *options]
        worker.process = processes.start(argv, worker.env, worker.config.with_name("worker.log"))

    def save(self, name, story, **sections):
        (self.folder / f"{name}.toml").write_text(tomlkit.dumps(story.settings | sections))

    def watches(self, name, times=1):
        """Returns the worker's process."""
        pattern = rf"watching .*project={name}\b"
        self.story.until(lambda: len(re.findall(pattern, self.story.worker.log)) >= times)
        started = re.findall(rf"starting +project={name} pid=(\d+)", self.story.worker.log)
        return psutil.Process(int(started[-1]))


def test_workers_are_added_reloaded_and_removed_while_sessions_go_on(new_story):
    story, other = new_story(), new_story()
    fleet = Fleet(story)
    gate = story.agent.pause(shell("echo second >>note; git add -A; git commit -qm Note"))
    story.agent.does(shell("echo first >note"), gate, PULL_REQUEST)
    fleet.save("shop", story)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        listen = f"127.0.0.1:{probe.getsockname()[1]}"
    fleet.start("--web", listen)
    first, card = fleet.watches("shop"), story.card()
    gate.reached()

    env = f"ANTHROPIC_BASE_URL={other.model.url}\nANTHROPIC_API_KEY=the-portals-own-key\n"
    (fleet.folder / "portal.env").write_text(env)
    fleet.save("portal", other)
    fleet.save("twin", story)
    other.open_pull()
    assert other.model.requests[0].headers["x-api-key"] == "the-portals-own-key"
    story.logs("shop.toml has the same repository")
    assert first.is_running()
    assert "GITEA_TOKEN" not in first.environ()
    (fleet.folder / "twin.toml").unlink()

    fleet.save("shop", story, people={"maintainers": ["bob"]})
    second = fleet.watches("shop", 2)
    (fleet.folder / "shop.toml").unlink()
    story.logs("leaving once its work has ended")
    later = story.card("Too late")
    gate.release()

    pull = story.pull_of(card)
    story.until(lambda: not second.is_running())
    assert story.ann.read("note", story.head(pull)) == "first\nsecond\n"
    assert re.findall(r"session ended .*ending=(\w+) project=shop", story.worker.log) == [
        "Finished"
    ]
    assert story.ann.column_of(later) == "Ai"

    def page_is_up():
        with suppress(httpx.TransportError):
            return httpx.get(f"http://{listen}/healthz", trust_env=False).is_success

    story.until(page_is_up)
    children = psutil.Process(story.worker.process.pid).children()
    story.worker.process.terminate()
    assert story.worker.process.wait(30) == 0
    assert [child.is_running() for child in children] == [False, False]


def test_bad_edits_keep_the_last_good_settings_and_dead_or_wedged_workers_come_back(story):
    fleet, pager = Fleet(story), story.enter_context(Pager())
    story.worker.env["APPRISE_URLS"] = pager.url
    fleet.save("shop", story)
    fleet.start(command=Machine(story).command)
    worker = fleet.watches("shop")

    (fleet.folder / "shop.env").write_text("GITEA_TOKEN=\n")
    story.logs("GITEA_TOKEN is empty; fill it in, or remove it. The last good settings are kept.")
    assert worker.is_running()
    worker.kill()
    fleet.watches("shop", 2)
    assert story.until(lambda: [m for m in pager.messages if "GITEA_TOKEN is empty" in m])
    assert len(pager.messages) == 1

    # This one shows only when a worker tries it.
    fleet.save("shop", story, board=story.settings["board"] | {"columns": {"ai": "Robot"}})
    (fleet.folder / "shop.env").unlink()
    story.logs("set board.columns.ai. The last good settings are kept.")
    worker = fleet.watches("shop", 3)

    worker.send_signal(signal.SIGSTOP)
    story.town.gitea.stop()
    try:
        story.logs("gets nowhere")
        story.logs("project=shop reason='Cannot reach Gitea")
    finally:
        story.town.gitea.start()
    fleet.watches("shop", 4)
    story.open_pull()

    story.worker.process.kill()
    story.until(lambda: "stopped" in story.worker.log.splitlines()[-1])


def test_pause_drains_and_the_state_folder_moves_to_another_host(story):
    assert "has not run" in cardcrew(story, "pause").stderr
    story.agent.on("Undecided", shell("echo kept >draft; git add -A; git commit -qm D"), QUESTION)
    asked = story.start().card("Undecided")
    story.reaches(asked, "Questions")
    approved, pull = story.open_pull("Reviewed")
    gate = story.agent.pause()
    story.agent.on("Running", COMMIT, gate)
    running = story.card("Running")
    gate.reached()

    worker = story.worker
    argv = [*COMMAND, "pause", "--all", "--config", worker.config]
    with subprocess.Popen(argv, env=worker.env, stdout=subprocess.PIPE, text=True) as pausing:
        try:
            assert any(f"Waiting for card-{running} " in line for line in pausing.stdout)
            waiting = story.card("Waiting")
            story.report(pull)
            story.ann.review(pull)
            story.waits(pull, "paused")
        finally:
            gate.release()
        assert pausing.wait(90) == 0
    assert story.ann.column_of(running) == "Testing"
    assert not story.containers()

    worker.stop()
    moved = story.folder / "elsewhere" / "state"
    moved.mkdir(parents=True)
    subprocess.run(f"tar -C {worker.state} -c . | tar -C {moved} -x", shell=True, check=True)
    shutil.rmtree(worker.state)
    worker.state, worker.env["CARDCREW_STATE_DIR"] = moved, str(moved)
    story.start().waits(pull, "paused")
    assert story.ann.column_of(waiting) == "Ai"
    assert cardcrew(story, "resume").returncode == 1
    assert cardcrew(story, "resume", "--all").returncode == 0

    story.reaches(approved, "Done")
    story.reaches(waiting, "Testing")
    story.agent.on("Blue, please", PULL_REQUEST)
    story.ann.comment(asked, "Blue, please.")
    assert story.ann.read("draft", story.head(story.pull_of(asked))) == "kept\n"
    assert "Undecided" in str(story.prompts("Blue, please")[0].body["messages"][0])
    assert len(story.ann.pulls()) == 4
    assert ["Resolved" in alert for alert in story.alerts()] == [True]
