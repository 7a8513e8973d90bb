"""Sending the outbox's chat messages."""

import json

import structlog

from boards.chat import Chat
from policies.chat.bulletins import choices
from policies.errors import Denied, Refused
from policies.writes import ChatAnswer, ChatPost, Done, Obsolete, Receipt
from runner.chat import routes
from runner.messages.rendering import say
from runner.project import Project
from runner.store import seen

log = structlog.get_logger()


async def send(project: Project, write: ChatPost | ChatAnswer, base: str) -> Receipt:
    chat = next((each for each in project.chats if each.name == write.chat), None)
    if chat is None:
        return Obsolete()
    if isinstance(write, ChatAnswer):
        await chat.answer(write.act, say(write.acknowledgement, chat=chat.name))
    else:
        text = project.secrets.redact(say(write.bulletin, base=base))
        await _announce(project, chat, write, text)
    return Done()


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
        await chat.edit(message, text, buttons)
    else:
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
