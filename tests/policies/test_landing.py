"""The queue's job, against a forge in memory whose referee checks every landing."""

from datetime import timedelta

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from policies import blockers as b
from policies import history
from policies.holds import Hold, Reason
from policies.jobs import queue
from policies.pulls import CheckState, Merged, Results
from policies.threads import Thread
from policies.writes import Land
from tests.rigs.forge_model import Forge
from tests.rigs.values import NOW, check, share


def reasons(forge, id):
    return forge.decision.blockers[Thread("pull", id)]


def troubles(forge):
    return [hold.reason for hold in forge.state.troubles]


def about_to_land(forge):
    forge.settle()
    forge.answer(*forge.pending)
    while not any(isinstance(write, Land) for write in forge.outbox):
        forge.work()
    return next(write for write in forge.outbox if isinstance(write, Land))


def test_32_land_in_one_run():
    forge = Forge()
    ids = {forge.open() for _ in range(32)}

    forge.drain()

    assert (forge.landed(), forge.runs) == (ids, 1)


def test_one_culprit_among_32_costs_eight_runs_at_most():
    runs = []
    for position in (0, 13, 22, 31):
        forge = Forge()
        ids = [forge.open("bad" if n == position else "good") for n in range(32)]
        forge.drain()
        assert forge.ejected() == {ids.pop(position)}
        assert forge.landed() == set(ids)
        runs.append(forge.runs)

    assert max(runs) <= 8


def test_one_that_is_green_on_the_tip_lands_without_a_run_and_a_lone_one_on_its_own_branch():
    forge = Forge()
    first, second = forge.open(), forge.open()
    forge.tips_in[forge.pulls[second].head].add("root")

    forge.settle()

    assert forge.landed() == {second}
    assert (forge.pending, forge.batches) == ([forge.pulls[first].head], {})


@pytest.mark.parametrize("pushes", [True, False])
def test_held_pull_request_never_blocks_others(pushes):
    forge = Forge(pushes)
    held, other = forge.open(), forge.open()
    forge.settle()
    forge.pulls[held].held = (b.AwaitsAnswer(),)

    forge.drain()

    assert forge.landed() == {other}


def test_one_that_cannot_be_read_for_a_moment_keeps_its_place_and_its_run():
    forge = Forge()
    ids = [forge.open(), forge.open()]
    forge.settle()
    forge.pulls[ids[0]].held = (b.Unreachable("503"),)
    forge.answer(*forge.pending)
    forge.settle()
    assert not forge.landed()

    forge.pulls[ids[0]].held = ()
    forge.settle()

    assert (forge.landed(), forge.runs) == (set(ids), 1)


def test_refused_push_is_shown_blames_nobody_and_the_green_run_is_used_later():
    forge = Forge(refuses="The branch is protected.")
    ids = [forge.open(), forge.open()]
    forge.drain(rounds=8)
    forge.settle()
    assert b.WriteRefused("The branch is protected.") in reasons(forge, ids[0])
    assert troubles(forge) == [Reason.CANNOT_LAND]

    forge.refuses = ""
    forge.drain()

    assert (forge.landed(), forge.runs, troubles(forge)) == (set(ids), 1, [])


def test_one_that_the_forge_will_not_show_as_merged_says_so_and_never_lands_again():
    forge = Forge(refuses_marks=True)
    ids = {forge.open(), forge.open()}
    forge.drain(rounds=4)
    assert {type(each) for id in ids for each in reasons(forge, id)} == {b.NotShownMerged}

    forge.state = forge.state.but(landings=())
    forge.refuses_marks = False
    forge.drain()

    assert (forge.landed(), forge.runs, forge.state.unmarked) == (ids, 1, ())


def test_refused_merge_of_one_gives_way_to_the_next():
    forge = Forge(pushes=False, refuses="No.")
    first, second = forge.open(), forge.open()
    for id in (first, second):
        forge.tips_in[forge.pulls[id].head].add("root")

    while not forge.state.by_pull.get(second) or not forge.state.by_pull[second].refusal:
        forge.settle()
        forge.now = forge.decision.wake

    assert forge.now - NOW < timedelta(seconds=20)


def test_base_that_fails_alone_for_three_hours_ejects_nobody():
    forge = Forge(is_bad=lambda tree: True)
    ids = {forge.open() for _ in range(6)}
    forge.drain(rounds=18)
    assert (forge.ejected(), troubles(forge)) == (set(), [Reason.BASE_FAILS_ALONE])

    forge.is_bad = lambda tree: False
    forge.drain()

    assert (forge.landed(), troubles(forge)) == (ids, [])


