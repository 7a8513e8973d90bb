"""Putting on record what is in the worker's care, for Start here and for the reports."""

from collections.abc import Iterator
from datetime import datetime

from pydantic import TypeAdapter

from policies.actions import actions
from policies.blockers import discreet
from policies.briefing import brief
from policies.cards import Card, Dependency
from policies.holds import ABOUT_THE_CODE, Hold
from policies.jobs.alerts import AlertFacts
from policies.jobs.work import Work
from policies.overview import Subject, Survey, items
from policies.pulls import PullFacts, PullState
from policies.threads import Thread
from runner.observe.world import World
from runner.project import Project
from runner.store import blockers, health, seen
from runner.store.jobs import Jobs
from runner.store.reading import MERGED, OPENED, SURVEY
from runner.store.tables import HistoryRow

_JSON = TypeAdapter(Survey)


class Surveyor:
    def __init__(self, project: Project, world: World, jobs: Jobs) -> None:
        self._project, self._world, self._jobs = project, world, jobs
        with project.store.transaction() as db:
            self._recorded = _JSON.validate_json(seen.get(db, SURVEY) or "{}")

    def survey(self, holds: tuple[Hold, ...], complete: bool, now: datetime) -> AlertFacts:
        """Unless the world is `complete`, what it lacks stays as it was recorded."""
        earlier = {subject.thread: subject for subject in self._recorded.subjects}
        with self._project.store.transaction() as db:
            waits, checkup = blockers.waits(db), seen.get(db, health.CHECKUP_KEY)
            still = {wait.thread for wait in waits} if complete else earlier.keys()
            subjects = {t: s for t, s in earlier.items() if t in still and not self._is_read(t)}
            subjects |= {subject.thread: subject for subject in self._subjects()}
            in_order = sorted(subjects.values(), key=lambda s: (len(s.ref), s.ref, s.thread.kind))
            survey = Survey(tuple(in_order), holds)
            if survey != self._recorded:
                seen.put(db, SURVEY, _JSON.dump_json(survey).decode())
                db.add_all(self._history(earlier, subjects, now))
        self._recorded = survey
        findings = health.checkup.validate_json(checkup).findings if checkup else ()
        if not self._project.settings.board.host_alerts:
            holds, findings = tuple(h for h in holds if h.reason in ABOUT_THE_CODE), ()
            waits = [each.but(blocker=discreet(each.blocker)) for each in waits]
        found = items(survey.subjects, waits)
        alerts = [hold for hold in holds if hold.deserves_alert(now)]
        briefing = brief(found, actions(found, holds, now), alerts, findings, now)
        return AlertFacts(briefing, reachable=self._world.outage is None)

    def _is_read(self, thread: Thread) -> bool:
        return thread.id in (self._world.cards if thread.kind == "card" else self._world.pulls)

    def _history(
        self, earlier: dict[Thread, Subject], current: dict[Thread, Subject], now: datetime
    ) -> Iterator[HistoryRow]:
        """Of the pull requests that a job owns, and so not of the queue's batches."""
        for pull in (facts.pull for facts in self._world.pulls.values() if facts):
            before, after = (each.get(Thread("pull", pull.id)) for each in (earlier, current))
            if before and before.job and pull.state is PullState.MERGED:
                yield HistoryRow(at=now, job=before.job, what=MERGED, detail=pull.id)
            elif after and after.job and not before and self._world.trust.me in pull.authors:
                yield HistoryRow(at=now, job=after.job, what=OPENED, detail=pull.id)

    def _subjects(self) -> Iterator[Subject]:
        """A dependency comes before its own reading, which says more and so replaces it."""
        world, owners = self._world, self._owners()
        cards = [card for key in world.cards if (card := world.card(key)) and card.open]
        pulls = [f for f in world.pulls.values() if f and f.pull.state is PullState.OPEN]
        by_url = {facts.pull.url: Thread("pull", facts.pull.id) for facts in pulls}
        for needed in (each for card in cards for each in _open_dependencies(card)):
            if needed.url not in by_url:
                yield Subject(Thread("card", needed.key), url=needed.url)
        for thread, messages in world.messages.items():
            if messages and thread in owners and not self._is_read(thread):
                yield Subject(thread, messages[0].title, messages[0].url, owners[thread])
        yield from (self._card(card, owners, by_url) for card in cards)
        yield from (self._pull(facts, owners) for facts in pulls)

    def _owners(self) -> dict[Thread, str]:
        """A thread's own job goes before that of its branch, and that before a mention's."""
        rows = self._jobs.awake.values()
        homes = {work.home: row.name for row, work in self._jobs.owners()}
        branches = {Thread("pull", row.pull): row.name for row in rows if row.pull}
        threads = (*self._world.messages, *(Thread("pull", id) for id in self._world.pulls))
        own = {thread: str(thread) for thread in threads if str(thread) in self._jobs.awake}
        return homes | branches | own

    def _card(self, card: Card, owners: dict[Thread, str], pulls: dict[str, Thread]) -> Subject:
        thread, text = Thread("card", card.key), card.description
        needs = tuple(pulls.get(d.url, Thread("card", d.key)) for d in _open_dependencies(card))
        return Subject(thread, text.title, text.url, owners.get(thread, ""), card.column, needs)

    def _pull(self, facts: PullFacts, owners: dict[Thread, str]) -> Subject:
        pull = facts.pull
        thread = Thread("pull", pull.id)
        row = self._jobs.awake.get(owners.get(thread, ""))
        stack = row.state.stack if row and isinstance(row.state, Work) else None
        messages = self._world.messages.get(thread)
        latest = {review.who: review for review in pull.reviews}.values()
        objected = {r.commit for r in latest if not r.approves and r.dismissed_by is None}
        return Subject(
            thread,
            pull.title or (messages[0].title if messages else ""),
            pull.url,
            row.name if row else "",
            needs=(Thread("pull", stack.pull),) if stack else (),
            approved=any(review.approves for review in latest),
            pushed=_answered_at(facts),
            authors_turn=pull.head in objected and self._world.trust.me not in pull.authors,
        )


def _open_dependencies(card: Card) -> Iterator[Dependency]:
    return (each for each in card.dependencies if each.open and each.key)


def _answered_at(facts: PullFacts) -> datetime:
    """The first push after the latest review. Later ones do not shorten a reviewer's wait."""
    reviewed = max((review.at for review in facts.pull.reviews), default=facts.head_since)
    later = (push.at for push in facts.pull.pushes if push.at and push.at > reviewed)
    return min((facts.head_since, *later))
