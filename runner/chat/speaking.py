"""Sending the outbox's chat messages."""

import json
from functools import cache

import structlog
from pydantic import TypeAdapter

from boards.chat import Chat
from policies.chat.bulletins import Bulletin, Effect, choices
from policies.errors import Denied, Refused
from policies.writes import ChatAnswer, ChatPost, Done, Obsolete, Receipt
from runner.chat import routes
from runner.messages.rendering import say
from runner.project import Project
from runner.store import seen

log = structlog.get_logger()

_IN_VAIN = (Effect.AUTHOR, Effect.STALE, Effect.OBJECTED, Effect.UNREAD)


async def send(project: Project, write: ChatPost | ChatAnswer, base: str) -> Receipt:
    chat = next((each for each in project.chats if each.name == write.chat), None)
    if chat is None:
        return Obsolete()
    if isinstance(write, ChatAnswer):
        await _answer(chat, write)
    else:
        # Before it is escaped and cut, either of which could hide a secret from the search.
        stored = project.secrets.redact_bytes(_json().dump_json(write.bulletin))
        await _announce(project, chat, write, say(_json().validate_json(stored), base=base))
    return Done()


@cache
def _json() -> TypeAdapter[Bulletin]:
    return TypeAdapter(Bulletin)


async def _answer(chat: Chat, write: ChatAnswer) -> None:
    text = say(write.acknowledgement, chat=chat.name)
    try:
        await chat.answer(write.act, text)
    except Refused:  # It is too late. A tap that counted shows in its message all the same.
        if write.acknowledgement.effect in _IN_VAIN:
            await chat.post(f"An earlier tap could not be answered in time. {text}", ())


async def _announce(project: Project, chat: Chat, write: ChatPost, text: str) -> None:
    """A chat cannot be searched, so a crash before the id is on record repeats the message."""
    key = f"{write.key} {chat.bot} {chat.room}"

    def record(pictures: int) -> None:
        with project.store.transaction() as db:
            seen.put(db, key, json.dumps([message, pictures]))

    with project.store.transaction() as db:
        message, pictured = json.loads(seen.get(db, key) or '["", 0]')
    buttons = [routes.button(project, write.name, each) for each in choices(write.bulletin)]
    if message:
        try:
            await chat.edit(message, text, buttons)
        except Refused:  # Someone has deleted it. Its buttons are still needed.
            if not buttons:
                raise
            message, pictured = "", 0
    if not message:
        message = await chat.post(text, buttons)
        routes.register(project, chat, message, write.name)
        record(0)
    for count, name in enumerate(write.pictures[pictured:], pictured + 1):
        file = project.folders.workspace(write.workspace) / "screenshots" / name
        try:
            shown = await chat.picture(message, name, file.read_bytes())
            routes.register(project, chat, shown, write.name)
        except (Refused, Denied, FileNotFoundError) as error:
            log.warning("cannot show a screenshot", chat=chat.name, reason=str(error))
        record(count)
