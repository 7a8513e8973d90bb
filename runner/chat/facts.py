"""Cutting the facts of the chats' jobs from the world."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from sqlmodel import col, select

from policies.blockers import AwaitsAnswer, Blocker
from policies.briefing import Briefing
from policies.chat.bulletins import Query
from policies.chat.state import Asking, ChatFacts, Proposal
from policies.chat.talk import Choice, Heard, chat_job
from policies.jobs.work import Work
from policies.overview import ref
from policies.pulls import Member, PullFacts, PullState
from policies.routing import QUEUE
from policies.threads import Thread
from runner.observe.world import World
from runner.project import Project
from runner.store import seen
from runner.store.jobs import Jobs
from runner.store.reading import MERGED
from runner.store.tables import BlockerRow, HistoryRow, InboxRow


class ChatView:
    """Good for one moment."""

    def __init__(self, project: Project, world: World, jobs: Jobs) -> None:
        self._project, self._world, self._jobs = project, world, jobs
        with project.store.transaction() as db:
            self._blockers = db.exec(select(BlockerRow).order_by(col(BlockerRow.id))).all()
        self._reasons: defaultdict[str, list[Blocker]] = defaultdict(list)
        for row in (each for each in self._blockers if each.owner == QUEUE):
            self._reasons[row.subject].append(row.blocker)

    def facts(self, briefing: Briefing) -> dict[str, ChatFacts]:
        """By the name of each chat's job."""
        world, settings = self._world, self._project.settings.chat
        owners = {w.pull: w for _, w in self._jobs.owners() if w.pull and w.is_candidate}
        proposals = {
            id: self._proposal(work, facts)
            for id, work in sorted(owners.items(), key=lambda each: (len(each[0]), each[0]))
            if (facts := world.pull(id)) and facts.pull.state is PullState.OPEN
            if not self._jobs.queue.has_landed(Member(id, facts.pull.head))
        }
        unread = frozenset(owners.keys() - world.pulls.keys())
        askers = self._askers()
        works = (*askers, *(work for _, work in self._jobs.owners()))
        offered = {post.offer.pull for each in self._jobs.conversations for post in each.posts}
        merged = frozenset(filter(self._is_merged, offered - proposals.keys() - unread))
        return {
            chat_job(chat.name): ChatFacts(
                chat.name,
                chat.room,
                settings.approvers[chat.name],
                world.trust,
                proposals,
                unread,
                merged,
                protected=world.base.approvals > 0,
                questions=tuple(asking for work in askers for asking in _asking(work)),
                guarded=frozenset(w.name for w in works if w.question and w.question.withheld),
                alerts=briefing.alerts,
                actions=briefing.actions,
                omitted=briefing.omitted,
                daily_hour=settings.daily_hour,
                bot=chat.bot,
            )
            for chat in self._project.chats
        }

    def _proposal(self, work: Work, facts: PullFacts) -> Proposal:
        thread, record = Thread("pull", facts.pull.id), self._jobs.queue.by_pull.get(facts.pull.id)
        reviewed = max((review.at for review in facts.pull.reviews), default=None)
        judged = record and (record.head, record.approved_at) == (facts.pull.head, reviewed)
        messages = self._world.messages.get(thread)
        pushed, report = work.reported
        return Proposal(
            facts,
            work.name,
            tuple(self._reasons[str(thread)]) if judged and messages is not None else None,
            self._project.secrets.redact(messages[0].text) if messages else "",
            self._project.settings.chat.preview(facts),
            self._pictures(work),
            self._project.secrets.redact(report) if pushed == facts.pull.head else "",
        )

    def _pictures(self, work: Work) -> tuple[str, ...]:
        """Oldest first."""
        with suppress(OSError):
            files = (self._project.folders.workspace(work.name) / "screenshots").iterdir()
            return tuple(name for _, name in sorted((f.stat().st_mtime, f.name) for f in files))
        return ()

    def _askers(self) -> list[Work]:
        """A job that waits for an answer may be asleep. An adoption's wait is the queue's."""
        names = [row.owner for row in self._blockers if isinstance(row.blocker, AwaitsAnswer)]
        names += [w.name for _, w in self._jobs.owners() if w.adoption and not w.requests]
        works = (self._jobs.work(name) for name in dict.fromkeys(names))
        return [work for work in works if work and work.question]

    def _is_merged(self, pull: str) -> bool:
        if facts := self._world.pull(pull):
            landed = self._jobs.queue.has_landed(Member(pull, facts.pull.head))
            return landed or facts.pull.state is PullState.MERGED
        recorded = select(HistoryRow.id).where(HistoryRow.what == MERGED, HistoryRow.detail == pull)
        with self._project.store.transaction() as db:
            return db.exec(recorded).first() is not None


def may_be_denied(
    project: Project,
    world: World,
    pulls: Iterable[str],
    events: Mapping[str, Sequence[InboxRow]],
    writing: set[str],
) -> bool:
    """A denial can arrive during the very reading that the gate then looks at."""
    chats = {chat_job(chat.name) for chat in project.chats}
    waiting = (row.event for name in chats for row in events.get(name, ()))
    unheard = any(isinstance(each, Heard) and each.choice is Choice.DENY for each in waiting)
    with project.store.transaction() as db:
        recorded = any(seen.has_news(db, f.pull) for id in pulls if (f := world.pull(id)))
    return unheard or recorded or not chats.isdisjoint(writing)


def _asking(work: Work) -> Iterator[Asking]:
    question, about = work.question, work.description
    if question and question.notice:
        title, url = (about.title, about.url) if about else ("", "")
        query = Query(ref(work.home.id), title, url, question.notice, question.recommendation)
        yield Asking(work.name, work.home, query.but(guarded=question.withheld is not None))
