"""What the queue makes of its events."""

from datetime import datetime

from policies import writes as w
from policies.chat.talk import Heard
from policies.events import Event, HandedOver, Said, SessionEnded, WriteEnded
from policies.holds import Hold, Reason
from policies.jobs.decision import Decision
from policies.landing import aftermath, batches
from policies.landing.state import Batch, Queue
from policies.notices import CannotRevert, RevertOpened
from policies.retry import Retry
from policies.routing import adoption_job
from policies.sessions import Failed


def absorb(queue: Queue, event: Event, now: datetime) -> Decision[Queue]:
    match event:
        case Said(message):
            return aftermath.revert(queue, message)
        case SessionEnded(session, ending, kept):
            for batch in queue.batches:
                if batch.prechecks and session == batches.session(batch):
                    return batches.prechecked(queue, batch, ending, kept, now)
        case WriteEnded(w.Land() as land, receipt):
            return _landed(queue, land, receipt, now)
        case WriteEnded(w.Revert(asked=asked), w.Done(pull, url)):
            return Decision(
                queue.but(reverts=queue.reverts | {pull}),
                (w.Comment(asked.thread, RevertOpened(pull, url)),),
                tells=((adoption_job(pull), HandedOver(pull, asked.author, now)),),
            )
        case WriteEnded(w.Revert(asked=asked), w.Rejected(reason)):
            return Decision(queue, (w.Comment(asked.thread, CannotRevert(reason)),))
        case WriteEnded(w.MarkMerged(pull), w.Rejected(reason)):
            return Decision(aftermath.mark_refused(queue, pull, reason, now))
        case WriteEnded(write, receipt):
            for batch in queue.batches:
                if not batch.retired and _concerns(write, batch):
                    return Decision(_prepared(queue, batch, write, receipt, now))
        case HandedOver() | Heard():
            pass
    return Decision(queue)


def _landed(queue: Queue, land: w.Land, receipt: w.Receipt, now: datetime) -> Decision[Queue]:
    match receipt:
        case w.Landed(commits):
            return aftermath.landed(queue, land, commits, now)
        case w.Mismatch(commit):
            hold = Hold(Reason.UNTESTED_BASE, now, subject=commit, detail=land.members[0].pull)
            return Decision(queue.with_trouble(hold))
        case w.Rejected(reason) if land.by_push:
            return Decision(queue.but(refusal=Retry.after(queue.refusal, reason, now)))
        case w.Rejected(reason):
            return Decision(_refused(queue, land.members[0].pull, reason, now))
        case Failed() if land.run:
            return Decision(queue.dropping(land.run))
        case _:
            return Decision(queue)


def _concerns(write: w.Write, batch: Batch) -> bool:
    match write:
        case w.BuildBatch(name):
            return name == batches.workspace(batch)
        case w.OpenPull(branch):
            return branch == batch.branch
        case w.SetRef(ref):
            return ref == f"refs/heads/{batch.branch}"
        case w.UpdateBranch(pull):
            return batch.own and batch.ids == (pull,)
        case _:
            return False


def _prepared(
    queue: Queue, batch: Batch, write: w.Write, receipt: w.Receipt, now: datetime
) -> Queue:
    match write, receipt:
        case w.BuildBatch(), w.Done(commit):
            return queue.with_batch(batch.but(commit=commit))
        case w.BuildBatch(), w.Clashed(pairs):
            for pull, other in pairs:
                if record := queue.by_pull.get(pull):
                    queue = queue.with_record(record.but(apart=record.apart | {other}))
            return queue.dropping(batch.run)
        case w.OpenPull(), w.Done(pull, url):
            return queue.with_batch(batch.but(pull=pull, url=url, started=now)).but(refusal=None)
        case w.UpdateBranch(pull), w.Rejected(reason):
            return _refused(queue, pull, reason, now).dropping(batch.run)
        case _, w.Rejected(reason) if any(r.number == batch.run for r in queue.ledger.running):
            return queue.but(refusal=Retry.after(queue.refusal, reason, now)).dropping(batch.run)
        case _:
            return queue


def _refused(queue: Queue, pull: str, reason: str, now: datetime) -> Queue:
    if (record := queue.by_pull.get(pull)) is None:
        return queue
    return queue.with_record(record.but(refusal=Retry.after(record.refusal, reason, now)))
