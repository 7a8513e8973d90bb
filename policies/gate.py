"""The merge gate: every reason why a pull request may not land. Missing data means wait."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from fnmatch import fnmatchcase

from policies import blockers as b
from policies.pulls import Base, Check, CheckState, PullFacts, PullState, Verdict
from policies.trust import Trust
from policies.value import Value

CUSTOMARY_WAIT = timedelta(minutes=15)


class Rules(Value):
    base: Base
    trust: Trust
    required_checks: tuple[str, ...] = ()
    approvals: int = 0
    """Asked for by the settings."""
    customary_checks: frozenset[str] = frozenset()
    """Those that reported on every recently merged pull request, or earlier on this one."""
    to_repeat: frozenset[str] = frozenset()
    """The checks or jobs that passed on the heads that the queue made this commit from."""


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
    yield from map(b.DependsOn, facts.pull.blocked_by)
    yield from objections(facts, rules.trust)
    yield from approvals(facts, rules)
    yield from ci(facts.checks, facts.head_since, rules, now)


def ci(
    checks: Sequence[Check], since: datetime, rules: Rules, now: datetime
) -> Iterator[b.Blocker]:
    """Why a commit that was pushed at `since` is not green."""
    yield from _checks(checks, rules.trust)
    yield from _expected_checks(checks, since, rules, now)


def is_approved(facts: PullFacts, rules: Rules) -> bool:
    return not any(approvals(facts, rules))


def is_on_tip(facts: PullFacts, rules: Rules) -> bool:
    """Whether the tree that CI tested is the tree that the base would have."""
    return facts.tip == rules.base.tip and not facts.behind


def _latest_verdicts(verdicts: Iterable[Verdict]) -> list[Verdict]:
    return list({verdict.review.who: verdict for verdict in verdicts}.values())


def _is_writer(who: str, facts: PullFacts, trust: Trust) -> bool:
    reviews = (verdict.review for verdict in facts.verdicts)
    return trust.is_named(who) or any(r.official for r in reviews if r.who == who)


def objections(facts: PullFacts, trust: Trust) -> Iterator[b.Blocker]:
    for review in (verdict.review for verdict in _latest_verdicts(facts.verdicts)):
        heeded = trust.obeys(review.who) or (review.official and trust.is_person(review.who))
        if heeded and not review.approves and review.dismissed_by is None:
            yield b.ChangesRequested(review.who)


def approvals(facts: PullFacts, rules: Rules) -> Iterator[b.Blocker]:
    """One from anywhere, and as many reviews on the forge itself as its protection asks for."""
    latest = _latest_verdicts(facts.verdicts)
    on_forge = _latest_verdicts(each for each in facts.verdicts if not each.review.via)
    protected = tuple(_lacking(on_forge, rules.base.approvals, facts, rules))
    for blocker in protected:
        elsewhere = isinstance(blocker, b.NeedsApproval) and latest != on_forge
        yield blocker.but(on_forge=True) if elsewhere else blocker
    if not protected:
        yield from _lacking(latest, max(1, rules.approvals), facts, rules)


def _lacking(
    verdicts: Iterable[Verdict], missing: int, facts: PullFacts, rules: Rules
) -> Iterator[b.Blocker]:
    discounted: list[b.Discounted] = []
    lapsed: list[b.Blocker] = []
    for verdict in verdicts:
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


def _checks(checks: Sequence[Check], trust: Trust) -> Iterator[b.Blocker]:
    if not checks:
        yield b.NoChecks()
    elif all(check.state is CheckState.SKIPPED for check in checks):
        yield b.OnlySkippedChecks()
    for check in checks:
        if check.author == trust.me:
            yield b.OwnCheck(check.name)
        elif check.state is CheckState.FAILED:
            yield b.RedCheck(check.name, check.url)
        elif check.state is CheckState.PENDING:
            yield b.PendingCheck(check.name)
        elif check.state is CheckState.CANCELLED:
            yield b.CancelledCheck(check.name)


def _expected_checks(
    checks: Sequence[Check], since: datetime, rules: Rules, now: datetime
) -> Iterator[b.Blocker]:
    names = {check.name for check in checks}
    required = dict.fromkeys((*rules.required_checks, *rules.base.required_checks))
    for pattern in required:
        if pattern not in names and not any(fnmatchcase(name, pattern) for name in names):
            yield b.MissingCheck(pattern)
    ran = (check for check in checks if check.state is not CheckState.SKIPPED)
    reported = {name for check in ran for name in (check.name, check.job)}
    for name in sorted(rules.to_repeat - reported) if checks else ():
        yield b.NotRepeated(name)
    until = since + CUSTOMARY_WAIT
    if checks and now < until:
        for name in sorted(rules.customary_checks - names - required.keys() - rules.to_repeat):
            yield b.MissingCheck(name, until)
