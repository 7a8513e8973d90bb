"""The queue's policy, played against simulated CI. The world audits every landing."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from policies.queue.choosing import Cancel, Eject, Land, Start, next_deadline, next_move
from policies.queue.clues import Clues, Tally, named_in
from policies.queue.ledger import MOST_RESULTS, Entry, Ledger
from tests.benchmarks.merge_queue.rivals import Bors, Train
from tests.benchmarks.merge_queue.world import (
    CI_TIME,
    EPOCH,
    Pull,
    Workload,
    World,
    measure,
    world_of,
)
from tests.rigs.values import share

JSON = TypeAdapter(Ledger)
HEALTHY = Ledger(tip_passed=True)


def numbered(count, bad=()):
    return [Pull(Entry(str(n)), bad=n in bad) for n in range(count)]


def move(ledger, entries, slots=1, rounds=0):
    return next_move(ledger, entries, slots, EPOCH + rounds * CI_TIME, CI_TIME)


def after(ledger, *results, entries=()):
    """One run after another, each given as its members (a letter each) and whether it passed."""
    for members, passed in results:
        start = EPOCH + ledger.last_number * CI_TIME
        ledger = ledger.started(tuple(members), start)
        ledger = ledger.ended(ledger.last_number, passed, start + CI_TIME, entries=entries)
    return ledger


def letters(ids):
    return [Entry(id) for id in ids]


def test_32_good_pull_requests_land_in_one_run():
    world = World(numbered(32), slots=1).play(next_move)
    assert (len(world.base), world.ledger.last_number) == (32, 1)


def test_one_culprit_in_32_is_found_in_eight_runs_wherever_it_stands():
    for culprit in range(32):
        world = World(numbered(32, bad=[culprit]), slots=1).play(next_move)
        assert (len(world.base), world.ejected) == (31, [str(culprit)])
        assert world.ledger.last_number <= 8


def test_a_lone_culprit_is_ejected_only_after_the_base_passed_alone():
    ledger = after(Ledger(), ("a", False), ("a", False), ("a", False))
    assert move(ledger, letters("a"), rounds=3) == Start(())
    assert move(after(ledger, ("", True)), letters("a"), rounds=4) == Eject("a", (1, 2, 3))
    assert after(ledger, ("", False)).reds == []


def test_failures_from_before_somebody_pushed_are_not_held_against_anyone():
    ledger = after(HEALTHY, *[("a", False)] * 3).base_moved(EPOCH)
    assert move(after(ledger, ("", True)), letters("a"), rounds=4) == Start(("a",))


@pytest.mark.parametrize("fix", [Entry("f", urgent=True), Entry("f", green_on_tip=True)])
def test_a_pass_that_may_be_the_fix_of_the_base_convicts_nobody(fix):
    ledger = after(HEALTHY, *[("a", False)] * 3, ("f", True), entries=[fix]).landed(["f"], EPOCH)
    assert move(ledger, letters("a"), rounds=4) == Start(("a",))
    assert ledger.flakes(["a"]) == ()


def test_a_stream_of_up_to_date_pull_requests_does_not_shield_a_culprit():
    ledger = HEALTHY
    for fresh in "xyz":
        ledger = after(ledger, ("a", False))
        ledger = ledger.landed([fresh], EPOCH + ledger.last_number * CI_TIME)
    assert move(ledger, letters("a"), rounds=3) == Eject("a", (1, 2, 3))


def test_a_red_run_whose_members_all_land_was_a_flake():
    ledger = after(HEALTHY, ("ab", False), ("a", True))
    assert (ledger.depth("ab"), ledger.flakes("a")) == (1, ())
    ledger = after(ledger.landed(["a"], EPOCH), ("b", True))
    assert ledger.flakes("b") == (1,)
    assert ledger.landed(["b"], EPOCH).flake_rate > ledger.flake_rate


def test_a_red_base_is_retested_once_per_ci_time_and_one_entry_is_tried_in_between():
    ledger, entries = after(HEALTHY, ("", False)), letters("ab")
    assert move(ledger, entries) == Start(("b",))
    ledger = ledger.started(["b"], EPOCH).ended(2, False, EPOCH)
    assert (move(ledger, entries, rounds=0.9), ledger.reds) == (None, [])
    assert next_deadline(ledger, CI_TIME) == EPOCH + CI_TIME
    assert move(ledger, entries, rounds=1) == Start(())
    ledger = after(ledger, ("", False))
    assert move(ledger, entries, rounds=3) == Start(("a",))
    ledger = after(ledger, ("a", True))
    assert move(ledger, entries, rounds=4) == Land(("a",), 4)
    assert not ledger.landed(["a"], EPOCH).base_is_red


def test_a_red_base_lets_an_urgent_or_up_to_date_fix_through_at_once():
    ledger = after(HEALTHY, ("", False), ("a", False))
    assert move(ledger, [Entry("a"), Entry("f", urgent=True)]) == Start(("f",))
    assert move(ledger, [Entry("a"), Entry("f", green_on_tip=True)]) == Land(("f",), None)


def test_an_urgent_entry_goes_first_behind_what_it_needs():
    entries = [*letters("abc"), Entry("u", urgent=True, needs=frozenset("c"))]
    assert move(Ledger(), entries) == Start(tuple("cuab"))


def test_entries_that_need_each_other_hold_up_nobody():
    circle = [Entry("a", needs=frozenset("b")), Entry("b", needs=frozenset("a"))]
    assert move(Ledger(), [*circle, Entry("c")]) == Start(("c",))


def test_a_batch_that_cannot_take_everyone_keeps_a_scope_together():
    entries = [Entry(str(n), scopes=frozenset(["web" if n % 2 else "api"])) for n in range(40)]
    members = move(HEALTHY.but(culprits=Tally(10, 90)), entries).members
    assert len(members) > 3
    assert members == tuple(str(2 * n) for n in range(len(members)))


def test_a_spare_slot_builds_on_a_run_that_will_probably_pass():
    assert move(HEALTHY.started(["a"], EPOCH), letters("ab"), slots=2) == Start(("a", "b"))


def test_a_run_that_holds_a_withdrawn_entry_is_cancelled_and_its_result_is_not_used():
    ledger = HEALTHY.started(["a", "b"], EPOCH).left("a")
    assert move(ledger, letters("ab")) == Cancel(1)
    assert move(ledger.ended(1, True, EPOCH), letters("ab")) == Start(("a", "b"))


def test_a_log_is_followed_only_where_logs_have_been_right():
    entries = [Entry(str(n), paths=frozenset([f"src/m{n}.py"])) for n in range(16)]

    def after_red(record, log):
        ledger = HEALTHY.but(clues=Clues(logs=record)).started([e.id for e in entries], EPOCH)
        return move(ledger.ended(1, False, EPOCH, log, entries), entries)

    assert after_red(Tally(20, 2), "see /ci/src/m2.py:10") == Start(("2",))
    assert after_red(Tally(0, 50), "see /ci/src/m2.py:10") == after_red(Tally(0, 50), "")


def test_it_learns_where_culprits_work_and_whether_logs_name_them():
    def learned(clues):
        return world_of(Workload(pulls=800, bad=0.1, clues=clues), 0).play(next_move).ledger.clues

    true, false = learned("true"), learned("false")
    assert true.of_log(named=1, others=10) > 10 * false.of_log(named=1, others=10)
    assert true.of_folders()["core"] > 3 * true.of_folders()["docs"]


def test_a_log_that_names_everybody_names_nobody():
    paths = {"a": frozenset(["x/app.py"]), "b": frozenset(["y/pp.py"])}
    assert named_in("failed in app.py.", paths) == ("a",)
    assert named_in("app.py pp.py", paths) == ()


def test_the_ledger_forgets_old_results():
    assert len(after(HEALTHY, *[("a", False)] * (MOST_RESULTS + 5)).runs) == MOST_RESULTS


def test_the_expected_wait_grows_with_the_place_and_shrinks_with_slots():
    rounds = HEALTHY.but(culprits=Tally(50, 950)).rounds_until
    assert rounds(1, 1) == 1
    assert rounds(100, 1) == pytest.approx(32, rel=0.1)  # as the simulator takes to settle 100
    assert rounds(100, 4) < rounds(100, 1) / 3


@st.composite
def projects(draw):
    """Pull requests of which some are bad, clash, conflict, are urgent or build on a good one."""
    ids = [str(n) for n in range(draw(st.integers(2, 24)))]
    some = st.frozensets(st.sampled_from(ids), max_size=6)
    pairs = st.lists(st.permutations(ids).map(lambda order: order[:2]), max_size=3)
    bad, urgent, clashes = draw(some), draw(some), draw(pairs)
    troubled = bad.union(*clashes)
    needs = [(a, b) for a, b in draw(pairs) if a < b and b not in troubled]
    apart = draw(pairs)

    def of(id, links):
        return frozenset(b for a, b in links if a == id)

    return [
        Pull(
            Entry(id, id in urgent, of(id, needs), of(id, apart), paths=frozenset([f"a/{id}.py"])),
            bad=id in bad,
            clashes=of(id, clashes) | of(id, [pair[::-1] for pair in clashes]),
            arrives=EPOCH + CI_TIME * minutes / 30,
        )
        for id, minutes in zip(ids, sorted(draw(st.integers(0, 200)) for _ in ids), strict=True)
    ]


def checked(ledger, entries, slots, now, ci_time):
    """The policy, restarted before every move and held to what it promises about each."""
    stored = JSON.validate_json(JSON.dump_json(ledger))
    assert stored == ledger
    chosen = next_move(stored, entries, slots, now, ci_time)
    queue = {entry.id: entry for entry in entries}
    if isinstance(chosen, Start):
        for place, id in enumerate(chosen.members):
            assert queue[id].needs & queue.keys() <= set(chosen.members[:place])
            assert queue[id].apart.isdisjoint(chosen.members)
    if chosen is None and len(ledger.running) < slots and not ledger.base_is_red:
        tested = {id for run in ledger.runs for id in run.members}
        assert all(e.id in tested or e.needs & queue.keys() for e in entries), "a slot idles"
    return chosen


def disturb(world, kind, pick):
    running, queued = world.ledger.running, list(world.queue)
    if kind == "push to the base":
        world.ledger = world.ledger.base_moved(world.now)
    elif kind == "push to a branch" and queued:
        world.ledger = world.ledger.left(queued[pick % len(queued)])
    elif kind == "no answer" and running:
        world.ledger = world.ledger.dropped(running[pick % len(running)].number)
    elif kind == "early answer" and running:
        world.finish(running[pick % len(running)])
    elif running:
        world.wait()


KINDS = ["push to the base", "push to a branch", "no answer", "early answer", "time", "time"]
disturbances = st.lists(st.tuples(st.sampled_from(KINDS), st.integers(0, 30)), max_size=15)


@share(50)
@given(projects(), st.integers(1, 4), disturbances)
def test_every_good_pull_request_lands_and_only_culprits_are_ejected(pulls, slots, events):
    world = World(pulls, slots)
    for event in events:
        world.decide(checked)
        disturb(world, *event)
    world.play(checked)
    assert world.innocent == []
    assert world.base >= {p.entry.id for p in pulls if not p.bad and not p.clashes}


@share(30)
@given(projects(), st.integers(1, 4), st.integers(0, 1000))
def test_the_queue_empties_however_flaky_ci_is(pulls, slots, seed):
    world = World(pulls, slots, flake=0.3, seed=seed).play(checked)
    assert len(world.base) + len(world.ejected) == len(pulls)


@share(20)
@given(projects(), st.integers(1, 4), st.booleans())
def test_a_red_base_ejects_nobody_and_the_queue_goes_on_after_it(pulls, slots, tip_passed):
    world = World(pulls, slots, Ledger(tip_passed=tip_passed), flake=1)
    while world.now < EPOCH + 16 * CI_TIME:
        world.decide(checked)
        world.wait()
    assert world.ledger.base_is_red
    assert world.ejected == []
    world.flake = 0
    assert world.play(checked).innocent == []


@share(30)
@given(st.permutations(range(32)), st.integers(1, 4))
def test_of_two_that_clash_exactly_one_is_ejected(order, slots):
    pulls, (a, b) = numbered(32), order[:2]
    pulls[a] = Pull(Entry(str(a)), clashes=frozenset([str(b)]))
    pulls[b] = Pull(Entry(str(b)), clashes=frozenset([str(a)]))
    assert World(pulls, slots).play(next_move).ejected in ([str(a)], [str(b)])


def test_it_keeps_its_lead_over_the_rivals_at_their_best_sizes():
    def rate(policy, slots):
        return measure(policy, Workload(slots), range(3)).per_8h

    ours = rate(lambda: next_move, 4)
    assert ours >= 4 * rate(lambda: Bors(8), 4)
    assert ours >= 2.8 * rate(lambda: Train(1), 4)
    assert ours >= 1.5 * rate(lambda: Train(5), 4)
    assert rate(lambda: next_move, 1) >= rate(lambda: Train(14, retry=True), 1)
