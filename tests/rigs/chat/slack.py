"""Slack's Web API and Socket Mode, for the real SDK. The SDK's own models judge the blocks."""

import html
import itertools
import json
import re

from aiohttp import web
from slack_sdk.models.blocks import Block

from tests.rigs.chat.service import Service, Shown

BOT, BOT_TOKEN, APP_TOKEN = "U0CREW", "xoxb-1-the-token-of-the-bot", "xapp-1-A0CREW-2-of-the-app"
ROOM = "C0SHOP"


class Slack(Service):
    users = {"ann": "U0ANN", "bob": "U0BOB", "mallory": "U0MALLORY"}  # noqa: RUF012
    tokens = (BOT_TOKEN, APP_TOKEN)
    longest = 3000

    def __init__(self):
        super().__init__()
        self.section, self.scopes = {"channel": ROOM}, "chat:write,files:write,channels:history"
        self.unconfirmed, self.conflicts = [], 0
        self._sockets, self._turns, self._awaited, self._files = [], itertools.count(), [], {}

    @property
    def env(self):
        tokens = {"SLACK_BOT_TOKEN": BOT_TOKEN, "SLACK_APP_TOKEN": APP_TOKEN}
        return tokens | {"SLACK_API_URL": f"{self.url}/api"}

    def routes(self):
        return [
            web.route("*", "/api/{method}", self._serve),
            web.get("/link", self._socket),
            web.post("/upload/{id}", self._upload),
        ]

    def failure(self, status):
        if status == 429:
            body = {"ok": False, "error": "ratelimited"}
            return web.json_response(body, status=429, headers={"Retry-After": "1"})
        return web.Response(status=status, text="<h1>Trouble</h1>", content_type="text/html")

    def listening(self):
        return bool(self._sockets)

    def press(self, who, message, data):
        ts = self._ts()
        action = {"type": "button", "action_id": data, "value": data, "action_ts": ts}
        payload = {"type": "block_actions", "user": {"id": self.users[who]}, "actions": [action]}
        payload |= {"channel": {"id": message.room}, "message": {"ts": message.id}}
        return self._deliver(who, ts, "interactive", payload)

    def write(self, who, message, text):
        ts, text = self._ts(), html.escape(text, quote=False)
        event = {"type": "message", "user": self.users[who], "channel": message.room, "ts": ts}
        event |= {"thread_ts": message.id, "parent_user_id": BOT}
        event["text"] = re.sub(r"https?://\S+", r"<\g<0>>", text)
        return self._deliver(who, ts, "events_api", {"type": "event_callback", "event": event})

    def refresh(self):
        """As Slack does every few hours."""
        (old,) = self._sockets
        self.inside(old.send_json({"type": "disconnect", "reason": "refresh_requested"}))
        self.until(lambda: self._sockets and old not in self._sockets)

    def _ts(self):
        return f"1800000000.{next(self.ids):06}"

    def _deliver(self, who, ts, kind, payload):
        """To just one of the app's connections."""
        self.until(self.listening)
        envelope = {"envelope_id": ts, "type": kind, "payload": payload}
        self._awaited.append((self.users[who], ts))
        self.unconfirmed.append(envelope)
        self.inside(self._sockets[next(self._turns) % len(self._sockets)].send_json(envelope))
        return ts

    async def _socket(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        self.conflicts += bool(self._sockets)
        await socket.send_json({"type": "hello", "num_connections": len(self._sockets) + 1})
        for envelope in self.unconfirmed:
            await socket.send_json(envelope)
        self._sockets.append(socket)
        try:
            async for frame in socket:
                id = frame.json()["envelope_id"]
                self.unconfirmed = [each for each in self.unconfirmed if each["envelope_id"] != id]
        finally:
            self._sockets.remove(socket)
        return socket

    async def _upload(self, request):
        assert await request.read()
        return web.Response(text="OK")

    async def _serve(self, request):
        method, is_json = request.match_info["method"], request.content_type == "application/json"
        self.calls.append(method)
        fields = {**request.query, **(await request.json() if is_json else await request.post())}
        token = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
        if request.headers.get("Authorization") != f"Bearer {token}":
            result = {"error": "invalid_auth"}
        elif fields.get("channel", ROOM) not in (ROOM, f"{ROOM}2"):
            result = {"error": "channel_not_found"}
        else:
            result = getattr(self, "_" + method.replace(".", "_"))(**fields)
        body = {"ok": "error" not in result, **result}
        return web.json_response(body, headers={"X-OAuth-Scopes": self.scopes})

    def _auth_test(self, **_):
        return {"user": "crew", "user_id": BOT, "team": "The shop"}

    def _apps_connections_open(self, **_):
        return {"url": f"{self.url.replace('http', 'ws')}/link?ticket=1"}

    def _conversations_history(self, **_):
        return {"messages": []}

    def _chat_postMessage(self, channel, **content):
        self.messages.append(Shown(self._ts(), channel, *_read(**content)))
        return {"ts": self.messages[-1].id}

    def _chat_update(self, channel, ts, **content):
        if (shown := self.message(channel, ts)) is None:
            return {"error": "message_not_found"}
        shown.text, shown.links, shown.buttons = _read(**content)
        return {"ts": ts}

    def _chat_postEphemeral(self, user, text, **_):
        if awaited := next((each for each in self._awaited if each[0] == user), None):
            self._awaited.remove(awaited)
            self.answered(awaited[1], text)
        return {}

    def _files_getUploadURLExternal(self, filename, **_):
        self._files[id := f"F{next(self.ids)}"] = filename
        return {"file_id": id, "upload_url": f"{self.url}/upload/{id}"}

    def _files_completeUploadExternal(self, files, channel_id, thread_ts, **_):
        files = json.loads(files)
        self.message(channel_id, thread_ts).pictures += [self._files[f["id"]] for f in files]
        return {"files": files}


def _read(text, blocks, **_):
    assert not re.search("[<>]", text), "Slack would read that as a ping or a link"
    for block in blocks:
        Block.parse(block).validate_json()
    assert [block["type"] for block in blocks] in (["rich_text"], ["rich_text", "actions"])
    elements = blocks[0]["elements"][0]["elements"]
    assert all(each["type"] in ("text", "link") and each["text"] for each in elements)
    plain = "".join(each["text"] for each in elements)
    assert len(plain) <= Slack.longest
    buttons = [button for block in blocks[1:] for button in block["elements"]]
    assert len({button["action_id"] for button in buttons}) == len(buttons)
    links = {each["text"]: each["url"] for each in elements if "url" in each}
    return plain, links, {button["text"]["text"]: button["value"] for button in buttons}
