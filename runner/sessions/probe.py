"""Finding out at once, and not card by card, whether an engine can run in the containers."""

from containers.container import Container
from containers.protocol import Backend, CommandFailed, ContainerSpec
from policies.errors import Refused
from runner.engines.protocol import Engine


async def probe(containers: Backend, engine: Engine, name: str = "probe") -> None:
    try:
        await containers.ensure(name, ContainerSpec(engine.tools))
        await Container(containers, name).run('"$@"', *engine.version_command)
    except CommandFailed as error:
        raise Refused(
            f"The agent cannot run in its container: {error} {containers.advice}"
        ) from error
    finally:
        await containers.remove(name)
