"""Telegram's Bot API. Requests and results are held to the description in CARDCREW_API_SPECS."""

import asyncio
import json
import time
from contextlib import suppress
from functools import cache
from xml.etree import ElementTree

from aiohttp import web

from tests.rigs import specs
from tests.rigs.chat.service import Service, Shown

BOT = {"id": 4242, "is_bot": True, "first_name": "Crew", "username": "crew_bot"}
TOKEN = "4242:AAF-the-token_of-the-bot"
ROOM = -1001234
_SCALARS = {"Integer": int, "String": str, "Boolean": bool, "InputFile": web.FileField}


class Refusal(Exception):
    def __init__(self, status, description, **parameters):
        body = {"ok": False, "error_code": status, "description": description}
        self.reply = web.json_response(body | {"parameters": parameters}, status=status)


class Telegram(Service):
    users = {"ann": "5551212", "bob": "5551313", "mallory": "666"}  # noqa: RUF012
    tokens = (TOKEN,)
    longest = 4096

    def __init__(self):
        super().__init__()
        self.section, self.webhook = {"chat_id": ROOM}, ""
        self.unconfirmed, self.conflicts = [], 0
        self._poll = None

    @property
    def env(self):
        return {"TELEGRAM_BOT_TOKEN": TOKEN, "TELEGRAM_API_URL": self.url}

    def routes(self):
        return [web.post("/bot{token}/{method}", self._serve)]

    def failure(self, status):
        return Refusal(status, "Trouble", **({"retry_after": 1} if status == 429 else {})).reply

    def listening(self):
        return self._poll is not None

    def press(self, who, message, data):
        id = f"tap{next(self.ids)}"
        tap = {"id": id, "from": self._user(who), "chat_instance": "1", "data": data}
        self._update(callback_query=tap | {"message": _message(message.id, message.room)})
        return id

    def write(self, who, message, text):
        id = str(next(self.ids))
        said = _message(id, message.room) | {"from": self._user(who), "text": text}
        self._update(message=said | {"reply_to_message": _message(message.id, message.room)})
        return id

    def _user(self, who):
        return {"id": int(self.users[who]), "is_bot": False, "first_name": who}

    def _update(self, **kind):
        async def add():
            self.unconfirmed.append({"update_id": next(self.ids), **kind})
            if self._poll and not self._poll.done():
                self._poll.set_result(True)

        self.inside(add())

    async def _serve(self, request):
        method = request.match_info["method"]
        self.calls.append(method)
        if request.content_type == "application/json":
            fields = await request.json()
        else:
            fields = {name: _decoded(value) for name, value in (await request.post()).items()}
        try:
            if request.match_info["token"] != TOKEN:
                raise Refusal(401, "Unauthorized")
            if int(fields.get("chat_id", ROOM)) not in (ROOM, ROOM - 1):
                raise Refusal(400, "Bad Request: chat not found")
            result = await getattr(self, f"_{method}")(**fields)
        except Refusal as refusal:
            return refusal.reply
        if specs.FOLDER:
            described = _spec()["methods"][method]
            assert _has_fields(fields, described), fields
            assert method == "getChat" or _is_one_of(result, described["returns"]), result
        return web.json_response({"ok": True, "result": result})

    async def _getMe(self):
        return BOT

    async def _getChat(self, chat_id):
        return {"id": chat_id, "type": "supergroup", "title": "The shop"}

    async def _getWebhookInfo(self):
        return {"url": self.webhook, "has_custom_certificate": False, "pending_update_count": 0}

    async def _getUpdates(self, timeout, allowed_updates, offset=0):
        assert "callback_query" in allowed_updates
        self.unconfirmed = [each for each in self.unconfirmed if each["update_id"] >= offset]
        if self._poll and not self._poll.done():
            self._poll.set_result(False)
        poll = self._poll = asyncio.get_running_loop().create_future()
        try:
            with suppress(TimeoutError):
                if not self.unconfirmed and not await asyncio.wait_for(poll, timeout):
                    self.conflicts += 1
                    raise Refusal(409, "Conflict: terminated by other getUpdates request")
        finally:
            self._poll = None if self._poll is poll else self._poll
        return self.unconfirmed[:100]

    async def _sendMessage(self, chat_id, reply_parameters=None, **content):
        id = str(next(self.ids))
        if reply_parameters:
            self.answered(str(reply_parameters["message_id"]), content["text"])
        else:
            self.messages.append(Shown(id, str(chat_id), *_read(**content)))
        return _message(id, chat_id)

    async def _editMessageText(self, chat_id, message_id, **content):
        if (shown := self.message(chat_id, message_id)) is None:
            raise Refusal(400, "Bad Request: message to edit not found")
        if (shown.text, shown.links, shown.buttons) == _read(**content):
            raise Refusal(400, "Bad Request: message is not modified")
        shown.text, shown.links, shown.buttons = _read(**content)
        return _message(message_id, chat_id)

    async def _sendPhoto(self, chat_id, photo, **more):
        if not photo.file.read().startswith(b"\x89PNG"):
            raise Refusal(400, "Bad Request: IMAGE_PROCESS_FAILED")
        return await self._sendDocument(chat_id, photo, **more)

    async def _sendDocument(self, chat_id, document, reply_parameters, **_):
        self.message(chat_id, reply_parameters["message_id"]).pictures.append(document.filename)
        return _message(next(self.ids), chat_id)

    async def _answerCallbackQuery(self, callback_query_id, text):
        assert len(text) <= 200
        if callback_query_id in self.answers:
            raise Refusal(400, "Bad Request: query is too old or query ID is invalid")
        self.answered(callback_query_id, text)
        return True


def _message(id, room):
    chat = {"id": int(room), "type": "supergroup"}
    return {"message_id": int(id), "date": int(time.time()), "chat": chat, "from": BOT}


def _decoded(value):
    return json.loads(value) if isinstance(value, str) else value


def _read(text, parse_mode, reply_markup, **_):
    assert parse_mode == "HTML"
    try:
        root = ElementTree.fromstring(f"<b>{text}</b>")
    except ElementTree.ParseError as error:
        raise ValueError(f"can't parse entities: {error}") from None
    assert {node.tag for node in root.iter()} <= {"a", "b", "code"}
    plain = "".join(root.itertext())
    assert 0 < len(plain.encode("utf-16-le")) // 2 <= Telegram.longest
    buttons = {b["text"]: b["callback_data"] for r in reply_markup["inline_keyboard"] for b in r}
    assert all(1 <= len(data.encode()) <= 64 for data in buttons.values())
    return plain, {a.text: a.get("href") for a in root.iter("a")}, buttons


@cache
def _spec():
    return specs.document("telegram-bot-api.json")


def _has_fields(value, described):
    fields = {each["name"]: each for each in described.get("fields", ())}
    required = {name for name, each in fields.items() if each["required"]}
    known = isinstance(value, dict) and required <= value.keys() <= fields.keys()
    return known and all(_is_one_of(value[name], fields[name]["types"]) for name in value)


def _is_one_of(value, types):
    return any(_is(value, name) for name in types)


def _is(value, name):
    if name in _SCALARS:
        return type(value) is _SCALARS[name]
    if (inner := name.removeprefix("Array of ")) != name:
        return isinstance(value, list) and all(_is(each, inner) for each in value)
    described = _spec()["types"][name]
    subtypes = described.get("subtypes")
    return _is_one_of(value, subtypes) if subtypes else _has_fields(value, described)
