"""Sessions, from wanted to ended."""

from collections.abc import Iterable

from sqlmodel import Session, col, select

from policies.sessions import SessionSpec
from runner.store.tables import SessionRow, Start


def declare(db: Session, job: str, specs: Iterable[SessionSpec]) -> None:
    """These are the sessions that the job wants now, and no others."""
    wanted = {spec.id: spec for spec in specs}
    for row in db.exec(select(SessionRow).where(SessionRow.open, SessionRow.job == job)):
        row.wanted = row.wanted and row.id in wanted
        row.spec = wanted.pop(row.id, row.spec)
    for spec in wanted.values():
        db.add(SessionRow(id=spec.id, job=job, workspace=spec.workspace, spec=spec))


def unended(db: Session) -> list[SessionRow]:
    return list(db.exec(select(SessionRow).where(SessionRow.open).order_by(col(SessionRow.number))))


def last_ended(db: Session, workspace: str) -> SessionRow | None:
    query = select(SessionRow).where(SessionRow.workspace == workspace, ~col(SessionRow.open))
    return db.exec(query.order_by(col(SessionRow.number).desc()).limit(1)).first()


def stranded(db: Session, workspace: str) -> Start | None:
    last = last_ended(db, workspace)
    return last.stranded if last else None
