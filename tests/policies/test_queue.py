from datetime import timedelta

from policies import blockers as b
from policies.events import WriteEnded
from policies.jobs import queue
from policies.jobs.queue import Candidate, Queue, QueueFacts
from policies.pulls import CheckState, Merged, MergeMethod
from policies.threads import Thread
from policies.writes import Done, Land, Rejected, UpdateBranch, View
from tests.rigs.values import NOW, RULES, check, ready


def facts(*pulls, **more):
    candidates = tuple(p if isinstance(p, Candidate) else Candidate(p) for p in pulls)
    return QueueFacts(RULES, MergeMethod.FAST_FORWARD, candidates).but(**more)


def acts(decision):
    return [(type(w), w.pull) for w in decision.writes if not isinstance(w, View)]


def behind(id):
    return ready(id).but(behind=True)


def running(id):
    return ready(id).but(checks=(check(state=CheckState.PENDING),))


def test_one_that_needs_no_further_run_goes_first():
    decision = queue.step(Queue(), facts(behind("2"), ready("3")), [], NOW)

    assert acts(decision) == [(Land, "3")]
    assert decision.blockers[Thread("pull", "2")] == (b.QueuedBehind("3"),)


def test_facts_worked_out_against_an_older_base_never_land():
    stale = ready().but(tip="older")

    assert acts(queue.step(Queue(), facts(stale), [], NOW)) == [(UpdateBranch, "2")]


def test_front_keeps_its_place_while_tested_but_not_for_ever():
    state = queue.step(Queue(), facts(behind("2"), behind("3")), [], NOW).state

    waiting = queue.step(state, facts(running("2"), ready("3")), [], NOW)
    assert acts(waiting) == []

    later = queue.step(state, facts(running("2"), ready("3")), [], waiting.wake)
    assert acts(later) == [(Land, "3")]


def test_held_pull_request_never_blocks_others():
    held = Candidate(ready("2"), (b.AwaitsAnswer(),))

    assert acts(queue.step(Queue("2", NOW), facts(held, ready("3")), [], NOW)) == [(Land, "3")]


def test_refused_merge_gives_up_the_front_and_is_tried_ever_less_often():
    state, now, both, landed = Queue(), NOW, facts(ready("2"), ready("3")), []
    events = []
    while "3" not in landed:
        decision = queue.step(state, both, events, now)
        lands = [write for write in decision.writes if isinstance(write, Land)]
        landed += [land.pull for land in lands]
        events = [WriteEnded(land, Rejected("No.")) for land in lands]
        state, now = decision.state, now if lands else decision.wake

    assert landed == ["2"] * (queue.BRIEF_REFUSALS + 1) + ["3"]
    assert now - NOW < timedelta(seconds=10)


def test_check_that_only_ran_on_the_base_after_our_landing_is_not_customary():
    land = Land("1", "old", "tip", MergeMethod.FAST_FORWARD, frozenset({"test"}))
    now = facts(ready(), recently_merged=(Merged("old", frozenset({"test", "deploy"})),))

    assert acts(queue.step(Queue(), now, [], NOW)) == []
    assert acts(queue.step(Queue(), now, [WriteEnded(land, Done())], NOW)) == [(Land, "2")]


def test_last_look_refuses_any_change_of_head_base_or_gate():
    land = Land("2", "head2", "tip", MergeMethod.FAST_FORWARD, frozenset())
    moved = RULES.but(base=RULES.base.but(tip="newer"))

    assert queue.may_land(Queue(), facts(ready()), land, NOW)
    for changed in (
        facts(ready(head="other")),
        facts(ready().but(tip="newer"), rules=moved),
        facts(behind("2")),
        facts(running("2")),
        facts(Candidate(ready(), (b.CardClosed(),))),
        facts(ready(), method=None),
        facts(),
    ):
        assert not queue.may_land(Queue(), changed, land, NOW)
