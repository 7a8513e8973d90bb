"""The holds that sessions run into. Those of a model account are shared by all its workers."""

from collections.abc import Sequence

from policies.engines import covered
from policies.holds import Hold, Reason, renewed
from runner import clock
from runner.engines.protocol import Engine
from runner.store import standing
from runner.store.database import Store
from runner.store.tables import HoldRow

OWN = "project"
"""In the place of an account, for the holds that concern no other worker."""


class Holds:
    def __init__(self, project: Store, host: Store, engines: Sequence[Engine], name: str) -> None:
        self._project, self._host, self._name = project, host, name
        self._accounts = {engine.name: engine.account for engine in engines}
        self._own = self._read(project, OWN)  # No one else writes these.

    def all(self) -> tuple[Hold, ...]:
        return covered(self._stored(), list(self._accounts), clock.now())

    def place(self, hold: Hold) -> None:
        store, account = self._home(hold)
        with store.transaction() as db:
            earlier = db.get(HoldRow, (account, hold.key))
            hold = renewed(hold, earlier.hold if earlier else None)
            db.merge(HoldRow(account=account, key=hold.key, hold=hold))
        self._own = self._read(self._project, OWN)

    def lift(self, *reasons: Reason, engine: str = "", subject: str | None = None) -> None:
        for hold in self._stored():
            if hold.reason in reasons and hold.engine == engine and subject in (None, hold.subject):
                store, account = self._home(hold)
                with store.transaction() as db:
                    if row := db.get(HoldRow, (account, hold.key)):
                        db.delete(row)
                self._own = self._read(self._project, OWN)

    def _stored(self) -> tuple[Hold, ...]:
        owners = standing.EVERYONE, self._name, *self._accounts.values()
        return self._own + self._read(self._host, *owners)

    def _home(self, hold: Hold) -> tuple[Store, str]:
        if hold.engine in self._accounts and hold.reason is not Reason.CANNOT_START:
            return self._host, self._accounts[hold.engine]
        return self._project, OWN

    def _read(self, store: Store, *accounts: str) -> tuple[Hold, ...]:
        with store.transaction() as db:
            holds = standing.holds(db, *accounts)
        return tuple(hold for hold in holds if hold.engine in ("", *self._accounts))
