"""An adoption, stage by stage: preflight, rebase, review, fix, push, CI, approval."""

from collections.abc import Iterable
from dataclasses import KW_ONLY
from datetime import datetime

from policies import blockers as b
from policies import gate
from policies import notices as n
from policies import writes as w
from policies.cards import Column
from policies.events import Event, WriteEnded
from policies.holds import Reason
from policies.incidents import explains
from policies.jobs import lanes, rounds, upkeep
from policies.jobs.decision import Decision
from policies.jobs.work import (
    Leaving,
    Preparing,
    Publishing,
    Question,
    Queued,
    Resting,
    Reviewing,
    Situation,
    Work,
    Working,
)
from policies.pulls import CheckState, Label, PullFacts, PullRequest
from policies.result import Outcome
from policies.review.adoption import PASSES, PUBLISHED, Adoption, Stage
from policies.review.results import Lane, Preflight
from policies.review.scorecard import Scorecard
from policies.sessions import (
    CheckDescription,
    Failed,
    Finished,
    FixChecks,
    FixFindings,
    Kept,
    ResolveConflicts,
    ReviewChange,
    Task,
)
from policies.threads import WHOLE_CHANGE, Message, Thread


class AdoptionFacts(Situation):
    _: KW_ONLY
    rules: gate.Rules
    description: Message | None = None
    lands_batches: bool = False
    """If so, the queue can land it without writing to its branch."""
    live_url: str = ""


def absorb(work: Work, events: Iterable[Event]) -> Work:
    for event in events:
        if isinstance(event, WriteEnded) and work.adoption:
            work = _write_ended(work, work.adoption, event)
    return work


def advance(work: Work, facts: AdoptionFacts, pull: PullFacts, now: datetime) -> Decision[Work]:
    adoption = work.adoption
    assert adoption is not None
    match work.phase:
        case Working(ending=Finished(Preflight() as preflight)):
            return _after_preflight(work, adoption, preflight, facts, pull)
        case Working() as phase:
            return rounds.working(work, phase, facts)
        case Publishing() as phase:
            return _after_session(work, adoption, phase)
        case Reviewing() as phase:
            card = lanes.attend(work, phase, facts)
            return card if isinstance(card, Decision) else _after_review(work, adoption, card)
        case Preparing(Failed() as failure):
            return work.ask(n.Stuck(failure), work.awaiting_news())
        case Preparing(w.Rejected(reason)):
            return work.ask(n.CannotPublish(reason))
        case Leaving():
            return work.then(Resting())
        case _:
            pass
    decision = _next(work, adoption, facts, pull, now)
    if not isinstance(queued := decision.state.phase, Queued):
        return decision
    if not (facts.turn or isinstance(work.phase, Preparing)):  # One slot serves the whole run.
        return rounds.queued(decision.state, facts)
    if isinstance(queued.task, ReviewChange):
        return lanes.begin(decision.state, facts, adoption.commit, adoption.since)
    return rounds.run(decision.state, queued.task)


def push_agreed(work: Work, adoption: Adoption, pull: PullRequest) -> Decision[Work]:
    """A branch here runs with this repository's CI secrets, so a maintainer has agreed to it."""
    adoption = adoption.but(authors=adoption.authors | pull.authors, stage=Stage.PUSH)
    work = work.but(adoption=adoption, question=None, owed=())
    if pull.id != work.home.id:
        return work.then(Preparing(), w.Replace(pull.branch, kept(adoption), adoption.head))
    branch = f"{work.branch}-{adoption.named[:7]}"
    push = w.Replace(branch, kept(adoption), expected=None)
    return work.then(Preparing(), push, w.OpenPull(branch, pull.title, n.FollowUp(pull.id)))


def kept(adoption: Adoption) -> Kept:
    return Kept(adoption.commit, adoption.head)


