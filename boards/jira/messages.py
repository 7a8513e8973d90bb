"""An issue's description and comments as messages, each with its share of the attachments."""

from datetime import datetime, timedelta
from typing import Any
from urllib.parse import quote

from boards.http import Json
from boards.jira import adf, wiki
from boards.jira.api import Api, account_id, login, moment
from boards.jira.issues import Issue
from policies.threads import Attachment, Form, Message, Thread

INTERNAL = "sd.public.comment"
"""The property that hides a comment from a service desk's customers."""
_HOUR = timedelta(hours=1)
_FORM_UPLOAD = timedelta(minutes=1)
"""The files of a new issue arrive a moment after it."""
_WITHHELD = (
    "(This card has attachments that neither its description nor an open comment shows. They are "
    "withheld, as they may belong to a restricted comment. A person can insert them in a comment.)"
)


def messages(api: Api, key: str, issue: Issue, comments: list[Json], me: Json) -> list[Message]:
    """Without the comments that only some people may see."""
    files = [f for f in issue.fields.get("attachment") or () if login(f.get("author")) != login(me)]
    loose, told = list(files), []
    for comment in comments:
        text = _read(comment.get("body"), me)
        at, by = moment(comment, "updated"), comment.get("author")
        # Attachments belong to the issue, and anyone can upload another under the same name.
        shown = [file for file in _uploads(files, by, at) if file["filename"] in text.files]
        shown += _unnamed(text, [file for file in loose if file not in shown], by, at)
        loose = [file for file in loose if file not in shown]
        own = login(comment.get("author")) == login(me)
        if own or not _is_restricted(comment):
            message = Message(
                id=f"c{comment['id']}",
                thread=Thread("card", key),
                form=Form.COMMENT,
                # An administrator can rewrite anyone's comment, so its last editor answers for it.
                author=issue.login(comment.get("updateAuthor") or comment.get("author")),
                text=text.markdown,
                at=moment(comment),
                url=comment_link(api, key, comment),
                edited=comment["updated"] != comment["created"],
                mentions_bot=text.mentions_bot and not own,
                attachments=tuple(_attachment(api, file) for file in shown),
            )
            told.append(message)
    return [_description(api, key, issue, loose, me), *told]


def _uploads(files: list[Json], by: Json | None, until: datetime) -> list[Json]:
    return [f for f in files if login(f.get("author")) == login(by) and moment(f) <= until]


def _unnamed(text: adf.Text, files: list[Json], by: Json | None, at: datetime) -> list[Json]:
    """For each file that a text shows without a name, one of its writer's last uploads."""
    recent = [file for file in _uploads(files, by, at) if at - moment(file) < _HOUR]
    recent.sort(key=lambda file: (moment(file), int(file["id"])), reverse=True)
    return recent[: text.files.count(adf.UNNAMED)]


def _description(api: Api, key: str, issue: Issue, files: list[Json], me: Json) -> Message:
    """Its author wrote the text. What others added counts once the card is moved to Ai again."""
    fields, text = issue.fields, _read(issue.fields.get("description"), me)
    edits = issue.changes("description")
    writer = edits[-1].author if edits else fields.get("creator")
    author = issue.login(writer)
    title = fields["summary"]
    for change in reversed(issue.changes("summary")):
        if change.at <= issue.handed_over or issue.login(change.author) == author:
            break
        title = change.item["fromString"]

    # A file that no text shows may be that of a comment which is hidden from the bot.
    meant = _uploads(files, fields.get("creator"), moment(fields) + _FORM_UPLOAD)
    meant += [file for file in files if file["filename"] in text.files]
    for edit in edits[-1:]:
        meant += _unnamed(text, [file for file in files if file not in meant], writer, edit.at)
    early = [file for file in files if moment(file) <= issue.handed_over]
    own = [file for file in files if issue.login(file.get("author")) == author]
    shown = [file for file in files if file in meant and file in early + own]
    withheld = any(file not in shown for file in early)
    return Message(
        id=f"d{issue.id}",
        thread=Thread("card", key),
        form=Form.DESCRIPTION,
        author=author,
        text=f"{text.markdown}\n\n{_WITHHELD}".strip() if withheld else text.markdown,
        at=moment(fields),
        url=api.link(key),
        title=title,
        mentions_bot=text.mentions_bot,
        attachments=tuple(_attachment(api, file) for file in shown),
    )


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
