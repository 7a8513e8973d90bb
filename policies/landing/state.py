"""What the queue's job remembers, and what it is told."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from functools import cached_property

from policies import gate
from policies.blockers import Blocker, Ejected
from policies.branches import BRANCHES
from policies.holds import Hold, Scope
from policies.pulls import (
    Abilities,
    Check,
    CheckState,
    Member,
    Merged,
    MergeMethod,
    PullFacts,
    Results,
)
from policies.queue.ledger import Ledger
from policies.retry import Retry
from policies.value import Value


class Candidate(Value):
    facts: PullFacts
    held: tuple[Blocker, ...] = ()
    """By the job that owns the branch."""
    urgent: bool = False
    after: tuple[tuple[Blocker, str], ...] = ()
    """Each of `held` that is met by landing behind another pull request, and which."""

    cut: str | None = None

    @property
    def id(self) -> str:
        return self.facts.pull.id

    @property
    def member(self) -> Member:
        return Member(self.id, self.facts.pull.head, self.facts.pull.title, self.cut)


class QueueFacts(Value):
    rules: gate.Rules
    style: MergeMethod | None
    """None if merging is left to people."""
    abilities: Abilities
    candidates: tuple[Candidate, ...] = ()
    """Oldest first."""
    recently_merged: tuple[Merged, ...] = ()
    unread: frozenset[str] = frozenset()
    """Pull requests in the worker's care that it has not been able to read since it started."""
    base_checks: tuple[Check, ...] = ()
    tested: tuple[Results, ...] = ()
    """The commits of the open batches."""
    holds: tuple[Hold, ...] = ()
    slots: int = 1
    patience: timedelta = timedelta(hours=2)
    """How long CI may take to answer."""
    precheck: str | None = None
    scopes: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """Each name, with its globs."""
    guards_pushes: bool = False

    @cached_property
    def by_id(self) -> Mapping[str, Candidate]:
        return {candidate.id: candidate for candidate in self.candidates}

    def gated(self, id: str, rules: gate.Rules, now: datetime) -> tuple[Blocker, ...]:
        """The gate's word on one candidate, which a step asks for several times."""
        if (found := self._gated.get(key := (id, rules, now))) is None:
            found = self._gated[key] = tuple(gate.blockers(self.by_id[id].facts, rules, now))
        return found

    @cached_property
    def _gated(self) -> dict[object, tuple[Blocker, ...]]:
        return {}

    @property
    def may_push(self) -> bool:
        return self.style in self.abilities.pushes

    @property
    def forge_merge(self) -> MergeMethod | None:
        """A fast-forward is the only merge that the forge refuses if the base has moved."""
        merges = self.abilities.merges
        if self.style is MergeMethod.MERGE and MergeMethod.FAST_FORWARD in merges:
            return MergeMethod.FAST_FORWARD
        return self.style if self.style in merges else None

    @property
    def red_on_base(self) -> tuple[Check, ...]:
        return tuple(check for check in self.base_checks if check.state is CheckState.FAILED)

    def results(self, commit: str) -> Results:
        return next((each for each in self.tested if each.commit == commit), Results(commit))

    def held_in(self, scope: Scope) -> tuple[Hold, ...]:
        return tuple(hold for hold in self.holds if hold.scope is scope)


class Record(Value):
    """What the queue knows of one pull request."""

    pull: str
    head: str = ""
    reported: frozenset[str] = frozenset()
    """The checks that it has had. A new head's may report one after another."""
    passed: frozenset[str] = frozenset()
    """On the head that the queue last updated."""
    updating: str = ""
    updated: str = ""
    red: frozenset[str] = frozenset()
    """The checks that have failed on this head."""
    queued: bool = False
    since: datetime | None = None
    """When it first passed the gate."""
    unreadable_since: datetime | None = None
    apart: frozenset[str] = frozenset()
    """Those that it conflicts with."""
    refusal: Retry | None = None
    ejection: Ejected | None = None
    ejected_at: datetime | None = None
    approved_at: datetime | None = None
    """If that was before it was ejected, it has not changed since."""


