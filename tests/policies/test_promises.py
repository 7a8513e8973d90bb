"""The six promises, whatever people, agents, CI and services do, and in whatever order."""

from collections import Counter
from datetime import timedelta

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from policies import gate
from policies import writes as w
from policies.cards import Column
from policies.holds import Hold, Reason
from policies.jobs import listening, questions, rounds
from policies.jobs.decision import Decision
from policies.notices import Stuck
from policies.pulls import CheckState, Label, PullState
from policies.threads import Thread
from policies.trust import Trust
from tests.rigs.model.agent import ENDINGS
from tests.rigs.model.project import Project
from tests.rigs.model.services import COLLEAGUE, MAINTAINER, ROBOT, STRANGER
from tests.rigs.model.worker import FORGES
from tests.rigs.values import share

one_of = st.sampled_from
PICK = st.integers(0, 5)
PEOPLE = one_of([MAINTAINER, MAINTAINER, COLLEAGUE, STRANGER, ROBOT])
TURNS = one_of([None, 0, 1, 2, 3, 4, 6])
"""How far the worker gets before the next thing happens. None is as far as it can."""
WORDS = ["Rename it.", "@crew why?", "agree", "approve", "@crew review", "@crew merge"]
REFUSED = [(), w.Move, w.Push, w.OpenPull, w.Comment, w.Land, w.MarkMerged, w.UpdateBranch, w.Write]
REACHED = Counter()
"""Landings, and the kinds of finished session and of comment. `pytest -rP` shows them."""


def pick(items, n):
    return list(items)[n % len(items)]


def has_pulls(machine):
    return machine.project.open_pulls


class Promises(RuleBasedStateMachine):
    @initialize(
        cards=one_of([2, 1, 3]),
        chained=st.booleans(),
        forge=one_of(list(FORGES)),
        parallel=one_of([2, 1]),
        reviews_own=one_of([False, False, True]),
        ahead=one_of([3, 0, 1, 2, 4]),
        approved=one_of([True, False]),
        base=one_of(["harmless", "breaks", "conflicts"]),
    )
    def begin(self, ahead, approved, base, **how):
        """Some way into the story, or few runs would get to its end."""
        self.project = project = Project(**how)
        self.world, self.worker = project.world, project.worker
        for key in self.world.cards:
            project.move(key)
        for _ in range(ahead):
            project.proceed()
        if approved:
            project.approve_all()
        for pull in project.open_pulls[:1]:
            project.push_to_base(base, pull.id)

    def work(self, turns):
        self.project.referee.news()
        if turns is None:
            self.worker.settle()
        for _ in range(turns or 0):
            self.worker.turn()

    @rule(
        n=PICK,
        to=one_of([*Column, Column.AI, None]),
        by=one_of([MAINTAINER] * 3 + [ROBOT]),
        turns=TURNS,
    )
    def someone_moves_or_closes_a_card(self, n, to, by, turns):
        key = pick(self.world.cards, n)
        self.project.move(key, to, by) if to else self.project.close_or_reopen_card(key)
        self.work(turns)

    @rule(n=PICK, text=one_of(WORDS), who=PEOPLE, turns=TURNS)
    def someone_comments(self, n, text, who, turns):
        self.project.say(pick(self.project.threads, n), text, who)
        self.work(turns)

    @precondition(has_pulls)
    @rule(n=PICK, approves=st.booleans(), who=PEOPLE, turns=TURNS)
    def someone_reviews(self, n, approves, who, turns):
        self.project.review(pick(self.project.open_pulls, n).id, approves, who)
        self.work(turns)

    @precondition(has_pulls)
    @rule(turns=TURNS)
    def maintainer_approves_everything(self, turns):
        self.project.approve_all()
        self.work(turns)

    @precondition(lambda self: self.project.pulls)
    @rule(
        n=PICK,
        act=one_of(["push", "push red", "dismiss", "draft", "close", "merge", "rerun"]),
        turns=TURNS,
    )
    def someone_changes_a_pull_request(self, n, act, turns):
        project, pull = self.project, pick(self.project.pulls, n)
        if pull.state is PullState.CLOSED:
            taken = any(each.branch == pull.branch for each in project.open_pulls)
            if pull.branch in project.git.branches and not taken:
                self.world.reopen(pull.id)
        elif pull.state is PullState.OPEN:
            {
                "push": lambda: project.push(pull.id),
                "push red": lambda: project.push(pull.id, red=True),
                "dismiss": lambda: project.dismiss_reviews(pull.id),
                "draft": lambda: self.world.edit_pull(pull.id, draft=not pull.draft),
                "close": lambda: self.world.edit_pull(pull.id, state=PullState.CLOSED),
                "merge": lambda: project.merge_by_hand(pull.id),
                "rerun": lambda: project.git.test(pull.head),
            }[act]()
        self.work(turns)

    @rule(
        n=PICK,
        locked=st.booleans(),
        label=one_of([Label.NEEDS_REVIEW, Label.MERGE_READY, None]),
        who=PEOPLE,
        turns=TURNS,
    )
    def someone_labels_a_pull_request(self, n, locked, label, who, turns):
        project = self.project
        theirs = [pull for pull in project.open_pulls if pull.fork]
        id = pick(project.open_pulls, n).id if theirs else project.contribute(locked)
        project.label(id, label or Label.NEEDS_REVIEW, who, removed=label is None)
        self.work(turns)

    @rule(n=PICK, effect=one_of(["breaks", "conflicts", "harmless", "mends"]), turns=TURNS)
    def base_moves(self, n, effect, turns):
        ids = [pull.id for pull in self.project.open_pulls]
        self.project.push_to_base(effect, pick([*ids, *ids, None], n))
        self.work(turns)

    @precondition(lambda self: self.worker.sessions)
    @rule(n=PICK, how=one_of(ENDINGS), turns=TURNS)
    def session_ends(self, n, how, turns):
        self.worker.end(pick(self.worker.sessions, n), how)
        self.work(turns)

    @precondition(lambda self: self.project.git.pending)
    @rule(n=PICK, fluke=one_of([None, None, CheckState.FAILED, CheckState.CANCELLED]), turns=TURNS)
    def ci_answers(self, n, fluke, turns):
        self.project.git.answer(pick(self.project.git.pending, n), fluke)
        self.work(turns)

    @rule(steps=st.integers(1, 4), how=one_of(ENDINGS + ("good",) * 8), turns=TURNS)
    def things_take_their_course(self, steps, how, turns):
        for _ in range(steps):
            self.project.proceed(how)
        self.work(turns)

    @rule(how=one_of([each for each in ENDINGS if each not in ("limited", "interrupted")]))
    def nobody_looks_for_a_long_time(self, how):
        self.project.leave_alone(how)

    @rule(kinds=one_of(REFUSED))
    def services_refuse_writes(self, kinds):
        self.worker.refused = kinds

    @rule(reason=one_of([None, Reason.PAUSED, Reason.LOW_DISK, Reason.WINDOW_SHARE]), turns=TURNS)
    def hold_begins_or_ends(self, reason, turns):
        self.worker.holds = [Hold(reason, self.world.now)] if reason else []
        self.work(turns)

    @rule(minutes=one_of([1, 20, 200, 20_000]), turns=TURNS)
    def time_passes(self, minutes, turns):
        self.world.now += timedelta(minutes=minutes)
        self.work(turns)

    @rule(times=st.integers(1, 4))
    def worker_dies_after_each_turn(self, times):
        for _ in range(times):
            self.worker.turn(crashing=True)
            self.worker.restart()

    def kept(self, promise):
        assert not self.project.referee.breaches.get(promise)

    @invariant()
    def only_people_schedule_work_and_their_moves_win(self):
        self.kept(1)

    @invariant()
    def base_moves_only_to_what_passed_and_was_approved(self):
        self.kept(2)

    @invariant()
    def agent_can_neither_push_nor_approve(self):
        self.kept(3)

    @invariant()
    def nothing_is_lost_or_done_twice(self):
        self.kept(4)

    @invariant()
    def every_loop_is_bounded_and_outages_spend_no_attempts(self):
        self.kept(5)

    @invariant()
    def whatever_waits_says_why(self):
        self.kept(6)

    def teardown(self):
        if hasattr(self, "project") and not self.project.referee.breaches:
            REACHED.update(+self.project.referee.reached)
            self.project.finish()
            assert not self.project.referee.breaches