def _next(
    work: Work, adoption: Adoption, facts: AdoptionFacts, pull: PullFacts, now: datetime
) -> Decision[Work]:
    match adoption.stage:
        case Stage.DRIFTED | Stage.AGREEMENT:
            return work.wait()
        case Stage.PUSH:
            return _push(work, adoption, facts, pull.pull)
        case Stage.CI | Stage.APPROVAL | Stage.READY:
            decision = upkeep.upkeep(work, facts, now)
            if decision.writes or not isinstance(decision.state.phase, Resting):
                return decision
            return _ask_or_finalise(decision.state, adoption, facts, pull, now) or decision
        case _:
            return work.then(Queued(_task(adoption, pull)))


def _task(adoption: Adoption, pull: PullFacts) -> Task:
    match adoption.stage:
        case Stage.PREFLIGHT:
            return CheckDescription()
        case Stage.REBASE:
            return ResolveConflicts(pull.conflicts)
        case Stage.FIX:
            return FixFindings(adoption.scorecard.to_fix, adoption.snapshot)
        case _:
            return ReviewChange(Lane.REASONING)


def _after_preflight(
    work: Work, adoption: Adoption, preflight: Preflight, facts: Situation, pull: PullFacts
) -> Decision[Work]:
    if not preflight.matches_description:
        drifted = work.but(adoption=adoption.but(stage=Stage.DRIFTED))
        return drifted.then(Resting(), w.Comment(work.home, n.Drifted(preflight.message)))
    # CI is taken as it stands. Whatever is still pending is looked at after the push.
    excused = {each.job for each in pull.breakages if any(explains(h, each) for h in facts.holds)}
    snapshot = tuple(c for c in pull.checks_that(CheckState.FAILED) if c.job not in excused)
    adoption = adoption.but(summary=preflight.message, snapshot=snapshot)
    if pull.conflicts:
        return work.but(adoption=adoption.but(stage=Stage.REBASE)).then(Preparing())
    shared = pull.pull.fork is None and len(pull.pull.authors) > 1  # Others may build on it.
    rebase = (w.Rebase(work.name, adoption.head, pull.tip),) if pull.behind and not shared else ()
    return work.but(adoption=adoption.but(stage=Stage.REVIEW)).then(Preparing(), *rebase)


def _after_session(work: Work, adoption: Adoption, phase: Publishing) -> Decision[Work]:
    """Fixes go into the one fixup commit. What merges the base stays a commit of its own."""
    result, work = phase.result, work.but(answering=(), screenshots=())
    if result.outcome is Outcome.QUESTION:
        return work.ask(n.Asked(result, on_card=False))
    if work.kept and work.kept.guarded and work.kept.guarded.digest != work.agreed:
        question = Question(withheld=phase, digest=work.kept.guarded.digest)
        return work.ask(n.NeedsAgreement(work.kept.guarded.diff), question)
    if work.kept is None and adoption.stage is Stage.REBASE:
        return work.ask(n.StillConflicts(getattr(phase.task, "paths", ()), 1))
    if work.kept is None and adoption.stage in PUBLISHED:
        return work.then(Resting(), w.Comment(work.pull_thread or work.home, n.Answered(result)))
    merges = isinstance(phase.task, ResolveConflicts) or (
        isinstance(phase.task, FixChecks) and phase.task.on_base
    )
    adoption = adoption.but(
        stage=Stage.REVIEW if adoption.reviewed else Stage.PUSH,
        since=adoption.commit if adoption.stage in PUBLISHED and not merges else None,
        snapshot=adoption.snapshot if merges else (),
        fixes=(*adoption.fixes, result.title) if work.kept else adoption.fixes,
    )
    if work.kept is None:  # The agent stands by the code. The next pass will tell.
        return work.but(adoption=adoption).then(Preparing())
    amend = w.Amend(work.name, None if merges else adoption.floor, work.kept, adoption.fixes)
    return work.but(adoption=adoption, kept=None, agreed="").then(Preparing(), amend)


def _after_review(work: Work, adoption: Adoption, card: Scorecard) -> Decision[Work]:
    if adoption.since:  # A repair that fails its own review goes back to the full loop.
        stage = Stage.PUSH if card.passes else Stage.REVIEW
        return work.but(adoption=adoption.but(stage=stage, since=None)).then(Preparing())
    work, adoption = work.but(passes=work.passes + 1), adoption.but(scorecard=card)
    if card.passes and not (adoption.snapshot and work.passes < PASSES):
        return work.but(adoption=adoption.but(stage=Stage.PUSH)).then(Preparing())
    work = work.but(adoption=adoption.but(stage=Stage.FIX))
    return work.then(Preparing()) if work.passes < PASSES else work.ask(n.ReviewFailed(card))


