"""Sessions, from wanted to ended."""

from collections.abc import Iterable
from datetime import datetime

from sqlmodel import Session, col, func, select

from policies.result import Result
from policies.review.results import Findings, Preflight
from policies.sessions import AnyResult, Brief, Cause, Checkout, Failed, Finished, SessionSpec
from runner.store.tables import SessionRow, Start


def declare(db: Session, job: str, specs: Iterable[SessionSpec]) -> None:
    """These are the sessions that the job wants now, and no others."""
    wanted = {spec.id: spec for spec in specs}
    for row in db.exec(select(SessionRow).where(SessionRow.open, SessionRow.job == job)):
        row.wanted = row.wanted and row.id in wanted
        row.spec = wanted.pop(row.id, row.spec)
    for spec in wanted.values():
        db.add(SessionRow(id=spec.id, job=job, workspace=spec.workspace, spec=spec))


def slim(row: SessionRow) -> None:
    """Of one that has ended. Reports and budgets need none of what people or the agent wrote."""
    spec = row.spec
    row.spec = spec.but(
        checkout=Checkout(spec.checkout.branch), brief=Brief(spec.brief.task, (), None)
    )
    row.launch = row.launch and row.launch.but(briefed=frozenset())
    if isinstance(row.ending, Finished):
        row.ending = Finished(_without_text(row.ending.result))


def _without_text(result: AnyResult) -> AnyResult:
    match result:
        case Result():
            return Result(outcome=result.outcome, title="", message="")
        case Preflight():
            return Preflight(matches_description=result.matches_description)
        case Findings():
            return Findings(findings=())


def unended(db: Session) -> list[SessionRow]:
    return list(db.exec(select(SessionRow).where(SessionRow.open).order_by(col(SessionRow.number))))


def last_ended(db: Session, workspace: str) -> SessionRow | None:
    ended = col(SessionRow.open).is_not(True)  # With `=`, SQLite would walk all ended sessions.
    query = select(SessionRow).where(SessionRow.workspace == workspace, ended)
    return db.exec(query.order_by(col(SessionRow.number).desc()).limit(1)).first()


def stranded(db: Session, workspace: str) -> Start | None:
    last = last_ended(db, workspace)
    return last.stranded if last else None


def spent_since(db: Session, moment: datetime) -> float:
    """By the sessions that ended after that."""
    query = select(func.total(SessionRow.cost_usd)).where(col(SessionRow.ended_at) > moment)
    return float(db.exec(query).one())


def spent_by(db: Session, job: str, start: datetime) -> float:
    """Of the budget that was the job's at `start`. Each time one runs out, the next begins."""
    columns = col(SessionRow.ended_at), col(SessionRow.ending), col(SessionRow.cost_usd)
    rows = db.exec(select(*columns).where(SessionRow.job == job)).all()
    spent = 0.0
    for at, ending, cost in sorted(
        (row for row in rows if row[0]), key=lambda row: row[0] or start
    ):
        ran_out = isinstance(ending, Failed) and ending.cause is Cause.CARD_BUDGET
        spent = 0 if ran_out and at and at < start else spent + cost
    return spent
