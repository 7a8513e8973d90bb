"""One chat of a Telegram bot."""

import html
import json
import time
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from boards.chat import Button
from boards.http import Json
from boards.spans import Span, spans
from boards.telegram.api import Api
from policies.chat.talk import ChatReply, Tap
from policies.errors import Denied, Refused, Unavailable

LONGEST_TEXT = 4096
LONGEST_ANSWER = 200
POLL_SECONDS = 30


class Telegram:
    name = "Telegram"

    def __init__(self, url: str, token: str, chat_id: int) -> None:
        self.bot, self.room = token.partition(":")[0], str(chat_id)
        self._api, self._chat_id = Api(url, token), chat_id
        self._quiet_until = 0.0

    async def check(self) -> str:
        me = await self._api.call("getMe")
        if (await self._api.call("getWebhookInfo"))["url"]:
            raise Denied("The Telegram bot has a webhook, which takes its taps. Use another bot.")
        chat = await self._api.call("getChat", chat_id=self._chat_id)
        return f"@{me['username']} is in {chat.get('title') or 'a private chat'}."

    async def post(self, text: str, buttons: Sequence[Button]) -> str:
        return str((await self._say("sendMessage", **_content(text, buttons)))["message_id"])

    async def edit(self, message: str, text: str, buttons: Sequence[Button]) -> None:
        try:
            await self._say("editMessageText", message_id=int(message), **_content(text, buttons))
        except Refused as error:
            if "message is not modified" not in str(error):
                raise

    async def picture(self, message: str, name: str, content: bytes) -> str:
        under = json.dumps({"message_id": int(message)})
        fields = {"chat_id": self.room, "reply_parameters": under, "disable_notification": "true"}
        try:
            sent = await self._api.upload("sendPhoto", {"photo": (name, content)}, **fields)
        except Refused:  # A whole page is often too tall to count as a photo.
            sent = await self._api.upload("sendDocument", {"document": (name, content)}, **fields)
        return str(sent["message_id"])

    async def answer(self, act: Tap | ChatReply, text: str) -> None:
        if isinstance(act, Tap):
            text = text[:LONGEST_ANSWER]
            await self._api.call("answerCallbackQuery", callback_query_id=act.id, text=text)
        else:
            under = {"message_id": int(act.id)}
            await self._say(
                "sendMessage", text=text, reply_parameters=under, disable_notification=True
            )

    async def listen(
        self, keep: Callable[[Tap | ChatReply], None], caught_up: Callable[[], None]
    ) -> NoReturn:
        confirmed: Json = {}
        behind = True
        while True:
            updates = await self._api.call(
                "getUpdates",
                timeout=0 if behind else POLL_SECONDS,
                allowed_updates=["message", "callback_query"],
                **confirmed,
            )
            for act in filter(None, map(self._act, updates)):
                keep(act)
            if behind and not updates:
                behind = False
                caught_up()
            # An offset is used only once: after an idle week the ids start anew, anywhere.
            confirmed = {"offset": updates[-1]["update_id"] + 1} if updates else {}

    async def aclose(self) -> None:
        await self._api.aclose()

    async def _say(self, method: str, **fields: Any) -> Any:
        """A pause that Telegram asks for holds for all of the chat's messages."""
        if (pause := self._quiet_until - time.monotonic()) > 0:
            raise Unavailable("Telegram has asked for a pause.", pause)
        try:
            return await self._api.call(method, chat_id=self._chat_id, **fields)
        except Unavailable as error:
            self._quiet_until = time.monotonic() + error.retry_after
            raise

    def _act(self, update: Json) -> Tap | ChatReply | None:
        match update:
            case {"callback_query": {"message": {"chat": chat}, "data": data} as tap}:
                return Tap(tap["id"], str(chat["id"]), str(tap["from"]["id"]), data)
            case {"message": {"chat": chat, "from": user} as message}:
                to = message.get("reply_to_message", {})
                to_bot = str(to.get("from", {}).get("id")) == self.bot
                if not to_bot and chat["type"] != "private":
                    return None
                return ChatReply(
                    str(message["message_id"]),
                    str(chat["id"]),
                    "" if "sender_chat" in message else str(user["id"]),  # Many share that id.
                    str(to["message_id"]) if to_bot else "",
                    message.get("text") or message.get("caption", ""),
                )
            case _:
                return None


def _content(text: str, buttons: Sequence[Button]) -> Json:
    row = [{"text": button.label, "callback_data": button.data} for button in buttons]
    return {
        "text": "".join(map(_html, spans(text, LONGEST_TEXT))),
        "parse_mode": "HTML",
        "link_preview_options": {"is_disabled": True},
        "reply_markup": {"inline_keyboard": [row] if row else []},
    }


def _html(span: Span) -> str:
    text = html.escape(span.text, quote=False)
    if span.url:
        text = f'<a href="{html.escape(span.url)}">{text}</a>'
    elif span.code:
        return f"<code>{text}</code>"
    return f"<b>{text}</b>" if span.bold else text
