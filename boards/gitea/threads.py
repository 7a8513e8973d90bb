"""Conversations on Gitea's issues and pull requests."""

import asyncio
import re
from datetime import datetime

from boards.gitea import feed
from boards.gitea.api import Api, Json, login
from boards.protocols import Pace
from policies.mentions import mentions
from policies.threads import WHOLE_CHANGE, Anchor, Attachment, Changes, Form, Message, Thread
from policies.trust import Access
from policies.writes import Attach, Comment, Done, Stamp

_SYSTEM_ACCOUNTS = frozenset({"gitea-actions", "forgejo-actions", "ghost"})
_FORMS = {
    "APPROVED": Form.APPROVAL,
    "REQUEST_CHANGES": Form.CHANGES_REQUESTED,
    "COMMENT": Form.COMMENT,
}
_UPLOAD = re.compile(r"attachments/([0-9a-f]{8}-[0-9a-f-]{27})")
_MARKER = re.compile(r"\A<!-- cardcrew:\S+ -->\s*")


def marked(text: str, key: str) -> str:
    """The marker goes first, where no unclosed fence or comment in the text can swallow it."""
    return f"<!-- cardcrew:{key} -->\n{text}"


def find_marked(items: list[Json], me: str, key: str) -> Json | None:
    own = (item for item in items if login(item["user"]) == me)
    return next((item for item in own if item["body"].startswith(marked("", key).strip())), None)


def to_message(item: Json, thread: Thread, form: Form, api: Api, me: str) -> Message:
    text = _MARKER.sub("", item["body"])
    created = item.get("submitted_at") or item["created_at"]
    names = dict.fromkeys(_UPLOAD.findall(text), "")
    names |= {asset["uuid"]: asset["name"] for asset in item.get("assets") or ()}
    # A review's text is a comment of its own, whose id shows only in the link.
    comment = item["html_url"].rpartition("#issuecomment-")[2]
    return Message(
        id=f"d{thread.id}" if form is Form.DESCRIPTION else f"c{comment}",
        thread=thread,
        form=form,
        author=login(item["user"]),
        text=text,
        at=datetime.fromisoformat(created),
        url=item["html_url"],
        title=item.get("title", ""),
        edited=form is not Form.DESCRIPTION and item["updated_at"] != created,
        mentions_bot=mentions(text, me),
        anchor=_anchor(item) if form is Form.INLINE else None,
        hunk=item.get("diff_hunk", ""),
        # Built from the id, so that the token can only ever go to this server.
        attachments=tuple(
            Attachment(name or uuid, f"{api.address.root}/attachments/{uuid}")
            for uuid, name in names.items()
        ),
    )


def _anchor(item: Json) -> Anchor:
    line = item["position"] or item["original_position"]
    return Anchor(item["path"], line, removed=not item["position"])


def _receipt(item: Json) -> Done:
    at = datetime.fromisoformat(item.get("submitted_at") or item["created_at"])
    return Done(str(item["id"]), item.get("html_url", ""), at)


class GiteaThreads:
    pace = Pace()

    def __init__(self, api: Api) -> None:
        self._api = api

    async def me(self) -> str:
        return await self._api.me()

    async def access(self) -> Access:
        repository = await self._api.repository()
        collaborators = await self._api.all(f"{self._api.repo}/collaborators")
        return Access(
            private=repository["private"],
            owners=frozenset({login(repository["owner"])}),
            collaborators=frozenset(map(login, collaborators)),
            bots=_SYSTEM_ACCOUNTS,
        )

    async def changes(self, cursor: str | None) -> Changes:
        return await feed.changes(self._api, cursor)

    async def thread(self, thread: Thread) -> tuple[Message, ...]:
        issue, comments, reviews = await asyncio.gather(
            self._api.get(self._issue(thread)), self._comments(thread), self._reviews(thread)
        )
        items = [(comment, Form.COMMENT) for comment in comments]
        items += [(review, _FORMS[review["state"]]) for review in reviews if review["body"]]
        items += [(comment, Form.INLINE) for comment in await self._inline(thread, reviews)]
        me = await self.me()
        messages = (to_message(item, thread, form, self._api, me) for item, form in items)
        return (
            to_message(issue, thread, Form.DESCRIPTION, self._api, me),
            *sorted(messages, key=lambda message: (message.at, len(message.id), message.id)),
        )

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        return await self._api.download(attachment.url, limit)

    async def comment(self, thread: Thread, text: str, key: str, anchor: Anchor | None) -> Done:
        body: Json = {"body": marked(text, key)}
        if anchor is None:
            return _receipt(await self._api.write("POST", f"{self._issue(thread)}/comments", body))
        review = {"event": "COMMENT", **body}
        if anchor != WHOLE_CHANGE:
            # There is no API for replies. A comment at the same line joins that line's thread.
            side = "old" if anchor.removed else "new"
            body |= {"path": anchor.path, f"{side}_position": anchor.line}
            review = {"event": "COMMENT", "comments": [body]}
        return _receipt(await self._api.write("POST", f"{self._pull(thread)}/reviews", review))

    async def keep_comment(self, thread: Thread, text: str, key: str) -> None:
        found = find_marked(await self._comments(thread), await self.me(), key)
        if found is None:
            await self.comment(thread, text, key, None)
        elif found["body"] != marked(text, key):
            path = f"{self._api.repo}/issues/comments/{found['id']}"
            await self._api.write("PATCH", path, {"body": marked(text, key)})

    async def react(self, message: Message) -> None:
        comment = f"{self._api.repo}/issues/comments/{message.id[1:]}"
        target = self._issue(message.thread) if message.form is Form.DESCRIPTION else comment
        await self._api.write("POST", f"{target}/reactions", {"content": "eyes"})

    async def attach(self, thread: Thread, name: str, content: bytes) -> None:
        files = {"attachment": (name, content)}
        reply = await self._api.send("POST", f"{self._issue(thread)}/assets", files=files)
        self._api.checked(reply)

    async def find(self, write: Comment | Attach, stamp: Stamp) -> Done | None:
        if isinstance(write, Attach):
            assets = await self._api.get(f"{self._issue(write.thread)}/assets")
            return Done() if any(asset["name"] == write.name for asset in assets) else None
        if write.anchor == WHOLE_CHANGE:
            comments = await self._reviews(write.thread)
        elif write.anchor:
            comments = await self._inline(write.thread, await self._reviews(write.thread))
        else:
            comments = await self._comments(write.thread)
        found = find_marked(comments, await self.me(), stamp.key)
        return _receipt(found) if found else None

    def _issue(self, thread: Thread) -> str:
        return f"{self._api.repo}/issues/{thread.id}"

    def _pull(self, thread: Thread) -> str:
        return f"{self._api.repo}/pulls/{thread.id}"

    async def _comments(self, thread: Thread) -> list[Json]:
        # This list ignores paging, so a loop over its pages would never end.
        return await self._api.get(f"{self._issue(thread)}/comments") or []

    async def _reviews(self, thread: Thread) -> list[Json]:
        if thread.kind != "pull":
            return []
        reviews = await self._api.all(f"{self._pull(thread)}/reviews")
        return [review for review in reviews if review["state"] in _FORMS]

    async def _inline(self, thread: Thread, reviews: list[Json]) -> list[Json]:
        paths = (
            f"{self._pull(thread)}/reviews/{review['id']}/comments"
            for review in reviews
            if review["comments_count"]
        )
        return [item for page in await asyncio.gather(*map(self._api.get, paths)) for item in page]
