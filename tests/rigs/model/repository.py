"""Git and CI in memory. A tree is a set of changes, and each change is made once."""

import itertools

from policies.pulls import Breakage, CheckState
from tests.rigs.values import check


class Repository:
    def __init__(self):
        self.numbers = itertools.count(10)
        self.tip = "root"
        self.trees = {"root": frozenset()}
        self.ancestors = {"root": frozenset({"root"})}
        self.branches = {}
        self.faults = {}
        """Changes that fail CI together, with the changes that mend that."""
        self.clashes = []
        """Pairs of changes that conflict."""
        self.runs = {}

    def change(self, by):
        return f"{by}-{next(self.numbers)}"

    def commit(self, *parents, adding=()):
        id = f"{next(self.numbers):07}"
        self.trees[id] = frozenset(adding).union(*(self.trees[each] for each in parents))
        self.ancestors[id] = frozenset({id}).union(*(self.ancestors[each] for each in parents))
        return id

    def contains(self, commit, other):
        return other in self.ancestors[commit]

    def beyond(self, commit, other=None):
        """What it would add to the other, or to the base."""
        return self.trees[commit] - self.trees[other or self.tip]

    def conflict(self, one, other):
        ours, theirs = self.beyond(one, other), self.beyond(other, one)
        return any(pair & ours and pair & theirs for pair in self.clashes)

    def broken_by(self, commit):
        tree = self.trees[commit]
        return [fault for fault, fixes in self.faults.items() if fault <= tree and not fixes & tree]

    def mend(self, commit, fix):
        for fault in self.broken_by(commit):
            self.faults[fault].add(fix)

    def test(self, commit, state=CheckState.PENDING):
        self.runs[commit] = check(state=state, id=str(next(self.numbers)), can_rerun=True)

    def answer(self, commit, state=None):
        self.test(
            commit, state or (CheckState.FAILED if self.broken_by(commit) else CheckState.PASSED)
        )

    @property
    def pending(self):
        return [commit for commit, run in self.runs.items() if run.state is CheckState.PENDING]

    def checks(self, commit):
        return (self.runs[commit],) if commit in self.runs else ()

    def breakages(self, commit):
        if not any(run.state is CheckState.FAILED for run in self.checks(commit)):
            return ()
        return (Breakage("test", " ".join(sorted(set().union(*self.broken_by(commit))))),)
