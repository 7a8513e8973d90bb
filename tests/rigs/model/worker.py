"""The real jobs, stepped as the driver steps them, between services and an agent in memory."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import timedelta

from pydantic import TypeAdapter

from policies import dependencies, gate, routing
from policies import writes as w
from policies.cards import Column
from policies.events import Event, Said, SessionEnded, WriteEnded
from policies.holds import Scope
from policies.incidents import incidents
from policies.jobs import adoption, card, mention, queue
from policies.jobs.decision import Decision
from policies.jobs.stages import AdoptionFacts
from policies.jobs.work import Leaving, Queued, Work
from policies.landing.candidates import candidate
from policies.landing.state import Queue, QueueFacts
from policies.pulls import Abilities, Base, Label, Member, MergeMethod, PullState, Results
from policies.sessions import Interrupted, Limited
from policies.threads import Thread
from policies.turns import turns
from tests.rigs.model import agent, outbox
from tests.rigs.model.services import TRUST
from tests.rigs.values import NOW

STORED = TypeAdapter(tuple[Work | Queue, list[Event], list[w.Write]])
MERGE = frozenset({MergeMethod.MERGE})
FORGES = {
    "takes pushes": Abilities(frozenset({MergeMethod.FAST_FORWARD}), MERGE),
    "fast-forwards": Abilities(frozenset({MergeMethod.FAST_FORWARD})),
    "guards nothing": Abilities(MERGE),
}
MOMENT = timedelta(seconds=5)


@dataclass(eq=False)
class Job:
    name: str
    kind: object
    """The module with its step function."""
    state: Work | Queue
    events: list = field(default_factory=list)
    outbox: list = field(default_factory=list)
    decision: Decision = field(default_factory=lambda: Decision(None))
    asleep: bool = False
    seen: tuple = ()
    """The state and facts of its last step."""


class Worker:
    def __init__(self, world, referee, forge="takes pushes", parallel=2, reviews_own=False):
        self.world, self.referee = world, referee
        self.abilities, self.parallel, self.reviews_own = FORGES[forge], parallel, reviews_own
        self.queue = Job(routing.QUEUE, queue, Queue())
        self.owners = {}
        self.sessions = {}
        """Those that run, by id, each as it began."""
        self._wanted, self._ended = {}, set()
        self.holds = []
        self._in_force = ()
        self.refused = ()
        """The kinds of write that the services refuse."""
        self._delivered = defaultdict(set)
        """By message: each job that has had it, and whether to answer it."""

    @property
    def jobs(self):
        return [*self.owners.values(), self.queue]

    @property
    def awake(self):
        return [job for job in self.owners.values() if not job.asleep]

    @property
    def wake(self):
        times = [job.decision.wake for job in self.jobs] + [hold.until for hold in self.holds]
        return min((at for at in times if at and at > self.world.now), default=None)

    def owner(self, pull):
        return next((job for job in self.awake if job.state.pull == pull), None)

    def turn(self, crashing=False):
        """Each job sends one write, or else steps. Tells whether anything happened."""
        sending = [job for job in self.jobs if job.outbox]
        for job in sending:
            self._send(job, crashing)
        self._observe()
        idle = [job for job in self.awake if job not in sending]
        waiting = [job for job in idle if isinstance(job.state.phase, Queued)]
        stepped = [self._step(job, self._facts(job)) for job in idle if job not in waiting]
        if waiting:
            cards = [job for job in self.awake if job.kind is card]
            places = {job.name: self.world.cards[job.state.home.id].place for job in cards}
            chosen = turns((job.state for job in self.awake), places, self.parallel, self._in_force)
            stepped += [self._step(job, self._facts(job, job.name in chosen)) for job in waiting]
        if self.queue not in sending:
            stepped.append(self._step(self.queue, self._queue_facts()))
        return self._supervise() or any(stepped) or bool(sending)

    def settle(self):
        """Until only the outside, or more than a moment, could change anything."""
        for _ in range(200):
            if self.turn():
                continue
            if not self.wake or self.wake > self.world.now + MOMENT:
                return self.referee.settled(self)
            self.world.now = self.wake
        return self.referee.breach(5, "The jobs never come to rest.")

    def restart(self):
        for job in self.jobs:
            stored = (job.state, job.events, job.outbox)
            job.state, job.events, job.outbox = STORED.validate_json(STORED.dump_json(stored))
            self.referee.require(4, stored == (job.state, job.events, job.outbox), "Not stored.")
            job.seen = ()

    def end(self, id, how):
        first, (job, spec) = self.sessions.pop(id), self._wanted[id]
        self._ended.add(id)
        event = agent.end(self.world, first, spec, how)
        self.referee.ended(job, spec, event)
        job.events.append(event)
        if isinstance(event.ending, Limited):
            self.holds.append(event.ending.hold)

    def _observe(self):
        world = self.world
        for thread in sorted(world.touched, key=str):
            for job in self.owners.values():
                job.asleep &= thread not in job.state.threads
            if thread.kind == "card" and world.cards[thread.id].column is Column.AI:
                self._job(routing.card_job(thread.id), thread)
            labelled = thread.kind == "pull" and world.pulls[thread.id].labels & set(Label)
            if labelled and not self.owner(thread.id):
                self._job(routing.adoption_job(thread.id), thread)
            self._deliver(thread)
        world.touched.clear()
        self._in_force = self._holds()

    def _deliver(self, thread):
        audience = self._audience(thread)
        for message in self.world.messages[thread]:
            new, had = message.id not in self._delivered, self._delivered[message.id]
            answered = any(summons for _, summons in had)
            for name, summons in routing.recipients(message, audience, new, answered):
                if name not in dict(had):
                    had.add((name, summons))
                    self._job(name, thread).events.append(Said(message, summons))

    def _audience(self, thread):
        own = self.owners.get(routing.card_job(thread.id))
        owner = own if thread.kind == "card" else self.owner(thread.id)
        home = owner.state.home if owner else thread
        on = self.world.card(home.id) if owner and home.kind == "card" else None
        asker = self.owners.get(routing.mention_job(thread))
        return routing.Audience(TRUST, NOW, owner and owner.state, on, asker and asker.state)

    def _job(self, name, thread):
        if name not in self.owners:
            kind = {"card": card, "mention": mention, "pull": adoption}[name.split("-")[0]]
            pull = thread.id if kind is adoption else None
            self.owners[name] = Job(name, kind, Work(thread, name, pull=pull))
        self.owners[name].asleep = False
        return self.owners[name]

    def _step(self, job, facts):
        now, wake = self.world.now, job.decision.wake
        if not (job.events or (wake and wake <= now) or job.seen != (job.state, facts)):
            return False
        job.seen, events, job.events = (job.state, facts), job.events, []
        job.decision = decision = job.kind.step(job.state, facts, events, now)
        if job is not self.queue and decision.state.pull != job.state.pull:
            self.world.touched.update(decision.state.threads)
        job.state, job.asleep = decision.state, decision.asleep and not decision.awaited
        for write in decision.writes:
            if isinstance(write, w.SetLabel):
                outbox.send(self.world, write)
            elif not isinstance(write, w.View):
                self.referee.decided(job, write)
                job.outbox.append(write)
        for name, said in decision.tells:
            self._job(name, said.message.thread).events.append(said)
        return True

    def _send(self, job, crashing):
        world, write = self.world, job.outbox.pop(0)
        with self.referee.watching(job, write) as receipts:
            if isinstance(write, self.refused):
                receipts.append(w.Rejected("No."))
            elif isinstance(write, w.Land):
                self._observe()
                passes = queue.may_land(job.state, self._queue_facts(), write, world.now)
                receipts.append(outbox.land(world, write) if passes else w.Obsolete())
            else:
                again = crashing and isinstance(write, outbox.RESENT)
                receipts += [outbox.send(world, write) for _ in range(1 + again)]
        job.events.append(WriteEnded(write, receipts[-1]))

    def _supervise(self):
        wanted = {spec.id: (job, spec) for job in self.jobs for spec in job.decision.sessions}
        stopped = [id for id in self._wanted if id not in wanted and id not in self._ended]
        for id in stopped:
            if id in self.sessions:
                self.end(id, "interrupted")
            else:
                job, spec = self._wanted[id]
                job.events.append(SessionEnded(id, Interrupted(), spec.checkout.kept))
        self._wanted = wanted
        held = any(hold.scope in (Scope.SESSIONS, Scope.EVERYTHING) for hold in self._in_force)
        for id, (job, spec) in wanted.items():
            if id not in self.sessions and id not in self._ended and not held:
                self.referee.began(job, spec)
                self.sessions[id] = spec
        return bool(stopped)

    def _holds(self):
        self.holds = [hold for hold in self.holds if hold.in_force(self.world.now)]
        git, pulls = self.world.git, self.world.pulls
        own = (job.state.pull for job in self.awake if job.state.pull and not job.state.stack)
        red = (self.world.facts(id) for id in own if git.breakages(pulls[id].head))
        return (*self.holds, *incidents(red, self.world.base_checks))

    def _pull(self, work):
        if not (work and work.pull):
            return None
        return self.world.facts(work.pull, work.cut, work.adoption and work.adoption.head)

    def _facts(self, job, turn=False):
        world, work, pull = self.world, job.state, self._pull(job.state)
        record = self.queue.state.by_pull.get(work.pull)
        shared = {
            "trust": TRUST,
            "branch_template": "ai/{key}",
            "pull": pull,
            "turn": turn,
            "holds": self._in_force,
            "ejection": record.ejection if record and record.head == pull.pull.head else None,
            "landed": bool(pull) and self.queue.state.has_landed(Member(work.pull, pull.pull.head)),
            "reviews_own": self.reviews_own,
        }
        key, on_card = work.home.id, work.home.kind == "card"
        if job.kind is adoption:
            return AdoptionFacts(
                **shared, rules=self._rules, lands_batches=bool(self.abilities.pushes)
            )
        if job.kind is mention:
            busy = on_card and routing.has_own_session(world.card(key), TRUST)
            about = None if on_card else world.pulls[key]
            around = self._audience(work.home)
            attended = around.owner and routing.attends(around.owner, around.card)
            attendant = around.owner.name if attended else ""
            return mention.MentionFacts(
                **shared,
                about=about,
                may_write=not (busy or (on_card and attended)),
                attendant=attendant,
            )
        under = world.facts(work.stack.pull) if work.stack else None
        return card.CardFacts(
            **shared, **self._needs(key), card=world.card(key), under=under, time_factor=0.5
        )

    def _needs(self, key):
        world = self.world
        if (below := world.below.get(key)) is None:
            return {}
        job = self.owners.get(routing.card_job(below))
        work = job.state if job else Work(Thread("card", below), "")
        pulls = {below: world.pulls[work.pull]} if work.pull else {}
        merged = any(pull.state is PullState.MERGED for pull in pulls.values())
        closing = (merged or work.phase == Leaving(Column.DONE)) and not work.refusal
        return {
            "needs": dependencies.needs(
                world.card(key), {k: world.card(k) for k in world.cards}, pulls
            ),
            "closing_below": closing and world.cards[below].open,
        }

    @property
    def _rules(self):
        return gate.Rules(Base("main", self.world.git.tip), TRUST)

    def _queue_facts(self):
        git, candidates = self.world.git, []
        for job in (each for each in self.awake if each.state.is_candidate):
            facts = self._facts(job)
            if facts.pull_state is not PullState.MERGED:
                candidates.append(candidate(job.state, facts, facts.pull, bool(job.events)))
        commits = (batch.commit for batch in self.queue.state.watched)
        return QueueFacts(
            self._rules,
            MergeMethod.MERGE,
            self.abilities,
            tuple(sorted(candidates, key=lambda each: int(each.id))),
            base_checks=self.world.base_checks,
            tested=tuple(Results(c, git.checks(c), git.breakages(c)) for c in commits),
            holds=self._in_force,
            slots=self.parallel,
        )
