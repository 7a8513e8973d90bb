"""Calls to the Bot API. The token is part of every address, so no error or log may quote one."""

import logging
import re
from typing import Any

import httpx

from boards.http import Http, Json
from policies.errors import Denied, Refused, ServiceError, Unavailable

_NO_ROOM = re.compile(r"chat not found|not enough rights|have no rights", re.I)


def _without_token(record: logging.LogRecord) -> bool:
    record.msg, record.args = re.sub(r"/bot\d+:[^/\s]+", "/bot…", record.getMessage()), ()
    return True


class Api(Http):
    service = "Telegram"

    def __init__(self, url: str, token: str) -> None:
        super().__init__(f"{url.rstrip('/')}/bot{token}/", {}, "TELEGRAM_API_URL")
        logging.getLogger("httpx").addFilter(_without_token)

    async def call(self, method: str, **fields: Any) -> Any:
        return _result(method, await self.send("POST", method, json=fields))

    async def upload(self, method: str, files: Json, **fields: str) -> Any:
        return _result(method, await self.send("POST", method, data=fields, files=files))


def _result(method: str, reply: httpx.Response) -> Any:
    try:
        body = reply.json()
        if body["ok"]:
            return body["result"]
        error = _error(method, reply.status_code, body["description"], body.get("parameters", {}))
    except (ValueError, LookupError, TypeError):
        error = Unavailable(
            f"The answer to {method} ({reply.status_code}) is not Telegram's. "
            "If that lasts, check TELEGRAM_API_URL."
        )
    raise error


def _error(method: str, status: int, said: str, hints: Json) -> ServiceError:
    what = f"Telegram answered {status} to {method}: {said[:300].rstrip('.')}."
    if status in (401, 404):
        return Denied("Telegram does not know this bot. Check TELEGRAM_BOT_TOKEN.")
    if moved := hints.get("migrate_to_chat_id"):
        return Denied(f"The Telegram group has a new id. Set chat.telegram.chat_id to {moved}.")
    if status == 403 or _NO_ROOM.search(said):
        return Denied(f"{what} Add the bot to the chat, and check chat.telegram.chat_id.")
    if status == 409:
        return Unavailable(
            f"{what} Something else takes this bot's taps. Only workers with the same state "
            "folder can share a bot.",
            retry_after=5,
        )
    if status == 429 or status >= 500:
        return Unavailable(what, hints.get("retry_after", 0))
    return Refused(what)
