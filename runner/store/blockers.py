"""What waits, and since when."""

from collections.abc import Mapping
from datetime import datetime

from sqlmodel import Session, col, select

from policies.blockers import Blocker, InQueue, NeedsApproval, OnHold, UnderReview
from policies.overview import Wait, thread_named
from policies.threads import Thread
from runner.store.reading import WAITED
from runner.store.tables import BlockerRow, HistoryRow

OUTBOX = "outbox "
"""Followed by a lane, the owner of the blockers of a write that keeps failing."""


def declare(
    db: Session, owner: str, blockers: Mapping[Thread, tuple[Blocker, ...]], now: datetime
) -> list[BlockerRow]:
    """These are the owner's blockers now. One that stays keeps its date. Returns the news."""
    new = {
        _identity(str(thread), each): BlockerRow(
            owner=owner, subject=str(thread), blocker=each, since=now
        )
        for thread, all in blockers.items()
        for each in all
    }
    changed = []
    for row in db.exec(select(BlockerRow).where(BlockerRow.owner == owner)).all():
        if (same := new.pop(_identity(row.subject, row.blocker), None)) is None:
            db.delete(row)
            detail = f"{row.subject} {type(row.blocker).__name__} {row.since.isoformat()}"
            db.add(HistoryRow(at=now, job=owner, what=WAITED, detail=detail))
        elif same.blocker != row.blocker:
            row.blocker = same.blocker
            changed.append(row)
    db.add_all(new.values())
    db.flush()  # Gives them their ids.
    return [*changed, *new.values()]


def _identity(subject: str, blocker: Blocker) -> tuple[str, object]:
    """Moving up in the queue, say, is still the same wait."""
    if isinstance(blocker, OnHold):
        return subject, blocker.hold.key
    progresses = isinstance(blocker, InQueue | UnderReview | NeedsApproval)
    return subject, type(blocker) if progresses else blocker


def lanes_stuck_since(db: Session, moment: datetime) -> set[str]:
    rows = db.exec(select(BlockerRow).where(col(BlockerRow.owner).startswith(OUTBOX)))
    return {row.owner.removeprefix(OUTBOX) for row in rows if row.since <= moment}


def stands(db: Session, row: BlockerRow) -> bool:
    current = db.get(BlockerRow, row.id)
    return current is not None and current.blocker == row.blocker


def since(db: Session, subject: Thread) -> dict[Blocker, datetime]:
    rows = db.exec(select(BlockerRow).where(BlockerRow.subject == str(subject)))
    return {row.blocker: row.since for row in rows}


def waits(db: Session) -> list[Wait]:
    rows = db.exec(select(BlockerRow).order_by(col(BlockerRow.id)))
    return [Wait(thread_named(row.subject), row.blocker, row.since) for row in rows]
