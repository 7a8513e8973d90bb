"""What goes wrong, and when. A blow strikes at once. A trap waits for the write that it aims at."""

import os
import random
import re
import signal
import threading
import time
from collections import Counter
from contextlib import suppress
from itertools import product

from tests.rigs.deaths import KINDS
from tests.rigs.host import fill
from tests.rigs.proxy import reply

BLOWS = {"kill": 12, "restart Gitea": 3, "restart Docker": 6, "fill the disk": 5}
DEATHS = {"before": 6, "after": 8}
REPLIES = {"drop": 20, "delay": 20, "fail": 20}
SHARES = BLOWS | DEATHS | REPLIES
LATE = {"late": 4}
"""The request fails at once, and takes effect a moment later. Only the long run has these, since
on a busy machine that moment can be longer than the worker allows for."""

REQUESTS = {
    "comment": r"POST .*/issues/\d+/comments",
    "move": r"POST .*/projects/\d+/\d+/move",
    "push": r"POST .*/git-receive-pack",
    "open a pull request": r"POST .*/pulls",
    "log time": r"POST .*/times",
    "edit a comment": r"PATCH .*/issues/comments/\d+",
    "inline comment": r"POST .*/reviews",
    "react": r"POST .*/reactions",
    "attach": r"POST .*/assets",
    "ask for a review": r"POST .*/requested_reviewers",
    "label": r"(POST|DELETE) .*/labels(/\d+)?",
    "merge": r"POST .*/merge",
    "close a pull request": r"PATCH .*/pulls/\d+",
    "create a card": r"POST .*/issues(/projects)?",
    "close or edit a card": r"PATCH .*/issues/\d+",
}
THOROUGH = 100
"""A run of fewer faults aims only at these, which every card brings about:"""
USUAL_WRITES, USUAL_REQUESTS = ("Comment", "Move", "Push", "OpenPull"), tuple(REQUESTS)[:4]
ADDING_REQUESTS = ("comment", "inline comment", "attach", "log time", "open a pull request")
PAST_THE_TIMEOUT = 65


