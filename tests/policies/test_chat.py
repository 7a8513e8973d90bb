"""A chat's job: what it offers, and what taps and replies do."""

from datetime import timedelta
from itertools import count

import pytest

from policies import blockers as b
from policies.actions import Action, Unblocks, Verb
from policies.chat.bulletins import Acknowledgement, Daily, Effect, Fate, Query, choices
from policies.chat.state import Asking, ChatFacts, Conversation, Proposal
from policies.chat.talk import ChatReply, Choice, Heard, Tap
from policies.holds import Hold, Reason
from policies.jobs.chat import step
from policies.notices import Asked, NeedsAgreement, StillConflicts
from policies.overview import Subject
from policies.result import Result
from policies.review.adoption import Stage
from policies.threads import Thread
from policies.writes import Approve, ChatAnswer, ChatPost
from runner.messages.rendering import say
from tests.rigs.values import HOME, NOW, TRUST, ready, verdict

WAITING = ready().but(verdicts=())
ASKED = Asked(Result(outcome="question", title="T", message="Which colour?"))
QUESTION = Asking("card-1", HOME, Query("#1", "Paint", "http://card", ASKED, "Use blue."))
REVIEW = Action(Verb.REVIEW, Subject(Thread("pull", "2")), NOW, (b.NeedsApproval(),), Unblocks(7))


class Room:
    """The job, step after step. `shown` has each message as it stands."""

    def __init__(self):
        approvers = {"1": "ann", "2": "robot"}
        self.facts = ChatFacts("Telegram", "room", approvers, TRUST, {})
        self.state, self.shown, self.now, self._ids = Conversation(), {}, NOW, count()

    def step(self, *events, **facts):
        self.facts, self.now = self.facts.but(**facts), self.now + timedelta(seconds=1)
        self.last = step(self.state, self.facts, events, self.now)
        self.state = self.last.state
        self.shown |= {write.name: write.bulletin for write in self.writes(ChatPost)}
        return list(self.shown.values())

    def propose(self, git=WAITING, *reasons):
        return self.step(proposals={"2": Proposal(git, "card-1", reasons or (b.NeedsApproval(),))})

    def writes(self, kind):
        return [write for write in self.last.writes if isinstance(write, kind)]

    def tap(self, choice, user="1", message=-1, room="room"):
        return self._act(Tap(str(next(self._ids)), room, user, ""), message, choice)

    def reply(self, text, message=-1, to="9"):
        return self._act(ChatReply(str(next(self._ids)), "room", "1", to, text), message, None)

    def _act(self, act, message, choice):
        self.step(Heard(act, self.now, list(self.shown)[message], choice))
        return next((each.acknowledgement.effect for each in self.writes(ChatAnswer)), None)


@pytest.fixture
def room():
    return Room()


@pytest.mark.parametrize(
    "reason",
    [
        b.UnderReview(Stage.REVIEW),
        b.AgentAtWork(),
        b.RedCheck("test", ""),
        b.Conflicts(("a",)),
        b.OnHold(Hold(Reason.USAGE_LIMIT, NOW)),
    ],
)
def test_nothing_is_offered_while_the_worker_is_still_at_it(room, reason):
    assert room.propose(WAITING, b.NeedsApproval(), reason) == []
    assert len(room.propose(WAITING, b.NeedsApproval(), b.PendingCheck("test"))) == 1


def test_what_needs_no_reviewer_or_awaits_its_author_is_not_offered(room):
    assert room.propose(ready(), b.InQueue(1, NOW)) == []
    objected = ready(reviews=(verdict(approves=False, commit="head2").review,))
    assert room.propose(objected, b.ChangesRequested("ann")) == []


def test_message_says_what_it_unblocks_and_is_not_edited_for_each_place_in_the_queue(room):
    room.step(actions=(REVIEW,))
    assert "Unblocks: 7 approved PRs" in say(room.propose()[0])

    room.propose(ready(), b.InQueue(5, NOW))
    room.propose(ready(), b.InQueue(4, NOW))
    assert room.last.writes == ()


def test_tap_after_a_clean_update_approves_the_commit_that_was_shown(room):
    room.propose()
    room.propose(ready(head="rebased").but(verdicts=(), updates=frozenset({"head2"})))

    assert room.tap(Choice.QUEUE) is Effect.QUEUED
    (given,) = room.writes(Approve)
    assert (given.who, given.commit, given.via, given.urgent) == ("ann", "head2", "Telegram", False)
    assert len(room.shown) == 1


def test_different_change_gets_a_new_message_and_the_old_buttons_do_nothing(room):
    room.propose()
    old, new = room.propose(ready(head="other").but(verdicts=()))

    assert (old.fate, choices(old), new.commit) == (Fate.CHANGED, (), "other")
    assert room.tap(Choice.MERGE_NOW, message=0) is Effect.STALE
    assert not room.writes(Approve)
    assert room.reply("Redo it.", message=0) is Effect.STALE
    assert not room.last.tells