def test_promises_hold_in_any_order_of_events():
    REACHED.clear()

    run_state_machine_as_test(Promises, settings=share(40, stateful_step_count=30))

    print(REACHED)
    parked, repaired = {"Stuck", "StillRed", "StillConflicts"}, {"FixChecks", "ResolveConflicts"}
    assert all(REACHED.keys() & states for states in ({"landed"}, parked, repaired))


def story():
    """Something of everything. Returns the promises that were broken."""
    project, home = Project(cards=2, parallel=1), Thread("card", "1")
    project.move("1")
    project.move("2")
    for ending in ("interrupted", "failed", "guarded", "good"):
        project.proceed(ending)
    project.say(home, "Rename it.", STRANGER)
    project.leave_alone()
    project.say(home, "agree")
    project.leave_alone()
    project.say(home, "Rename it.")
    project.finish()
    return set(project.referee.breaches)


def test_story_breaks_no_promise():
    assert story() == set()


def takes_silence_for_consent(work, trust):
    if (asked := work.question) and asked.withheld:
        return work.but(agreed=asked.digest, question=None).then(asked.withheld)
    return None


def never_retries(work, task, failure, earlier):
    return work.ask(Stuck(failure))


@pytest.mark.parametrize(
    ("promise", "owner", "name", "broken"),
    [
        (1, Trust, "obeys", Trust.is_person),
        (2, gate, "approvals", lambda facts, rules: ()),
        (3, questions, "agreement", takes_silence_for_consent),
        (4, listening, "owe", lambda work, message: work),
        (5, rounds, "failed", never_retries),
        (6, rounds, "queued", lambda work, facts: Decision(work)),
    ],
)
def test_referee_notices_a_broken_policy(monkeypatch, promise, owner, name, broken):
    monkeypatch.setattr(owner, name, broken)

    assert promise in story()
