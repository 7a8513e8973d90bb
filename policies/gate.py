"""The merge gate: every reason why a pull request may not land. Missing data means wait."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from fnmatch import fnmatchcase

from policies import blockers as b
from policies.pulls import Base, CheckState, PullFacts, PullState, Verdict
from policies.trust import Trust
from policies.value import Value

CUSTOMARY_WAIT = timedelta(minutes=15)


class Rules(Value):
    base: Base
    trust: Trust
    required_checks: tuple[str, ...] = ()
    customary_checks: frozenset[str] = frozenset()
    """Those that reported on every recently merged pull request, or earlier on this one."""
    to_repeat: frozenset[str] = frozenset()
    """Those that passed on the head that the queue made this one from."""


def blockers(facts: PullFacts, rules: Rules, now: datetime) -> Iterator[b.Blocker]:
    """What stands between this pull request and the queue."""
    if facts.pull.state is not PullState.OPEN:
        yield b.NotOpen()
        return
    if facts.pull.draft:
        yield b.Draft()
    if facts.pull.base != rules.base.name:
        yield b.WrongBase(rules.base.name)
    if facts.empty:
        yield b.NothingToMerge()
    if facts.conflicts:
        yield b.Conflicts(facts.conflicts)
    yield from _objections(facts, rules.trust)
    yield from _approvals(facts, rules)
    yield from _checks(facts, rules.trust)
    yield from _expected_checks(facts, rules, now)


def is_on_tip(facts: PullFacts, rules: Rules) -> bool:
    """Whether the tree that CI tested is the tree that the base would have."""
    return facts.tip == rules.base.tip and not facts.behind


def _latest_verdicts(facts: PullFacts) -> list[Verdict]:
    return list({verdict.review.who: verdict for verdict in facts.verdicts}.values())


def _is_writer(who: str, facts: PullFacts, trust: Trust) -> bool:
    reviews = (verdict.review for verdict in facts.verdicts)
    return trust.is_named(who) or any(r.official for r in reviews if r.who == who)


def _objections(facts: PullFacts, trust: Trust) -> Iterator[b.Blocker]:
    for review in (verdict.review for verdict in _latest_verdicts(facts)):
        heeded = trust.obeys(review.who) or (review.official and trust.is_person(review.who))
        if heeded and not review.approves and review.dismissed_by is None:
            yield b.ChangesRequested(review.who)


def _approvals(facts: PullFacts, rules: Rules) -> Iterator[b.Blocker]:
    missing = max(1, rules.base.approvals)
    discounted: list[b.Discounted] = []
    lapsed: list[b.Blocker] = []
    for verdict in _latest_verdicts(facts):
        review = verdict.review
        if not review.approves:
            continue
        if why := _why_discounted(verdict, facts, rules):
            discounted.append(b.Discounted(review.who, why))
        elif verdict.difference is not None:
            lapsed.append(b.ChangedSinceApproval(review.who, verdict.difference))
        elif review.dismissed_by == rules.trust.me:
            # The bot dismisses nothing itself: branch protection did, when the bot pushed.
            lapsed.append(b.ApprovalDropped(review.who, review.id))
        elif review.dismissed_by is None:
            missing -= 1
    if missing > 0:
        yield from lapsed
    if missing > len(lapsed):
        yield b.NeedsApproval(missing - len(lapsed), tuple(discounted))


def _why_discounted(verdict: Verdict, facts: PullFacts, rules: Rules) -> b.Discounted.Why | None:
    who = verdict.review.who
    if not rules.trust.is_person(who):
        return b.Discounted.Why.BOT
    if who in facts.pull.authors:
        return b.Discounted.Why.AUTHOR
    if not _is_writer(who, facts, rules.trust):
        return b.Discounted.Why.NO_ACCESS
    if verdict.review.base != rules.base.name:
        return b.Discounted.Why.OTHER_BASE
    return None


def _checks(facts: PullFacts, trust: Trust) -> Iterator[b.Blocker]:
    if not facts.checks:
        yield b.NoChecks()
    elif facts.checks == facts.checks_that(CheckState.SKIPPED):
        yield b.OnlySkippedChecks()
    for check in facts.checks:
        if check.author == trust.me:
            yield b.OwnCheck(check.name)
        elif check.state is CheckState.FAILED:
            yield b.RedCheck(check.name, check.url)
        elif check.state is CheckState.PENDING:
            yield b.PendingCheck(check.name)
        elif check.state is CheckState.CANCELLED:
            yield b.CancelledCheck(check.name)


def _expected_checks(facts: PullFacts, rules: Rules, now: datetime) -> Iterator[b.Blocker]:
    names = {check.name for check in facts.checks}
    required = dict.fromkeys((*rules.required_checks, *rules.base.required_checks))
    for pattern in required:
        if pattern not in names and not any(fnmatchcase(name, pattern) for name in names):
            yield b.MissingCheck(pattern)
    reported = {check.name for check in facts.checks if check.state is not CheckState.SKIPPED}
    for name in sorted(rules.to_repeat - reported) if facts.checks else ():
        yield b.NotRepeated(name)
    until = facts.head_since + CUSTOMARY_WAIT
    if facts.checks and now < until:
        for name in sorted(rules.customary_checks - names - required.keys() - rules.to_repeat):
            yield b.MissingCheck(name, until)
