"""One channel of a Slack app."""

import asyncio
import html
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NoReturn

import structlog
from slack_sdk.socket_mode.builtin import SocketModeClient
from slack_sdk.socket_mode.response import SocketModeResponse

from boards.chat import Button
from boards.http import Json
from boards.slack.api import Api
from boards.spans import Span, spans
from policies.chat.talk import ChatReply, Tap
from policies.errors import Denied, Unavailable

log = structlog.get_logger()

LONGEST_TEXT = 3000
LONGEST_NOTIFICATION = 150
RECONNECT_SECONDS = 15
"""The SDK has this long to mend a connection, before that counts as an outage."""
_SCOPES = ("chat:write", "files:write")
_MARKUP = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")


class Slack:
    name = "Slack"

    def __init__(self, url: str, bot_token: str, app_token: str, channel: str) -> None:
        # Slack spreads taps over all of an app's connections, whichever token opened them.
        app = re.match(r"xapp-\d+-(A\w+)-", app_token)
        self.bot, self.room = app[1] if app else "app", channel
        self._api, self._app_token = Api(url, bot_token), app_token
        self._web = self._api.web
        self._line = Api(url, app_token)
        """For the socket, whose confirmations must not wait behind calls that hang."""

    async def check(self) -> str:
        me = await self._api.call(self._web.auth_test)
        granted = str({k.lower(): v for k, v in me.headers.items()}.get("x-oauth-scopes", ""))
        if granted and (missing := [scope for scope in _SCOPES if scope not in granted]):
            raise Denied(f"Give the Slack app {' and '.join(missing)}, and install it again.")
        await self._address()
        await self._api.call(self._web.conversations_history, channel=self.room, limit=1)
        return f"@{me['user']} is in the channel {self.room} of {me['team']}."

    async def post(self, text: str, buttons: Sequence[Button]) -> str:
        sent = await self._api.call(
            self._web.chat_postMessage,
            channel=self.room,
            mrkdwn=False,
            unfurl_links=False,
            unfurl_media=False,
            **_content(text, buttons),
        )
        return str(sent["ts"])

    async def edit(self, message: str, text: str, buttons: Sequence[Button]) -> None:
        content = _content(text, buttons)
        await self._api.call(self._web.chat_update, channel=self.room, ts=message, **content)

    async def picture(self, message: str, name: str, content: bytes) -> str:
        upload = self._web.files_upload_v2
        await self._api.call(
            upload, channel=self.room, thread_ts=message, filename=name, file=content
        )
        return message

    async def answer(self, act: Tap | ChatReply, text: str) -> None:
        await self._api.call(
            self._web.chat_postEphemeral,
            channel=self.room,
            user=act.user,
            text=html.escape(text, quote=False),
            thread_ts=act.to if isinstance(act, ChatReply) else None,
        )

    async def listen(
        self, keep: Callable[[Tap | ChatReply], None], caught_up: Callable[[], None]
    ) -> NoReturn:
        loop, envelopes = asyncio.get_running_loop(), asyncio.Queue[Json]()

        def arrived(_: object, envelope: Json, __: str | None) -> None:
            loop.call_soon_threadsafe(envelopes.put_nowait, envelope)

        me, address = (await self._api.call(self._web.auth_test))["user_id"], await self._address()
        # The built-in client needs no aiohttp, which would take 9 MB more.
        socket = SocketModeClient(self._app_token, web_client=self._web, concurrency=1)
        socket.wss_uri = address
        socket.message_listeners.append(arrived)
        try:
            await self._line.call(socket.connect)
            caught_up()  # Slack keeps nothing for an app that is away.
            while True:
                envelope = await _next(envelopes, socket)
                if envelope.get("num_connections", 1) > 1:
                    log.warning("Slack has another connection of this app, which may take taps")
                if act := _act(envelope.get("payload", {}), me):
                    keep(act)
                if id := envelope.get("envelope_id"):
                    await self._line.call(socket.send_socket_mode_response, SocketModeResponse(id))
        finally:
            await self._line.call(socket.close)

    async def aclose(self) -> None:
        self._api.close()
        self._line.close()

    async def _address(self) -> str:
        opened = await self._api.call(self._web.apps_connections_open, app_token=self._app_token)
        return str(opened["url"])


async def _next(envelopes: asyncio.Queue[Json], socket: SocketModeClient) -> Json:
    while True:
        was_connected = socket.is_connected()
        with suppress(TimeoutError):
            async with asyncio.timeout(RECONNECT_SECONDS):
                return await envelopes.get()
        if not (was_connected or socket.is_connected()):
            raise Unavailable("The connection to Slack is lost.")


def _act(payload: Json, me: str) -> Tap | ChatReply | None:
    match payload:
        case {"type": "block_actions", "channel": channel, "actions": [{"value": data} as action]}:
            user = payload["user"]["id"]
            return Tap(f"{user}-{action['action_ts']}", channel["id"], user, data)
        case {"event": {"type": "message", "user": user, "thread_ts": to} as event}:
            # A reply that is also sent to the channel does not say whose the thread is.
            ours = event.get("parent_user_id", event.get("root", {}).get("user")) == me
            if ours and user != me and "bot_id" not in event:
                text = _MARKUP.sub(_unmarked, event.get("text", ""))
                return ChatReply(event["ts"], event["channel"], user, to, html.unescape(text))
            return None
        case _:
            return None


def _unmarked(found: re.Match[str]) -> str:
    target, label = found.groups()
    return f"{label} ({target})" if label and label != target else target


def _content(text: str, buttons: Sequence[Button]) -> Json:
    """Rich text is never parsed, so nothing in it can become a ping or a link."""
    elements = [_element(span) for span in spans(text, LONGEST_TEXT)]
    section = {"type": "rich_text_section", "elements": elements}
    blocks: list[Json] = [{"type": "rich_text", "elements": [section]}]
    if buttons:
        blocks.append({"type": "actions", "elements": [_button(button) for button in buttons]})
    notification = "".join(span.text for span in spans(text, LONGEST_NOTIFICATION))
    return {"text": html.escape(notification, quote=False), "blocks": blocks}


def _element(span: Span) -> Json:
    kind = {"type": "link", "url": span.url} if span.url else {"type": "text"}
    return {**kind, "text": span.text, "style": {"bold": span.bold, "code": span.code}}


def _button(button: Button) -> Json:
    label = {"type": "plain_text", "text": button.label}
    return {"type": "button", "text": label, "action_id": button.data, "value": button.data}
