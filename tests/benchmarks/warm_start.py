"""From a wanted session to its first model request, with and without a cached checkout.

Everything is real but the model. The base branch gets a new commit before each round.
"""

import argparse
import asyncio
import statistics
import tempfile
import time
from pathlib import Path

import structlog

from ops.demo import tools
from runner.images import builder
from tests.rigs.agent import answer
from tests.rigs.environments import settled, use_environment
from tests.rigs.sessions import supervised
from tests.rigs.story import Story, Town, docker_settings, lxd_settings

TARGETS = {"docker": 1.5, "lxd": 3}
_FILL = """python3 -c '
import os
for n in range({files}):
    os.makedirs(f"src/{{n % 100}}", exist_ok=True)
    lines = (f"line {{line}} of the file number {{n}}\\n" for line in range({lines}))
    open(f"src/{{n % 100}}/{{n}}.txt", "w").writelines(lines)
'; git add .; git commit -qm Fill; git push -q"""


async def measure(story, rounds):
    async with supervised(story) as rig:
        began = time.monotonic()
        await settled(rig)
        built, times, ends = time.monotonic() - began, [], []
        for _ in range(rounds):
            name = f"card-{time.time_ns()}"
            new = {"content": "eA==", "message": "Move on"}
            story.ann.call("POST", f"/contents/{name}", **new)
            await asyncio.sleep(1)
            began, seen = time.monotonic(), len(story.model.requests)
            rig.want(rig.spec(workspace=name).but(id=name))
            await rig.endings()
            times.append(story.model.requests[seen].at - began)
            ends.append(time.monotonic() - story.model.requests[-1].at)
    median = statistics.median
    return (
        f"median {median(times):.2f} s, worst {max(times):.2f} s; "
        f"{built:.1f} s once beforehand, {median(ends):.1f} s to take the work out"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--files", type=int, default=5000)
    parser.add_argument("--lines", type=int, default=500, help="in each file")
    parser.add_argument("--backend", choices=TARGETS, default="docker")
    options = parser.parse_args()
    if (engine := lxd_settings() if options.backend == "lxd" else docker_settings()) is None:
        parser.error(f"set CARDCREW_TEST_{options.backend.upper()}")
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
    with (
        tempfile.TemporaryDirectory() as folder,
        Town(Path(folder), tools.install()) as town,
        Story(town, Path(folder) / "story") as story,
    ):
        use_environment(story, engine)
        story.git(_FILL.format(**vars(options)))
        story.agent.does(answer())
        target = TARGETS[options.backend]
        print(f"{options.files} files on {options.backend}; the target for 5000 is {target} s")
        usual, builder.MANY_FILES = builder.MANY_FILES, 10**9
        print("plain image: ", asyncio.run(measure(story, options.rounds)))
        builder.MANY_FILES = usual
        print("cached image:", asyncio.run(measure(story, options.rounds)))


if __name__ == "__main__":
    main()
