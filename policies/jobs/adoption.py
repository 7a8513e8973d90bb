"""The job of a pull request that a person handed over. It cannot merge: only the queue does."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from policies import blockers as b
from policies import gate
from policies.branches import BRANCHES
from policies.events import Event, Said
from policies.holds import Scope
from policies.jobs import handover, questions, rounds, stages
from policies.jobs.decision import Decision
from policies.jobs.listening import absorb
from policies.jobs.stages import AdoptionFacts
from policies.jobs.work import Resting, Work
from policies.notices import LabelIgnored, Status, Superseded
from policies.pulls import Label, Labelling, PullFacts, PullState
from policies.review.adoption import PUBLISHED, Adoption, Stage
from policies.threads import Form, Message, Thread
from policies.trust import Trust
from policies.writes import (
    Approve,
    ClosePull,
    Comment,
    DeleteBranch,
    React,
    SetLabel,
    Sticky,
    Write,
)

KEPT_FOR = timedelta(days=7)
_APPROVAL = re.compile(r"\s*(approve|proceed|/approve)[.!]?\s*", re.IGNORECASE)


def step(
    work: Work, facts: AdoptionFacts, events: Sequence[Event], now: datetime
) -> Decision[Work]:
    # People talk among themselves on their pull requests. Only replies are for the agent.
    said = [event for event in events if isinstance(event, Said)]
    replies = [event for event in said if work.question and not event.summons]
    work, _ = absorb(work, [*replies, *(e for e in events if not isinstance(e, Said))], now)
    work = stages.absorb(work, events)
    pull = facts.pull
    if pull and pull.pull.id != work.pull:  # Its follow-up was just opened, and is not yet read.
        status = Sticky(work.home, "status", Superseded(work.pull or ""))
        return work.then(Resting(), status, SetLabel(work.home.id, None, pull.pull.labels))
    if pull is None or facts.pull_state is not PullState.OPEN:
        return _let_go(work, facts)
    if facts.landed or pull.pull.branch.startswith(f"{BRANCHES}batch-"):
        return work.wait()
    writes: tuple[Write, ...] = tuple(React(event.message) for event in said if event.summons)
    work, request = handover.requests(work, pull.pull, facts.trust, events)
    if request:
        decision = _on_request(work, facts, request)
        work, writes = decision.state, writes + decision.writes
    if work.adoption is None:
        return Decision(work, writes, asleep=True)
    approvals = [e.message for e in said if _approves(e.message, work.adoption, pull, facts.trust)]
    if _is_agreed(work.adoption, pull, facts, replied=bool(approvals)):
        return stages.push_agreed(work, work.adoption, pull.pull)
    if approvals and work.adoption.stage in (Stage.APPROVAL, Stage.READY):
        named = work.adoption.named
        writes += tuple(Approve(m.id, pull.pull.id, m.author, named, "comment") for m in approvals)
    return rounds.with_session(
        _keeping(_decide(work, work.adoption, facts, pull, now), now), writes
    )


def _on_request(work: Work, facts: AdoptionFacts, request: Labelling) -> Decision[Work]:
    thread = work.pull_thread or work.home
    if not facts.trust.obeys(request.by):
        return Decision(
            work, () if request.removed else (Comment(thread, LabelIgnored(request.by)),)
        )
    if request.removed:
        writes = (Sticky(thread, "status", Status(withdrawn=True)), work.discard)
        return Decision(_fresh(work), writes if work.adoption else ())
    # By the label a trusted person hands over the text, whoever wrote it.
    work = work.but(description=facts.description, branch=f"{BRANCHES}{work.name}")
    reviewed = request.label == Label.NEEDS_REVIEW
    return Decision(handover.take_on(work, request.by, request.head, reviewed))


def _decide(
    work: Work, adoption: Adoption, facts: AdoptionFacts, pull: PullFacts, now: datetime
) -> Decision[Work]:
    head = pull.pull.head
    if pull.pull.base != facts.rules.base.name:
        return work.wait()  # All that follows is measured against the base.
    if adoption.is_overtaken(pull):
        approved = not adoption.reviewed and gate.is_approved(pull, facts.rules)
        if not handover.vouched_for(pull, facts.trust, approved):
            return work.wait()  # The label was for another commit.
        work = handover.take_on(work, adoption.by, head, adoption.reviewed)
    elif head != adoption.head:
        work = work.but(adoption=adoption.standing_on(head), phase=Resting(), kept=None)
    elif work.question and isinstance(work.phase, Resting):
        if agreed := questions.agreement(work, facts.trust):
            return agreed
        if not work.requests:
            return work.wait()
        heard = adoption.stage in (Stage.FIX, *PUBLISHED)
        work = questions.released(work).but(passes=0, kept=None, owed=work.owed if heard else ())
    elif facts.paused(Scope.EVERYTHING) and isinstance(work.phase, Resting):
        return work.wait()
    return stages.advance(work, facts, pull, now)


def _approves(message: Message, adoption: Adoption, pull: PullFacts, trust: Trust) -> bool:
    return (
        trust.may_consent(message, adoption.asked_at)
        and message.author not in pull.pull.authors
        and message.form is Form.COMMENT
        and _APPROVAL.fullmatch(message.text) is not None
    )


def _is_agreed(adoption: Adoption, pull: PullFacts, facts: AdoptionFacts, replied: bool) -> bool:
    """A follow-up would shed a request for changes, so none may stand."""
    if adoption.stage is not Stage.AGREEMENT or adoption.is_overtaken(pull):
        return False
    asked = adoption.asked_at
    since = pull.but(verdicts=tuple(v for v in pull.verdicts if asked and v.review.at > asked))
    return (replied or gate.is_approved(since, facts.rules)) and not any(
        gate.objections(pull, facts.trust)
    )


def _keeping(decision: Decision[Work], now: datetime) -> Decision[Work]:
    """After a hard failure, what the agent saw can be opened for a while."""
    work, adoption = decision.state, decision.state.adoption
    if adoption is None or not work.question:
        return replace(
            decision, state=work.but(adoption=adoption and adoption.but(kept_until=None))
        )
    if adoption.kept_until is None:
        adoption = adoption.but(kept_until=now + KEPT_FOR)
        work = work.but(adoption=adoption, kept=work.kept or stages.kept(adoption))
    if adoption.kept_until and now < adoption.kept_until:
        return replace(decision, state=work, wake=adoption.kept_until)
    if work.kept is None:
        return decision
    stage = Stage.PREFLIGHT if adoption.reviewed else Stage.READY
    adoption = adoption.standing_on(adoption.head).but(stage=stage, since=None)
    question = work.question.but(withheld=None) if work.question else None
    return Decision(work.but(adoption=adoption, kept=None, question=question), (work.discard,))


def _let_go(work: Work, facts: AdoptionFacts) -> Decision[Work]:
    """It was merged or closed. A person's branch is theirs to delete."""
    if work.adoption is None:
        return Decision(work, asleep=True)
    writes: list[Write] = [work.discard]
    if facts.pull:
        pull, merged = facts.pull.pull, facts.pull_state is PullState.MERGED
        writes.append(SetLabel(pull.id, None, pull.labels))
        if not facts.landed:
            status = Status((b.NotOpen(),), merged=merged)
            writes.append(Sticky(Thread("pull", pull.id), "status", status))
        if merged and pull.branch.startswith(BRANCHES) and not pull.fork:
            writes.append(DeleteBranch(pull.branch, pull.head))
        if merged and pull.id != work.home.id:
            writes += [
                Comment(work.home, Superseded(pull.id, merged=True)),
                ClosePull(work.home.id),
            ]
    return Decision(_fresh(work).but(pull=work.home.id), tuple(writes))


def _fresh(work: Work) -> Work:
    return Work(
        work.home, work.name, sessions=work.sessions, pull=work.pull, labellings=work.labellings
    )
