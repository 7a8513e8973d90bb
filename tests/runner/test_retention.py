"""What is forgotten, and what forgetting must not break."""

from contextlib import closing
from datetime import timedelta

import pytest
from sqlmodel import select

from policies.holds import Hold, Reason
from policies.notices import StartHere, Status
from policies.pulls import Review
from policies.result import Result
from policies.sessions import Brief, Checkout, Finished, Kept, Respond, SessionSpec
from policies.writes import Comment, Done, Sticky
from runner.folders import Folders
from runner.store import inbox, outbox, retention, seen, sessions
from runner.store.database import Store
from runner.store.holds import Holds
from runner.store.migrate import migrate
from runner.store.reading import MERGED
from runner.store.retention import KEPT_FOR
from runner.store.tables import ApprovalRow, HistoryRow, InboxRow, OutboxRow, SeenRow, SessionRow
from tests.rigs.values import HOME, NOW, message, ready

HOUR = timedelta(hours=1)


class State:
    def __init__(self, store, folders):
        self.transaction, self.folders = store.transaction, folders
        self.holds = Holds(store, store, (), "shop")
        self.expire = lambda after: retention.expire(store, self.holds, folders, NOW + after)

    def rows(self, table):
        with self.transaction() as db:
            return db.exec(select(table)).all()

    def send(self, *writes):
        """Returns the rows that went out."""
        with self.transaction() as db:
            outbox.add(db, "job", writes)
            taken = [outbox.take_next(db, lane, NOW)[0] for lane in outbox.busy_lanes(db)]
        with self.transaction() as db:
            for row in taken:
                outbox.end(db, row, Done())
        return taken

    def session(self, workspace, number=1, ended_at=None):
        spec = SessionSpec(f"{workspace}.{number}", workspace, Checkout("b"), BRIEF)
        with self.transaction() as db:
            row = SessionRow(id=spec.id, job=workspace, workspace=workspace, spec=spec)
            row.open, row.ended_at = ended_at is None, ended_at
            db.add(row)
        self.folders.workspace(workspace).mkdir(parents=True, exist_ok=True)


BRIEF = Brief(Respond(), (HOME,), message("The card's text"), (message("A reply"),))


@pytest.fixture
def state(tmp_path):
    migrate(tmp_path / "state.db")
    with closing(Store(tmp_path / "state.db")) as store:
        yield State(store, Folders(tmp_path))


def test_write_that_has_ended_is_gone_and_its_key_does_not_come_back(state):
    (first,), (second,) = (state.send(Comment(HOME, StartHere())) for _ in range(2))

    assert first.key != second.key
    assert state.rows(OutboxRow) == []
    assert [row.event.receipt for row in state.rows(InboxRow)] == [Done(), Done()]


def test_view_is_remembered_until_it_is_old_and_for_as_long_as_it_is_unsent(state):
    status, unsent = Sticky(HOME, "status", Status()), Sticky(HOME, "other", Status())
    state.send(status)
    state.expire(KEPT_FOR - HOUR)
    assert state.send(status) == []
    with state.transaction() as db:
        outbox.add(db, "job", [unsent])
        outbox.take_next(db, unsent.key, NOW)

    state.expire(KEPT_FOR + HOUR)

    assert [row.write for row in state.rows(OutboxRow)] == [unsent]


def test_edits_leave_no_more_than_the_summons_and_nothing_old_is_new_again(state):
    def enter(text):
        def route(_, is_new, was_answered):
            asked.append((is_new, was_answered))
            return [("job", not was_answered)] if is_new else []

        with state.transaction() as db:
            inbox.enter(db, [message(text)], route)
        with state.transaction() as db:
            inbox.consume(db, inbox.waiting(db).get("job", []))

    asked = []
    for edit in range(20):
        enter(f"Edit {edit}")
    state.expire(10 * KEPT_FOR)
    enter("Edit 19")

    assert asked == [(True, False), *[(True, True)] * 19, (False, True)]
    assert [(row.revision, row.event) for row in state.rows(InboxRow)] == [
        (0, None),
        (19, None),
        (19, None),
    ]


def test_edit_does_not_drop_a_revision_that_its_job_has_yet_to_see(state):
    for text in "ab":
        with state.transaction() as db:
            inbox.enter(db, [message(text)], lambda *_: [("job", False)])

    with state.transaction() as db:
        assert [row.event.message.text for row in inbox.waiting(db)["job"]] == ["a", "b"]


def test_reviews_are_forgotten_only_long_after_their_pull_request_was_merged(state):
    with state.transaction() as db:
        for id, merged_at in (("old", NOW), ("recent", NOW + 2 * HOUR), ("closed", None)):
            review = Review(id, id, True, "head", "main", NOW, official=True)
            pull = ready(id, reviews=(review,)).pull
            seen.reviews(db, pull, "tip", None)
            seen.head_since(db, pull, NOW)
            seen.put_pushes(db, id, {"1": "bob"})
            if merged_at:
                db.add(HistoryRow(at=merged_at, job="job", what=MERGED, detail=id))
        assert seen.writers(db, NOW + KEPT_FOR - HOUR) == {"old", "recent", "closed"}
        assert not seen.writers(db, NOW + KEPT_FOR + HOUR)

    state.expire(KEPT_FOR + HOUR)

    assert {row.pull for row in state.rows(ApprovalRow)} == {"recent", "closed"}
    assert sorted(row.key.split()[1] for row in state.rows(SeenRow)) == [
        *("closed", "closed", "recent", "recent")
    ]
    assert len(state.rows(HistoryRow)) == 2


def test_workspace_goes_when_no_session_has_used_it_for_long(state):
    for name in ("forgotten", "resumed", "running"):
        state.session(name, ended_at=NOW)
    state.session("resumed", 2, ended_at=NOW + 2 * HOUR)
    state.session("running", 2)

    state.expire(KEPT_FOR + HOUR)

    assert {path.name for path in state.folders.workspace("").iterdir()} == {"resumed", "running"}
    assert len(state.rows(SessionRow)) == 5


def test_alerts_of_single_refusals_go_once_they_are_over(state):
    state.holds.place(Hold(Reason.REFUSED_HOST, NOW, NOW + HOUR, "over.example.org"))
    state.holds.place(Hold(Reason.REFUSED_HOST, NOW, NOW + 3 * HOUR, "standing.example.org"))
    state.holds.place(Hold(Reason.CANNOT_RUN, NOW))

    state.expire(2 * HOUR)

    assert {hold.subject for hold in state.holds.all()} == {"standing.example.org", ""}


def test_ended_session_keeps_its_task_and_outcome_and_none_of_the_text():
    checkout = Checkout("b", Kept("commit", "root", ("a/path",)))
    row = SessionRow(id="s", job="j", workspace="w", spec=SessionSpec("s", "w", checkout, BRIEF))
    row.ending = Finished(Result(outcome="answer", title="A title", message="An answer"))

    sessions.slim(row)

    assert (row.spec.brief.task, row.ending.result.outcome) == (Respond(), "answer")
    for text in ("The card's text", "A reply", "a/path", "A title", "An answer"):
        assert text not in repr(row)
