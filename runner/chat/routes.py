"""Whose message a tap or a reply concerns: a button says so, and host.db knows it for replies."""

import re

from sqlmodel import Session

from boards.chat import Button, Chat
from policies.chat.state import named
from policies.chat.talk import Choice, Heard, Tap
from runner.project import Project
from runner.store import seen

_DATA = re.compile(rf"([0-9a-f]{{16}}) ([0-9a-f]{{16}}) ({'|'.join(Choice.__members__)})")


def address(project: Project) -> str:
    return named(project.folders.root.name)


def button(project: Project, post: str, choice: Choice) -> Button:
    return Button(choice.value, f"{address(project)} {post} {choice.name}")


def register(project: Project, chat: Chat, message: str, post: str) -> None:
    with project.host.transaction() as db:
        seen.put(db, _key(chat, chat.room, message), f"{address(project)} {post}")


def resolve(host: Session, chat: Chat, heard: Heard) -> tuple[str, Heard]:
    """The project's address, which is empty if the message is nobody's."""
    act = heard.act
    if not isinstance(act, Tap):
        owner, _, post = (seen.get(host, _key(chat, act.room, act.to)) or "").partition(" ")
        return owner, heard.but(post=post)
    if found := _DATA.fullmatch(act.button):
        return found[1], heard.but(post=found[2], choice=Choice[found[3]])
    return "", heard


def _key(chat: Chat, room: str, message: str) -> str:
    return f"chat {chat.name} {chat.bot} {room} {message}"
