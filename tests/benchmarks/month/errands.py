"""Seeing each errand through. People wait by the worker's state file, which costs Gitea nothing."""

import json
import threading
from contextlib import ExitStack, suppress

import httpx

from ops.demo.processes import wait_for
from runner.store.reading import read_only
from tests.benchmarks.month.plan import ASK, BREAK, EXPLAIN, PROSE, REWORK

PATIENCE = 600


class People:
    def __init__(self, place, database):
        self._place, self._database = place, database
        self._red = threading.Lock()
        """Two branches that fail alike would be an incident, which the worker sits out."""

    def see_through(self, errand, name):
        """One that gets stuck is closed, so that it holds up no other."""
        opened = []
        try:
            getattr(self, f"_{errand.kind}")(errand, name, opened)
        except Exception as error:
            error.add_note(f"{errand}, at {opened}")
            for number in opened:
                with suppress(Exception):
                    self._place.close(number)
            raise

    def until_quiet(self):
        busy = """
            SELECT 1 FROM session WHERE open UNION SELECT 1 FROM outbox WHERE status != 'ended'
            UNION SELECT 1 FROM job WHERE subject != '' AND NOT asleep
        """
        wait_for(lambda: not self._query(busy), PATIENCE / 2, every=1)

    def _card(self, errand, name, opened):
        place, wish = self._place, BREAK if errand.red else ""
        with ExitStack() as stack:
            if errand.red:
                stack.enter_context(self._red)
            card = place.card(name, f"{PROSE}{ASK if errand.question else wish}")
            opened.append(card)
            job, sessions = f"card-{card}", 1
            if errand.question:
                self._rests(job, sessions)
                place.say(card, f"Blue. {wish}")
                sessions += 1
            work = self._rests(job, sessions + errand.red)
        opened.append(pull := work["pull"])
        for _ in range(errand.reviews):
            place.ask_for_changes(pull, f"{REWORK} {PROSE[:400]}")
            work = self._rests(job, work["sessions"] + 1)
        if errand.conflict:
            _persistently(lambda: place.clash_with(work["branch"]))
            work = self._rests(job, work["sessions"] + 1)
        if errand.abandoned:
            place.close(card)
            place.close(pull)
            place.delete(work["branch"])
        else:
            place.accept(pull)
        self._sleeps(job)

    def _request(self, errand, name, opened):
        job = self._address(name, "Please see to this.", opened)
        opened.append(pull := self._rests(job, 1)["pull"])
        self._place.accept(pull)
        self._sleeps(job)
        self._place.close(opened[0])

    def _mention(self, errand, name, opened):
        job = self._address(name, EXPLAIN, opened)
        self._rests(job, 1)
        self._sleeps(job)
        self._place.close(opened[0])

    def _handover(self, errand, name, opened):
        opened.append(pull := self._place.hand_over(name, PROSE))
        self._until(f"pull-{pull}", lambda work, _: work["adoption"])
        self._place.accept(pull)
        self._sleeps(f"pull-{pull}")
        self._place.delete(name)

    def _address(self, name, text, opened):
        opened.append(issue := self._place.issue(name, PROSE))
        self._place.say(issue, f"@crew {text}")
        return f"mention-card-{issue}"

    def _rests(self, job, sessions):
        """After that many sessions, and once the forge shows what they pushed."""

        def rests(work, _):
            if work["sessions"] < sessions or work["phase"]["tag"] != "Resting":
                return False
            return not work["pull"] or self._place.head(work["pull"]) == work["reported"][0]

        return self._until(job, rests)

    def _sleeps(self, job):
        self._until(job, lambda _, asleep: asleep)

    def _until(self, job, condition):
        def look():
            return self._query("SELECT state, asleep FROM job WHERE name = ?", job)

        def met():
            found = ((json.loads(state), asleep) for state, asleep in look())
            return next((work for work, asleep in found if condition(work, asleep)), None)

        try:
            return wait_for(met, PATIENCE, every=1)
        except TimeoutError as error:
            waits = self._query("SELECT subject, blocker FROM blocker")
            error.add_note(f"{job}: {look()}\nWhat waits: {waits}")
            raise

    def _query(self, sql, *given):
        with read_only(self._database) as db:
            return db.execute(sql, given).fetchall()


def _persistently(push):
    """The worker may move the base at the same moment."""

    def pushed():
        with suppress(httpx.HTTPStatusError):
            push()
            return True

    wait_for(pushed, every=2)
