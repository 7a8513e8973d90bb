"""Trying each chat. Nothing is sent, and no tap is taken from a running worker."""

from collections.abc import AsyncIterator

from boards.chat import Chat
from boards.protocols import Forge
from ops.doctor.trying import trying
from ops.wiring.chats import chats
from policies.health.findings import Finding, ok, problem, warning
from runner.environment import Environment
from runner.settings.file import Settings


async def findings(
    settings: Settings, environment: Environment, forge: Forge
) -> AsyncIterator[Finding]:
    async with chats(settings, environment) as configured:
        if not configured:
            return
        bots = settings.people.bots | {await forge.threads.me()}
        for chat in configured:
            logins = set(settings.chat.approvers[chat.name].values())
            async for finding in trying(chat.name.lower(), _chat(chat, logins, bots)):
                yield finding
    if (base := await forge.base()).approvals:
        yield warning(
            "chat approvals",
            f"The protection of {base.name} needs a review on the forge itself, so a tap alone "
            "merges nothing. For taps to be enough, require no approval there, and let only the "
            "bot merge and push.",
        )


async def _chat(chat: Chat, logins: set[str], bots: frozenset[str]) -> AsyncIterator[Finding]:
    name, found = chat.name.lower(), await chat.check()
    setting = f"chat.{name}.approvers"
    if listed := sorted(logins & bots):
        yield problem(name, f"{setting} lists {listed[0]}, which is a bot. Name a person's login.")
    elif logins:
        yield ok(name, f"{found} Approvers: {', '.join(sorted(logins))}.")
    else:
        yield warning(name, f"{found} Nobody's tap counts yet. Fill in {setting}.")
