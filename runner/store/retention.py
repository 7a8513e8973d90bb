"""What goes by age. All else goes when its work ends, or stays as the record."""

import shutil
from datetime import datetime

from sqlmodel import Session, col, delete, literal, select

from policies.holds import Reason
from runner.folders import Folders
from runner.store import seen, sessions
from runner.store.database import Store
from runner.store.holds import Holds
from runner.store.reading import MERGED
from runner.store.tables import ApprovalRow, HistoryRow, OutboxRow, SeenRow, Status

KEPT_FOR = seen.WRITER_MEMORY
"""No less, since old reviews show who may approve."""

_ONE_FOR_EACH_SUBJECT = (Reason.REFUSED_WRITE, Reason.REFUSED_HOST)


def expire(store: Store, holds: Holds, folders: Folders, now: datetime) -> None:
    before = now - KEPT_FOR
    with store.transaction() as db:
        _forget_views(db, before)
        _forget_merged_pulls(db, before)
        idle = [each for each in folders.workspace("").glob("*") if _is_idle(db, each.name, before)]
    for folder in idle:  # Unpushed commits are in the mirror, and the thread is on the board.
        shutil.rmtree(folder, ignore_errors=True)
    for hold in holds.all():
        if hold.reason in _ONE_FOR_EACH_SUBJECT and not hold.in_force(now):
            holds.lift(hold.reason, subject=hold.subject)


def _forget_views(db: Session, before: datetime) -> None:
    """One that is still wanted is sent again, which changes nothing."""
    ended, old = col(OutboxRow.status) == Status.ENDED, col(OutboxRow.sent_at) < before
    db.exec(delete(OutboxRow).where(ended, old))


def _forget_merged_pulls(db: Session, before: datetime) -> None:
    """One that was only closed can be reopened, and its reviews must then stand as they did."""
    merged = col(HistoryRow.what) == MERGED, col(HistoryRow.at) < before
    pulls = select(HistoryRow.detail).where(*merged)
    old = col(ApprovalRow.at) < before
    db.exec(delete(ApprovalRow).where(col(ApprovalRow.pull).in_(pulls), old))
    for prefix in (seen.HEAD, seen.PUSHES):
        keys = select(literal(prefix).concat(HistoryRow.detail)).where(*merged)
        db.exec(delete(SeenRow).where(col(SeenRow.key).in_(keys)))


def _is_idle(db: Session, workspace: str, before: datetime) -> bool:
    last = sessions.last_ended(db, workspace)
    in_use = any(row.workspace == workspace for row in sessions.unended(db))
    return bool(last and last.ended_at and last.ended_at < before and not in_use)
