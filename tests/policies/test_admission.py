"""What the queue adds to the gate, who keeps a place in it, and what a batch must pass."""

from datetime import timedelta

import pytest

from policies import blockers as b
from policies.history import Enqueued
from policies.holds import Hold, Reason
from policies.landing import admission, batches
from policies.landing.state import Batch, Candidate, Queue, QueueFacts, Record
from policies.pulls import Abilities, Breakage, CheckState, Fork, Member, MergeMethod, Results
from policies.queue.ledger import Ledger
from policies.retry import Retry
from policies.writes import Rerun
from tests.rigs.values import NOW, RULES, check, ready

MERGE = frozenset({MergeMethod.MERGE})
FACTS = QueueFacts(RULES, MergeMethod.MERGE, Abilities(pushes=MERGE), (Candidate(ready()),))
MERGES_ONLY = Abilities(merges=MERGE, obstacle="Protected.")
RECORD = Record("2", "head2")
BATCH = Batch(1, (Member("2", "head2"),), "tip", NOW, commit="c", cleared=True, pushed=True)
TESTING = Queue(
    ledger=Ledger().started(["2"], NOW),
    records=(RECORD.but(queued=True, since=NOW),),
    batches=(BATCH,),
)
FAILED, MINUTE = check(state=CheckState.FAILED), timedelta(minutes=1)


def reasons(pull=None, held=(), record=RECORD, queue=None, now=NOW, **facts):
    queue = (queue or Queue()).but(records=(record,))
    facts = FACTS.but(candidates=(Candidate(pull or ready(), held),), **facts)
    return list(admission.reasons(queue, facts, now)["2"])


def admitted(queue, *held, now=NOW):
    return admission.admit(queue, FACTS.but(candidates=(Candidate(ready(), held),)), now).state


def judged(queue, *checks, now=NOW, **facts):
    breakages = tuple(Breakage(c.job, "") for c in checks if c.state is CheckState.FAILED)
    return batches.advance(
        queue, FACTS.but(tested=(Results("c", checks, breakages),), **facts), now
    )


def verdicts(decision):
    return [run.passed for run in decision.state.ledger.runs]


def test_one_that_the_forge_would_not_let_the_bot_land_says_why():
    locked = ready(fork=Fork("url", writable=False))

    assert reasons(abilities=Abilities(obstacle="No.")) == [b.CannotMerge("No.")]
    assert reasons(locked.but(behind=True), abilities=MERGES_ONLY) == [b.CannotUpdate("Protected.")]
    assert reasons(locked, abilities=MERGES_ONLY) == reasons(locked.but(behind=True)) == []


def test_new_head_waits_for_the_checks_that_earlier_ones_had():
    until = NOW + 15 * MINUTE
    updated = RECORD.but(passed=frozenset({"lint"}), updated="head2")

    assert reasons(record=RECORD.but(reported=updated.passed)) == [b.MissingCheck("lint", until)]
    assert reasons(record=updated) == [b.NotRepeated("lint")]
    assert reasons(record=updated.but(updated="older")) == []


def test_untested_tree_on_the_base_stops_everything_and_is_named_once():
    hold = Hold(Reason.UNTESTED_BASE, NOW)
    halted, alike = Queue(troubles=(hold,)), b.OnHold(hold.but(detail="Other words."))

    assert reasons(queue=halted) == [b.OnHold(hold)]
    assert reasons(held=(alike,), queue=halted) == [alike]


def test_queues_own_revert_may_pass_a_red_base():
    hold = Hold(Reason.RED_BASE, NOW, subject="deploy")
    red, checks = Queue(troubles=(hold,)), (check("deploy", CheckState.FAILED),)

    assert reasons(queue=red, base_checks=checks) == [b.OnHold(hold)]
    assert reasons(queue=red.but(reverts={"2"}), base_checks=checks) == []


def test_refusal_holds_it_until_the_next_try():
    refused = RECORD.but(refusal=Retry("No.", NOW, NOW + MINUTE))

    assert reasons(record=refused) == [b.WriteRefused("No.")]
    assert reasons(record=refused, now=NOW + MINUTE) == []


def test_one_may_follow_another_only_in_a_batch_and_only_if_that_one_may_land():
    built_on = b.BuiltOn("2")
    upper = Candidate(ready("3"), (built_on,), after=((built_on, "2"),))
    queue = Queue(records=(RECORD, Record("3", "head3")))

    def of_upper(lower, **facts):
        facts = FACTS.but(candidates=(Candidate(lower), upper), **facts)
        return admission.reasons(queue, facts, NOW)["3"]

    assert of_upper(ready()) == ()
    assert of_upper(ready(draft=True)) == of_upper(ready(), abilities=MERGES_ONLY) == (built_on,)


