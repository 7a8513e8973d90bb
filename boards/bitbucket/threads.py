"""Conversations on pull requests."""

import re
from datetime import datetime, timedelta
from itertools import pairwise

from boards.bitbucket.api import Api
from boards.bitbucket.feed import Feed
from boards.bitbucket.people import People, login
from boards.bitbucket.pulls import link, updates
from boards.bitbucket.text import bears, incoming, marked, outgoing
from boards.http import Json
from boards.protocols import Pace
from policies.errors import Refused
from policies.mentions import mentions
from policies.threads import WHOLE_CHANGE, Anchor, Attachment, Changes, Form, Message, Thread
from policies.trust import Access
from policies.writes import Attach, Comment, Done, Stamp

_SAVING = timedelta(seconds=1)
"""A new comment's `updated_on` is a little later than its `created_on`."""
_IMAGE = re.compile(r"!\[[^\]]*\]\((https?://[^/\s]+/repo/\w+/images/([^\s()/]+))\)")


class BitbucketThreads:
    def __init__(self, api: Api, people: People) -> None:
        self._api, self._people, self._feed = api, people, Feed(api)

    @property
    def pace(self) -> Pace:
        return self._feed.pace

    async def me(self) -> str:
        return await self._people.me()

    async def access(self) -> Access:
        return await self._people.access()

    async def changes(self, cursor: str | None) -> Changes:
        return await self._feed.changes(cursor)

    async def thread(self, thread: Thread) -> tuple[Message, ...]:
        comments = await self._comments(thread)
        pull = self._feed.openings.get(thread.id) or await self._api.get(self._api.pull(thread.id))
        me, handle = await self.me(), await self._people.handle()

        def message(id: str, form: Form, item: Json, author: Json | None, raw: str) -> Message:
            # Only the bot's name is put in: others come and go, which would look like an edit.
            text = incoming(raw, {me: handle})
            return Message(
                id=id,
                thread=thread,
                form=form,
                author=self._people.meet(author),
                text=text,
                at=_created(item),
                url=link(item),
                mentions_bot=mentions(text, handle),
                attachments=tuple(Attachment(name, url) for url, name in _IMAGE.findall(text)),
            )

        # The ids differ from any board's, as all messages share one inbox.
        first = message(f"pd{thread.id}", Form.DESCRIPTION, pull, pull["author"], summary(pull))
        if first.mentions_bot:
            first = first.but(author=await self._last_editor(thread, first.author))
        messages = [first.but(title=pull["title"])]
        for each in comments:
            anchor = _anchor(each)
            form = Form.INLINE if anchor else Form.COMMENT
            said = message(f"pc{each['id']}", form, each, each["user"], _raw(each))
            edited = datetime.fromisoformat(each["updated_on"]) - said.at > _SAVING
            messages.append(said.but(anchor=anchor, edited=edited))
        return tuple(messages)

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        raise Refused("Bitbucket's API does not give out images that were pasted into a comment.")

    async def comment(self, thread: Thread, text: str, key: str, anchor: Anchor | None) -> Done:
        body = self._body(text, key)
        if anchor and anchor != WHOLE_CHANGE:
            body |= await self._place(thread, anchor)
        return _receipt(await self._api.write("POST", self._path(thread), body))

    async def keep_comment(self, thread: Thread, text: str, key: str) -> None:
        found, body = await self._marked(thread, key), self._body(text, key)
        if found is None:
            await self._api.write("POST", self._path(thread), body)
        elif _raw(found).strip() != _raw(body).strip():
            await self._api.write("PUT", f"{self._path(thread)}/{found['id']}", body)

    async def react(self, message: Message) -> None:
        """The API has no reactions, and a comment in their place would mail everyone."""

    async def attach(self, thread: Thread, name: str, content: bytes) -> None:
        raise Refused("Bitbucket's API cannot attach a file to a pull request.")

    async def find(self, write: Comment | Attach, stamp: Stamp) -> Done | None:
        found = await self._marked(write.thread, stamp.key) if isinstance(write, Comment) else None
        return _receipt(found) if found else None

    async def _last_editor(self, thread: Thread, author: str) -> str:
        """Any writer can edit a description, and must not give orders in its author's name."""
        entries = await self._api.all(f"{self._api.pull(thread.id)}/activity")
        for old, new in pairwise(updates(entries)):
            if any(old.get(key) != new.get(key) for key in ("title", "description")):
                author = self._people.meet(new["author"])
        return author

    def _path(self, thread: Thread) -> str:
        return f"{self._api.pull(thread.id)}/comments"

    def _body(self, text: str, key: str) -> Json:
        return {"content": {"raw": marked(outgoing(text, self._people.names), key)}}

    async def _comments(self, thread: Thread) -> list[Json]:
        """Oldest first, each reply with the line of the comment that began its thread."""
        comments: dict[int, Json] = {}
        for each in sorted(await self._api.all(self._path(thread), 100), key=lambda c: c["id"]):
            parent = comments.get((each.get("parent") or {}).get("id", 0), {})
            comments[each["id"]] = each | {"inline": parent.get("inline") or each.get("inline")}
        return [c for c in comments.values() if not (c["deleted"] or c.get("pending"))]

    async def _marked(self, thread: Thread, key: str) -> Json | None:
        me = await self.me()
        own = (each for each in await self._comments(thread) if login(each["user"]) == me)
        return next((each for each in own if bears(_raw(each), key)), None)

    async def _place(self, thread: Thread, anchor: Anchor) -> Json:
        """A reply to the latest comment at that line, of those that mention the bot if any do."""
        me = await self.me()
        there = [each for each in await self._comments(thread) if _anchor(each) == anchor]
        if there:
            asked = [each for each in there if f"@{{{me}}}" in _raw(each)]
            return {"parent": {"id": (asked or there)[-1]["id"]}}
        line = {"from" if anchor.removed else "to": anchor.line} if anchor.line else {}
        return {"inline": {"path": anchor.path, **line}}


def summary(pull: Json) -> str:
    return str((pull.get("summary") or {}).get("raw") or "")


def _raw(comment: Json) -> str:
    return str(comment["content"]["raw"] or "")


def _created(item: Json) -> datetime:
    return datetime.fromisoformat(item["created_on"])


def _anchor(comment: Json) -> Anchor | None:
    """A comment on a whole file is at line 0."""
    if not (inline := comment["inline"]):
        return None
    new, old = inline.get("to"), inline.get("from")
    return Anchor(inline["path"], new or old or 0, removed=bool(old and not new))


def _receipt(comment: Json) -> Done:
    return Done(str(comment["id"]), link(comment), _created(comment))
