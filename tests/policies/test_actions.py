"""What people should do next, the chains, and the Start here card."""

from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies import blockers as b
from policies.actions import actions
from policies.briefing import Reminder, brief
from policies.events import WriteEnded
from policies.health import findings
from policies.holds import Hold, Reason
from policies.jobs import alerts
from policies.overview import Subject, Wait, chains, items
from policies.threads import Thread
from policies.writes import CreateCard, Describe, Done, Rejected, Sticky
from runner.messages.rendering import say
from tests.rigs.values import NOW

HOUR, DAY = timedelta(hours=1), timedelta(days=1)


class Board:
    def __init__(self):
        self.subjects, self.waits, self.holds = [], [], []

    def card(self, key, *blockers, needs=(), age=HOUR, job=True):
        thread, needed = Thread("card", str(key)), tuple(Thread("card", str(n)) for n in needs)
        self.subjects.append(Subject(thread, "A", job=str(thread) if job else "", needs=needed))
        chained = [b.WaitsForCard(str(each), "") for each in needs if job]
        self.waits += [Wait(thread, each, NOW - age) for each in (*blockers, *chained)]
        return self

    def pull(self, key, *blockers, needs=(), age=HOUR, **more):
        """The pull request of card `key` is 100 more."""
        thread = Thread("pull", str(100 + key))
        self.card(key, needs=needs, age=age)
        self.subjects.append(Subject(thread, "A", job=f"card-{key}", approved=True, **more))
        self.waits += [Wait(thread, each, NOW - age) for each in blockers]
        return self

    def next(self):
        found = actions(items(self.subjects, self.waits), self.holds, NOW)
        return [f"{action.name}: {action.stakes(NOW)}" for action in found]

    def briefing(self, now=NOW, health=()):
        found = items(self.subjects, self.waits)
        return brief(found, actions(found, self.holds, now), self.holds, health, now)


def test_bottom_of_a_chain_goes_before_an_older_review_that_unblocks_nothing():
    board = Board().pull(9, b.NeedsApproval(), age=30 * DAY)
    board.pull(1, b.ChangesRequested("ann"), b.NeedsApproval(), age=7 * DAY, pushed=NOW - 6 * DAY)
    board.pull(2, needs=[1]).pull(3, needs=[1]).pull(4, needs=[2, 3])
    board.pull(5, b.NeedsApproval(), needs=[4]).card(6, needs=[5])

    assert board.next() == [
        "Re-review #101: waiting 6 days, unblocks 3 approved PRs, 1 other PR and 1 card",
        "Review #105: waiting 1 hour, unblocks 1 card",
        "Review #109: waiting 30 days",
    ]


@pytest.mark.parametrize(
    ("blockers", "age", "expected"),
    [
        ((b.ChangesRequested("ann"), b.AgentAtWork()), DAY, None),
        ((b.NeedsApproval(), b.OnHold(Hold(Reason.USAGE_LIMIT, NOW))), DAY, None),
        ((b.NeedsApproval(), b.OnHold(Hold(Reason.RED_BASE, NOW))), DAY, "Review #101"),
        ((b.NeedsApproval(), b.AwaitsAnswer()), DAY, "Answer #1"),
        ((b.ChangedSinceApproval("ann", ""),), DAY, "Re-review #101"),
        ((b.Draft(), b.NeedsApproval()), DAY, "Unblock #101"),
        ((b.MergingOff(),), DAY, "Merge #101"),
        ((b.MergingOff(), b.PendingCheck("test")), HOUR / 2, None),
        ((b.CannotMerge(""),), DAY, "Merge #101"),
        ((b.NeedsApproval(), b.UnderReview("review")), DAY, None),
        ((b.NoChecks(), b.UnderReview("ci")), DAY, "Look at CI for #101"),
        ((b.RedCheck("test", ""), b.WaitsForSlot()), DAY, None),
        ((b.NoChecks(),), 2 * HOUR, "Look at CI for #101"),
        ((b.RedCheck("test", ""), b.OnHold(Hold(Reason.RED_BASE, NOW))), DAY, None),
        ((b.Unreachable("Down."),), HOUR / 120, None),
        ((b.Unreachable("Down."),), HOUR, "Unblock #101"),
    ],
)
def test_people_are_asked_only_for_what_is_their_turn(blockers, age, expected):
    found = [each.partition(":")[0] for each in Board().pull(1, *blockers, age=age).next()]
    assert found == ([expected] if expected else [])


def test_persons_pull_request_waits_for_its_author_until_they_push():
    board = Board().pull(1, b.ChangesRequested("ann"), authors_turn=True)
    assert board.next() == ["Update #101: waiting 1 hour"]


def test_forgotten_card_under_a_chain_is_the_thing_to_finish():
    board = Board().card(1, job=False).card(2, needs=[1], job=False).pull(3, needs=[2], age=DAY)
    assert board.next() == ["Finish #1: waiting 1 day, unblocks 1 approved PR and 1 card"]


def test_hold_is_one_action_for_all_that_it_stops_unless_the_clock_ends_it():
    credit = Hold(Reason.NO_CREDIT, NOW - DAY)
    board = Board().card(1, b.OnHold(credit)).card(2, b.OnHold(credit)).card(3, needs=[2])
    board.holds = [credit, Hold(Reason.USAGE_LIMIT, NOW, NOW + HOUR), Hold(Reason.THROTTLED, NOW)]
    assert board.next() == ["Clear the hold (no credit): waiting 1 day, unblocks 3 cards"]


