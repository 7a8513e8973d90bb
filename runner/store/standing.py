"""Holds that stand for as long as their cause does: the host's troubles, and `pause`.

They are in host.db, under the name of one project or for all of them.
"""

from collections.abc import Collection, Iterable

from sqlmodel import Session, col, select

from policies.holds import Hold, Reason
from runner.store.tables import HoldRow

EVERYONE = ""


def holds(db: Session, *owners: str) -> tuple[Hold, ...]:
    return tuple(row.hold for row in _rows(db, owners))


def declare(db: Session, owner: str, reasons: Collection[Reason], wanted: Iterable[Hold]) -> None:
    """These are the owner's holds for these reasons now. One that stays is left as it began."""
    new = {hold.key: hold for hold in wanted if hold.reason in reasons}
    for row in _rows(db, [owner]):
        if row.hold.reason in reasons and new.pop(row.key, None) is None:
            db.delete(row)
    db.add_all(HoldRow(account=owner, key=key, hold=hold) for key, hold in new.items())


def place(db: Session, owner: str, hold: Hold) -> Hold:
    """Returns the one that stands, which may be an earlier one."""
    row = db.get(HoldRow, (owner, hold.key)) or HoldRow(account=owner, key=hold.key, hold=hold)
    db.add(row)
    return row.hold


def lift(db: Session, owner: str, key: str) -> None:
    if row := db.get(HoldRow, (owner, key)):
        db.delete(row)


def _rows(db: Session, owners: Iterable[str]) -> list[HoldRow]:
    return list(db.exec(select(HoldRow).where(col(HoldRow.account).in_(owners))))
