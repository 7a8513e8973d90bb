"""The course of `cardcrew fleet`."""

import asyncio
import os
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path

import structlog
import watchfiles

from ops import logs
from ops.fleet.admission import Admission
from ops.fleet.child import Child
from ops.fleet.folder import Order, read_order, settings_files
from ops.fleet.member import Member
from policies.errors import ServiceError, SetupError
from runner.environment import Secrets
from runner.health import alarm

log = structlog.get_logger()

TURN_MS = 500
REREAD_SECONDS = 30
"""For changes that the kernel does not announce, such as to the target of a link."""
WEB_PAUSE_SECONDS = 30


def fleet(folder: Path, web: str | None) -> None:
    folder = folder.absolute()
    if not folder.is_dir():
        raise SetupError(f"{folder} is not a folder. Give the one that holds the settings files.")
    logs.configure(Secrets({}))  # Whatever a worker says is already redacted.
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    crew, read_at = Fleet(folder, web), -float("inf")
    log.info("keeping a fleet", folder=str(folder), settings_files=len(settings_files(folder)))
    try:
        for changes in watchfiles.watch(
            folder,
            watch_filter=lambda _, path: path.endswith((".toml", ".env")),
            step=200,  # An editor saves in several steps.
            stop_event=stop,
            rust_timeout=TURN_MS,
            yield_on_timeout=True,
            recursive=False,
        ):
            if changes or time.monotonic() - read_at > REREAD_SECONDS:
                read_at = time.monotonic()
                crew.read()
            crew.tend()
    finally:
        crew.stop()
    log.info("stopped")


class Fleet:
    def __init__(self, folder: Path, web: str | None) -> None:
        self._folder, self._web = folder, web
        self._admission = Admission()
        self._granted: dict[Path, Order] = {}
        self._refused: dict[Path, str] = {}
        self._members: dict[Path, Member] = {}
        """By the project's state folder, so that renaming a file only reloads its worker."""
        self._page: Child | None = None
        self._web_tokens: set[str | None] = set()

    def read(self) -> None:
        files, asked, broken = settings_files(self._folder), [], {}
        for file in files:
            try:
                asked.append(read_order(file))
            except (SetupError, OSError) as error:
                broken[file] = str(error)
        before = {file: order for file, order in self._granted.items() if file in files}
        self._granted, refused = self._admission.judge(asked, before)
        for file, why in (refused | broken).items():
            if self._refused.get(file) == why:
                continue
            if kept := self._granted.get(file):
                _complain(kept, f"{why} The last good settings are kept.")
            elif order := next((each for each in asked if each.config == file), None):
                _complain(order, f"{why} Its worker is not started.")
            else:
                log.error("not started", project=file.stem, reason=why)
        self._refused = refused | broken
        tokens = {order.variables.get("CARDCREW_WEB_TOKEN") for order in self._granted.values()}
        if self._page and tokens - {None} != self._web_tokens - {None}:
            self._page.stop()
        self._web_tokens = tokens
        for order in self._granted.values():
            self._members.setdefault(order.folders.root, Member(order, _complain)).give(order)

    def tend(self) -> None:
        wanted = {order.folders.root for order in self._granted.values()}
        for root, member in list(self._members.items()):
            if root not in wanted and not self._awaits_successor(member):
                member.leaving = True
            member.tend()
            if member.leaving and member.is_gone:
                log.info("left", project=member.order.config.stem)
                del self._members[root]
        if self._web:
            self._tend_page(self._web)

    def stop(self) -> None:
        """Sessions go on in their containers, for the next start to pick up."""
        for member in self._members.values():
            member.stop()
        if self._page:
            self._page.stop()
        while not all(member.is_gone for member in self._members.values()) or (
            self._page and not self._page.has_ended()
        ):
            time.sleep(0.05)
            for member in self._members.values():
                member.tend()

    def _awaits_successor(self, member: Member) -> bool:
        """Its file now names another repository. That may be a slip, until a worker runs there."""
        order = self._granted.get(member.order.config)
        taken = any(each.project == member.order.project for each in self._granted.values())
        return bool(order and member.good and not (taken or self._members[order.folders.root].good))

    def _tend_page(self, listen: str) -> None:
        page = self._page
        if page is None or (
            page.has_ended() and time.monotonic() > page.started + WEB_PAUSE_SECONDS
        ):
            args = ["ops", "web", "--config", str(self._folder), "--listen", listen]
            with suppress(OSError):  # It is tried again.
                self._page = Child(args, os.environ)


def _complain(order: Order, text: str) -> None:
    """In the log, and through the project's channels if it has any."""
    log.error("needs you", project=order.config.stem, reason=text)

    def page(urls: str) -> None:
        try:
            asyncio.run(alarm.send(urls, order.settings.board.url, f"**Alert.** {text}"))
        except ServiceError as error:
            log.warning("cannot alert", reason=str(error))

    if urls := order.variables.get(alarm.VARIABLE):
        threading.Thread(target=page, args=(urls,), daemon=True).start()
