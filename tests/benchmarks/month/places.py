"""What a person does on a project's board and forge, and its CI. All of it is sparing with CPU."""

import itertools
import subprocess
import threading
from collections import deque

from ops.demo.processes import wait_for
from tests.benchmarks.month.plan import BROKEN
from tests.rigs.bitbucket.story import OnBitbucket
from tests.rigs.jira.story import JiraStory
from tests.rigs.queueing import allow_batches, label


class Place:
    repository = None

    def __init__(self):
        self._tested = set()

    def run_ci(self):
        """Each branch's new head passes, unless its message says that it must not."""
        listing = ("for-each-ref", "--format=%(objectname) %(refname) %(subject)", "refs/heads")
        for line in subprocess.check_output(["git", "-C", self.repository, *listing]).splitlines():
            commit, ref, subject = line.decode().split(" ", 2)
            if commit not in self._tested and ref != "refs/heads/main":
                self.report(commit, passed=subject != BROKEN)
                self._tested.add(commit)


class OnGitea(Place):
    """The worker merges."""

    def __init__(self, story):
        super().__init__()
        self._story, self._ann, self._bob = story, story.ann, story.bob
        self.repository = story.town.repository(story.ann.repo)
        self._labelling = threading.Lock()
        allow_batches(story)

    def issue(self, title, body):
        return self._ann.call("POST", "/issues", title=title, body=body)["number"]

    def card(self, title, body):
        return self._ann.add_card(title, body, "Ai")

    def say(self, card, text):
        self._ann.comment(card, text)

    def close(self, number):
        self._ann.call("PATCH", f"/issues/{number}", state="closed")

    def report(self, commit, passed):
        self._story.report(commit, "success" if passed else "failure")

    def head(self, pull):
        return self._story.head(int(pull))

    def ask_for_changes(self, pull, text):
        self._ann.review(pull, "REQUEST_CHANGES", text)

    def accept(self, pull):
        self._ann.review(pull)

    def clash_with(self, branch):
        self._write({"branch": "main"}, f"{branch.replace('/', '-')}.txt")

    def hand_over(self, branch, body):
        self._write({"branch": "main", "new_branch": branch}, f"{branch}.txt")
        made = self._bob.call("POST", "/pulls", head=branch, base="main", title=branch, body=body)
        pull = made["number"]
        wait_for(lambda: self._story.events(pull, "pull_push"), 120, every=1)
        with self._labelling:
            label(self._story, pull, "status/merge-ready")
        return pull

    def delete(self, branch):
        self._ann.call("DELETE", f"/branches/{branch}")

    def outcome(self):
        """As the forge tells it, without the queue's batches."""
        pulls = []
        for page in itertools.count(1):
            if not (
                found := self._ann.call("GET", "/issues", type="pulls", state="all", page=page)
            ):
                break
            pulls += [each for each in found if not each["title"].startswith("Batch ")]
        return len(pulls), sum(each["pull_request"]["merged"] for each in pulls)

    def _write(self, where, path):
        self._bob.call("POST", f"/contents/{path}", content="Qm9iJ3MK", **where)


class AtTheClient(Place):
    """On the stand-ins for Jira and Bitbucket. A person merges."""

    def __init__(self, story):
        super().__init__()
        self._site = OnBitbucket(story, speed=15).site
        self._site.allowance = float("inf")  # It counts for all time, and not by the hour.
        self._site.asked = deque(maxlen=1)
        self._ann = JiraStory(story, self._site.repo.page).ann
        self.repository = self._site.repo.folder
        story.settings["merge"] = {"enabled": False}

    def issue(self, title, body):
        return self._ann.add_card(title, body)

    def card(self, title, body):
        return self._ann.add_card(title, body, "Ai")

    def say(self, card, text):
        self._ann.comment(card, text)

    def close(self, card):
        self._ann.drag(card, "Done")

    def report(self, commit, passed):
        self._site.ci.report(commit, "SUCCESSFUL" if passed else "FAILED")

    def head(self, pull):
        return self._site.repo.pulls[int(pull)].head

    def ask_for_changes(self, pull, text):
        self._site.ann.comment(pull, text)

    def accept(self, pull):
        self._site.ann.review(pull)
        self._site.ann.call("POST", f"/pullrequests/{pull}/merge", close_source_branch=True)

    def outcome(self):
        pulls = self._site.repo.pulls.values()
        return len(pulls), sum(pull.state == "MERGED" for pull in pulls)
