"""The verdict, from Gitea's records and the model's log. It never opens the worker's state."""

import re
from collections import Counter, defaultdict
from datetime import datetime

from tests.faults.agent import EDITS, reported

_VIEWS = ("<!-- cardcrew:status", "<!-- cardcrew:waiting")


class Referee:
    def __init__(self, stage, person, agent):
        self._stage, self._person, self._agent = stage, person, agent
        self._story, self._ann, self._repository = stage.story, stage.story.ann, stage.repository
        self.checked, self.findings = Counter(), defaultdict(list)
        self._pulls = {pull["number"]: pull for pull in self._all("/pulls", state="all")}
        self._board = self._ann.columns()
        for errand in person.errands:
            name = f"#{errand.number} ({errand.plot})"
            self._comments(name, errand)
            self._commits(name, errand)
            self._end(name, errand)
        self._pull_requests()
        self._markers()
        self._base()
        self._attempts()
        self._leftovers()

    def _expect(self, what, name, found, expected):
        self.checked[what] += 1
        if found != expected:
            self.findings[what].append(f"{name}: expected {expected!r}, found {found!r}")

    def _all(self, path, **query):
        found = []
        while page := self._ann.call("GET", path, limit=50, page=len(found) // 50 + 1, **query):
            found += page
            if len(page) < 50:
                break
        return found

    def _inline(self, pull):
        reviews = self._all(f"/pulls/{pull}/reviews") if pull else ()
        own = (review["id"] for review in reviews if review["user"]["login"] == "crew")
        paths = (f"/pulls/{pull}/reviews/{id}/comments" for id in own)
        return [each["body"] for path in paths for each in self._ann.call("GET", path)]

    def _comments(self, name, errand):
        """Each shows a result once in its place, and each result covers something new."""
        places = {n: self._ann.comments(n, "crew") for n in (errand.number, errand.pull) if n}
        places["inline"], results = self._inline(errand.pull), {}
        for place, texts in places.items():
            said = [text for text in texts if not text.startswith(_VIEWS)]
            for text in said:
                serial, covers = reported(text)
                self._expect("comments are called for", f"{name} {text!r}", bool(serial), True)
                twins = sum(reported(other)[0] == serial for other in said)
                self._expect("comments are there once", f"{name} in {place}", twins, 1)
                results[serial or 0] = covers
        covered = set()
        for serial, covers in sorted(results.items()):
            self._expect("rounds are not repeated", f"{name} {serial}", covers <= covered, False)
            covered |= covers
        for each in errand.covers:
            self._expect("messages are answered", f"{name} order {each}", each in covered, True)
        if errand.inline_answers:
            self._expect(
                "messages are answered", name, len(places["inline"]), errand.inline_answers
            )
            asked = len(self._story.events(errand.pull, "review_request"))
            self._expect("reviews are asked for once", name, asked, 1)
        for comment in errand.mentions:
            reactions = self._ann.call("GET", f"/issues/comments/{comment}/reactions") or ()
            self._expect("mentions have their reaction", name, len(reactions), 1)
        if errand.pull and "show" in errand.orders.values():
            assets = self._ann.call("GET", f"/issues/{errand.pull}/assets")
            self._expect("screenshots are there once", name, len(assets), 1)

    def _commits(self, name, errand):
        """The agent would redo a lost commit, but with another content."""
        if errand.pull is None:
            return
        tip = "main" if errand.column == "Done" else self._pulls[errand.pull]["head"]["sha"]
        files = [f"file-{n}" for n, verb in errand.orders.items() if verb in EDITS]
        files += [f"repair-{n}" for n, verb in errand.orders.items() if verb == "slip"]
        for file in files:
            commits = self._repository.git(
                "rev-list", "--full-history", "--no-merges", tip, "--", file
            )
            self._expect("commits are there once", f"{name} {file}", len(commits), 1)
            content = set(self._repository.git("show", f"{tip}:{file}") if commits else ())
            self._expect(
                "commits are not lost", f"{name} {file}", content, self._agent.committed[file]
            )

    def _end(self, name, errand):
        link, done = f"/{self._ann.repo}/issues/{errand.number}", errand.column == "Done"
        column = next((t for t, (_, cards) in self._board.items() if link in cards.values()), None)
        closings = len(self._story.events(errand.number, "close"))
        self._expect("cards are at their end", name, (column, closings), (errand.column, int(done)))
        times = self._ann.call("GET", f"/issues/{errand.number}/times")
        self._expect("time is logged once, if merged", name, len(times), int(done))
        own = (
            p for p in self._pulls.values() if p["head"]["label"].startswith(f"ai/{errand.number}-")
        )
        found = [(pull["number"], pull["merged"], pull["state"] == "closed") for pull in own]
        expected = [(errand.pull, done, done)] if errand.pull else []
        self._expect("cards have their one pull request", name, found, expected)

    def _pull_requests(self):
        for pull in self._person.handed_over:
            self._expect(
                "people's pull requests land", f"#{pull}", self._pulls[pull]["merged"], True
            )
        batches = [pull for pull in self._pulls.values() if pull["title"].startswith("Batch")]
        for batch in batches:
            twins = [each["state"] for each in batches if each["title"] == batch["title"]]
            self._expect("batches are opened once, and closed", batch["title"], twins, ["closed"])
        several = any(batch["title"].endswith("pull requests") for batch in batches)
        self._expect("batches occur", "the run", several, True)

    def _markers(self):
        """Also of status comments and alerts."""
        own = (each for each in self._all("/issues/comments") if each["user"]["login"] == "crew")
        marks = Counter(
            (c["issue_url"] or c["pull_request_url"], c["body"].split("\n")[0]) for c in own
        )
        for mark, count in marks.items():
            self._expect("no comment is sent twice", mark, count, 1)
        cards = self._all("/issues", type="issues", state="all", created_by="crew")
        self._expect("no comment is sent twice", "Start here", len(cards) > 1, False)

    def _base(self):
        """Every value that the base ever had, against what had passed and was approved by then."""
        git, passed = self._repository.git, defaultdict(list)
        for commit in self._stage.ci.judged:
            (tree,) = git("rev-parse", f"{commit}^{{tree}}")
            for status in self._ann.call("GET", f"/statuses/{commit}"):
                if status["status"] == "success":
                    passed[tree].append(datetime.fromisoformat(status["created_at"]).timestamp())
        approvals = [(self._repository.files(commit), at) for commit, at in self._person.approvals]
        moves = git("reflog", "--date=unix", "--format=%H %T %gd", "main")[::-1]
        moves = [re.fullmatch(r"(\w+) (\w+) main@\{(\d+)\}", line).groups() for line in moves]
        before = self._stage.first_tip
        for commit, tree, at in moves[[move[0] for move in moves].index(before) + 1 :]:
            tested = any(moment <= int(at) for moment in passed[tree])
            self._expect("trees on the base had passed", commit, tested, True)
            old, new = map(self._repository.files, (before, commit))
            agreed = {
                file for files, when in approvals if when <= int(at) for file in files.items()
            }
            unapproved = (new.items() - old.items() - agreed) | (old.keys() - new.keys())
            self._expect("changes on the base were approved", commit, unapproved, set())
            self._expect("the base only grows", commit, git("rev-list", before, f"^{commit}"), [])
            before = commit
        self._expect("the base only grows", "its log", before, self._ann.tip())

    def _attempts(self):
        for prompt in {(each.conversation, each.prompt) for each in self._story.model.requests}:
            setback = prompt[1].partition("The last try went wrong")[2][:400]
            self._expect("prompts spend no attempt", "a session", setback, "")

    def _leftovers(self):
        kept = {"main", "old"} | {
            pull["head"]["label"]
            for pull in self._pulls.values()
            if pull["state"] == "open" or pull["number"] in self._person.handed_over
        }
        self._expect("nothing is left behind", "branches", set(self._repository.branches()), kept)
        left = [each["Names"] for each in self._story.containers()]
        self._expect("nothing is left behind", "containers", left, [])
        tracebacks = self._story.worker.log.count("Traceback")
        self._expect("the log has no traceback", "worker.log", tracebacks, 0)
