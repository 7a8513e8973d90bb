"""Which pull requests are offered in a chat, what each message shows, and what a tap does."""

from collections.abc import Iterator
from datetime import datetime

from policies import blockers as b
from policies.chat.bulletins import Effect, Fate, Offer
from policies.chat.state import ChatFacts, Posted, Proposal, named
from policies.chat.talk import Choice
from policies.holds import Scope
from policies.pulls import CheckState, PullFacts, Review
from policies.threads import Thread

LONGEST_SUMMARY = 1200
MOST_PICTURES = 4
_NOT_FOR_PEOPLE = (
    b.UnderReview
    | b.AgentAtWork
    | b.WaitsForSlot
    | b.Conflicts
    | b.RedCheck
    | b.Ejected
    | b.AwaitsAnswer
    | b.NeedsInfo
    | b.NeedsFollowUp
    | b.Draft
    | b.WrongBase
    | b.NothingToMerge
    | b.CardClosed
    | b.CardElsewhere
    | b.Unreachable
)
_TOLD_OTHERWISE = b.InQueue | b.ChangesRequested | b.ChangedSinceApproval


def follow(posts: tuple[Posted, ...], facts: ChatFacts) -> tuple[Posted, ...]:
    return tuple(_following(post, facts) for post in posts)


def offer_new(posts: tuple[Posted, ...], facts: ChatFacts, now: datetime) -> Iterator[Posted]:
    """A different change gets a message of its own. No edit may swap it under someone's thumb."""
    known = {post.offer.pull: post for post in posts}
    for id, proposal in facts.proposals.items():
        earlier = known.get(id)
        if (earlier and earlier.offer.fate is Fate.OPEN) or not _is_ready(proposal):
            continue
        git, pictured = proposal.facts, earlier.pictured if earlier else frozenset()
        summary = (earlier and proposal.latest) or proposal.summary
        if len(summary) > LONGEST_SUMMARY:
            summary = summary[:LONGEST_SUMMARY] + "…"
        offer = Offer(id, git.pull.url, git.pull.head, git.size, summary, again=bool(earlier))
        pictures = tuple(name for name in proposal.pictures if name not in pictured)
        post = Posted(named(facts.chat, id, offer.commit, now), offer, proposal.job)
        post = post.but(pictures=pictures[-MOST_PICTURES:], pictured=pictured.union(pictures))
        yield _following(post.but(older=frozenset(each.id for each in git.pull.reviews)), facts)


def judge(post: Posted, who: str, choice: Choice, facts: ChatFacts) -> Effect | None:
    """Why this tap does nothing, if so."""
    proposal = facts.proposals.get(post.offer.pull)
    last = _standing(post, proposal.facts if proposal else None).get(who)
    if choice is Choice.DENY:
        again = last and not last.approves and last.via and last.commit == post.offer.commit
        return Effect.REPEATED if again else None
    if proposal is None:
        return Effect.UNREAD
    objection = last if last and not last.approves else None
    if who in proposal.facts.pull.authors and not (objection and objection.via):
        return Effect.AUTHOR
    if last and last.approves and (last.urgent or choice is Choice.QUEUE):
        return Effect.REPEATED
    # A tap carries no time, and may have been under way since before an objection elsewhere.
    if objection and objection.via != facts.chat and objection.id not in post.older:
        return Effect.OBJECTED
    return None


def _is_ready(proposal: Proposal) -> bool:
    reasons, pull = proposal.reasons or (), proposal.facts.pull
    latest = {review.who: review for review in pull.reviews}.values()
    authors_turn = any(
        not each.approves and each.dismissed_by is None and each.commit == pull.head
        for each in latest
    )
    unfinished = any(
        isinstance(each, _NOT_FOR_PEOPLE)
        or (isinstance(each, b.OnHold) and each.hold.scope is Scope.SESSIONS)
        for each in reasons
    )
    wanted = any(each.on is b.Party.REVIEWER for each in reasons)
    return wanted and not (unfinished or authors_turn)


def _following(post: Posted, facts: ChatFacts) -> Posted:
    offer = post.offer
    if offer.pull in facts.merged:
        return post.but(offer=offer.but(fate=Fate.MERGED))
    if offer.pull in facts.unread:
        return post
    if (proposal := facts.proposals.get(offer.pull)) is None:
        return post.but(offer=offer.but(fate=Fate.GONE))
    git = proposal.facts
    if offer.fate is not Fate.OPEN or not _is_same_change(offer.commit, git):
        return post.but(offer=offer.but(fate=Fate.CHANGED, approvers=(), objectors=()))
    recorded = {review.id for review in git.pull.reviews}
    post = post.but(given=tuple(each for each in post.given if each.source not in recorded))
    standing = _standing(post, git).values()
    approvals = [each for each in standing if each.approves and facts.trust.is_maintainer(each.who)]
    approvals = [each for each in approvals if each.who not in git.pull.authors]
    objections = (each for each in standing if not each.approves and facts.trust.obeys(each.who))
    thread = Thread("pull", offer.pull)
    freed = (a.unblocks for a in facts.actions if a.subject and a.subject.thread == thread)
    offer = offer.but(
        title=git.pull.title,
        ci=_ci(git),
        preview=proposal.preview or offer.preview,
        unblocks=next(freed, offer.unblocks),
        approvers=tuple(each.who for each in approvals),
        objectors=tuple(each.who for each in objections),
        urgent=any(each.urgent for each in approvals),
    )
    if proposal.reasons is not None:
        queued = any(isinstance(each, b.InQueue) for each in proposal.reasons)
        unreviewed = any(each.on is b.Party.REVIEWER for each in proposal.reasons)
        counted = bool(approvals and not post.given)
        worth = tuple(each for each in proposal.reasons if _is_worth_telling(each, counted))
        offer = offer.but(
            queued=queued, protected=facts.protected and unreviewed, reasons=worth[:3]
        )
    return post.but(offer=offer)


def _is_same_change(commit: str, git: PullFacts) -> bool:
    """A repair that approvals carry across leaves it the same, so that it can still be denied."""
    carried = (each.review.commit for each in git.verdicts if each.difference is None)
    return commit in {git.pull.head, *git.updates, *carried}


def _standing(post: Posted, git: PullFacts | None) -> dict[str, Review]:
    """Each person's last word, if it is still in force."""
    latest = {each.review.who: each for each in git.verdicts} if git else {}
    base = git.pull.base if git else ""
    standing = {
        who: each.review
        for who, each in latest.items()
        if each.review.dismissed_by is None
        if not each.review.approves or (each.difference, each.review.base) == (None, base)
    }
    for tap in post.given:
        assert tap.at is not None
        review = Review(tap.source, tap.who, not tap.denies, tap.commit, "", tap.at)
        standing[tap.who] = review.but(via=tap.via, urgent=tap.urgent)
    return standing


def _ci(git: PullFacts) -> CheckState | None:
    worst_first = (CheckState.FAILED, CheckState.CANCELLED, CheckState.PENDING, CheckState.PASSED)
    return next((state for state in worst_first if git.checks_that(state)), None)


def _is_worth_telling(reason: b.Blocker, approved: bool) -> bool:
    """A chat rations edits, so places in the queue and single checks are left out."""
    if isinstance(reason, b.NeedsApproval):
        return approved or reason.missing > 1 or bool(reason.discounted)
    return reason.on is not b.Party.CI and not isinstance(reason, _TOLD_OTHERWISE)
