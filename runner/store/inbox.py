"""Events on their way to jobs. Each is entered once, and consumed with the step that saw it."""

import secrets
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from hashlib import sha256

from sqlmodel import Session, col, select

from policies.events import Event, Said
from policies.threads import Message
from runner.store.tables import InboxRow

Route = Callable[[Message, bool, bool], Iterable[tuple[str, bool]]]
"""From a message, whether it is new and whether a job was summoned to it, to its recipients."""


def post(db: Session, job: str, event: Event) -> None:
    """An event of the worker's own, in the same transaction as what caused it."""
    db.add(InboxRow(job=job, source=secrets.token_hex(8), waiting=True, event=event))


def enter(db: Session, messages: Sequence[Message], route: Route) -> None:
    """Give each job the messages and edits that it has not had."""
    known: defaultdict[str, list[InboxRow]] = defaultdict(list)
    sources = col(InboxRow.source).in_([message.id for message in messages])
    for row in db.exec(select(InboxRow).where(sources).order_by(col(InboxRow.id))):
        known[row.source].append(row)
    for message in messages:
        rows = known[message.id]
        digest = sha256(ascii(message.content).encode()).hexdigest()[:24]
        is_new = not rows or rows[-1].digest != digest
        revision = rows[-1].revision + is_new if rows else 0
        entry = partial(InboxRow, source=message.id, revision=revision, digest=digest)
        if is_new:
            db.add(entry(job=""))
            for row in rows:  # Of earlier revisions, it only matters whether one was a summons.
                if not (row.waiting or row.summons):
                    db.delete(row)
        had = {row.job for row in rows if row.revision == revision}
        message = message.but(revision=revision)
        for job, summons in route(message, is_new, any(row.summons for row in rows)):
            if job not in had:
                event = Said(message, summons)
                db.add(entry(job=job, summons=summons, waiting=True, event=event))


def waiting(db: Session) -> dict[str, list[InboxRow]]:
    events: dict[str, list[InboxRow]] = {}
    for row in db.exec(select(InboxRow).where(InboxRow.waiting).order_by(col(InboxRow.id))):
        events.setdefault(row.job, []).append(row)
    return events


def consume(db: Session, rows: Iterable[InboxRow]) -> None:
    for row in rows:
        row = db.merge(row)
        if row.digest:  # The service will show it again, so its trace stays.
            row.waiting, row.event = False, None
        else:
            db.delete(row)
