"""An issue's description and comments as messages, each with its share of the attachments."""

from typing import Any
from urllib.parse import quote

from boards.http import Json
from boards.jira import adf, wiki
from boards.jira.api import Api, account_id, login, moment
from boards.jira.issues import Issue
from policies.threads import Attachment, Form, Message, Thread

INTERNAL = "sd.public.comment"
"""The property that hides a comment from a service desk's customers."""


def messages(api: Api, key: str, issue: Issue, comments: list[Json], me: Json) -> list[Message]:
    """Without the comments that only some people may see."""
    files = [f for f in issue.fields.get("attachment") or () if login(f.get("author")) != login(me)]
    thread, shown, told = Thread("card", key), set[str](), []
    for comment in comments:
        text = _read(comment.get("body"), me)
        shown |= text.files
        own = login(comment.get("author")) == login(me)
        if own or not _is_restricted(comment):
            # An administrator can rewrite anyone's comment, so its last editor answers for it.
            author = me if own else comment.get("updateAuthor") or comment.get("author")
            told.append(
                Message(
                    id=f"c{comment['id']}",
                    thread=thread,
                    form=Form.COMMENT,
                    author=login(author),
                    text=text.markdown,
                    at=moment(comment),
                    url=comment_link(api, key, comment),
                    edited=comment["updated"] != comment["created"],
                    mentions_bot=text.mentions_bot,
                    attachments=tuple(
                        _attachment(api, f) for f in files if f["filename"] in text.files
                    ),
                )
            )
    # Attachments belong to the issue. Those that no comment shows go with its description.
    fields, text = issue.fields, _read(issue.fields.get("description"), me)
    files = [file for file in files if file["filename"] not in shown - text.files]
    hands = [
        (moment(fields), fields.get("creator")),
        *((change.at, change.author) for change in issue.changes("summary", "description")),
        *((moment(file), file.get("author")) for file in files),
    ]
    description = Message(
        id=f"d{issue.id}",
        thread=thread,
        form=Form.DESCRIPTION,
        author=login(max(reversed(hands), key=lambda hand: hand[0])[1]),
        text=text.markdown,
        at=moment(fields),
        url=api.link(key),
        title=fields["summary"],
        mentions_bot=text.mentions_bot,
        attachments=tuple(_attachment(api, file) for file in files),
    )
    return [description, *told]


def comment_link(api: Api, key: str, comment: Json) -> str:
    return f"{api.link(key)}?focusedCommentId={comment['id']}"


def property_of(comment: Json, name: str) -> Json:
    values = (each["value"] for each in comment.get("properties") or () if each["key"] == name)
    return next((value for value in values if isinstance(value, dict)), {})


def _is_restricted(comment: Json) -> bool:
    internal = property_of(comment, INTERNAL).get("internal") in (True, "true")
    return bool(comment.get("visibility")) or comment.get("jsdPublic") is False or internal


def _read(body: Any, me: Json) -> adf.Text:
    if isinstance(body, dict):
        return adf.read(body, account_id(me))
    return wiki.read(body or "", account_id(me))


def _attachment(api: Api, file: Json) -> Attachment:
    """The path is built from the id, so that the token can only ever go to Jira."""
    id, name = int(file["id"]), file["filename"]
    if api.address.cloud:
        return Attachment(name, f"{api.rest}/attachment/content/{id}")
    return Attachment(name, f"/secure/attachment/{id}/{quote(name, safe='')}")
