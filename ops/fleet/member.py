"""Keeping one project's worker running, on the newest order that works."""

import json
import os
import signal
from collections.abc import Callable
from datetime import timedelta

import structlog

from ops.fleet.child import Child
from ops.fleet.folder import KNOWN, Order
from ops.fleet.signs import Signs
from policies.retry import Retry
from runner import clock

LONGEST_PAUSE = timedelta(minutes=1)
STEADY = timedelta(minutes=5)
"""A worker that has run for this long has stopped failing."""
PATIENCE = timedelta(minutes=10)

Complain = Callable[[Order, str], None]


class Member:
    def __init__(self, order: Order, complain: Complain) -> None:
        self.order, self._complain = order, complain
        self.good: Order | None = None
        """The last one with which the worker got as far as watching the board."""
        self.leaving = False
        self._rejected: Order | None = None
        self._objection = ""
        """Why that one failed. It is to blame only once the good one has started in its place."""
        self._running: tuple[Order, Child, Signs] | None = None
        self._draining = self._told = False
        self._retry: Retry | None = None

    @property
    def is_gone(self) -> bool:
        return self._running is None

    def give(self, order: Order) -> None:
        """One that did not work is tried again once its files are saved again."""
        if order != self._rejected or order.edited != self._rejected.edited:
            self._retry = self._retry if order.edited == self.order.edited else None
            self.order, self._rejected, self._objection = order, None, ""
        self.leaving = False

    def stop(self) -> None:
        self.leaving = True
        if self._running:
            self._running[1].stop()

    def tend(self) -> None:
        if self._running:
            self._attend(*self._running)
        if not (self._running or self.leaving or (self._retry and clock.now() < self._retry.until)):
            self._start()

    def _start(self) -> None:
        order = self.order
        given = json.dumps([str(order.config), order.text, order.variables]).encode()
        env = {k: v for k, v in os.environ.items() if k not in KNOWN | order.variables.keys()}
        try:
            child = Child(["ops.fleet.start", order.config.stem], env, given)
        except OSError as error:
            return self._failed(order, f"No process can be started: {error.strerror}.", False)
        self._running, self._draining = (order, child, Signs(order.folders, child.pid)), False
        self._log("starting", pid=child.pid)
        return None

    def _attend(self, order: Order, child: Child, signs: Signs) -> None:
        ended = child.has_ended()
        if child.ready:
            self.good = order
        if child.ready and self._objection:
            self._complain(order, f"{self._objection} The last good settings are kept.")
            self._objection = ""
        if ended:
            self._running = None
            if not (child.stopping or self.leaving):
                self._failed(order, child.last_words, child.ready)
        elif child.stopping:
            pass
        elif signs.show_it_wedged(starting=not child.ready):
            self._complain(order, "The worker gets nowhere, so it is restarted.")
            child.stop()
        elif self.leaving and child.ready:
            if not self._draining:
                self._log("leaving once its work has ended")
                child.send(signal.SIGUSR1)
            self._draining = True
        elif self.leaving or self._draining or order != self.order:
            self._log("leaving" if self.leaving else "reloading")
            child.stop()
        elif child.ready and self._retry and clock.now() > self._retry.until + STEADY:
            self._retry, self._told = None, False

    def _failed(self, order: Order, why: str, was_ready: bool) -> None:
        if not was_ready and self.good and order == self.order != self.good:
            self.order, self._rejected, self._objection = self.good, order, why
            return
        if self._rejected and self._objection:  # The old ones fail too: it may be an outage.
            self.order, self._rejected, self._objection = self._rejected, None, ""
        earlier = self._retry
        self._retry = Retry.after(earlier, why, clock.now(), LONGEST_PAUSE)
        if earlier is None or earlier.reason != why:
            self._log("stopped, and will be restarted", reason=why)
        if not self._told and clock.now() - self._retry.since > PATIENCE:
            self._told = True
            self._complain(order, f"The worker does not stay up. {why}")

    def _log(self, event: str, **more: object) -> None:
        structlog.get_logger().info(event, project=self.order.config.stem, **more)
