"""Events become state: the first part of every branch owner's step."""

from collections.abc import Iterable
from datetime import datetime

from policies.chat.talk import Heard
from policies.events import Event, HandedOver, Said, SessionEnded, WriteEnded
from policies.jobs.work import Publishing, Reviewing, Work, Working
from policies.notices import CannotClose, NeedsAgreement
from policies.retry import Retry
from policies.sessions import AnswerMention, Finished
from policies.threads import Message
from policies.writes import (
    CloseCard,
    Comment,
    Done,
    Move,
    Obsolete,
    OpenPull,
    Push,
    React,
    Rejected,
    Replay,
    UpdateBranch,
    Write,
)


def absorb(work: Work, events: Iterable[Event], now: datetime) -> tuple[Work, tuple[Write, ...]]:
    """The state after these events, and the writes that acknowledge them."""
    writes: list[Write] = []
    for event in events:
        match event:
            case Said(message, summons):
                work = owe(work, message).but(heard_at=now)
                if summons:
                    work = work.but(summons=work.summons | {message.id})
                    writes.append(React(message))
            case SessionEnded():
                work = _session_ended(work, event)
            case WriteEnded(CloseCard(), Rejected(reason)):
                writes.append(Comment(work.home, CannotClose(reason)))
            case HandedOver() | Heard():
                pass
            case WriteEnded():
                work = _write_ended(work, event, now)
    return work, tuple(writes)


def owe(work: Work, message: Message) -> Work:
    """A new revision takes the place of one that is still owed."""
    return work.but(owed=(*(m for m in work.owed if m.id != message.id), message))


def _session_ended(work: Work, event: SessionEnded) -> Work:
    if isinstance(phase := work.phase, Reviewing):
        lanes = (
            run.but(ending=event.ending) if work.lane_session(run) == event.session else run
            for run in phase.lanes
        )
        return work.but(phase=phase.but(lanes=tuple(lanes)))
    if not isinstance(work.phase, Working) or event.session != work.session:
        return work
    work = work.but(
        phase=work.phase.but(ending=event.ending),
        kept=work.kept if work.phase.task == AnswerMention(may_write=False) else event.kept,
        model=event.model if event.kept != work.kept and event.model else work.model,
        screenshots=tuple(dict.fromkeys(work.screenshots + event.screenshots)),
    )
    if not isinstance(event.ending, Finished):
        return work
    heard = {m.id: m for m in work.owed if m.key in event.heard}
    return work.but(
        owed=tuple(m for m in work.owed if m.id not in heard),
        answering=tuple(({m.id: m for m in work.answering} | heard).values()),
    )


def _write_ended(work: Work, event: WriteEnded, now: datetime) -> Work:
    phase = work.phase
    match event.write, event.receipt:
        case Push(kept=kept), Done() if isinstance(phase, Publishing):
            return work.but(kept=None, agreed="", on_forge=True, phase=phase.but(pushed=kept))
        case OpenPull(), Done(ref, url) if isinstance(phase, Publishing):
            return work.but(pull=ref, pull_url=url, phase=phase.but(opened=True))
        case Push() | OpenPull(), receipt if isinstance(phase, Publishing):
            return work.but(phase=phase.but(snag=receipt))
        case Comment(notice=NeedsAgreement()), Done(at=at) if work.question:
            return work.but(question=work.question.but(asked_at=at))
        case Replay(), receipt if not isinstance(receipt, Obsolete):
            # Even a replay that failed ends the stack: conflict repair takes over.
            return work.but(stack=None)
        case Move() | UpdateBranch(), Rejected(reason):
            return work.but(refusal=Retry.after(work.refusal, reason, now))
        case Move() | UpdateBranch(), _:
            return work.but(refusal=None)
        case _:
            return work
