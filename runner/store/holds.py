"""The holds that sessions run into. Those of a model account are shared by all its workers."""

from collections.abc import Sequence

from sqlmodel import select

from policies.holds import Hold, Reason, renewed
from runner.engines.protocol import Engine
from runner.store.database import Store
from runner.store.tables import HoldRow


class Holds:
    def __init__(self, project: Store, host: Store, account: str | Sequence[Engine]) -> None:
        account = account if isinstance(account, str) else account[0].account
        self._project, self._host, self._account = project, host, account
        self._own = self._read(project)  # No one else writes these.

    def all(self) -> tuple[Hold, ...]:
        return self._own + self._read(self._host)

    def place(self, hold: Hold) -> None:
        with self._store(hold.reason).transaction() as db:
            earlier = db.get(HoldRow, (self._account, hold.key))
            hold = renewed(hold, earlier.hold if earlier else None)
            db.merge(HoldRow(account=self._account, key=hold.key, hold=hold))
        self._own = self._read(self._project)

    def lift(self, *reasons: Reason) -> None:
        for hold in self.all():
            if hold.reason in reasons:
                with self._store(hold.reason).transaction() as db:
                    if row := db.get(HoldRow, (self._account, hold.key)):
                        db.delete(row)
                self._own = self._read(self._project)

    def _store(self, reason: Reason) -> Store:
        return self._project if reason is Reason.CANNOT_RUN else self._host

    def _read(self, store: Store) -> tuple[Hold, ...]:
        with store.transaction() as db:
            rows = db.exec(select(HoldRow).where(HoldRow.account == self._account))
            return tuple(row.hold for row in rows)
