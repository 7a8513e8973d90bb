"""A forge, git and CI in memory, around the queue's real step function.

A tree is a set of changes. So whatever the queue lands can be checked against what was approved
and what passed, by a referee who shares no code with the gate.
"""

import itertools
from dataclasses import dataclass, field
from datetime import timedelta

from pydantic import TypeAdapter

from policies import writes as w
from policies.events import WriteEnded
from policies.jobs import queue
from policies.landing.state import Candidate, Queue, QueueFacts
from policies.pulls import Abilities, Base, CheckState, MergeMethod, Results
from policies.sessions import Cause, Failed
from tests.rigs.values import NOW, RULES, check, ready, verdict

STORED = TypeAdapter(Queue)
MERGES = frozenset({MergeMethod.FAST_FORWARD})


@dataclass
class Pull:
    head: str
    change: str
    approved: str | None
    held: tuple = ()
    urgent: bool = False
    merged: bool = False


@dataclass
class Forge:
    pushes: bool = True
    slots: int = 1
    is_bad: callable = lambda tree: any(change.startswith("bad") for change in tree)
    now: object = NOW
    tip: str = "root"
    trees: dict = field(default_factory=lambda: {"root": frozenset()})
    tips_in: dict = field(default_factory=lambda: {"root": {"root"}})
    """The commits of the base that each commit contains."""
    results: dict = field(default_factory=dict)
    pulls: dict = field(default_factory=dict)
    batches: dict = field(default_factory=dict)
    base_checks: tuple = ()
    refuses: str = ""
    refuses_marks: bool = False
    state: Queue = field(default_factory=Queue)
    outbox: list = field(default_factory=list)
    events: list = field(default_factory=list)
    history: list = field(default_factory=list)
    runs: int = 0
    numbers: object = field(default_factory=lambda: itertools.count(1))

    # What people and CI do

    def open(self, change="good", approved=True):
        """Cut from an old commit of the base, and green there."""
        id = str(next(self.numbers))
        change = f"{change}-{id}"
        head = self._commit({change}, set())
        self.results[head] = CheckState.PASSED
        self.pulls[id] = Pull(head, change, change if approved else None)
        return id

    def push(self, id):
        pull = self.pulls[id]
        pull.change += "+"
        pull.head = self._commit({pull.change}, set())
        self.results[pull.head] = CheckState.PENDING

    def push_to_base(self):
        self._move(self._commit(self.trees[self.tip] | {f"direct-{next(self.numbers)}"}, set()))

    @property
    def pending(self):
        return [commit for commit, state in self.results.items() if state is CheckState.PENDING]

    def answer(self, commit, flake=False):
        red = flake or self.is_bad(self.trees[commit])
        self.results[commit] = CheckState.FAILED if red else CheckState.PASSED

    def landed(self):
        return {id for id, pull in self.pulls.items() if pull.merged}

    def ejected(self):
        return {record.pull for record in self.state.records if record.ejection}

    # What the worker does

    def facts(self):
        pushes = frozenset({MergeMethod.MERGE} if self.pushes else ())
        return QueueFacts(
            RULES.but(base=Base("main", self.tip)),
            MergeMethod.MERGE,
            Abilities(MERGES, pushes),
            tuple(self._candidate(id, pull) for id, pull in self.pulls.items() if not pull.merged),
            base_checks=self.base_checks,
            tested=tuple(Results(c, self._checks(c)) for c in self.batches.values()),
            slots=self.slots,
        )

    def work(self):
        """One write, or else one step. Tells whether anything came of it."""
        if self.outbox:
            write = self.outbox.pop(0)
            self.events.append(WriteEnded(write, self._send(write)))
            return True
        before, events, self.events = self.state, self.events, []
        self.decision = queue.step(before, self.facts(), events, self.now)
        self.state = self.decision.state
        self.history += self.decision.history
        self.outbox = [write for write in self.decision.writes if not isinstance(write, w.View)]
        return bool(self.outbox) or self.state != before

    def settle(self):
        for _ in range(2000):
            if not self.work():
                return
        raise AssertionError("The queue spins.")

    def restart(self):
        self.state = STORED.validate_json(STORED.dump_json(self.state))

    def drain(self, rounds=200):
        """CI answers everything, until nothing is left to do."""
        for _ in range(rounds):
            self.settle()
            if not self.pending and not self.state.ledger.running and not self.decision.wake:
                return
            self.now += timedelta(minutes=10)
            for commit in self.pending:
                self.answer(commit)

    def _send(self, write):
        match write:
            case w.BuildBatch(tip=tip, members=members):
                return w.Done(self._commit(self._tree(tip, members), self.tips_in[tip]))
            case w.SetRef(ref, commit):
                self.batches[ref] = commit
            case w.OpenPull(branch):
                self._test(self.batches[f"refs/heads/{branch}"])
                return w.Done(f"batch-{next(self.numbers)}")
            case w.DeleteBranch(branch):
                self.results.pop(self.batches.pop(f"refs/heads/{branch}"), None)
            case w.UpdateBranch(id, head=head, tip=tip):
                if (self.pulls[id].head, self.tip) != (head, tip):
                    return w.Obsolete()
                self.pulls[id].head = self._commit(
                    self.trees[head] | self.trees[tip], self.tips_in[tip]
                )
                self._test(self.pulls[id].head)
            case w.MarkMerged(id) if id in self.pulls:
                if self.refuses_marks:
                    return w.Rejected("No.")
                self.pulls[id].merged = self.pulls[id].head == write.head
            case w.Land():
                return self._land(write)
        return w.Done()

    def _land(self, land):
        tree = self._tree(land.tip, land.members)
        if tree != self.trees[land.tested]:
            return Failed(Cause.DIVERGED)
        if not queue.may_land(self.state, self.facts(), land, self.now):
            return w.Obsolete()
        if self.refuses:
            return w.Rejected(self.refuses)
        # The referee: promise 2.
        assert land.tip == self.tip
        assert self.results[land.tested] is CheckState.PASSED
        approved = {pull.approved for pull in self.pulls.values() if not pull.held}
        assert tree - self.trees[self.tip] <= approved
        self._move(self._commit(tree, set()))
        for member in land.members:
            assert self.pulls[member.pull].change not in self.trees[land.tip]
            self.pulls[member.pull].merged = not land.by_push
        return w.Landed((self.tip,) * len(land.members))

    def _candidate(self, id, pull):
        difference = None if pull.approved == pull.change else "+"
        facts = ready(id, head=pull.head).but(
            tip=self.tip,
            behind=self.tip not in self.tips_in[pull.head],
            verdicts=(verdict(difference=difference),) if pull.approved else (),
            checks=self._checks(pull.head),
        )
        return Candidate(facts, pull.held, pull.urgent)

    def _checks(self, commit):
        return (check(state=self.results[commit]),) if commit in self.results else ()

    def _tree(self, tip, members):
        return self.trees[tip].union(*(self.trees[member.head] for member in members))

    def _commit(self, tree, tips):
        commit = f"{next(self.numbers):07}"
        self.trees[commit], self.tips_in[commit] = frozenset(tree), set(tips)
        return commit

    def _move(self, commit):
        self.tips_in[commit] = {*self.tips_in[self.tip], commit}
        self.tip = commit

    def _test(self, commit):
        self.results[commit] = CheckState.PENDING
        self.runs += 1
