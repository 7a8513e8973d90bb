"""The queue on real Gitea: CI runs and the worker's own time for 32 approved pull requests.

usage: python -m tests.benchmarks.landing [POSITION ...]
With positions, one round for each, in which that pull request fails on the current base.
"""

import sys
import tempfile
import time
from pathlib import Path

from ops.demo import tools
from tests.rigs.agent import QUESTION
from tests.rigs.queueing import QuickCI, allow_batches, merged, open_pulls
from tests.rigs.story import Story, Town

COUNT = 32
CI_SECONDS = 30


def fails_if_bad(files):
    return "failure" if "bad" in files else "success"


def land(story, culprit):
    allow_batches(story)
    story.agent.does(QUESTION)
    ci = story.enter_context(QuickCI(story))
    pulls = open_pulls(story, [f"echo x >{'bad' if n == culprit else n}" for n in range(COUNT)])
    ci.settle(pulls)
    before = story.ann.commit("main", {"newer": "work\n"})
    bad = pulls.pop(culprit) if culprit is not None else None
    time.sleep(10)  # Gitea tests every open pull request against the new base.

    ci.verdict = fails_if_bad if bad else lambda files: None
    story.start(poll={"seconds": 1})
    if not bad:
        return overhead(story, ci, pulls, before)
    story.until(lambda: story.worker.log.count("MarkMerged") >= len(pulls), 900)
    story.until(lambda: merged(story, pulls) == pulls, 900)
    story.until(lambda: "taken out of the queue" in story.status(bad), 600)
    return f"culprit at {culprit}: {len(pulls)} landed and 1 ejected, in {len(ci.runs)} runs"


def overhead(story, ci, pulls, before):
    """From the start to the batch's opening, and from its result to the last shown as merged."""
    began = time.monotonic()
    story.logs("OpenPull")
    opening = time.monotonic() - began
    time.sleep(CI_SECONDS)
    story.report(ci.runs[0])
    began = time.monotonic()
    story.until(lambda: ci.git("rev-parse", "main") != [before])
    moving = time.monotonic() - began
    story.logs("MarkMerged", len(pulls))
    marking = time.monotonic() - began - moving
    assert merged(story, pulls) == pulls
    parts = f"{opening:.1f} to open, {moving:.1f} to move the base, {marking:.1f} to mark"
    return f"{len(ci.runs)} run; overhead {opening + moving + marking:.1f} s ({parts})"


with (
    tempfile.TemporaryDirectory() as temporary,
    Town(Path(temporary), tools.install(), stock=True) as town,
):
    for round, position in enumerate([int(each) for each in sys.argv[1:]] or [None]):
        with Story(town, Path(temporary) / str(round)) as story:
            print(land(story, position), flush=True)
