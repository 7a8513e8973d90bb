"""What an idle worker costs with everything on, after one card has gone as far as its review."""

import tempfile
import time
from pathlib import Path

import psutil

from ops.demo import tools
from tests.rigs.agent import use_engine
from tests.rigs.chat.slack import Slack
from tests.rigs.chat.telegram import Telegram
from tests.rigs.pager import Pager
from tests.rigs.story import Story, Town, docker_settings, lxd_settings

IDLE_SECONDS = 20


def idle(story):
    for chat in (Telegram(), Slack()):
        story.enter_context(chat).join(story)
    story.worker.env["APPRISE_URLS"] = story.enter_context(Pager()).url
    story.settings["poll"] = {}
    story.settings["health"]["checks"] = ["disk", "ci"]  # Resolvers are not this rig's to ask.
    _, pull = use_engine(story, "claude", fallback="codex").start().open_pull()
    story.report(pull)
    story.waits(pull, "needs an approval")
    time.sleep(12)  # Until Start here is written.
    worker = psutil.Process(story.worker.process.pid)
    worker.cpu_percent()
    time.sleep(IDLE_SECONDS)
    return f"{worker.memory_info().rss / 1e6:.0f} MB, {worker.cpu_percent():.1f}% of a core"


with (
    tempfile.TemporaryDirectory() as folder,
    Town(Path(folder), tools.install(), stock=True) as town,
):
    for backend, settings in (("docker", docker_settings()), ("lxd", lxd_settings())):
        if settings:
            with Story(town, Path(folder) / backend) as story:
                getattr(story, f"use_{backend}")(settings)
                print(f"{backend}: {idle(story)}", flush=True)
