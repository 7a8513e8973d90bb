"""The six promises, judged by a record of what happened. It calls no policy."""

from collections import Counter, defaultdict
from contextlib import contextmanager

from policies import notices as n
from policies import sessions as s
from policies import writes as w
from policies.blockers import CancelledCheck, Party
from policies.cards import Column
from policies.pulls import CheckState, PullState
from policies.threads import Thread
from tests.rigs.model import agent
from tests.rigs.model.services import BOT, COLLEAGUE, MAINTAINER

OBEYED = (MAINTAINER, COLLEAGUE)
_READERS = s.CheckDescription | s.ReviewChange


class Referee:
    def __init__(self, world):
        self.world, self.git = world, world.git
        self.breaches = defaultdict(list)
        self.reached = Counter()
        self.asked = set()
        """The names of the jobs that someone who is obeyed has asked for."""
        self.approved = {}
        """By pull request: the changes that the maintainer saw, while that approval stands."""
        self.objections = set()
        self.agreed, self.shown = set(), defaultdict(set)
        """Guarded changes. Those shown are by thread."""
        self.smuggled = set()
        """Changes by sessions that were only to read."""
        self.unheard = {}
        self.unpushed = defaultdict(set)
        self.conversations = set()
        self.card_of = {}
        """By pull request."""
        self._once, self._lately = set(), set()
        self._passed_on = set()
        """Mentions whose own job failed. A card's session may have had them as background."""
        self._spent = defaultdict(Counter)

    def breach(self, promise, *what):
        self.breaches[promise].append(" ".join(map(str, what)))

    def require(self, promise, kept, *what):
        if not kept:
            self.breach(promise, *what)

    def news(self):
        """Something has happened that may call for the same write again."""
        self._lately.clear()

    def decided(self, job, write):
        self.require(4, (job, write) not in self._lately, "Twice:", write)
        self._lately.add((job, write))

    def began(self, job, spec):
        self.require(1, job.name in self.asked, f"Nobody asked for {spec.id}.")
        if spec.may_write:
            tree = self.git.trees[agent.start(self.git, spec.checkout).commit]
            self.require(4, self.unpushed[job.name] <= tree, f"{spec.id} lacks earlier commits.")
        if spec.workspace not in self.conversations and spec.may_write:  # It reads its threads.
            self.conversations.add(spec.workspace)
            self._heard(m.key for m in self.unheard.values() if self._is_read(m, job, spec))

    def ended(self, job, spec, event):
        task, ending = spec.brief.task, event.ending
        self._lately.clear()
        authors = {message.author for message in spec.brief.news}
        self.require(1, authors <= set(OBEYED), f"{spec.id} was told what {authors} wrote.")
        if event.kept != spec.checkout.kept:
            new = self.git.beyond(event.kept.commit, agent.start(self.git, spec.checkout).commit)
            new &= self.git.beyond(event.kept.commit)
            if task == s.AnswerMention(False) or isinstance(task, _READERS):
                self.smuggled |= new
            elif not job.name.startswith("pull-"):  # An adoption may begin again.
                self.unpushed[job.name] |= new
        if isinstance(ending, s.Finished):
            self._heard(event.heard)
            self._spent[job.name][type(task)] += 1
            self._spent[job.name][s.Failed] += event.kept is None
            self.reached["ejected" if getattr(task, "on_base", False) else type(task).__name__] += 1
        self._spent[job.name][s.Failed] += isinstance(ending, s.Failed)
        if isinstance(ending, s.Failed) and job.name.startswith("mention-"):
            self._passed_on |= {message.key for message in spec.brief.news}

    @contextmanager
    def watching(self, job, write):
        """Around one write, whose receipts the caller adds."""
        world, receipts = self.world, []
        tip, cards, pulls = self.git.tip, dict(world.cards), dict(world.pulls)
        yield receipts
        self._spent[job.name][s.Failed] += isinstance(receipts[0], s.Failed)
        # Where one of these two is refused, the outbox raises an alert.
        if isinstance(write, w.Comment):
            self._commented(job, write)
        if isinstance(write, w.LogTime):
            self._only_once(("time", write.card, len(self._merged(write.card))))
        if not isinstance(receipts[0], w.Success):
            self._lately.discard((job, write))
            return
        match write:
            case w.Move(key, _, to):
                self._moved(cards[key], to)
            case w.Push(branch, kept) | w.Replace(branch, kept):
                self._pushed(job, branch, kept, pulls)
            case w.OpenPull() if job.name.startswith("card-"):
                self.card_of[receipts[0].ref] = job.state.home.id
            case w.Land():
                self._landed(job, write, tip, pulls)
            case w.Approve(id):
                (said,) = (m for m in world.messages[Thread("pull", write.pull)] if m.id == id)
                self.require(3, said.author == MAINTAINER, f"{said} was taken for an approval.")
                self.approved[write.pull] = self.git.beyond(write.commit)
                self.objections.discard((write.pull, said.author))
            case w.Discard(name):
                self.require(4, not self.unpushed[name], f"{name} was discarded with its commits.")
                self.conversations.discard(name)

    def settled(self, worker):
        """The worker has done all that it can for now."""
        for key, card in self.world.cards.items():
            runs = any(each.startswith(f"card-{key}") for each in worker.sessions)
            if not card.open or _is_elsewhere(card):
                self.require(1, not runs, "A session runs for", card)
            elif not runs and _is_expected_to_move(card):
                self.require(6, self.why(worker, Thread("card", key)), "Silent:", card)
        for pull in self.world.open_pulls:
            if pull.id in self.card_of and self.git.beyond(pull.head):
                self.require(6, self.why(worker, Thread("pull", pull.id)), "Silent:", pull)

    def at_rest(self, worker):
        """Nothing runs and no timer is set, so whatever still waits must name a person."""
        for job in worker.jobs:
            for thread in job.decision.blockers:
                why = self.why(worker, thread)
                idle = why and not any(map(_asks_a_person, why))
                self.require(6, not idle, "Waits for ever:", thread, why)

    def finished(self, worker):
        """People have done all that they were asked to."""
        self.require(4, not self.unheard, f"Never heard: {list(self.unheard.values())}")
        for name, changes in self.unpushed.items():
            kept = worker.owners[name].state.kept if changes else None
            lost = changes - self.git.trees[kept.commit if kept else "root"]
            self.require(4, not lost, name, "lost", lost)
        for key, card in self.world.cards.items():
            self.require(6, not card.open, "Never finished:", card)
            logged = ("time", key, len(self._merged(key))) in self._once
            self.require(4, logged, f"No time is logged on {key}.")

    @staticmethod
    def why(worker, thread):
        return [each for job in worker.jobs for each in job.decision.blockers.get(thread, ())]

    def _is_read(self, message, job, spec):
        own = job.name.startswith("card-") and not message.mentions_bot
        return own and message.thread in spec.brief.threads

    def _heard(self, keys):
        for key in list(keys):
            self.unheard.pop(key, None)

    def _only_once(self, what):
        self.require(4, what not in self._once, "Twice:", what)
        self._once.add(what)

    def _merged(self, key):
        own = (self.world.pulls[id] for id, card in self.card_of.items() if card == key)
        return [pull for pull in own if pull.state is PullState.MERGED]

    def _moved(self, card, to):
        if to is Column.DONE:
            self.require(1, self._merged(card.key), "Moved to Done:", card)
        else:
            self.require(1, not _is_elsewhere(card), "Moved against a person:", card, to)

    def _commented(self, job, comment):
        notice, spent = comment.notice, self._spent[job.name]
        at_home = comment.thread == job.state.home
        self.reached[type(notice).__name__] += 1
        if result := getattr(notice, "result", None):
            self._only_once((comment.thread, result.message))
        match notice:
            case n.Reworked(rows=rows):
                for row in rows:
                    if row.message.key not in self._passed_on:
                        self._only_once((job.name, row.message.key))
            case n.LeftOver(_, unpushed, unanswered):
                self._heard(message.key for message in unanswered)
                self.unpushed[job.name] -= self.git.trees[unpushed or "root"]
            case n.NeedsAgreement(diff):
                self.shown[comment.thread] |= set(diff.split())
            case n.Stuck(failure) if failure.cause is s.Cause.ERROR and at_home:
                self.require(5, spent.pop(s.Failed, 0) >= 2, f"{job.name} gave up at once.")
            case n.StillRed(attempts=attempts):
                self.require(5, spent[s.FixChecks] >= attempts, f"{job.name} counts {attempts}.")
            case n.StillConflicts(attempts=attempts):
                self.require(5, spent[s.ResolveConflicts] >= attempts, f"{job.name} miscounts.")

    def _pushed(self, job, branch, kept, pulls):
        tree, adopted = self.git.trees[kept.commit], job.name.startswith("pull-")
        own = [f"ai/{job.name.removeprefix('card-')}", f"ai/mention-{job.state.home.id}"]
        if adopted:
            own = [pulls[job.state.pull].branch, f"cardcrew/{job.name}-{kept.commit}"]
        self.require(3, branch in own, f"{job.name} pushed to {branch}.")
        self.require(3, not tree & self.smuggled, f"{job.name} pushed what a reader wrote.")
        guarded = {change for change in tree if change.startswith("guarded")}
        self.require(3, guarded <= self.agreed, f"Nobody agreed to {guarded}.")
        for pull in pulls.values():
            if pull.branch == branch and pull.state is PullState.OPEN:
                lost = self.git.beyond(pull.head, self.git.branches[branch])
                self.require(4, not lost, f"{branch} lost {lost}.")
        self.unpushed[job.name] -= tree

    def _landed(self, job, land, tip, pulls):
        git, ids = self.git, [member.pull for member in land.members]
        self.reached["landed"] += 1
        self.reached["landed in a batch"] += len(ids) > 1
        green = [run.state for run in git.checks(land.tested)] == [CheckState.PASSED]
        self.require(2, green and git.trees[git.tip] == git.trees[land.tested], "Untested:", land)
        approved = set().union(*(self.approved.get(id, ()) for id in ids))
        self.require(2, git.beyond(git.tip, tip) <= approved, "Not approved:", land)
        for id, head in ((member.pull, member.head) for member in land.members):
            self._only_once(("landed", id, head))
            offered = pulls[id].state is PullState.OPEN and not pulls[id].draft
            self.require(2, offered, "Not open:", id)
            self.require(2, not any(id == pull for pull, _ in self.objections), f"Objected: {id}")
            if card := self.world.cards.get(self.card_of.get(id)):
                welcome = card.open and card.column in (Column.TESTING, Column.DONE)
                self.require(1, welcome, "Landed against a person:", card)


def _asks_a_person(blocker):
    return blocker.on not in (Party.WORKER, Party.CI) or isinstance(blocker, CancelledCheck)


def _is_elsewhere(card):
    """Someone has put it where the worker has no business."""
    if card.column is Column.AI:
        return card.moved_by != MAINTAINER
    return card.moved_by != BOT and card.column not in (Column.TESTING, Column.QUESTIONS)


def _is_expected_to_move(card):
    put_there = card.moved_by == BOT and card.column in (Column.IN_PROGRESS, Column.QUESTIONS)
    return card.column is Column.AI or put_there
