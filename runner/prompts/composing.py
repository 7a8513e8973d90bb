"""A brief becomes a prompt, cut to a sensible size, with the whole left in files."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from policies.chat.talk import RELAYED
from policies.errors import Refused, ServiceError
from policies.pulls import Check
from policies.result import Result
from policies.sessions import FixChecks, FixFindings, SessionSpec, result_model
from policies.threads import Form, Message
from runner import memory
from runner.engines.protocol import Image, Prompt
from runner.messages.rendering import say
from runner.observe.world import World
from runner.project import Project
from runner.prompts import skills
from runner.sessions.preparing import Prepared

THREAD_BUDGET = 60_000
MESSAGE_LIMIT = 20_000
RULES_LIMIT = 100_000
LOG_EXCERPT = 12_000
LOG_LIMIT = 64 * 2**20
ATTACHMENT_LIMIT = 10 * 2**20
ATTACHMENTS = 20
IMAGE_LIMIT = 3 * 2**20
IMAGES = 6
CHECKS = 5

_IMAGE_TYPES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8",
    "image/webp": rb"RIFF....WEBP",
}


@dataclass
class _Extras:
    files: dict[str, bytes] = field(default_factory=dict)
    images: list[Image] = field(default_factory=list)
    notes: dict[str, str] = field(default_factory=dict)
    """What became of each attachment, by its address."""


class Composer:
    def __init__(self, project: Project, world: World) -> None:
        self._project, self._world = project, world

    def is_ready(self, spec: SessionSpec) -> bool:
        return all(thread in self._world.messages for thread in spec.brief.threads)

    async def rules(self, spec: SessionSpec, place: Prepared) -> Prompt:
        """The repository's rules and skills come from the base branch, which no agent can write."""
        project, base = self._project, place.start.base
        found = {name: await project.mirror.read(base, name) for name in ("AGENTS.md", "CLAUDE.md")}
        known = await skills.of(project.mirror, base)
        text = self._render(
            "rules.md",
            place=place,
            may_write=spec.may_write,
            ends_in_outcome=result_model(spec.brief.task) is Result,
            repository={cut(text, RULES_LIMIT): name for name, text in found.items() if text},
            skills=known.summaries,
            instructions=project.instructions.read(),
            memory=memory.recall(project.folders.memory)[-memory.PROMPT_LIMIT :],
        )
        return Prompt(text, files=known.files)

    async def first(self, spec: SessionSpec, resumed: bool) -> Prompt:
        brief, trust = spec.brief, self._world.trust
        # What was deleted or restricted while it waited is no longer for the agent.
        shown_now = self._world.messages
        news = (
            m
            for m in brief.news
            if m.id.startswith(RELAYED)
            or any(m.id == each.id for each in shown_now.get(m.thread, (m,)))
        )
        brief = brief.but(news=tuple(news))
        spec, new = spec.but(brief=brief), {message.id for message in brief.news}
        history = [
            message
            for thread in brief.threads
            for message in self._world.messages.get(thread, ())
            if message.form is not Form.DESCRIPTION
            and message.id not in new
            and (trust.obeys(message.author) or message.author == trust.me)
        ]
        history.sort(key=lambda message: message.at)
        description = [brief.description] if brief.description else []
        # The card's own pictures come first, then the newest. The agent has seen the old ones.
        shown = [*brief.news[::-1], *([] if resumed else description + history[::-1])]
        extras = await self._download([*shown, *description, *history[::-1]], len(shown))
        whole = self._render(
            "thread.md", messages=[*description, *history, *brief.news], notes=extras.notes
        )
        extras.files |= {"thread.md": whole.encode(), "memory.md": self._memory()}
        checks = (
            brief.task.checks[:CHECKS] if isinstance(brief.task, FixChecks | FixFindings) else ()
        )
        recent = _newest(history)
        text = self._render(
            "task.md",
            spec=spec,
            task=brief.task,
            resumed=resumed,
            history=recent,
            omitted=len(history) - len(recent),
            news=_newest(brief.news),
            notes=extras.notes,
            logs=[await self._log(n, check, extras) for n, check in enumerate(checks, 1)],
            setback=say(brief.setback) if brief.setback else "",
        )
        return Prompt(text, extras.images, extras.files)

    async def aside(self, message: Message) -> Prompt:
        """For a session that is already running."""
        extras = await self._download([message], 1)
        if len(message.text) > MESSAGE_LIMIT:
            whole = self._render("thread.md", messages=[message], notes=extras.notes)
            extras.files[f"thread-{message.id}.md"] = whole.encode()
        text = self._render("aside.md", message=message, notes=extras.notes)
        return Prompt(text, extras.images, extras.files)

    def _memory(self) -> bytes:
        return self._project.secrets.redact(memory.recall(self._project.folders.memory)).encode()

    def _render(self, template: str, **context: Any) -> str:
        text = _environment().get_template(template).render(base=self._world.base.name, **context)
        return self._project.secrets.redact(text).strip()

    async def _download(self, messages: Sequence[Message], with_images: int) -> _Extras:
        """Attachments become files. Those of the first few messages are shown as pictures too."""
        extras = _Extras()
        for position, message in enumerate(messages):
            threads = self._project.threads(message.thread)
            for n, attachment in enumerate(message.attachments, 1):
                if attachment.url in extras.notes:
                    continue
                try:
                    if len(extras.notes) >= ATTACHMENTS:  # Also those that proved too large.
                        raise Refused(f"Only {ATTACHMENTS} attachments are fetched.")
                    content = await threads.download(attachment, ATTACHMENT_LIMIT)
                except ServiceError as error:
                    if not isinstance(error, Refused):
                        await threads.access()  # In an outage, wait rather than go on without it.
                    extras.notes[attachment.url] = f"skipped. {error}"
                    continue
                name = re.sub(r"[^A-Za-z0-9.]+", "-", attachment.name)[-80:]
                path = f"attachments/{message.id}-{n}-{name}"
                extras.files[path] = self._project.secrets.redact_bytes(content)
                extras.notes[attachment.url] = f"~/{path}"
                if position < with_images and len(extras.images) < IMAGES:
                    extras.images += _as_image(content)
        return extras

    async def _log(self, n: int, check: Check, extras: _Extras) -> tuple[Check, str, str]:
        raw = await self._project.check_log(check, LOG_LIMIT)
        path = f"ci-logs/{n}.log"
        extras.files[path] = self._project.secrets.redact_bytes(raw)
        return check, path, extras.files[path][-LOG_EXCERPT:].decode(errors="replace")


def cut(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    left_out = f"\n[… {len(text) - limit} characters are left out here …]\n"
    return text[: limit // 2] + left_out + text[-limit // 2 :]


def _newest(messages: Sequence[Message]) -> list[Message]:
    spent, kept = 0, []
    for message in reversed(messages):
        spent += min(len(message.text), MESSAGE_LIMIT) + 200
        if spent > THREAD_BUDGET:
            break
        kept.append(message)
    return kept[::-1]


def _as_image(content: bytes) -> Iterable[Image]:
    if len(content) <= IMAGE_LIMIT:
        for media_type, start in _IMAGE_TYPES.items():
            if re.match(start, content, re.DOTALL):
                yield Image(media_type, content)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["cut"] = lambda text: cut(text, MESSAGE_LIMIT)
    return environment