def test_tap_counts_only_if_it_says_something_new(room):
    room.propose()
    taps = ("Queue", "Queue", "Merge now", "Queue", "Merge now", "Deny", "Deny", "Queue", "Deny")

    done = [(room.tap(Choice(each)).value, len(room.writes(Approve))) for each in taps]

    again = ("repeated", 0)
    assert done[:5] == [("queued", 1), again, ("first", 1), again, again]
    assert done[5:] == [("denied", 1), again, ("queued", 1), ("denied", 1)]


def test_approval_that_is_not_enough_says_so(room):
    room.propose(WAITING, b.NeedsApproval(2))

    assert room.tap(Choice.QUEUE) is Effect.NEEDS_MORE
    recorded = verdict(id="Telegram 0")
    (offer,) = room.propose(ready(reviews=(recorded.review,)).but(verdicts=(recorded,)))
    assert "**Approved** by ann" in say(offer)
    assert "it needs an approval" in say(offer)


def test_strangers_bots_authors_and_other_rooms_approve_nothing(room):
    room.propose(ready(authors=frozenset({"ann"})).but(verdicts=()))

    for how, effect in (
        ({"user": "666"}, Effect.STRANGER),
        ({"user": "2"}, Effect.STRANGER),
        ({}, Effect.AUTHOR),
        ({"room": "elsewhere"}, None),
    ):
        assert room.tap(Choice.MERGE_NOW, **how) is effect
        assert room.last.writes == tuple(room.writes(ChatAnswer))
    assert room.tap(Choice.DENY) is Effect.DENIED
    assert room.tap(Choice.QUEUE) is Effect.WITHDRAWN
    assert (room.state.posts[0].offer.approvers, room.state.posts[0].offer.objectors) == ((), ())


@pytest.mark.parametrize("via", ["", "Slack"])
def test_tap_lifts_an_objection_from_elsewhere_only_if_its_message_came_later(room, via):
    objection = verdict(approves=False, commit="between", via=via)
    objected = ready(reviews=(objection.review,)).but(verdicts=(objection,))
    room.propose()
    room.propose(objected)
    assert room.tap(Choice.QUEUE) is Effect.OBJECTED

    room.propose(objected.but(pull=objected.pull.but(head="reworked")))
    assert room.tap(Choice.QUEUE) is Effect.QUEUED


def test_what_is_open_is_sent_again_to_a_new_room(room):
    room.propose()

    room.step(room="another")

    assert len(room.writes(ChatPost)) == 1


def test_pull_request_that_cannot_be_read_can_still_be_denied(room):
    room.propose()
    room.step(proposals={}, unread=frozenset("2"))

    assert (room.tap(Choice.QUEUE), room.tap(Choice.DENY)) == (Effect.UNREAD, Effect.DENIED)


@pytest.mark.parametrize(("merged", "words"), [({"2"}, "Merged"), (set(), "Not merged")])
def test_message_ends_with_its_pull_request(room, merged, words):
    room.propose()

    (offer,) = room.step(proposals={}, merged=frozenset(merged))

    assert words in say(offer)
    assert (choices(offer), room.state.posts) == ((), ())


def test_answer_may_come_in_parts_but_not_for_a_later_question(room):
    room.step(questions=(QUESTION,))
    assert room.reply(" ") is Effect.NO_TEXT
    assert room.reply("Red.", to="") is Effect.NO_SUBJECT
    assert room.reply("Red.") is Effect.PASSED_ON
    ((job, said),) = room.last.tells
    assert (job, said.message.author, said.message.text) == ("card-1", "ann", "Red.")
    assert room.tap(Choice.ACCEPT) is Effect.REPEATED

    room.step(questions=())
    assert room.reply("A dark red.") is Effect.PASSED_ON

    later = QUESTION.but(query=Query("#1", "Paint", "", StillConflicts(("wall",), 3)))
    assert "conflicts with main in wall" in say(room.step(questions=(later,))[1], base="main")
    assert room.reply("Yes.", message=0) is Effect.STALE


def test_guarded_diff_cannot_be_agreed_to_from_a_chat(room):
    room.propose()
    query = Query("#1", "Paint", "", NeedsAgreement("+curl"), guarded=True)
    shown = room.step(questions=(QUESTION.but(query=query),), guarded=frozenset({"card-1"}))

    assert "answer there" in say(shown[1])
    for message in (0, 1):
        assert room.reply("agree", message) is Effect.GUARDED
        assert not room.last.tells


def test_list_is_sent_once_a_day_if_anything_needs_a_person(room):
    assert room.step(actions=(REVIEW,)) == []
    assert room.last.wake == NOW + timedelta(hours=20)

    room.now = room.last.wake
    (daily,) = room.step()
    assert isinstance(daily, Daily)
    assert "**Review #2**: waiting since 2030-01-01 12:00 UTC, unblocks 7" in say(daily)
    assert room.step() == [daily]
    room.now = room.last.wake
    assert room.step(actions=()) == [daily]


@pytest.mark.parametrize("effect", Effect)
def test_every_answer_fits_a_toast(effect):
    assert 0 < len(say(Acknowledgement(effect, "1" * 16), chat="Telegram")) <= 200
