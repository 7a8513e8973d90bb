"""A chat's verdicts among the forge's, in the approval record."""

from contextlib import closing
from datetime import timedelta

import pytest

from policies import gate
from policies.blockers import ChangesRequested
from policies.pulls import Verdict
from policies.writes import Approve
from runner.store import database, seen
from tests.rigs.values import NOW, RULES, ready, verdict

SECOND = timedelta(seconds=1)
HELD = ChangesRequested("ann")


@pytest.fixture
def db(tmp_path):
    database.prepare(tmp_path / "state.db")
    with closing(database.Store(tmp_path / "state.db")) as store, store.transaction() as db:
        yield db


def tap(db, id, at=NOW, who="ann", denies=False):
    given = Approve(id, "2", who, "head2", "Telegram", denies=denies, at=at)
    seen.approve(db, given, RULES.base, None, NOW + 3600 * SECOND)


def read(db, *on_forge):
    pull = ready(reviews=tuple(each.review for each in on_forge)).pull
    return pull.but(reviews=seen.reviews(db, pull, "tip", None))


def blockers(db, *on_forge):
    verdicts = tuple(Verdict(review, None) for review in read(db, *on_forge).reviews)
    return list(gate.blockers(ready().but(verdicts=verdicts), RULES, NOW))


def test_denial_holds_against_every_approval_until_its_giver_approves(db):
    ahead = verdict(at=NOW + 60 * SECOND)  # The forge's clock is a minute fast.
    other = verdict("bob", official=True, at=NOW + 70 * SECOND)
    assert blockers(db, ahead) == []
    before = read(db, ahead)

    tap(db, "1", denies=True)

    assert seen.has_news(db, before)
    assert not seen.has_news(db, read(db, ahead))
    assert blockers(db, ahead, other) == [HELD]
    tap(db, "2")
    assert blockers(db, ahead) == []
    tap(db, "3", denies=True)
    assert HELD in blockers(db, ahead)
    assert blockers(db, ahead, verdict(id="later", at=NOW + 80 * SECOND)) == []


def test_tap_that_waited_for_its_worker_does_not_lift_a_later_objection(db):
    tap(db, "1")

    assert HELD in blockers(db, verdict(approves=False, at=NOW + SECOND))
