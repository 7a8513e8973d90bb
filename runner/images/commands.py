"""Running the operator's own commands, `setup` and `start`."""

import asyncio
import re
from collections import deque
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

from containers.container import Container
from containers.protocol import AGENT_ID, HOME, WORKSPACE, CommandFailed
from policies.errors import Refused
from runner.environment import Secrets
from runner.images.checkout import NO_HOOKS
from runner.images.secrets import tokens_in

START_SECONDS = 120
LAST_LINES = 30
LINE_LIMIT = 2**16

_SERVICE = re.compile(
    r"(^|[;&|(])[ \t]*(?:sudo +)?(service +[\w.-]+ +(?:re)?start)\b", re.MULTILINE
)
_HAND_OVER = f"""
for folder in {HOME} {WORKSPACE} "$GOPATH" "$CARGO_HOME" "$GEM_HOME"; do
  [ ! -d "$folder" ] || find "$folder" -xdev \\( -uid 0 -o -nouser \\) \\
    -exec chown -fh {AGENT_ID}:{AGENT_ID} {{}} + || exit
done
"""
_EXCLUDE_UNTRACKED = f"""
set -e; {NO_HOOKS}; cd {WORKSPACE}; mkdir -p .git/info
git ls-files -z --others --directory --no-empty-directory | tr '\\n\\0' '?\\n' |
  sed 's/[][*\\\\ ]/\\\\&/g; s|^|/|' >.git/info/found
cat .git/info/found >>.git/info/exclude; rm .git/info/found
"""
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


async def follow(
    container: Container,
    output: AsyncGenerator[bytes, None],
    seconds: float,
    secrets: Secrets,
    heard: Callable[[str], object] = lambda line: None,
) -> None:
    """Refused, with its last lines, unless the command succeeds in time."""
    last: deque[str] = deque(maxlen=LAST_LINES)
    # Output is passed on line by line, so a secret of several lines must be found that way.
    hidden = [
        Secrets({name: part})
        for name, value in secrets.values.items()
        for part in (*value.splitlines(), *tokens_in(value))
    ]

    def hear(raw: bytes) -> None:
        line = _COLOURS.sub("", raw.decode(errors="replace"))
        for each in hidden:
            line = each.redact(line)
        if line.strip():
            last.append(line[:300])
            heard(line)

    pending = b""
    try:
        async with asyncio.timeout(seconds), aclosing(output):
            async for chunk in output:
                *lines, pending = re.split(rb"[\r\n]", pending[:LINE_LIMIT] + chunk)
                for line in lines:
                    hear(line)
        return hear(pending)
    except CommandFailed as failure:
        ending = f"It ended with status {failure.status}."
        if await container.backend.ran_out_of_memory(container.name):
            ending = "It ran out of memory (container.memory)."
    except TimeoutError:
        ending = f"It had not ended after {seconds / 60:g} minutes."
    hear(pending)
    raise Refused("\n".join([*last, ending]))


async def hand_over(container: Container) -> None:
    await container.run(_HAND_OVER, root=True)


async def exclude_untracked(container: Container) -> None:
    """What lies in the checkout now is not the agent's, and stays out of its commits."""
    await container.run(_EXCLUDE_UNTRACKED)


async def start(container: Container, command: str, secrets: Secrets, fresh: bool) -> str | None:
    """Bring up the services, or say why not. The branch may be to blame, so nothing stops.

    Anyone may have written the checkout, so only the image's own services are started by root.
    """
    system = "\n".join(service for _, service in _SERVICE.findall(command))
    rest, failure = _SERVICE.sub(r"\1 true", command), None
    try:
        if system:
            output = container.stream(system, cwd="/", root=True)
            await follow(container, output, START_SECONDS, secrets)
        await follow(container, container.stream(rest), START_SECONDS, secrets)
    except Refused as error:
        failure = str(error)
    if fresh:
        await exclude_untracked(container)
    return failure
