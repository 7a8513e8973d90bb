"""Turns, holds, dependencies, incidents and time."""

from datetime import timedelta

from policies import blockers as b
from policies.cards import Column, Dependency, Place
from policies.dependencies import needs
from policies.holds import LONGEST_PAUSE, Hold, Reason, renewed
from policies.incidents import incidents, signature
from policies.jobs.work import Queued, Work, Working
from policies.pulls import Breakage
from policies.sessions import Build, ResolveConflicts, Respond
from policies.timelog import seconds_worked
from policies.turns import turns
from tests.rigs.values import HOME, NOW, card, check, ready

PLACES = {
    "top": Place(Column.AI, 0),
    "below": Place(Column.AI, 1),
    "review": Place(Column.TESTING, 9),
    "repair": Place(Column.TESTING, 0),
    "busy": Place(Column.IN_PROGRESS),
}
WAITING = [
    Work(HOME, "below", Queued(Build())),
    Work(HOME, "top", Queued(Build())),
    Work(HOME, "repair", Queued(ResolveConflicts(())), branch="b"),
    Work(HOME, "review", Queued(Respond()), branch="b"),
]
BUSY = Work(HOME, "busy", Working(Build()))
MENTION = Work(HOME, "mention", Queued(Respond()), summons=frozenset({"c1"}))


def test_slots_go_to_reviews_then_repairs_then_cards_from_the_top():
    order = ["review", "repair", "top", "below"]

    for parallel in range(1, 5):
        assert turns(WAITING, PLACES, parallel, ()) == set(order[:parallel])


def test_mentions_have_one_slot_of_their_own():
    second = MENTION.but(name="second")

    assert turns([BUSY, *WAITING, MENTION, second], PLACES, 1, ()) == {"mention"}
    assert turns([*WAITING, MENTION.but(phase=Working(Respond()))], PLACES, 1, ()) == {"review"}


def test_hold_that_keeps_coming_back_pauses_ever_longer_and_then_alerts():
    hold, now, pauses = None, NOW, []
    while not (hold and hold.deserves_alert(now)):
        hold = renewed(Hold(Reason.MODEL_DOWN, now), hold)
        pauses.append(hold.until - now)
        now = hold.until

    assert pauses == sorted(pauses)
    assert pauses[0] < timedelta(minutes=1) < pauses[-1] <= LONGEST_PAUSE


def test_card_is_built_on_the_one_branch_that_holds_all_it_needs():
    def on(key, *keys):
        return card(key, dependencies=tuple(Dependency(each, open=True) for each in keys))

    pulls = {"1": ready("11").pull, "2": ready("12").pull}
    chain = {"1": on("1"), "2": on("2", "1"), "3": on("3", "1", "2")}
    fork = chain | {"2": on("2")}

    assert needs(chain["3"], chain, pulls).stack.pull == "12"
    assert needs(fork["3"], fork, pulls).stack is None
    assert needs(fork["3"], fork, pulls).blockers == (
        b.WaitsForCard("1", ""),
        b.WaitsForCard("2", ""),
    )


def test_failures_are_alike_only_if_something_telling_is_the_same():
    def alike(*logs):
        pulls = [
            ready().but(breakages=(Breakage("test", signature(check(), log)),)) for log in logs
        ]
        return bool(list(incidents(pulls, ())))

    stamp = "2030-01-01T12:00:0{}.0000000Z error: 404 for archive {} after {}s"
    assert alike(stamp.format(1, "abcdef12", 3), stamp.format(2, "0123456f", 41.5))
    assert alike("Could not resolve host: a", "Temporary failure in name resolution")
    assert not alike("FAIL test_a\nexit status 1", "FAIL test_b\nexit status 1")
    assert not alike("Process completed with exit code 1", "Process completed with exit code 1")
    assert not alike("", "")
    assert not alike("No space left on device")


def test_time_is_counted_in_blocks_and_scaled():
    moments = [NOW + timedelta(minutes=minutes) for minutes in (600, 0, 10, 35)]

    assert seconds_worked(moments, 1) == (15 + 35 + 15) * 60
    assert seconds_worked(moments, 0.2) == 13 * 60
    assert seconds_worked([NOW], 0.001) == 60
