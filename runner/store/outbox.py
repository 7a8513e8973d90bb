"""Writes, from wanted to ended."""

import secrets
from collections.abc import Sequence
from datetime import datetime

from sqlmodel import Session, col, select

from policies.events import WriteEnded
from policies.writes import Done, Receipt, Rejected, SetLabel, View, Write
from runner.store import inbox
from runner.store.tables import OutboxRow, Status

_UNENDED = col(OutboxRow.status).in_([Status.PENDING, Status.SENT])


def add(db: Session, job: str, writes: Sequence[Write]) -> None:
    keys = [write.key for write in writes if isinstance(write, View)]
    known = select(OutboxRow).where(col(OutboxRow.key).in_(keys))
    views = {row.key: row for row in db.exec(known)} if keys else {}
    for write in writes:
        if not isinstance(write, View):
            db.add(OutboxRow(job=job, lane=job, key=secrets.token_hex(8), write=write))
        elif row := views.get(write.key):
            # A label is asked for only while it is wrong, so someone has changed it since.
            undone = isinstance(write, SetLabel) and row.receipt == Done()
            if row.write != write or (undone and row.status == Status.ENDED):
                row.job, row.write, row.status = job, write, Status.PENDING
        else:
            views[write.key] = OutboxRow(job=job, lane=write.key, key=write.key, write=write)
            db.add(views[write.key])


def busy_lanes(db: Session) -> set[str]:
    return set(db.exec(select(OutboxRow.lane).where(_UNENDED)))


def first(db: Session, lane: str) -> OutboxRow | None:
    query = select(OutboxRow).where(_UNENDED, OutboxRow.lane == lane).order_by(col(OutboxRow.id))
    return db.exec(query.limit(1)).first()


def take_next(db: Session, lane: str, now: datetime) -> tuple[OutboxRow, bool] | None:
    """Mark the lane's first write as sent. Also tells whether it may have been sent before."""
    if (row := first(db, lane)) is None:
        return None
    again = row.status == Status.SENT
    row.status, row.sent_at = Status.SENT, row.sent_at if again else now
    return row, again


def end(db: Session, sent: OutboxRow, receipt: Receipt) -> None:
    row = db.get_one(OutboxRow, sent.id)
    if row.write != sent.write:  # A newer view took its place meanwhile.
        return
    if isinstance(row.write, View):  # It stays, for the next one to be compared with.
        row.status, row.receipt = Status.ENDED, receipt
    else:  # Its key is random, so no later write can take this one's traces for its own.
        db.delete(row)
    if not isinstance(row.write, View) or isinstance(receipt, Rejected):
        inbox.post(db, row.job, WriteEnded(row.write, receipt))
