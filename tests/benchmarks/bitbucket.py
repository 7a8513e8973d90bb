"""Requests an hour to Bitbucket's stand-in, from a real worker that has 20 open pull requests.

The hour is compressed: `poll.requests_per_hour` is raised, which shortens every pause alike. It
begins with a restart, so it includes reading every pull request with nothing remembered. A whole
hour has about 120 reads of the list; far fewer mean that the machine was too busy to keep up.
"""

import re
import tempfile
import time
from collections import Counter
from pathlib import Path

from ops.demo import tools
from tests.rigs.bitbucket.story import OnBitbucket
from tests.rigs.story import Story, Town

PULLS = 20


def hour_with_twenty(story, speed):
    """Half of them wait for CI, and all for a review."""
    forge = OnBitbucket(story, speed=speed)
    story.start(poll={"seconds": 0.05}).worker.stop()
    pulls = [forge.by_hand(f"topic{n}", "merge") for n in range(PULLS)]
    for pull in pulls:
        forge.site.ci.report(forge.pulls[pull].head, "INPROGRESS" if pull % 2 else "SUCCESSFUL")
    story.start()
    for pull in pulls:
        forge.says(pull, "needs an approval")
    story.catch_up()
    story.worker.stop()
    forge.site.asked.clear()
    end = time.monotonic() + 3600 / speed
    story.start()
    story.until(lambda: _by_kind(forge.site.asked)["GET /pullrequests/…/comments"] >= PULLS)
    time.sleep(max(0, end - time.monotonic()))
    return _by_kind(forge.site.asked)


def _by_kind(calls):
    def kind(call):
        path = call.path.partition("/2.0")[2].removeprefix("/repositories/acme/shop")
        return "the list" if "participants" in call.target else re.sub(r"/\w*\d\w*", "/…", path)

    return Counter(f"{call.method} {kind(call) or 'the repository'}" for call in list(calls))


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        Town(Path(folder), tools.install()) as town,
        Story(town, Path(folder) / "story") as story,
    ):
        counted = hour_with_twenty(story, speed=60)
    for kind, count in counted.most_common():
        print(f"{count:5} {kind}")
    print(f"{counted.total():5} requests in an hour, of 500 allowed")


if __name__ == "__main__":
    main()
