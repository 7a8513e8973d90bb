"""Conversations on Jira's issues."""

import asyncio
import json
from collections.abc import Iterator
from hashlib import sha256

from boards.budget import Budget
from boards.http import Json
from boards.jira import adf, feed, wiki
from boards.jira.address import REALM
from boards.jira.api import Api, login, moment
from boards.jira.issues import Issue, Issues
from boards.jira.layout import Options
from boards.jira.messages import INTERNAL, comment_link, messages, property_of
from boards.protocols import Pace
from policies.errors import Denied, Missing
from policies.threads import Anchor, Attachment, Changes, Message, Thread
from policies.trust import APP, Access
from policies.writes import Attach, Comment, Done, Stamp

BODY_LIMIT = 32_000
"""Jira takes 32,767 characters."""
_PROPERTY = "cardcrew"


def body_of(api: Api, text: str, people: dict[str, Json] | None = None) -> Json | str:
    document = adf.write(text, people or {})
    return document if api.address.cloud else wiki.write(document)


class JiraThreads:
    def __init__(self, api: Api, issues: Issues, budget: Budget, options: Options) -> None:
        self._api, self._issues, self._budget, self._options = api, issues, budget, options

    @property
    def pace(self) -> Pace:
        """Together, the workers on one account poll as often as one alone would."""
        return Pace(poll=self._options.poll_seconds * self._budget.usage.workers)

    async def me(self) -> str:
        return await self._api.me()

    async def access(self) -> Access:
        """Projects differ, so it is each issue that marks the outsiders on it as guests."""
        await self.require_access()
        return Access(private=True)

    async def require_access(self) -> None:
        name = (await self._api.user(afresh=True))["displayName"]
        home = (await self._issues.layout(afresh=True)).project
        projects = [home] if home else sorted(self._issues.projects)
        given = [await permissions(self._api, each, "BROWSE_PROJECTS") for each in projects]
        if projects and not any(given):
            raise Denied(f"{name} may not browse the project {projects[0]}. Add the bot to it.")

    async def changes(self, cursor: str | None) -> Changes:
        changes = await feed.changes(self._api, self._issues, cursor)
        if changes.cursor != cursor and not changes.threads:  # Lost access must not move it on.
            await self.require_access()
        return changes

    async def thread(self, thread: Thread) -> tuple[Message, ...]:
        issue, comments = await self._read(thread)
        return tuple(messages(self._api, thread.id, issue, comments, await self._api.user()))

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        return await self._api.download(await self._api.root() + attachment.url, limit)

    async def comment(self, thread: Thread, text: str, key: str, anchor: Anchor | None) -> Done:
        body = await self._comment(thread, *await self._read(thread), text, key)
        made = await self._api.write("POST", f"{self._api.issue(thread.id)}/comment", body)
        return self._receipt(thread, made)

    async def keep_comment(self, thread: Thread, text: str, key: str) -> None:
        issue, comments = await self._read(thread)
        body = await self._comment(thread, issue, comments, text, key)
        path = f"{self._api.issue(thread.id)}/comment"
        if found := await self._marked(comments, key):
            await self._api.write("PUT", f"{path}/{found['id']}", body)
        else:
            await self._api.write("POST", path, body)

    async def react(self, message: Message) -> None:
        """Jira's reactions have no public API."""

    async def attach(self, thread: Thread, name: str, content: bytes) -> None:
        path, files = f"{self._api.issue(thread.id)}/attachments", {"file": (name, content)}
        self._api.checked(await self._api.send("POST", path, files=files))

    async def find(self, write: Comment | Attach, stamp: Stamp) -> Done | None:
        if isinstance(write, Attach):
            issue = await self._issues.read(write.thread.id)
            return Done() if await self._has_attached(issue, write.name) else None
        found = await self._marked(await self._issues.comments(write.thread.id), stamp.key)
        return self._receipt(write.thread, found) if found else None

    async def _read(self, thread: Thread) -> tuple[Issue, list[Json]]:
        return await asyncio.gather(self._issues.read(thread.id), self._issues.comments(thread.id))

    async def _comment(
        self, thread: Thread, issue: Issue, comments: list[Json], text: str, key: str
    ) -> Json:
        people = {f"{REALM}:{issue.login(user)}": user for user in participants(issue, comments)}
        body, kept = body_of(self._api, text, people), len(text)
        if len(json.dumps(body, ensure_ascii=False)) > BODY_LIMIT:
            name = f"comment-{sha256(text.encode()).hexdigest()[:8]}.md"
            if not await self._has_attached(issue, name):
                await self.attach(thread, name, text.encode())
            note = f"**This is too long for Jira. Read the whole in the attachment `{name}`.**\n\n"
            while len(json.dumps(body, ensure_ascii=False)) > BODY_LIMIT:
                kept = min(kept // 2, BODY_LIMIT // 2)
                body = body_of(self._api, note + text[:kept], people)
        properties: list[Json] = [{"key": _PROPERTY, "value": {"key": key}}]
        if issue.fields["project"].get("projectTypeKey") == "service_desk":
            properties.append({"key": INTERNAL, "value": {"internal": True}})
        return {"body": body, "properties": properties}

    async def _marked(self, comments: list[Json], key: str) -> Json | None:
        me = await self.me()
        own = (comment for comment in comments if login(comment.get("author")) == me)
        return next((each for each in own if property_of(each, _PROPERTY).get("key") == key), None)

    async def _has_attached(self, issue: Issue, name: str) -> bool:
        files, me = issue.fields.get("attachment") or (), await self.me()
        return any((file["filename"], login(file.get("author"))) == (name, me) for file in files)

    def _receipt(self, thread: Thread, comment: Json) -> Done:
        return Done(comment["id"], comment_link(self._api, thread.id, comment), moment(comment))


async def permissions(api: Api, project: str, *wanted: str) -> set[str]:
    """Those of them that the bot has."""
    asked = {"permissions": ",".join(wanted)} if api.address.cloud else {}
    try:
        found = await api.get(f"{api.rest}/mypermissions", projectKey=project, **asked)
    except Missing:
        return set()
    return {name for name in wanted if found["permissions"].get(name, {}).get("havePermission")}


def participants(issue: Issue, comments: list[Json]) -> Iterator[Json]:
    """Only they can be mentioned, so that the agent's words reach nobody new."""
    movers = (change.author for change in issue.changes("status"))
    users = (issue.fields.get("creator"), *movers, *(each.get("author") for each in comments))
    return (user for user in users if user and not login(user).startswith(APP))
