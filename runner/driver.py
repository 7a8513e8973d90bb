"""Stepping the jobs whose facts changed, who have events, or whose time has come."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import Any

import structlog

from policies.blockers import Blocker, Party, Unreachable
from policies.briefing import Briefing
from policies.cards import Column, Place
from policies.chat.state import Conversation
from policies.chat.talk import chat_job
from policies.events import Event, HandedOver, Said
from policies.holds import Hold
from policies.jobs import adoption, alerts, card, chat, mention, pager, queue
from policies.jobs.decision import Decision
from policies.jobs.work import Claiming, Queued, Resting, Work, Working
from policies.landing.state import Queue
from policies.routing import QUEUE, adoption_job, mention_job
from policies.sessions import Build
from policies.threads import Message, Thread
from policies.turns import turns
from policies.writes import Land
from runner import clock
from runner.chat.facts import ChatView, may_be_denied
from runner.facts import ALERTS, PAGER, Facts
from runner.health import alarm
from runner.messages.rendering import say
from runner.observe.observer import Observer
from runner.project import Project
from runner.store import blockers, inbox, outbox
from runner.store.jobs import Jobs
from runner.store.tables import BlockerRow, InboxRow, JobRow, Kind, State
from runner.survey import Surveyor

log = structlog.get_logger()

Step = Callable[[Any, Any, Sequence[Event], datetime], Decision[State]]

STEPS: dict[str, Step] = {
    Kind.CARD: card.step,
    Kind.MENTION: mention.step,
    Kind.ADOPTION: adoption.step,
    Kind.QUEUE: queue.step,
    Kind.ALERTS: alerts.step,
    Kind.PAGER: pager.step,
    Kind.CHAT: chat.step,
}
PASS_LIMIT = 20
STUCK = timedelta(seconds=30)


class Driver:
    def __init__(self, project: Project, observer: Observer, jobs: Jobs) -> None:
        self._project, self._observer, self._jobs = project, observer, jobs
        self._last: dict[str, tuple[State, object]] = {}
        """The state and facts of each job's last step."""
        self._standing: dict[str, Decision[State]] = {}
        """Its decision, if that set nothing going. The same again needs no commit."""
        self._broken: dict[str, tuple[Blocker, ...]] = {}
        self._events: dict[str, list[InboxRow]] = {}
        self._writing: set[str] = set()
        self._stuck: set[str] = set()
        self._news: list[BlockerRow] = []
        self._holds: tuple[Hold, ...] = ()
        self._advanced = clock.now()
        self._unsettled = False
        self._surveyor = Surveyor(project, observer.world, jobs)
        jobs.ensure(QUEUE, Kind.QUEUE, Queue())
        jobs.ensure(ALERTS, Kind.ALERTS, alerts.Alerts())
        jobs.ensure(PAGER, Kind.PAGER, pager.Pager())
        self._briefing: Briefing | None = None
        self._chats = {chat_job(each.name) for each in project.chats}
        for name in self._chats:
            jobs.ensure(name, Kind.CHAT, Conversation())

    @property
    def next_wake(self) -> datetime | None:
        if self._unsettled:
            return self._advanced
        times = [row.wake for row in self._jobs.awake.values()] + [h.until for h in self._holds]
        return min((at for at in times if at and at > self._advanced), default=None)

    def is_due(self) -> bool:
        """Whether time, or another worker's hold, calls for a step."""
        wake = self.next_wake
        return (
            wake is not None and wake <= clock.now()
        ) or self._holds != self._project.holds.all()

    def advance(self) -> None:
        """Step until every job has said all that it can."""
        now = clock.now()
        self._holds = self._project.holds.all()
        self._advanced, self._unsettled = now, False
        self._collect()
        self._defer_reading()
        for _ in range(PASS_LIMIT):
            if not self._step_owners(now):
                break
        facts = self._facts()
        if self._observer.is_current:
            before = self._jobs.queue
            self._step(self._jobs.awake[QUEUE], facts.queue(set(self._events)), now)
            # What the queue decides is a fact to the owners, and to its own next step.
            self._unsettled = self._jobs.queue != before
            self._defer_reading()
        self._explain(facts, now)
        current, outage = self._observer.is_current, self._observer.world.outage
        holds = facts.all_holds()
        surveyed = self._surveyor.survey(holds, current and not outage, now)
        if current or outage:
            self._briefing = surveyed.briefing
            self._step(self._jobs.awake[ALERTS], surveyed, now)
            if alarm.VARIABLE in self._project.secrets.values:
                alerting = tuple(hold for hold in holds if hold.deserves_alert(now))
                self._step(self._jobs.awake[PAGER], alerting, now)
        self._step_chats(now)

    def hear_chats(self) -> bool:
        """Out of turn, so that a tap waits for no reading. Tells whether any is still unheard."""
        self._collect()
        self._step_chats(clock.now())
        return not self._chats.isdisjoint(self._events)

    async def may_land(self, land: Land) -> bool:
        """Read everything again, and put it through the whole gate."""
        pulls = {member.pull for member in land.members}
        works = [work for _, work in self._jobs.owners() if work.pull in pulls]
        await self._observer.read_afresh(works, land.tested)
        self._holds = self._project.holds.all()
        self._collect()
        if may_be_denied(self._project, self._observer.world, pulls, self._events, self._writing):
            return False
        facts = self._facts()
        return queue.may_land(self._jobs.queue, facts.queue(set(self._events)), land, clock.now())

    def _step_chats(self, now: datetime) -> None:
        if self._chats and self._briefing:
            view = ChatView(self._project, self._observer.world, self._jobs)
            for name, facts in view.facts(self._briefing).items():
                self._step(self._jobs.awake[name], facts, now)

    def _defer_reading(self) -> None:
        marking = self._jobs.queue.unmarked if QUEUE in self._writing - self._stuck else ()
        self._observer.defer(Thread("pull", each.step.pull) for each in marking)

    def _facts(self) -> Facts:
        world = self._observer.world
        return Facts(self._project, world, self._jobs, self._holds, clock.now())

    def _collect(self) -> None:
        with self._project.store.transaction() as db:
            self._events, self._writing = inbox.waiting(db), outbox.busy_lanes(db)
            self._stuck = blockers.lanes_stuck_since(db, clock.now() - STUCK)
        for name, rows in self._events.items():
            match rows[0].event:  # Only these can be for a job that does not exist yet.
                case Said(Message(thread=thread)) if name == mention_job(thread):
                    self._jobs.ensure(name, Kind.MENTION, Work(thread, name))
                case Said(Message(thread=Thread(id=id))) | HandedOver(id) if name == adoption_job(
                    id
                ):
                    self._jobs.adopt(id)
                case _:
                    self._jobs.rouse(name)

    def _step_owners(self, now: datetime) -> bool:
        """Those that wait for a slot go last, so that they see everyone else's claims."""
        facts = self._facts()
        stepped = [
            self._step_owner(row, work, facts, False, now)
            for row, work in self._jobs.owners()
            if not isinstance(work.phase, Queued)
        ]
        chosen, undecided = self._turns(facts)
        stepped += [
            self._step_owner(row, work, facts, row.name in chosen, now)
            for row, work in self._jobs.owners()
            if isinstance(work.phase, Queued) and row.name not in undecided
        ]
        return any(stepped)

    def _turns(self, facts: Facts) -> tuple[frozenset[str], set[str]]:
        """Who may begin, and who has to wait until the order of the Ai column has been read."""
        world = self._observer.world
        owners = [(r, work) for r, work in self._jobs.owners() if self._competes(work, facts)]
        cards = {r.name: world.place(work.home.id) for r, work in owners if r.kind == Kind.CARD}
        works = [self._presumed(work, cards.get(row.name)) for row, work in owners]
        chosen = turns(works, cards, self._project.settings.agent.parallel, facts.holds)
        new = {name for name, place in cards.items() if place.column is Column.AI}
        rivals = {work.name for work in works if isinstance(work.phase, Queued)} & new
        if rivals & chosen and rivals - chosen and not self._observer.ask_for_order():
            return chosen, rivals
        return chosen, set()

    def _presumed(self, work: Work, place: Place | None) -> Work:
        """A card in Ai that is about to be read keeps its turn, or one below it could go first."""
        unread = place and place.column is Column.AI and not self._observer.is_fresh(work)
        return work.but(phase=Queued(Build())) if unread and work.phase == Resting() else work

    def _competes(self, work: Work, facts: Facts) -> bool:
        """A job that cannot go on must not keep a slot from the others."""
        if isinstance(work.phase, Claiming | Working):
            return True
        return not (facts.unreadable(work) or work.name in self._broken.keys() | self._stuck)

    def _step_owner(self, row: JobRow, work: Work, facts: Facts, turn: bool, now: datetime) -> bool:
        if not self._observer.is_fresh(work):
            return False
        return self._step(row, facts.of(row, work, turn), now)

    def _step(self, row: JobRow, facts: object, now: datetime) -> bool:
        name, events = row.name, self._events.get(row.name, [])
        due = events or (row.wake and row.wake <= now) or self._last.get(name) != (row.state, facts)
        if name in self._writing or not due:
            return False
        try:
            decision = STEPS[row.kind](row.state, facts, [e.event for e in events if e.event], now)
        except Exception as error:
            if name not in self._broken:
                log.exception("a job cannot step", job=name)
            self._broken[name] = (Unreachable(f"The worker has a fault: {error!r}."),)
            return False
        self._broken.pop(name, None)
        if not events and self._standing.get(name) == decision:
            self._last[name] = row.state, facts
            return False
        self._news += self._jobs.commit(name, decision, events, now)
        self._last[name], self._standing[name] = (row.state, facts), decision
        if decision.writes or decision.tells or decision.history or decision.asleep:
            del self._standing[name]
        self._events.pop(name, None)
        if decision.tells:
            self._collect()
        if decision.awaited:
            self._writing.add(name)
        if name not in self._jobs.awake:
            del self._last[name]
        if name == QUEUE:
            self._observer.waiting_on_ci = frozenset(
                thread.id
                for thread, reasons in decision.blockers.items()
                if any(reason.on is Party.CI for reason in reasons)
            )
        return True

    def _explain(self, facts: Facts, now: datetime) -> None:
        """Record why jobs cannot step at all, and log what has begun to wait."""
        stuck = {
            work.home: facts.unreadable(work) + self._broken.get(row.name, ())
            for row, work in self._jobs.owners()
        }
        with self._project.store.transaction() as db:
            news = self._news + blockers.declare(db, "driver", stuck, now)
            lasting = [row for row in news if blockers.stands(db, row)]
        self._news = []
        for row in lasting:
            reason = say(row.blocker).partition("\n")[0]
            log.info("waiting", what=row.subject, on=row.blocker.on.value, reason=reason)
