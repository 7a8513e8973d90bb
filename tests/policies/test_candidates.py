"""What the owner of a branch holds against its landing."""

import pytest

from policies import blockers as b
from policies.cards import Column
from policies.dependencies import Needs
from policies.holds import Hold, Reason
from policies.jobs.card import CardFacts
from policies.jobs.stages import AdoptionFacts
from policies.jobs.work import Question, Queued, Situation, Work, Working
from policies.landing.candidates import candidate
from policies.notices import Stack
from policies.pulls import URGENT, Breakage, CheckState
from policies.review.adoption import Adoption, Stage
from policies.sessions import Build, Kept
from tests.rigs.values import HOME, NOW, RULES, TRUST, card, check, message, ready, verdict

WORK = Work(HOME, "card-1", branch="ai/1", pull="2")
QUEUED, WORKING = WORK.but(phase=Queued(Build())), WORK.but(phase=Working(Build()))
ASKING, OWING = WORK.but(question=Question()), WORK.but(owed=(message(),))
STACKED = WORK.but(stack=Stack("3", "4", "head4"))
TESTING, DONE, ELSEWHERE = (card(column=c) for c in (Column.TESTING, Column.DONE, Column.OTHER))
RED = ready().but(checks=(check(state=CheckState.FAILED),), breakages=(Breakage("test", ""),))
LIMIT, RED_BASE = Hold(Reason.USAGE_LIMIT, NOW), Hold(Reason.RED_BASE, NOW, subject="test")
WAITS = b.WaitsForCard("3", "")
NEEDS = Needs((WAITS,), pulls=((WAITS, "4"),))


def of_card(work=WORK, unsettled=False, **changes):
    facts = CardFacts(TRUST, "", ready(), card=TESTING).but(**changes)
    return candidate(work, facts, facts.pull, unsettled)


def of_adoption(stage, work=WORK, reviewed=True, kept_until=None, **changes):
    adoption = Adoption("ann", reviewed, stage, "head2", "new", "head2", kept_until=kept_until)
    facts = AdoptionFacts(TRUST, "", ready(), rules=RULES).but(**changes)
    return candidate(work.but(adoption=adoption), facts, facts.pull, False)


@pytest.mark.parametrize(
    ("work", "facts", "held"),
    [
        (WORK, {}, []),
        (WORK, {"card": DONE}, []),
        (WORK, {"card": None}, [b.CardClosed()]),
        (WORK, {"card": TESTING.but(open=False)}, [b.CardClosed()]),
        (WORK, {"card": ELSEWHERE}, [b.CardElsewhere()]),
        (WORK, {"needs": NEEDS}, [WAITS]),
        (WORK, {"pull": RED, "holds": (RED_BASE,)}, [b.OnHold(RED_BASE)]),
        (ASKING, {"card": ELSEWHERE}, [b.AwaitsAnswer()]),
        (WORKING, {"card": ELSEWHERE}, [b.AgentAtWork()]),
        (OWING, {}, [b.AgentAtWork()]),
        (QUEUED, {}, [b.WaitsForSlot()]),
        (QUEUED, {"holds": (LIMIT,)}, [b.OnHold(LIMIT)]),
        (STACKED, {}, [b.BuiltOn("4")]),
    ],
)
def test_cards_reasons(work, facts, held):
    assert list(of_card(work, **facts).held) == held


def test_card_in_done_that_needs_a_session_says_that_it_is_in_the_wrong_column():
    for needy in (
        of_card(OWING, card=DONE),
        of_card(card=DONE, pull=RED),
        of_card(card=DONE, pull=ready().but(conflicts=("a",))),
        of_card(card=DONE, ejection=b.Ejected((), ())),
    ):
        assert needy.held == (b.CardElsewhere(),)


def test_mentions_pull_request_is_held_like_any_other():
    assert candidate(ASKING, Situation(TRUST, ""), ready(), False).held == (b.AwaitsAnswer(),)


def test_events_that_a_job_has_not_seen_hold_what_could_land_otherwise():
    assert of_card(unsettled=True).held == (b.AgentAtWork(),)
    assert of_card(unsettled=True, needs=NEEDS).held == (WAITS, b.AgentAtWork())
    assert of_card(ASKING, unsettled=True).held == (b.AwaitsAnswer(),)


def test_stacked_one_may_follow_only_the_very_commit_that_it_was_cut_from():
    following = of_card(STACKED, under=ready("4"))

    assert (following.after, following.cut) == (((b.BuiltOn("4"), "4"),), "head4")
    assert of_card(STACKED, under=ready("4", head="moved")).after == ()
    assert of_card(under=ready("4"), needs=NEEDS).after == NEEDS.pulls


def test_urgency_comes_from_a_label_or_from_an_approval_that_is_in_force():
    assert of_card(card=TESTING.but(labels={URGENT})).urgent
    assert of_card(pull=ready(labels={URGENT})).urgent
    assert of_card(pull=ready().but(verdicts=(verdict(urgent=True),))).urgent
    assert not of_card(pull=ready().but(verdicts=(verdict(urgent=True, difference="+"),))).urgent
    assert not of_card().urgent


UPDATED = ready(head="newer").but(updates=frozenset({"head2"}))
KEPT = ASKING.but(kept=Kept("new", "head2"))


@pytest.mark.parametrize(
    ("stage", "how", "held"),
    [
        (Stage.READY, {}, []),
        (Stage.READY, {"pull": UPDATED}, []),
        (Stage.READY, {"pull": ready(head="newer"), "reviewed": False}, []),
        (Stage.READY, {"pull": ready(head="newer")}, [b.NeedsInfo(pushed=True)]),
        (Stage.REVIEW, {"pull": UPDATED}, [b.NeedsInfo(pushed=True)]),
        (Stage.REVIEW, {"pull": ready(base="other")}, [b.WrongBase("main")]),
        (Stage.REVIEW, {"work": KEPT}, [b.AwaitsAnswer()]),
        (Stage.REVIEW, {"work": ASKING, "kept_until": NOW}, [b.AwaitsAnswer()]),
        (
            Stage.FIX,
            {"work": KEPT, "kept_until": NOW},
            [b.AwaitsAnswer(), b.WorkspaceKept("1", NOW)],
        ),
        (Stage.DRIFTED, {}, [b.NeedsInfo()]),
        (Stage.AGREEMENT, {}, [b.NeedsFollowUp("new")]),
        (Stage.FIX, {"work": WORKING}, [b.UnderReview(Stage.FIX)]),
        (Stage.FIX, {"work": QUEUED}, [b.UnderReview(Stage.FIX), b.WaitsForSlot()]),
        (Stage.CI, {"work": QUEUED, "holds": (LIMIT,)}, [b.UnderReview(Stage.CI), b.OnHold(LIMIT)]),
        (Stage.READY, {"work": QUEUED}, [b.WaitsForSlot()]),
        (Stage.APPROVAL, {}, [b.AgentAtWork()]),
        (Stage.APPROVAL, {"pull": ready().but(verdicts=())}, []),
        (Stage.PUSH, {"pull": ready().but(verdicts=()), "reviewed": False}, [b.AgentAtWork()]),
    ],
)
def test_adoptions_reasons(stage, how, held):
    assert list(of_adoption(stage, **how).held) == held
