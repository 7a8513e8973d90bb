"""Telling the scripted model what to do."""

import threading

from ops.demo.model import result, shell
from ops.demo.processes import wait_for

OWN_FILE = '"$(git branch --show-current | tr / -).txt"'
COMMIT = shell(f"echo work >>{OWN_FILE}; git add -A; git commit -qm 'Do the work'")
PULL_REQUEST = result("pull_request", "Do the work", "It is done.")
QUESTION = result(
    "question", "Colour", "Which colour?", options=["Red", "Blue"], recommendation="Use blue."
)


def answer(text="Here is the answer."):
    return result("answer", "Answer", text)


def commit(command, message="Do the work"):
    return shell(f"{command}\ngit add -A; git commit -qm '{message}'")


class Pause:
    """A reply that the model holds back until `release`."""

    def __init__(self, then):
        self.then = then
        self.arrivals = 0
        self._released = threading.Event()

    def __call__(self, request):
        self.arrivals += 1
        self._released.wait(120)
        return self.then(request) if callable(self.then) else self.then

    def reached(self, times=1):
        wait_for(lambda: self.arrivals >= times)

    def release(self):
        self._released.set()


class Agent:
    """Unless told otherwise, it commits a line to a file of its own and asks for a review."""

    def __init__(self):
        self._rules = [("", (COMMIT, PULL_REQUEST))]
        self._pauses = []

    def __call__(self, request):
        steps = next(steps for needle, steps in reversed(self._rules) if needle in request.prompt)
        reply = steps[min(request.step, len(steps) - 1)]
        return reply(request) if callable(reply) else reply

    def on(self, needle, *steps):
        """When the latest prompt holds `needle`, reply with these in turn. Later rules win."""
        self._rules.append((needle, steps))

    def does(self, *steps):
        self.on("", *steps)

    def pause(self, then=PULL_REQUEST):
        self._pauses.append(Pause(then))
        return self._pauses[-1]

    def release_all(self):
        for pause in self._pauses:
            pause.release()


def use_engine(story, engine, subscription=False, **agent):
    """The story's one script then drives that engine, and the fallback if there is one."""
    env = story.worker.env
    env |= {"OPENAI_BASE_URL": f"{story.model.url}/v1", "OPENAI_API_KEY": env["ANTHROPIC_API_KEY"]}
    if subscription:
        env["CLAUDE_CODE_OAUTH_TOKEN"] = env.pop("ANTHROPIC_API_KEY")
    story.settings.setdefault("agent", {}).update(engine=engine, **agent)
    return story