def test_chain_is_drawn_as_a_tree_that_names_the_edges_it_cannot_show():
    board = Board().pull(1, b.NeedsApproval()).pull(2, needs=[1]).pull(3, needs=[1])
    board.pull(4, needs=[2]).card(5, needs=[2, 3]).card(6)

    assert board.briefing().chains.splitlines() == [
        "#101 A (in review)",
        "├─ #102 A (approved)",
        "│  └─ #104 A (approved)",
        "└─ #103 A (approved)",
        "   └─ #5 A (with the worker, needs #102)",
    ]


@given(st.lists(st.sets(st.integers(0, 7), max_size=3), min_size=8, max_size=8))
def test_any_graph_even_with_cycles_shows_each_linked_card_once(needs):
    board = Board()
    for key, needed in enumerate(needs):
        board.card(key, b.AwaitsAnswer(), needs=sorted(needed))
    found = items(board.subjects, board.waits)

    linked = set().union(*needs) | {key for key, needed in enumerate(needs) if needed}
    assert sorted(int(link.item.subject.thread.id) for link in chains(found)) == sorted(linked)
    assert len(board.briefing().chains.splitlines()) == len(linked)
    assert all(action.unblocks.total < 8 for action in actions(found, (), NOW))


class StartHere:
    def __init__(self, board, card="7"):
        self.board, self.state = board, alerts.Alerts(card)

    def at(self, seconds, *events, reachable=True, health=()):
        now = NOW + timedelta(seconds=seconds)
        facts = alerts.AlertFacts(self.board.briefing(now, health), reachable)
        decision = alerts.step(self.state, facts, events, now)
        self.state = decision.state
        return decision.writes


def kinds(writes):
    return [type(write) for write in writes]


def test_card_is_made_once_there_is_something_to_say_and_the_board_answers():
    card = StartHere(Board(), card=None)
    assert card.at(0) == card.at(100) == ()
    card.board.pull(1, b.NeedsApproval())

    assert card.at(101) == card.at(200, reachable=False) == ()
    (create,) = card.at(201)
    (describe,) = card.at(202, WriteEnded(create, Done("7")))
    assert (describe.card, describe.notice.actions[0].name) == ("7", "Review #101")

    assert card.at(203, WriteEnded(describe, Rejected("It was deleted."))) == ()
    assert kinds(card.at(220)) == [CreateCard]


def test_closed_card_is_replaced_and_its_alerts_are_raised_on_the_new_one():
    hold = Hold(Reason.BAD_KEY, NOW)
    card = StartHere(Board())
    card.board.holds.append(hold)
    card.at(0)
    (describe,) = (write for write in card.at(10) if isinstance(write, Describe))

    assert card.at(11, WriteEnded(describe, Rejected("The card is closed."))) == ()
    (create,) = card.at(12)
    writes = card.at(30, WriteEnded(create, Done("8")))

    assert kinds(writes) == [Sticky, Describe]
    assert (writes[0].thread.id, writes[0].notice.hold, writes[1].card) == ("8", hold, "8")


def test_body_is_rewritten_only_when_its_substance_changes_and_a_burst_is_one_edit():
    card = StartHere(Board().pull(1, b.NeedsApproval()))
    assert kinds(card.at(0, health=[findings.ok("disk", "9 GB")])) == []
    assert kinds(card.at(10, health=[findings.ok("disk", "9 GB")])) == [Describe]

    card.board.pull(2, b.PendingCheck("test"), age=timedelta())
    for seconds in (60, 600, 3000):
        assert card.at(seconds, health=[findings.ok("disk", f"{seconds} GB")]) == ()

    low = [findings.warning("disk", "It is full in 3 hours.")]
    assert card.at(3001, health=low) == ()
    card.board.card(3, b.AwaitsAnswer())
    assert card.at(3005, health=low) == ()
    (describe,) = card.at(3011, health=low)
    assert "Answer #3" in say(describe.notice)
    assert "It is full in 3 hours." in say(describe.notice)


def test_alert_is_edited_for_a_new_cause_but_not_for_a_figure_that_drifts():
    card = StartHere(Board())

    def comment(seconds, *details):
        card.board.holds = [Hold(Reason.LOW_DISK, NOW + seconds * HOUR, detail=d) for d in details]
        (sticky,) = (write for write in card.at(seconds) if isinstance(write, Sticky))
        return sticky

    first = comment(0, "Only 1.2 GB are free.")
    assert comment(1, "Only 0.9 GB are free.") == first
    other, resolved = comment(2, "No inodes are left."), comment(3)
    assert other.key == resolved.key == first.key
    assert "Resolved" in say(resolved.notice)
    assert "No inodes" in say(other.notice)


def test_long_waits_get_one_reminder_a_day_however_many_there_are():
    card = StartHere(Board().pull(1, b.NeedsApproval()).pull(2, b.NeedsApproval(), age=5 * HOUR))

    written = {hour: card.at(hour * 3600) for hour in range(72)}

    reminders = {
        hour: write
        for hour, writes in written.items()
        for write in writes
        if isinstance(write, Sticky) and isinstance(write.notice, Reminder)
    }
    assert {hour: len(each.notice.actions) for hour, each in reminders.items()} == {
        19: 1,
        43: 2,
        67: 2,
    }
    assert len({each.key for each in reminders.values()}) == 3
    assert sum(Describe in kinds(writes) for writes in written.values()) == 3