def _push(
    work: Work, adoption: Adoption, facts: AdoptionFacts, pull: PullRequest
) -> Decision[Work]:
    unchanged = adoption.commit == adoption.head
    if unchanged or (not pull.is_writable and not adoption.fixes and facts.lands_batches):
        published = adoption.standing_on(adoption.head) if not unchanged else adoption
        return work.but(adoption=_published(published)).then(Resting())
    if pull.is_writable and pull.id == work.home.id:
        push = w.Replace(pull.branch, kept(adoption), adoption.head, pull.fork)
        return work.then(Preparing(), push)
    asking = adoption.but(stage=Stage.AGREEMENT, named=adoption.commit, asked_at=None)
    notice = n.AskFollowUp(adoption.commit, adoption.fixup, adoption.scorecard)
    return work.but(adoption=asking).then(
        Resting(), w.Comment(Thread("pull", pull.id), notice), w.RequestReview(pull.id, adoption.by)
    )


def _published(adoption: Adoption) -> Adoption:
    return adoption.but(stage=Stage.CI if adoption.reviewed else Stage.READY, head=adoption.commit)


def _ask_or_finalise(
    work: Work, adoption: Adoption, facts: AdoptionFacts, pull: PullFacts, now: datetime
) -> Decision[Work] | None:
    id, thread = pull.pull.id, Thread("pull", pull.pull.id)
    if adoption.stage is Stage.APPROVAL and gate.is_approved(pull, facts.rules):
        adopted = w.Comment(thread, n.Adopted(adoption.named, adoption.scorecard), WHOLE_CHANGE)
        label = w.SetLabel(id, Label.MERGE_READY, pull.pull.status_labels)
        ready = work.but(adoption=adoption.but(stage=Stage.READY))
        return ready.then(Leaving(Column.TESTING), label, adopted)
    based = {hold.subject for hold in facts.excuses if hold.reason is Reason.RED_BASE}
    on_base = tuple(c.name for c in pull.checks_that(CheckState.FAILED) if c.job in based)
    waits = gate.ci(pull.checks, pull.head_since, facts.rules, now)
    if adoption.stage is not Stage.CI or not all(
        isinstance(each, b.RedCheck) and each.name in on_base for each in waits
    ):
        return None
    packet = n.Packet(
        adoption.head,
        adoption.summary,
        adoption.scorecard,
        adoption.fixes,
        pull.checks,
        on_base,
        original=work.home.id if id != work.home.id else None,
    )
    asking = adoption.but(stage=Stage.APPROVAL, named=adoption.head, asked_at=None)
    return work.but(adoption=asking).then(
        Resting(), w.Comment(thread, packet), w.RequestReview(id, adoption.by)
    )


def _write_ended(work: Work, adoption: Adoption, event: WriteEnded) -> Work:
    match event.write, event.receipt:
        case w.Comment(notice=n.Packet() | n.AskFollowUp()), w.Done(at=at):
            adoption = adoption.but(asked_at=at)
        case w.Rebase(), w.Done(commit):
            adoption = adoption.but(commit=commit, floor=commit)
        case w.Amend(floor=floor), w.Amended(commit, diff):
            adoption = adoption.but(commit=commit, floor=floor or commit, fixup=diff)
        case w.Replace(expected=expected), w.Done() if expected:
            adoption = _published(adoption)
        case w.OpenPull(), w.Done(pull, url):
            return work.but(pull=pull, pull_url=url, adoption=_published(adoption))
        case w.Replace() | w.OpenPull() | w.Amend(), w.Rejected() | Failed() as snag:
            if work.phase == Preparing():
                return work.but(phase=Preparing(snag))
        case _:  # A rebase that fails leaves the commits as they were: they merge cleanly.
            pass
    return work.but(adoption=adoption)
