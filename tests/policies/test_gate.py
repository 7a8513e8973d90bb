from datetime import timedelta

import pytest

from policies import blockers as b
from policies import gate
from policies.pulls import CheckState, PullState
from tests.rigs.values import NOW, RULES, TRUST, check, ready, verdict

Why = b.Discounted.Why


def blockers(facts, rules=RULES, now=NOW):
    return list(gate.blockers(facts, rules, now))


def reviewed(*verdicts, **pull):
    return ready(**pull).but(verdicts=verdicts)


def checked(*checks):
    return ready().but(checks=checks)


def test_approved_and_green_passes():
    assert blockers(ready()) == []


@pytest.mark.parametrize(
    ("facts", "blocker"),
    [
        (ready(draft=True), b.Draft()),
        (ready(state=PullState.CLOSED), b.NotOpen()),
        (ready(base="other"), b.WrongBase("main")),
        (ready().but(empty=True), b.NothingToMerge()),
        (ready().but(conflicts=("a",)), b.Conflicts(("a",))),
        (ready(blocked_by=("url",)), b.DependsOn("url")),
        (reviewed(), b.NeedsApproval()),
        (reviewed(verdict(dismissed_by="ann")), b.NeedsApproval()),
        (reviewed(verdict(dismissed_by="")), b.NeedsApproval()),
        (reviewed(verdict(dismissed_by="crew")), b.ApprovalDropped("ann", "ann")),
        (reviewed(verdict(difference="")), b.ChangedSinceApproval("ann", "")),
        (reviewed(verdict(), verdict("rita", approves=False)), b.ChangesRequested("rita")),
        (checked(), b.NoChecks()),
        (checked(check(state=CheckState.SKIPPED)), b.OnlySkippedChecks()),
        (checked(check(), check("b", CheckState.FAILED)), b.RedCheck("b", "")),
        (checked(check(), check("b", CheckState.PENDING)), b.PendingCheck("b")),
        (checked(check(), check("b", CheckState.CANCELLED)), b.CancelledCheck("b")),
        (checked(check(), check("b", author="crew")), b.OwnCheck("b")),
    ],
    ids=lambda value: type(value).__name__,
)
def test_each_rule_blocks_alone(facts, blocker):
    assert blockers(facts) == [blocker]


@pytest.mark.parametrize(
    ("approval", "why"),
    [
        (verdict("rita"), Why.NO_ACCESS),
        (verdict("robot", official=True), Why.BOT),
        (verdict("crew", official=True), Why.BOT),
        (verdict("bob", official=True), Why.AUTHOR),
        (verdict(base="other"), Why.OTHER_BASE),
    ],
)
def test_approval_that_does_not_count_is_named(approval, why):
    facts = reviewed(approval, authors=frozenset({"bob"}))

    assert blockers(facts) == [b.NeedsApproval(1, (b.Discounted(approval.review.who, why),))]


def test_maintainer_or_official_reviewer_may_approve():
    named = RULES.but(trust=TRUST.but(maintainers=frozenset({"max"})))

    assert blockers(reviewed(verdict("max")), named) == []
    assert blockers(reviewed(verdict("bob", official=True))) == []


def test_write_access_seen_on_another_pull_request_does_not_approve_this_one():
    once_a_writer = RULES.but(trust=TRUST.but(writers=frozenset({"bob"})))

    assert blockers(reviewed(verdict("bob")), once_a_writer) != []


def test_one_person_approves_once_and_their_latest_verdict_stands():
    two = RULES.but(base=RULES.base.but(approvals=2))

    assert blockers(reviewed(verdict(), verdict()), two) == [b.NeedsApproval(1)]
    assert blockers(reviewed(verdict(approves=False), verdict())) == []
    assert b.ChangesRequested("ann") in blockers(reviewed(verdict(), verdict(approves=False)))


def test_strangers_objection_on_a_public_repository_does_not_block():
    public = RULES.but(trust=TRUST.but(access=TRUST.access.but(private=False)))

    assert blockers(reviewed(verdict(), verdict("mallory", approves=False)), public) == []


