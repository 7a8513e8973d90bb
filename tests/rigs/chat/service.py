"""What the stand-ins for Telegram and Slack share: a server on loopback, and people's part."""

import asyncio
import itertools
import threading
import time
from dataclasses import dataclass, field

from aiohttp import web

from ops.demo.processes import wait_for
from tests.rigs.story import PATIENCE


@dataclass
class Shown:
    """One of the bot's messages, as a person sees it."""

    id: str
    room: str
    text: str = ""
    links: dict = field(default_factory=dict)
    buttons: dict = field(default_factory=dict)
    pictures: list = field(default_factory=list)


class Service:
    """`trouble` is None, "hang" or a status. `faults` has what the real service would refuse."""

    def __init__(self):
        self.messages, self.faults, self.calls = [], [], []
        self.answers = {}
        """By act: the text, and when it came."""
        self.trouble = None
        self.ids = itertools.count(1)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        self.url = self.inside(self._start())
        return self

    def __exit__(self, *_):
        self.inside(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        assert not self.faults

    def inside(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(30)

    async def _start(self):
        @web.middleware
        async def troubled(request, handler):
            while self.trouble == "hang":
                await asyncio.sleep(0.05)
            try:
                return self.failure(self.trouble) if self.trouble else await handler(request)
            except (AssertionError, LookupError, ValueError) as error:
                self.faults.append(f"{request.path}: {error!r}")
                raise

        app = web.Application(middlewares=[troubled], client_max_size=2**24)
        app.add_routes(self.routes())
        self._runner = web.AppRunner(app, shutdown_timeout=0.1, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    def answered(self, act, text):
        self.answers.setdefault(act, (text, time.monotonic()))

    def message(self, room, id):
        return next((m for m in self.messages if (m.room, m.id) == (str(room), str(id))), None)

    # People's part

    def join(self, story, **approvers):
        """Set the story's worker up for this chat. Its people are ann, unless others are named."""
        logins = {self.users[name]: login for name, login in (approvers or {"ann": "ann"}).items()}
        section = {**self.section, "approvers": logins}
        story.settings.setdefault("chat", {})[type(self).__name__.lower()] = section
        story.worker.env |= self.env
        story.callback(story.worker.stop)
        self.until = story.until
        return self

    def until(self, check):
        return wait_for(check, PATIENCE, every=0.02)

    def saying(self, *needles):
        return [m for m in self.messages if all(needle in m.text for needle in needles)]

    def sees(self, *needles):
        """The newest message that holds all of these, once there is one."""
        try:
            return self.until(lambda: self.saying(*needles))[-1]
        except TimeoutError:
            raise AssertionError(f"No {needles} in {[m.text for m in self.messages]}") from None

    def tap(self, who, message, label):
        """Returns what the person is told."""
        return self.answer_to(self.press(who, message, message.buttons[label]))

    def reply(self, who, message, text):
        return self.answer_to(self.write(who, message, text))

    def answer_to(self, act):
        return self.until(lambda: self.answers.get(act))[0]