def test_place_dates_from_when_it_first_passed_the_gate():
    waiting = admitted(Queue(records=(RECORD,)), b.Draft())
    entering = admission.admit(waiting, FACTS, NOW + MINUTE)
    staying = admission.admit(entering.state, FACTS, NOW + 2 * MINUTE)

    assert (entering.history, staying.history) == ((Enqueued("2"),), ())
    assert staying.state.records == (RECORD.but(queued=True, since=NOW + MINUTE),)


def test_one_that_no_longer_passes_takes_its_runs_with_it():
    assert admitted(TESTING) == TESTING
    assert [run.void for run in admitted(TESTING, b.Draft()).ledger.runs] == [True]


def test_one_that_cannot_be_read_keeps_a_place_for_a_while_but_gains_none():
    down, later = b.Unreachable("503"), NOW + admission.UNREADABLE_GRACE
    unread = admission.admit(TESTING, FACTS.but(candidates=()), NOW).state

    assert unread.records[0].queued
    assert not admitted(unread, down, now=later).records[0].queued
    assert not admitted(Queue(records=(RECORD,)), down).records[0].queued


def test_only_waits_that_the_queue_brought_about_keep_a_place():
    own, pending = TESTING.with_batch(BATCH.but(own=True)), b.PendingCheck("test")

    def refused(count):
        refusal = Retry("No.", NOW, NOW + MINUTE, count)
        return TESTING.with_record(TESTING.records[0].but(refusal=refusal))

    for stays in (admitted(own, pending), admitted(refused(admission.BRIEF_REFUSALS))):
        assert stays.records[0].queued
    for leaves in (
        admitted(own, b.Draft()),
        admitted(TESTING, pending),
        admitted(TESTING, b.WriteRefused("Not to the queue.")),
        admitted(refused(admission.BRIEF_REFUSALS + 1)),
    ):
        assert not leaves.records[0].queued


def test_batch_must_pass_what_its_members_passed_even_while_they_cannot_be_read():
    noted = judged(TESTING, check(state=CheckState.PENDING)).state

    assert verdicts(judged(noted, check("lint"), candidates=())) == [None]
    assert verdicts(judged(noted, check(), candidates=())) == [True]


def test_batch_without_checks_never_passes_and_the_bots_own_check_blames_nobody():
    assert verdicts(judged(TESTING, now=NOW + batches.NO_CHECKS_WAIT)) == [None]
    assert verdicts(judged(TESTING, FAILED.but(author="crew"))) == [None]
    assert verdicts(judged(TESTING, FAILED)) == [False]


@pytest.mark.parametrize(
    ("hold", "excuses"),
    [
        (Hold(Reason.LOW_DISK, NOW, subject="/var"), True),
        (Hold(Reason.DNS_DOWN, NOW), True),
        (Hold(Reason.RED_BASE, NOW, subject="test"), False),
    ],
)
def test_only_the_hosts_troubles_excuse_a_red_batch(hold, excuses):
    assert verdicts(judged(TESTING, FAILED, holds=(hold,))) == [None if excuses else False]


def test_excused_batch_is_built_anew_afterwards_but_not_for_ever():
    full = (Hold(Reason.LOW_DISK, NOW),)
    after = judged(judged(TESTING, FAILED, holds=full).state, FAILED)

    assert (verdicts(after), after.state.excused_runs) == ([], 1)
    assert verdicts(judged(TESTING.but(excused_runs=2), FAILED, holds=full)) == [False]


def test_batch_that_ci_never_answers_frees_its_slot_and_blames_nobody():
    silent = judged(TESTING, check(state=CheckState.PENDING), now=NOW + FACTS.patience)

    assert (verdicts(silent), silent.state.silences) == ([], 1)


def test_cancelled_check_of_a_batch_is_run_again_once():
    first, second = (check(name, CheckState.CANCELLED, can_rerun=True) for name in "ab")
    others = (check("c", CheckState.CANCELLED), check(can_rerun=True))

    once = judged(TESTING, first, *others)
    twice = judged(once.state, first, second)

    assert (once.writes, twice.writes) == ((Rerun("c", first),), (Rerun("c", second),))
    assert judged(twice.state, first, second).writes == ()


def test_base_alone_that_starts_no_check_is_judged_by_the_bases_own_after_a_wait():
    alone = Queue(ledger=Ledger().started([], NOW), batches=(BATCH.but(members=()),))
    later = NOW + batches.NO_CHECKS_WAIT

    def state(*checks, now=later, **facts):
        ledger = judged(alone, *checks, now=now, candidates=(), **facts).state.ledger
        return "running" if ledger.running else "red" if ledger.base_is_red else "green"

    assert state(now=NOW) == state(check(state=CheckState.PENDING)) == "running"
    assert state() == state(check(), base_checks=(FAILED,)) == "green"
    assert state(base_checks=(FAILED,)) == "red"
