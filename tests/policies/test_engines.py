from datetime import timedelta

import pytest

from policies.engines import Choice, Offer, Wishes, choose, covered
from policies.holds import Hold, Reason, Scope
from policies.review.results import Lane
from policies.sessions import (
    AnswerMention,
    Brief,
    Build,
    Cause,
    Checkout,
    Failed,
    FixChecks,
    ResolveConflicts,
    Respond,
    ReviewChange,
    SessionSpec,
)
from policies.spending import UNKNOWN_PRICE, Tokens, price_of
from tests.rigs.values import NOW

BOTH = (Offer("claude", "opus", "sonnet"), Offer("codex", "gpt-big", "gpt-small"))
REVIEW = ReviewChange(Lane.REASONING)


def held(engine, reason=Reason.USAGE_LIMIT, hours=1):
    return Hold(reason, NOW, NOW + timedelta(hours=hours), engine=engine)


def model(task=None, offers=BOTH, holds=(), previous=None, setback=None, wishes=None, **more):
    brief = Brief(task or Build(), (), None, setback=setback)
    spec = SessionSpec("w.1", "w", Checkout("b"), brief).but(**more)
    return (choose(spec, offers, wishes or Wishes(), holds, previous) or Choice("")).model


def test_mentions_and_simple_repairs_are_cheap_and_the_rest_is_strong():
    fix = FixChecks("new", ())

    assert {model(t) for t in (AnswerMention(True), ResolveConflicts(("a",)), fix)} == {"sonnet"}
    assert model(fix, previous=fix) == "sonnet"  # It was only interrupted.
    assert {model(t) for t in (Build(), Respond(), REVIEW, ResolveConflicts(("a",) * 6))} == {
        "opus"
    }
    assert model(fix, previous=FixChecks("old", ())) == "opus"
    assert model(fix, setback=Failed(Cause.ERROR)) == "opus"
    assert model(fix, wishes=Wishes(repairs="haiku")) == "haiku"


@pytest.mark.parametrize(
    ("label", "usually", "with_claude_down"),
    [
        ("model/cheap", "sonnet", "gpt-small"),
        ("Model/Cheap", "sonnet", "gpt-small"),
        ("model/codex", "gpt-big", "gpt-big"),
        ("model/gpt-9", "gpt-9", "gpt-9"),
        ("model/haiku", "haiku", "gpt-big"),
        ("model/our-own", "our-own", "gpt-big"),
        ("model/--help me", "opus", "gpt-big"),
        ("bug", "opus", "gpt-big"),
    ],
)
def test_label_names_a_tier_an_engine_or_a_model(label, usually, with_claude_down):
    labels = frozenset({label})

    assert model(labels=labels) == usually
    assert model(labels=labels, holds=[held("claude")]) == with_claude_down


def test_label_for_an_engine_that_is_not_set_up_is_passed_over():
    assert model(offers=BOTH[:1], labels=frozenset({"model/gpt-9"})) == "opus"


def test_seats_take_the_engines_in_turn_and_the_author_does_not_review():
    assert [model(REVIEW, seat=n) for n in range(3)] == ["opus", "gpt-big", "opus"]
    assert model(REVIEW, seat=1, offers=BOTH[:1]) == "opus"
    assert model(REVIEW, avoid="opus") == "gpt-big"
    assert model(REVIEW, avoid="opus", holds=[held("codex")]) == "sonnet"
    assert model(REVIEW, avoid="opus", offers=[Offer("claude", "opus", "opus")]) == "opus"


def test_nearly_full_window_sends_only_new_cards_elsewhere():
    nearly = [held("claude", Reason.WINDOW_SHARE)]

    assert model(holds=nearly) == "gpt-big"
    assert model(Respond(), holds=nearly, previous=Build()) == "opus"
    assert model(holds=[held("claude"), held("codex")]) == ""


def test_hold_stops_work_only_if_no_other_engine_can_do_it():
    def scopes(*holds, engines=("claude", "codex")):
        return [hold.scope for hold in covered(holds, engines, NOW) if hold.in_force(NOW)]

    nearly = held("codex", Reason.WINDOW_SHARE)
    assert scopes(held("claude")) == [Scope.NOTHING]
    assert scopes(held("claude"), engines=["claude"]) == [Scope.SESSIONS]
    assert scopes(held("claude"), held("codex")) == [Scope.SESSIONS] * 2
    assert scopes(held("claude"), held("codex", hours=0)) == [Scope.NOTHING]
    assert scopes(held("claude"), nearly) == [Scope.NOTHING, Scope.NEW_CARDS]
    assert scopes(held("", Reason.DAY_BUDGET)) == [Scope.SESSIONS]


def test_fallbacks_outage_is_forgotten_once_the_first_engine_works_again():
    first, second = (held(name, Reason.MODEL_DOWN, hours=0) for name in ("claude", "codex"))

    assert covered([second], ["claude", "codex"], NOW) == ()
    assert covered([first], ["claude", "codex"], NOW)[0].deserves_alert(NOW)


def test_price_is_the_teams_own_or_the_familys_or_a_high_guess():
    assert Tokens(10**6, 2 * 10**6, 10**5).cost(price_of("gpt-7-sol", {})) == pytest.approx(3.2)
    assert price_of("opus", {"opus": (1, 2, 3)}) == (1, 2, 3)
    assert price_of("opus[1m]", {}) == price_of("opusplan", {}) == price_of("opus", {})
    assert price_of("console", {}) == UNKNOWN_PRICE