def test_required_check_is_awaited_for_ever_and_a_customary_one_for_a_while():
    rules = RULES.but(required_checks=("e2e*",), customary_checks=frozenset({"lint", "test"}))
    until = NOW + gate.CUSTOMARY_WAIT

    assert blockers(ready(), rules) == [b.MissingCheck("e2e*"), b.MissingCheck("lint", until)]
    assert blockers(ready(), rules, NOW + timedelta(days=6)) == [b.MissingCheck("e2e*")]


def test_every_blocker_is_listed_not_only_the_first():
    facts = ready(draft=True).but(verdicts=(), checks=())

    assert blockers(facts) == [b.Draft(), b.NeedsApproval(), b.NoChecks()]


def test_green_counts_for_the_tip_only_if_git_compared_it_with_that_very_tip():
    assert gate.is_on_tip(ready(), RULES)
    assert not gate.is_on_tip(ready().but(behind=True), RULES)
    assert not gate.is_on_tip(ready().but(tip="older"), RULES)


def test_official_review_makes_a_writer_of_nobody_else():
    facts = reviewed(verdict("rita"), verdict("bob", official=True, dismissed_by="ann"))

    assert blockers(facts) == [b.NeedsApproval(1, (b.Discounted("rita", Why.NO_ACCESS),))]


def test_objection_holds_if_it_is_a_writers_until_it_is_dismissed_and_never_if_a_bots():
    public = RULES.but(trust=TRUST.but(access=TRUST.access.but(private=False)))

    def after(who, **review):
        return blockers(reviewed(verdict(), verdict(who, False, official=True, **review)), public)

    assert after("bob") == [b.ChangesRequested("bob")]
    assert after("bob", dismissed_by="ann") == after("robot") == []


def test_objection_is_no_approval():
    assert b.NeedsApproval() in blockers(reviewed(verdict(approves=False)))


def test_approval_that_lapsed_is_no_matter_while_another_stands():
    assert blockers(reviewed(verdict(), verdict("bob", official=True, difference="+"))) == []


def test_approval_from_a_chat_does_not_count_for_branch_protection():
    protected = RULES.but(base=RULES.base.but(approvals=1))
    tapped, lapsed = verdict(via="chat"), verdict("bob", official=True, difference="+")

    assert blockers(reviewed(tapped)) == []
    assert blockers(reviewed(tapped), protected) == [b.NeedsApproval(on_forge=True)]
    assert blockers(reviewed(), protected) == [b.NeedsApproval()]
    assert blockers(reviewed(tapped, lapsed), protected) == [b.ChangedSinceApproval("bob", "+")]


def test_settings_may_ask_for_more_approvals():
    three, lapsed = RULES.but(approvals=3), reviewed(verdict(difference="+"))

    assert blockers(ready(), three) == [b.NeedsApproval(2)]
    assert blockers(lapsed, three) == [b.ChangedSinceApproval("ann", "+"), b.NeedsApproval(2)]


def test_required_check_of_branch_protection_is_a_name_or_a_pattern():
    rules = RULES.but(base=RULES.base.but(required_checks=("test [linux]", "e2e*")))

    assert blockers(checked(check("test [linux]"), check("e2e web")), rules) == []
    assert blockers(checked(check("e2e web")), rules) == [b.MissingCheck("test [linux]")]


def test_what_passed_before_an_update_must_really_run_again():
    rules = RULES.but(to_repeat=frozenset({"lint"}))
    skipped = check("lint", CheckState.SKIPPED)

    assert blockers(checked(check(), skipped), rules) == [b.NotRepeated("lint")]
    assert blockers(checked(check("lint (push)", job="lint")), rules) == []


def test_missing_check_is_named_once_and_not_while_there_are_none():
    both = frozenset({"lint", "e2e"})
    rules = RULES.but(customary_checks=both, required_checks=("e2e",), to_repeat=both - {"e2e"})

    assert blockers(ready(), rules) == [b.MissingCheck("e2e"), b.NotRepeated("lint")]
    assert blockers(checked(), RULES.but(customary_checks=both)) == [b.NoChecks()]
    assert blockers(checked(), RULES.but(to_repeat=both)) == [b.NoChecks()]
