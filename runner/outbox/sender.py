"""Sending each lane's writes in order, each exactly once."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from datetime import timedelta

import structlog

from policies.blockers import Unreachable
from policies.errors import Missing, Refused
from policies.holds import Hold, Reason
from policies.jobs.work import Work
from policies.retry import AFTER_OUTAGE, Retry
from policies.routing import QUEUE
from policies.threads import Thread
from policies.writes import (
    Approve,
    Attach,
    ChatAnswer,
    ChatPost,
    ClosePull,
    Comment,
    CreateCard,
    Done,
    Land,
    LogTime,
    MarkMerged,
    OpenPull,
    React,
    Receipt,
    Rejected,
    Rerun,
    Revert,
    Stamp,
    Sticky,
    Success,
    UpdateBranch,
    View,
    Write,
    gives_way,
)
from runner import clock, troubles
from runner.outbox.actions import Actions
from runner.project import Project
from runner.store import blockers, outbox
from runner.store.tables import JobRow, OutboxRow

log = structlog.get_logger()

GRACE_SECONDS = 3
GIVE_WAY_SECONDS = 15
NEXT_STEP_SECONDS = 0.5
VAIN_MEMORY = timedelta(hours=1)
TRIES = 4
_EXPENDABLE = Land | MarkMerged | ClosePull | UpdateBranch | React | Rerun
"""After that many failures these count as refused, so that their job can go on. A merge or an
update is asked for again later. All other writes are tried for as long as it takes."""

SETTLING_SECONDS = 4
_ADDING = Comment | Sticky | Attach | LogTime | CreateCard | OpenPull | Revert
"""A service may still be at work on a request that has failed for us, or whose worker has died.
These would then be there twice, so they are looked for once more after that time."""


class Sender:
    def __init__(
        self, project: Project, actions: Actions, acted: Callable[[str, Iterable[Thread]], None]
    ) -> None:
        self._project, self._actions, self._acted = project, actions, acted
        self._lanes: dict[str, asyncio.Task[None]] = {}
        self._in_vain: dict[str, tuple[Write, Retry]] = {}
        self._changed: dict[str, set[Thread]] = {}
        self._views_at_once = asyncio.Semaphore(2)
        self._chats = {chat.name: asyncio.Lock() for chat in project.chats}
        self._closing = False

    def send_pending(self) -> None:
        with self._project.store.transaction() as db:
            rows = [outbox.first(db, lane) for lane in outbox.busy_lanes(db) - self._lanes.keys()]
        for row in filter(None, rows):
            self._lanes[row.lane] = asyncio.create_task(self._drain(row.lane, row.write))

    async def aclose(self) -> None:
        """Let writes under way end. Any that does not is looked up by the next worker."""
        self._closing = True
        if tasks := list(self._lanes.values()):
            for task in (await asyncio.wait(tasks, timeout=GRACE_SECONDS))[1]:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _drain(self, lane: str, first: Write) -> None:
        retry: Retry | None = None
        try:
            if gives_way(first):  # Before it is taken, so that the latest view is the one sent.
                await self._give_way()
            while not self._closing:
                try:
                    if not await self._send_next(lane, retry):
                        return
                    retry = None
                except Exception as error:  # Outages, and faults here such as a full disk.
                    if retry is None:
                        troubles.warn("cannot write", error, lane=lane)
                    retry = troubles.after_outage(retry, error)
                    await clock.sleep(retry.until)
        finally:
            del self._lanes[lane]

    async def _give_way(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(GIVE_WAY_SECONDS):
                while moving := self._lanes.get(QUEUE):
                    await asyncio.wait([moving])
                    await asyncio.sleep(NEXT_STEP_SECONDS)

    async def _send_next(self, lane: str, retry: Retry | None) -> bool:
        store = self._project.store
        with store.transaction() as db:
            taken = outbox.take_next(db, lane, clock.now())
            if taken and retry:
                home = _home(db.get_one(JobRow, taken[0].job), taken[0].write)
                stuck = {home: (Unreachable(retry.reason),)} if home else {}
                blockers.declare(db, blockers.OUTBOX + lane, stuck, clock.now())
        if taken is None:
            return False
        row, again = taken
        write, is_view = row.write, isinstance(row.write, View)
        # A job that keeps asking for a write that comes to nothing must not spin.
        earlier = self._in_vain.get(lane)
        vain = earlier[1] if earlier and earlier[0] == write else None
        if vain:
            await clock.sleep(vain.until)
        async with self._turn(write):
            receipt = await self._attempt(row, again, retry)
        with store.transaction() as db:
            outbox.end(db, row, receipt)
            blockers.declare(db, blockers.OUTBOX + lane, {}, clock.now())
            is_last = lane not in outbox.busy_lanes(db)
        recent = clock.now() - VAIN_MEMORY
        self._in_vain = {
            k: v for k, v in self._in_vain.items() if k != lane and v[1].until > recent
        }
        if not isinstance(receipt, Success):
            self._in_vain[lane] = write, Retry.after(vain, "", clock.now(), AFTER_OUTAGE)
        if not is_view or isinstance(receipt, Rejected):
            log.info(type(write).__name__, job=row.job, outcome=_brief(receipt))
            self._changed.setdefault(lane, set()).update(_pulls(write))
        if is_last and lane in self._changed:  # Until then its job cannot step anyway.
            self._acted(row.job, self._changed.pop(lane))
        return True

    def _turn(self, write: Write) -> AbstractAsyncContextManager[object]:
        """A chat that hangs holds up only its own messages. An answer to a tap waits for none."""
        if isinstance(write, ChatPost):
            return self._chats.get(write.chat) or nullcontext()
        limited = isinstance(write, View) and not isinstance(write, ChatAnswer)
        return self._views_at_once if limited else nullcontext()

    async def _attempt(self, row: OutboxRow, again: bool, retry: Retry | None) -> Receipt:
        stamp = Stamp(row.key, row.sent_at or clock.now())
        try:
            found = await self._look_up(row.write, stamp) if again or retry else None
            if not found and retry and retry.count >= TRIES and isinstance(row.write, _EXPENDABLE):
                return Rejected(self._project.secrets.redact(retry.reason))
            return found or await self._send(row.write, stamp)
        except Missing as error:
            for threads in {self._project.board.threads, self._project.forge.threads}:
                await threads.access()  # Lost access looks the same, and passes.
            return Rejected(str(error))
        except Refused as error:
            reason = self._project.secrets.redact(str(error))
            if loss := _loss(row.write, reason):
                self._project.holds.place(loss)
            return Rejected(reason)

    async def _look_up(self, write: Write, stamp: Stamp) -> Receipt | None:
        found = await self._actions.find(write, stamp)
        if found or not isinstance(write, _ADDING):
            return found
        await asyncio.sleep(SETTLING_SECONDS)
        return await self._actions.find(write, stamp)

    async def _send(self, write: Write, stamp: Stamp) -> Receipt:
        """A refusal can follow a write that took effect: git, for one, repeats a request whose
        reply is lost, and reports only the second answer."""
        try:
            return await self._actions.send(write, stamp)
        except Refused:
            with suppress(Missing):  # Such as the list of times, where tracking is off.
                if found := await self._actions.find(write, stamp):
                    return found
            raise


def _loss(write: Write, reason: str) -> Hold | None:
    """No job asks for these again, so a person has to hear of them."""
    match write:
        case Comment(thread):
            subject = f"{thread} (a comment)"
        case LogTime(card, seconds):
            subject = f"card-{card} ({seconds // 60} minutes of time)"
        case _:
            return None
    now = clock.now()
    return Hold(Reason.REFUSED_WRITE, now, now + timedelta(days=1), subject, reason)


def _pulls(write: Write) -> list[Thread]:
    """Those that a write has changed, beside its job's own."""
    if isinstance(write, Land):  # The others change only when they are marked as merged.
        return [Thread("pull", write.members[0].pull)]
    if isinstance(write, UpdateBranch | MarkMerged | Approve):
        return [Thread("pull", write.pull)]
    return []


def _home(job: JobRow, write: Write) -> Thread | None:
    return job.state.home if isinstance(job.state, Work) else next(iter(_pulls(write)), None)


def _brief(receipt: Receipt) -> str:
    if isinstance(receipt, Success):
        return f"done {receipt.url}".strip() if isinstance(receipt, Done) else "done"
    return repr(receipt)[:300]
