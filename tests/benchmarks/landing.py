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


def land(story, culprit):
    allow_batches(story)
    story.agent.does(QUESTION)
    ci = story.enter_context(QuickCI(story))
    pulls = open_pulls(story, [f"echo x >{'bad' if n == culprit else n}" for n in range(COUNT)])
    ci.settle(pulls)
    before = story.ann.commit("main", {"newer": "work\n"})
    ci.verdict = lambda files: "failure" if "bad" in files else "success"
    bad = pulls.pop(culprit) if culprit is not None else None
    time.sleep(10)  # Gitea tests every open pull request against the new base.

    story.start(poll={"seconds": 1})
    began = time.monotonic()
    story.until(lambda: ci.git("rev-parse", "main") != [before], 600)
    moved = time.monotonic() - began
    story.until(lambda: story.worker.log.count("MarkMerged") >= len(pulls), 900)
    shown = time.monotonic() - began
    story.until(lambda: merged(story, pulls) == pulls, 900)
    if bad:
        story.until(lambda: "taken out of the queue" in story.status(bad), 600)
        return f"culprit at {culprit}: {len(pulls)} landed and 1 ejected, in {len(ci.runs)} runs"
    return (
        f"{len(ci.runs)} run; base moved after {moved:.1f} s, all shown merged after {shown:.1f} s"
    )


with tempfile.TemporaryDirectory() as temporary, Town(Path(temporary), tools.install()) as town:
    for round, position in enumerate([int(each) for each in sys.argv[1:]] or [None]):
        with Story(town, Path(temporary) / str(round)) as story:
            print(land(story, position), flush=True)
