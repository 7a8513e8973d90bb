"""Many pull requests of a person's, and a quick CI that judges each new head by its files."""

import subprocess
import threading
from contextlib import suppress

import httpx


class QuickCI:
    """`verdict(files)` gives a state, or None to keep silent. `runs` has the commits judged."""

    def __init__(self, story, verdict=lambda files: "success"):
        self.story, self.verdict, self.runs = story, verdict, []
        self._seen, self._stopping = set(), threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._repository = story.town.repository(story.ann.repo)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()

    def git(self, *args):
        return subprocess.check_output(["git", "-C", self._repository, *args], text=True).split()

    def files(self, commit):
        return set(self.git("ls-tree", "-r", "--name-only", commit))

    def settle(self, pulls):
        """Until these have their own results, which then no longer count as runs."""
        self.story.until(lambda: len(self.runs) >= len(pulls))
        self.runs.clear()

    def _serve(self):
        while not self._stopping.wait(0.2):
            for head in self.git("for-each-ref", "--format=%(objectname)", "refs/pull"):
                if head not in self._seen:
                    self._seen.add(head)
                    if state := self.verdict(self.files(head)):
                        with suppress(httpx.HTTPError):
                            self.story.report(head, state)
                    self.runs.append(head)


def allow_batches(story):
    story.ann.call("PATCH", "", has_pull_requests=True, allow_manual_merge=True)


def label(story, pull, name, by=None):
    desk = by or story.ann
    known = {each["name"]: each["id"] for each in desk.call("GET", "/labels", limit=50)}
    exclusive = name.startswith("status/")
    id = (
        known.get(name)
        or desk.call("POST", "/labels", name=name, color="#888888", exclusive=exclusive)["id"]
    )
    desk.call("POST", f"/issues/{pull}/labels", labels=[id])


def open_pulls(story, changes, approved=True):
    """One of bob's for each shell command, approved and handed over. Returns their numbers."""
    names = [f"b{next(story.town.numbers)}" for _ in changes]
    story.git(
        "".join(
            f"git checkout -qb {name} origin/main; {change}; git add -A; git commit -qm Work\n"
            for name, change in zip(names, changes, strict=True)
        )
        + f"git push -q origin {' '.join(names)}"
    )
    pulls = [
        story.bob.call("POST", "/pulls", head=name, base="main", title=f"Change {name}")["number"]
        for name in names
    ]
    for pull in pulls:
        if approved:
            story.ann.review(pull)
        label(story, pull, "status/merge-ready")
    return pulls


def merged(story, pulls):
    closed = story.ann.call("GET", "/issues", type="pulls", state="closed", limit=50)
    return sorted({each["number"] for each in closed if each["pull_request"]["merged"]} & {*pulls})