class Faults:
    def __init__(self, stage, seed, count):
        self._stage, self._chance, self._count = stage, random.Random(seed), count
        thorough = count >= THOROUGH
        self.shares = SHARES | LATE if thorough else SHARES
        self._deck = self._chance.sample(list(self.shares), len(self.shares))  # One of each first.
        self._laid, self._lock = {}, threading.Lock()
        self._writes, self._last_write, self._full_until = 0, 0, None
        self._ended = False
        self.struck = Counter()
        """By kind and target."""
        self.last_struck = time.monotonic()
        stage.proxy.meddle = self._meddle
        self._targets = dict.fromkeys(DEATHS, sorted(KINDS) if thorough else USUAL_WRITES)
        self._targets |= dict.fromkeys(REPLIES, tuple(REQUESTS) if thorough else USUAL_REQUESTS)
        self._targets["late"] = ADDING_REQUESTS
        for kind, write in product(DEATHS, sorted(KINDS) if thorough else ()):
            self._lay(kind, write)  # Some come only once, and early.
        self._plan()

    @property
    def done(self):
        with self._lock:
            kinds = {kind for kind, _ in self.struck}
            return self.struck.total() >= self._count and kinds == self.shares.keys()

    def tick(self):
        for sprung in (self._stage.traps / "sprung").iterdir():
            sprung.unlink()
            self._note(*sprung.name.split())
        if self._full_until:
            self._fill()
            if time.monotonic() > self._full_until:
                self._make_room()
        if not self._ended and self._is_due():
            self._deck = self._deck or self._chance.choices(list(self.shares), self.shares.values())
            kind = self._deck[-1]
            if kind not in BLOWS:
                self._lay(kind, self._aim(kind))
            elif not self._strike(kind):
                return
            self._deck.pop()
            self._plan()

    def end(self):
        with self._lock:
            self._laid.clear()
        for trap in (self._stage.traps / "laid").iterdir():
            trap.unlink(missing_ok=True)
        self._ended = True
        self._make_room()
        self.tick()

    def _plan(self):
        """The next one comes after a few writes, so that a slow machine gets as much work done."""
        self._after = self._writes + self._chance.randrange(4), time.monotonic() + 4
        self._gap, self._due = self._chance.random(), None

    def _is_due(self):
        writes, latest = self._after
        if self._due is None and (self._writes >= writes or time.monotonic() > latest):
            self._due = time.monotonic() + self._gap
        with self._lock:
            wanted = self._deck or self.struck.total() < self._count
        return wanted and self._due is not None and time.monotonic() > self._due

    def _note(self, kind, target):
        with self._lock:
            self._laid.pop((kind, target), None)
            self.struck[kind, target] += 1
            self.last_struck = time.monotonic()
        with (self._stage.traps / "struck.log").open("a") as log:
            print(time.strftime("%T"), kind, target, file=log)

    # Blows

    def _strike(self, kind):
        """Only while work is going on."""
        stage, away = self._stage, self._chance.uniform(0, 3)
        session, writing = stage.has_session, time.monotonic() - self._last_write < 1
        if not (session or (writing and kind != "restart Docker")):
            return False
        if kind == "kill":
            # With or without the git that it may be running.
            kill = self._chance.choice((os.kill, os.killpg))
            try:
                kill(int((stage.traps / "pid").read_text()), signal.SIGKILL)
            except ProcessLookupError:
                return False
        elif kind == "fill the disk":
            self._fill()
            self._full_until = time.monotonic() + 2 + away
        else:
            service = stage.gitea if kind == "restart Gitea" else stage.engine
            self._make_room()  # Docker does not start on a full disk.
            service.stop()
            time.sleep(away)
            service.start()
        self._note(kind, "during a session" if session else "between writes")
        return True

    def _fill(self):
        """The worker gives up a reserve when it runs out of room, so that is taken too."""
        with suppress(AssertionError):  # It has freed something in this very moment.
            fill(self._stage.disk / "filler")

    def _make_room(self):
        (self._stage.disk / "filler").unlink(missing_ok=True)
        self._full_until = None

    # Traps

    def _aim(self, kind):
        """At one of the least hit that has no trap."""
        with self._lock:
            free = [each for each in self._targets[kind] if (kind, each) not in self._laid]
            self._chance.shuffle(free)
            return min(free, key=lambda each: self.struck[kind, each], default=None)

    def _lay(self, kind, target):
        if target is None:
            return
        with self._lock:
            self._laid[kind, target] = self._chance.random()
        if kind in DEATHS:
            (self._stage.traps / "laid" / f"{kind} {target}").touch()

    def _meddle(self, call):
        line = f"{call.method} {call.path}"
        target = next((name for name, form in REQUESTS.items() if re.fullmatch(form, line)), None)
        if target is None:
            return None
        with self._lock:
            late = self._laid.pop(("late", target), None)
        if late is not None:
            self._note("late", target)
            threading.Timer(1 + late, _deliver, [call]).start()
            return reply(504)
        answer = call.forward()
        with self._lock:
            self._writes, self._last_write = self._writes + 1, time.monotonic()
            kind = next((each for each in REPLIES if (each, target) in self._laid), None)
            if kind is None or answer[0] >= 300:
                return answer
            chance = self._laid.pop((kind, target))
        self._note(kind, target)
        if kind == "drop":
            raise ConnectionAbortedError
        if kind == "fail":
            return reply((500, 502, 503, 504)[int(chance * 4)])
        lasting = chance < 0.04 and self._count >= THOROUGH
        time.sleep(PAST_THE_TIMEOUT if lasting else 1 + 4 * chance)
        return answer


def _deliver(call):
    with suppress(ConnectionError):  # Gitea may be restarting.
        call.forward()
