"""Reading one thing from the outside into the world."""

import asyncio
from contextlib import suppress
from datetime import datetime

from policies import routing
from policies.errors import Missing, Unavailable
from policies.landing.aftermath import blamed
from policies.pulls import Member, PullFacts, PullRequest, PullState
from policies.threads import Thread
from runner import clock
from runner.git import override
from runner.git.comparing import alters, assess
from runner.observe.checks import CheckReader
from runner.observe.people import read_trust
from runner.observe.placing import Placer
from runner.observe.world import Item, World
from runner.project import Project
from runner.store import inbox, seen
from runner.store.jobs import Jobs


async def first_look(project: Project) -> World:
    """Whatever is wrong with the set-up shows here, before any work begins."""
    await project.forge.threads.access()
    places = await project.board.cards()  # A board may learn from them whose rights count.
    return World(
        await read_trust(project),
        await project.forge.base(),
        await project.forge.abilities(),
        places,
        await project.forge.recently_merged(),
    )


class Reader:
    def __init__(self, project: Project, world: World, jobs: Jobs) -> None:
        self._project, self._world, self._jobs = project, world, jobs
        self._forge = project.forge
        self._assessed: dict[str, tuple[object, PullFacts]] = {}
        self.ci = CheckReader(project, world)
        self.placer = Placer(project, world, jobs)

    async def project(self) -> None:
        """What seldom changes, and announces no change."""
        world = self._world
        world.trust = await read_trust(self._project)
        world.abilities = await self._forge.abilities()
        world.merged = await self._forge.recently_merged()
        self._assessed = {id: v for id, v in self._assessed.items() if id in world.pulls}
        self.placer.forget_unwatched()
        self.ci.forget_old_logs()
        await self.base()
        await self.ci.base()

    def hand_over(self, pull: str) -> None:
        """It has one of the worker's labels, so it gets a job unless it has one."""
        if self._jobs.owner(pull) is None:
            self._jobs.wake(Thread("pull", pull))
        if self._jobs.owner(pull) is None:
            self._jobs.adopt(pull)

    async def base(self) -> None:
        world, base = self._world, await self._forge.base()
        if base.tip != world.base.tip and self._project.settings.merge.guard_pushes:
            world.override = await override.latest(self._project.mirror)
        world.base = base
        await self.ci.base(only_if_moved=True)

    async def item(self, item: Item) -> None:
        world, thread = self._world, item.thread
        try:
            if item.part == "messages":
                world.messages[thread] = await self._project.threads(thread).thread(thread)
            elif thread.kind == "card":
                card = world.cards[thread.id] = await self._project.board.card(thread.id)
                self.placer.note(card)
            else:
                await self._pull(thread.id)
        except Missing:
            await self._project.threads(thread).access()  # Lost access looks the same.
            if item.part == "messages":
                world.messages[thread] = ()
            elif thread.kind == "card":
                world.cards[thread.id] = None
            else:
                world.pulls[thread.id] = None

    async def checks(self, pull: str) -> None:
        if facts := self._world.pull(pull):
            self._world.pulls[pull] = await self.ci.pull(facts)

    async def against_base(self, pull: str) -> None:
        """Only git's part, for when the base has moved."""
        if facts := self._world.pull(pull):
            fresh = await self._assess(facts.but(tip=self._world.base.tip))
            self._world.pulls[pull] = fresh

    def deliver(self, thread: Thread, first_start: datetime) -> None:
        """Enter a thread's messages in the inbox."""
        if thread.kind == "card":
            owner = self._jobs.work(routing.card_job(thread.id))
        else:
            owner = self._jobs.owner(thread.id)
        card = self._world.card(owner.home.id) if owner and owner.home.kind == "card" else None
        asker = self._jobs.work(routing.mention_job(thread))
        alerts, queue = self._jobs.alerts, self._jobs.queue
        offered = (
            blamed(queue) if thread == Thread("card", alerts.card or "") else blamed(queue, thread)
        )
        trust = self._world.trust
        audience = routing.Audience(trust, first_start, owner, card, asker, bool(offered))
        with self._project.store.transaction() as db:
            inbox.enter(
                db,
                self._world.messages[thread],
                lambda message, new, answered: routing.recipients(message, audience, new, answered),
            )

    async def _pull(self, id: str) -> None:
        world, owner = self._world, self._jobs.owner(id)
        pull = await self._forge.pull(id)
        with self._project.store.transaction() as db:
            cut = owner.cut if owner else None
            pull = pull.but(reviews=seen.reviews(db, pull, world.base.tip, cut))
            facts = PullFacts(pull, seen.head_since(db, pull, clock.now()), world.base.tip)
        writers = {review.who for review in pull.reviews if review.official}
        world.trust = world.trust.but(writers=world.trust.writers | writers)
        if pull.state is PullState.OPEN:
            if pull.fork and pull.fork.url and not await self._project.mirror.has(pull.head):
                with suppress(Unavailable):  # The forge may keep a copy in this repository too.
                    await self._project.mirror.fetch_fork(pull.fork, pull.branch)
            earlier = owner.adoption.authors if owner and owner.adoption else frozenset()
            authors = pull.authors | earlier | await self._pushers(facts)
            facts = facts.but(pull=pull.but(authors=authors))
            assessed, checked = await asyncio.gather(self._assess(facts), self.ci.pull(facts))
            facts = assessed.but(checks=checked.checks, breakages=checked.breakages)
        elif pull.state is PullState.MERGED and not self._is_known_as_merged(pull):
            world.merged = await self._forge.recently_merged()
        world.pulls[id] = facts

    def _is_known_as_merged(self, pull: PullRequest) -> bool:
        """What the queue landed can wait for the next resync: it knew its checks already."""
        landed = self._jobs.queue.has_landed(Member(pull.id, pull.head))
        return any(each.head == pull.head for each in self._world.merged) or (
            landed and bool(self._world.merged)
        )

    async def _pushers(self, facts: PullFacts) -> set[str]:
        """Who pushed more than a clean update. It is stored, because a forge may forget."""
        pull, project = facts.pull, self._project
        with project.store.transaction() as db:
            judged = seen.pushes(db, pull.id)
        new = [p for p in pull.pushes if p.id not in judged and p.by != self._world.trust.me]
        for push in new:
            await project.mirror.obtain(pull.head, facts.tip)
            judged[push.id] = push.by if await alters(project.mirror, push, facts.tip) else ""
            with project.store.transaction() as db:
                seen.put_pushes(db, pull.id, judged)
        return set(judged.values()) - {""}

    async def _assess(self, facts: PullFacts) -> PullFacts:
        pull, owner = facts.pull, self._jobs.owner(facts.pull.id)
        cut = owner.cut if owner else None
        mended = owner.mended if owner else ()
        attested = owner.adoption.head if owner and owner.adoption else None
        inputs = (pull.head, pull.reviews, facts.tip, cut, mended, attested)
        known, git = self._assessed.get(pull.id, (None, facts))
        if known != inputs:
            shown = [commit for each in self._jobs.conversations for commit in each.shown(pull.id)]
            shown += [attested] if attested else []
            git = await assess(self._project.mirror, facts, cut, mended, shown)
            self._assessed[pull.id] = inputs, git
        return facts.but(
            behind=git.behind,
            empty=git.empty,
            conflicts=git.conflicts,
            paths=git.paths,
            size=git.size,
            updates=git.updates,
            verdicts=git.verdicts,
        )