def test_red_check_of_the_base_lets_through_what_passes_it_on_the_tip_or_is_urgent():
    forge = Forge(base_checks=(check(state=CheckState.FAILED),))
    waiting, fix = forge.open(), forge.open()
    forge.tips_in[forge.pulls[fix].head].add("root")
    forge.drain()
    assert forge.landed() == {fix}

    forge.base_checks = (check("deploy", CheckState.FAILED),)
    forge.tips_in[forge.pulls[waiting].head].add(forge.tip)
    forge.trees[forge.pulls[waiting].head] |= forge.trees[forge.tip]
    forge.drain()
    assert forge.landed() == {fix}

    forge.pulls[waiting].urgent = True
    forge.drain()
    assert forge.landed() == {fix, waiting}


def test_flake_is_put_on_record_and_rewrites_no_branch():
    forge = Forge()
    heads = {id: forge.pulls[id].head for id in (forge.open(), forge.open(), forge.open())}
    forge.settle()
    forge.answer(*forge.pending, flake=True)

    forge.drain()

    assert {id: forge.pulls[id].head for id in forge.landed()} == heads
    assert [each.check for each in forge.history if isinstance(each, history.Flaked)] == ["test"]


def test_check_that_only_ran_on_the_base_after_our_landing_is_not_customary():
    forge = Forge()
    forge.open()
    forge.drain()
    later = forge.open()
    facts = forge.facts().but(recently_merged=(Merged(forge.tip, frozenset({"test", "deploy"})),))

    assert queue.step(forge.state, facts, [], NOW).state.by_pull[later].queued
    assert not queue.step(forge.state.but(landings=()), facts, [], NOW).state.by_pull[later].queued


def test_last_look_refuses_any_change_of_head_base_gate_or_result():
    forge = Forge()
    forge.open(), forge.open()
    land, facts = about_to_land(forge), forge.facts()
    first, second = facts.candidates

    def result(*checks):
        return facts.but(tested=(Results(land.tested, checks),))

    def member(**changes):
        return facts.but(candidates=(first, second.but(facts=second.facts.but(**changes))))

    assert queue.may_land(forge.state, facts, land, NOW)
    for changed in (
        member(pull=second.facts.pull.but(head="other")),
        member(verdicts=()),
        member(checks=(check(state=CheckState.PENDING),)),
        facts.but(candidates=(first, second.but(held=(b.CardClosed(),)))),
        facts.but(candidates=(first,)),
        facts.but(candidates=(first.but(after=((b.BuiltOn("9"), "9"),)), second)),
        facts.but(rules=facts.rules.but(base=facts.rules.base.but(tip="newer"))),
        facts.but(base_checks=(check("deploy", CheckState.FAILED),)),
        facts.but(holds=(Hold(Reason.PAUSED, NOW),)),
        facts.but(style=None),
        result(),
        result(check(state=CheckState.PENDING)),
        result(check(author="crew")),
        result(check("lint"), check(state=CheckState.SKIPPED)),
    ):
        assert not queue.may_land(forge.state, changed, land, NOW)
    for other in (land.but(run=None), land.but(tested="untested")):
        assert not queue.may_land(forge.state, facts, other, NOW)


class AnyOrderOfEvents(RuleBasedStateMachine):
    """The referee checks promise 2 at each landing. In the end, every good one must land."""

    @initialize(pushes=st.booleans(), slots=st.integers(1, 3), count=st.integers(1, 5))
    def begin(self, pushes, slots, count):
        self.forge = Forge(pushes, slots)
        for _ in range(count):
            self.forge.open()

    def pick(self, n):
        return list(self.forge.pulls)[n % len(self.forge.pulls)]

    @rule(change=st.sampled_from(["good", "good", "bad"]), approved=st.booleans())
    def open(self, change, approved):
        self.forge.open(change, approved)

    @rule(n=st.integers(0, 9), act=st.sampled_from(["push", "withdraw", "approve", "hurry"]))
    def person_acts(self, n, act):
        pull = self.forge.pulls[self.pick(n)]
        if act == "push" and not pull.merged:
            self.forge.push(self.pick(n))
        pull.approved = {"withdraw": None, "approve": pull.change}.get(act, pull.approved)
        pull.urgent |= act == "hurry"

    @rule()
    def push_to_base(self):
        self.forge.push_to_base()

    @precondition(lambda self: self.forge.pending)
    @rule(n=st.integers(0, 9))
    def ci_answers(self, n):
        self.forge.answer(self.forge.pending[n % len(self.forge.pending)])

    @rule(times=st.integers(1, 8), restart=st.booleans(), minutes=st.sampled_from([0, 1, 200]))
    def worker_works(self, times, restart, minutes):
        self.forge.now += timedelta(minutes=minutes)
        if restart:
            self.forge.restart()
        for _ in range(times):
            self.forge.work()

    def teardown(self):
        forge = self.forge
        forge.drain()
        good = {
            id for id, p in forge.pulls.items() if p.approved == p.change and "bad" not in p.change
        }
        assert good <= forge.landed()
        assert not forge.is_bad(forge.trees[forge.tip])
        assert not forge.batches


TestAnyOrderOfEvents = AnyOrderOfEvents.TestCase
TestAnyOrderOfEvents.settings = share(20, stateful_step_count=30)
