"""Stories in which the worker is killed before and after each of some kinds of write."""

import sys
from pathlib import Path
from typing import get_args

from policies import writes as w

KINDS = {kind.__name__ for kind in get_args(w.Write)}
_OF_THE_QUEUE = {"BuildBatch", "SetRef", "Land", "MarkMerged", "ClosePull", "Revert", "OpenPull"}
_OF_ADOPTION = {"Rebase", "Amend", "Replace", "Approve", "Comment", "RequestReview"}
_OF_CHAT = {kind for kind in KINDS if "Chat" in kind}
_SHARED = {"Land", "OpenPull", "Comment", "RequestReview"}
STORIES = {
    "queue": _OF_THE_QUEUE,
    "adoption": _OF_ADOPTION,
    "chat": _OF_CHAT,
    "forgejo": {"Unmark"},
    # Whatever is new falls to this story, and fails it until some story reaches it.
    "cards": KINDS - _OF_THE_QUEUE - _OF_ADOPTION - _OF_CHAT - {"Unmark"} | _SHARED,
}


class Deaths:
    """Starts the story's worker, and starts it again whenever the story waits and finds it dead."""

    def __init__(self, story, name):
        self._kinds, self._folder = STORIES[name], story.folder / "deaths"
        self._folder.mkdir()
        story.worker.env["PYTHONPATH"] = str(Path(__file__).parents[2])
        arguments = (str(self._folder), ",".join(self._kinds), "run")
        command = (sys.executable, "-P", "-m", "tests.rigs.crashing", *arguments)
        story.revive = lambda: story.worker.launch(command)
        story.revive()
        story.logs("watching")

    def check(self):
        died = {tuple(mark.name.split()[:2]) for mark in self._folder.iterdir()}
        assert died == {(kind, when) for kind in self._kinds for when in ("before", "after")}
