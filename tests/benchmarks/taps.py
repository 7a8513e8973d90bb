"""From a tap to its acknowledgement, and what two workers cost while idle with both chats on.

Gitea and the workers are real, with the default polling. The chats are stand-ins on loopback, so
the way to Telegram or Slack and back comes on top. Each tap is recorded and echoed, and the next
one follows while the worker is still busy with that.
"""

import argparse
import random
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil

from ops.demo import tools
from tests.rigs.chat.slack import Slack
from tests.rigs.chat.telegram import Telegram
from tests.rigs.queueing import open_pulls
from tests.rigs.story import Story, Town

TARGET_SECONDS = 1


def tap_seconds(chat, story, count, label):
    def own():
        return [m for m in chat.messages if f"/{story.ann.repo}/" in str(m.links)]

    chat.until(lambda: len(own()) == count)
    for message in own():
        time.sleep(random.uniform(0.1, 0.4))
        began = time.monotonic()
        act = chat.press("ann", message, message.buttons[label])
        assert chat.answer_to(act).startswith(("Approved", "Denied"))
        yield chat.answers[act][1] - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pulls", type=int, default=13)
    parser.add_argument("--idle-seconds", type=int, default=20)
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        town = stack.enter_context(Town(folder, tools.install(), stock=True))
        chats = {"Queue": stack.enter_context(Telegram()), "Deny": stack.enter_context(Slack())}
        roles = ("listens", "shares the bot")
        stories = {role: stack.enter_context(Story(town, folder / role[0])) for role in roles}
        for story in stories.values():
            story.settings["poll"] = {}
            story.worker.env["CARDCREW_STATE_DIR"] = str(folder / "state")
            open_pulls(story, [f"echo x >{n}" for n in range(options.pulls)], approved=False)
            for chat in chats.values():
                chat.join(story)
            story.start()
            story.until(lambda: all(chat.listening() for chat in chats.values()))
        for role, story in stories.items():
            for label, chat in chats.items():
                times = list(tap_seconds(chat, story, options.pulls, label))
                print(
                    f"{type(chat).__name__}, worker that {role}: median "
                    f"{statistics.median(times):.2f} s, worst {max(times):.2f} s of {len(times)} "
                    f"(target {TARGET_SECONDS} s)"
                )
        time.sleep(5)
        workers = {role: psutil.Process(s.worker.process.pid) for role, s in stories.items()}
        for worker in workers.values():
            worker.cpu_percent()
        time.sleep(options.idle_seconds)
        for role, worker in workers.items():
            memory, cpu = worker.memory_info().rss / 1e6, worker.cpu_percent()
            print(f"Worker that {role}, polling CI: {memory:.0f} MB, {cpu:.1f}% CPU")


if __name__ == "__main__":
    main()
