"""A worker that observes and decides, and only says what it would do. Its state is a copy."""

from collections.abc import AsyncIterator, Iterator
from datetime import datetime

from sqlmodel import select

from policies import writes as w
from policies.chat.bulletins import Bulletin
from policies.jobs.work import Claiming
from policies.notices import Notice
from policies.pulls import Member
from policies.threads import Thread
from runner import clock
from runner.driver import Driver
from runner.messages.rendering import say
from runner.observe.observer import Observer
from runner.observe.reader import first_look
from runner.outbox.actions import Actions
from runner.project import Project
from runner.store import outbox, sessions
from runner.store.jobs import Jobs
from runner.store.tables import OutboxRow, Status

_IN_THE_MIRROR = w.BuildBatch | w.Rebase | w.Amend
"""Only these are really done."""
_TAKEN_AS_DONE = w.SetRef | w.React | w.RequestReview | w.Notify
"""A job can go on without seeing their effect. At any other write it stops."""


class Rehearsal:
    def __init__(self, project: Project, observer: Observer, jobs: Jobs) -> None:
        self._project, self._observer, self._jobs = project, observer, jobs
        self._driver = Driver(project, observer, jobs)
        self._actions = Actions(project, observer.world, self._driver.may_land)

    @classmethod
    async def start(cls, project: Project) -> "Rehearsal":
        world, jobs = await first_look(project), Jobs(project.store)
        await project.mirror.open()
        observer = Observer(project, world, jobs)
        await observer.start()
        return cls(project, observer, jobs)

    async def intentions(self, until: datetime) -> AsyncIterator[str]:
        """Each is told again and again, for as long as it stands."""
        news = True
        while clock.now() < until:
            if await self._observer.look() or news or self._driver.is_due():
                self._driver.advance()
                for line in list(self._lines()):
                    yield self._project.secrets.redact(line)
                news = await self._go_on()
            if not news:
                times = self._driver.next_wake, self._observer.next_look, until
                await clock.sleep(min(filter(None, times)))

    async def _go_on(self) -> bool:
        first = {row.lane: row for row in reversed(self._pending())}
        rows = [r for r in first.values() if isinstance(r.write, _IN_THE_MIRROR | _TAKEN_AS_DONE)]
        for row in rows:
            receipt: w.Receipt = w.Done()
            if isinstance(row.write, _IN_THE_MIRROR):
                receipt = await self._actions.send(row.write, w.Stamp(row.key, clock.now()))
            with self._project.store.transaction() as db:
                outbox.end(db, row, receipt)
        return bool(rows)

    def _pending(self) -> list[OutboxRow]:
        with self._project.store.transaction() as db:
            rows = db.exec(select(OutboxRow).where(OutboxRow.status != Status.ENDED))
            return sorted(rows, key=lambda row: row.id or 0)

    def _lines(self) -> Iterator[str]:
        for row in self._pending():
            if words := self._words(row.write):
                yield f"Would {words}"
        with self._project.store.transaction() as db:
            tasks = [(r.job, r.spec.brief.task) for r in sessions.unended(db) if not r.launch]
        for job, work in self._jobs.owners():
            tasks += [(job.name, work.phase.task)] if isinstance(work.phase, Claiming) else []
        for name, task in tasks:
            yield f"Would start a session for {name}: {type(task).__name__}"
        for batch in self._jobs.queue.batches:
            yield f"Would test {_pulls(batch.members) or 'the base alone'} in one CI run"

    def _words(self, write: w.Write) -> str | None:
        match write:
            case w.Comment(thread, notice):
                return f"comment on {_place(thread)}: {self._gist(notice)}"
            case w.Sticky(thread, _, notice):
                return f"keep a comment on {_place(thread)} up to date: {self._gist(notice)}"
            case w.React(message):
                return f"react to {message.url}"
            case w.Attach(thread, _, name):
                return f"attach {name} to {_place(thread)}"
            case w.CreateCard(title):
                return f'create the card "{title}"'
            case w.Describe(card):
                return f"bring the description of card {card} up to date"
            case w.Move(card, _, to):
                return f"move card {card} to {self._project.settings.board.columns.names[to]}"
            case w.Unmark(card):
                return f"take its label off card {card}"
            case w.CloseCard(card):
                return f"close card {card}"
            case w.LogTime(card, seconds):
                return f"log {seconds // 60} minutes on card {card}"
            case w.Push(branch) | w.Replace(branch) | w.Replay(branch):
                return f"push to {branch}"
            case w.OpenPull(_, title) | w.Revert(_, _, title):
                return f'open the pull request "{title}"'
            case w.RequestReview(pull, who):
                return f"ask {who} to review #{pull}"
            case w.Rerun(head, check):
                return f"run {check.name} again on {head[:10]}"
            case w.SetLabel(pull, label):
                return f"label #{pull} {label}" if label else f"take its label off #{pull}"
            case w.UpdateBranch(pull):
                return f"bring #{pull} up to date with the base"
            case w.SetRef(ref, commit):
                return f"push {ref}" if commit else f"delete {ref}"
            case w.DeleteBranch(branch):
                return f"delete the branch {branch}"
            case w.Land(members):
                return f"land {_pulls(members)}"
            case w.MarkMerged(pull):
                return f"mark #{pull} as merged"
            case w.ClosePull(pull):
                return f"close #{pull}"
            case w.Notify(notice):
                return f"send an alert: {self._gist(notice)}"
            case w.Approve(_, pull, who):
                return f"count {who}'s {'denial' if write.denies else 'approval'} of #{pull}"
            case w.ChatPost(chat, _, bulletin):
                return f"say in {chat}: {self._gist(bulletin)}"
            case w.ChatAnswer(chat):
                return f"answer a tap or a reply in {chat}"
            case w.BuildBatch() | w.Rebase() | w.Amend() | w.Remember() | w.Discard():
                return None  # Nothing outside would change.

    def _gist(self, notice: Notice | Bulletin) -> str:
        base, forge = self._observer.world.base.name, self._project.forge
        text = " ".join(say(notice, since={}, base=base, links=forge).replace("|", " ").split())
        text = self._project.secrets.redact(text)
        return text if len(text) <= 200 else f"{text[:200]}…"


def _place(thread: Thread) -> str:
    return f"card {thread.id}" if thread.kind == "card" else f"#{thread.id}"


def _pulls(members: tuple[Member, ...]) -> str:
    return ", ".join(f"#{member.pull}" for member in members)