class Batch(Value):
    """One of the ledger's runs: built, then prechecked, then tested."""

    run: int
    members: tuple[Member, ...]
    tip: str
    started: datetime
    own: bool = False
    """It is tested on its one member's own branch."""
    depth: int = 0
    scopes: tuple[str, ...] = ()
    commit: str = ""
    prechecks: int = 0
    """The number of the session that prechecks it now, or 0."""
    cleared: bool = False
    """No precheck stands between it and CI."""
    pushed: bool = False
    pull: str = ""
    url: str = ""
    expected: frozenset[str] = frozenset()
    """The jobs that passed on its members."""
    reran: frozenset[str] = frozenset()
    failed: tuple[Check, ...] = ()
    excused: bool = False
    """It failed during an incident on the host, and is built anew after that."""
    retired: bool = False

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(member.pull for member in self.members)

    @property
    def branch(self) -> str:
        """CI can tell from it which scopes to test."""
        return "+".join((f"{BRANCHES}batch-{self.run}-{self.commit[:7]}", *self.scopes))


class Step(Value):
    """One pull request's move of the base."""

    pull: str
    head: str
    before: str
    after: str


class Landing(Value):
    steps: tuple[Step, ...]
    at: datetime
    known: frozenset[str]
    """The checks that had reported before it landed."""
    batch: str = ""
    flaky: tuple[str, ...] = ()
    results: tuple[Check, ...] = ()
    """Of the checks that ran on the base afterwards."""
    judged_on: str = ""
    settled: bool = False

    @property
    def failed(self) -> bool:
        return any(check.state is CheckState.FAILED for check in self.results)


class Unmarked(Value):
    """Landed by a push, and not yet shown as merged."""

    step: Step
    refusal: Retry | None = None


class Queue(Value):
    tip: str = ""
    ledger: Ledger = Ledger()
    records: tuple[Record, ...] = ()
    batches: tuple[Batch, ...] = ()
    landings: tuple[Landing, ...] = ()
    unmarked: tuple[Unmarked, ...] = ()
    ci_time: timedelta | None = None
    refusal: Retry | None = None
    """Of a write that concerns no single pull request."""
    excused_runs: int = 0
    """In a row. Past a few, the runs themselves may be what troubles the host."""
    silences: int = 0
    """Runs in a row that CI never answered."""
    troubles: tuple[Hold, ...] = ()
    reran: frozenset[str] = frozenset()
    """Red checks of the base's tip that were run again."""
    excused: frozenset[str] = frozenset()
    """The ids of those that failed during an incident. They are run again once it is over."""
    invited: frozenset[str] = frozenset()
    """Dropped approvals whose reviewers were asked again."""
    reverts: frozenset[str] = frozenset()
    busy: bool = False
    """What people's pre-push hooks were last told."""

    @cached_property
    def by_pull(self) -> Mapping[str, Record]:
        return {record.pull: record for record in self.records}

    @property
    def watched(self) -> tuple[Batch, ...]:
        """Those whose checks matter."""
        return tuple(batch for batch in self.batches if batch.pull and not batch.retired)

    def batch(self, run: int | None) -> Batch | None:
        return next((batch for batch in self.batches if batch.run == run), None)

    def own_batch(self, pull: str) -> Batch | None:
        return next((each for each in self.batches if each.own and each.ids == (pull,)), None)

    def has_landed(self, member: Member) -> bool:
        return (member.pull, member.head) in self._landed

    @cached_property
    def _landed(self) -> frozenset[tuple[str, str]]:
        steps = [step for landing in self.landings for step in landing.steps]
        steps += [each.step for each in self.unmarked]
        return frozenset((step.pull, step.head) for step in steps)

    def with_batch(self, batch: Batch) -> "Queue":
        batches = {each.run: each for each in (*self.batches, batch)}
        return self.but(batches=tuple(batches.values()))

    def with_record(self, record: Record) -> "Queue":
        return self.but(records=tuple({**self.by_pull, record.pull: record}.values()))

    def dropping(self, run: int) -> "Queue":
        return self.but(ledger=self.ledger.dropped(run))

    def with_trouble(self, hold: Hold) -> "Queue":
        """One that is there already keeps its date."""
        troubles = {each.key: each for each in self.troubles}
        troubles[hold.key] = hold.but(since=troubles.get(hold.key, hold).since)
        return self.but(troubles=tuple(troubles.values()))
