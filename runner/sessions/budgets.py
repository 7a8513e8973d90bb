"""What sessions may still spend: each by itself, for its card, and in the day."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from policies.holds import Hold, Reason
from policies.sessions import Cause, Ending, Failed, Limited
from runner import clock
from runner.project import Project
from runner.store import sessions
from runner.store.tables import SessionRow


@dataclass(frozen=True)
class Allowance:
    usd: float
    ending: Ending
    """How a session ends that has spent it."""


class Budgets:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._running: dict[str, tuple[str, float]] = {}
        """The job and the cost so far, by session."""
        self._settled: dict[str | datetime, float] = {}
        """Sums from the store, by the session or the day that they were read for."""

    def allowance(self, row: SessionRow, cost_usd: float = 0) -> Allowance:
        """What is left of the tightest limit, now that this session has cost so much."""
        agent = self._project.settings.agent
        self._running[row.id] = row.job, cost_usd
        if row.id not in self._settled:
            with self._project.store.transaction() as db:
                start = row.launch.at if row.launch else clock.now()
                self._settled[row.id] = sessions.spent_by(db, row.job, start)
        by_job = self._settled[row.id] + sum(
            c for job, c in self._running.values() if job == row.job
        )
        card = Failed(Cause.CARD_BUDGET, f"{agent.card_budget_usd:g}")
        limits = [
            Allowance(agent.card_budget_usd - by_job, card),
            Allowance(agent.max_cost_usd - cost_usd, Failed(Cause.COST_CAP)),
        ]
        if agent.day_budget_usd:
            limits.append(Allowance(self._left_today(), Limited(self._day_hold())))
        return min(limits, key=lambda limit: limit.usd)

    def settle(self, row: SessionRow) -> None:
        """Its cost is in the store now."""
        self._running.pop(row.id, None)
        self._settled.clear()

    def review(self) -> None:
        """Keep the day's hold true to the spending and the setting."""
        holds = self._project.holds.all()
        spent = bool(self._project.settings.agent.day_budget_usd) and self._left_today() <= 0
        held = any(h.reason is Reason.DAY_BUDGET and h.in_force(clock.now()) for h in holds)
        if spent and not held:
            self._project.holds.place(self._day_hold())
        if held and not spent:
            self._project.holds.lift(Reason.DAY_BUDGET)

    def _left_today(self) -> float:
        if (today := _midnight()) not in self._settled:
            with self._project.store.transaction() as db:
                self._settled[today] = sessions.spent_since(db, today)
        spent = self._settled[today] + sum(cost for _, cost in self._running.values())
        return (self._project.settings.agent.day_budget_usd or 0) - spent

    def _day_hold(self) -> Hold:
        budget, until = self._project.settings.agent.day_budget_usd, _midnight() + timedelta(days=1)
        return Hold(Reason.DAY_BUDGET, clock.now(), until, detail=f"{budget:g}")


def _midnight() -> datetime:
    return clock.now().replace(hour=0, minute=0, second=0, microsecond=0)
