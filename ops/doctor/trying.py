"""One check that fails does not stop the others."""

from collections.abc import AsyncIterator

from policies.errors import ServiceError, SetupError
from policies.health.findings import Finding, problem


async def trying(name: str, findings: AsyncIterator[Finding]) -> AsyncIterator[Finding]:
    """Every error's message already names the fix."""
    try:
        async for finding in findings:
            yield finding
    except (ServiceError, SetupError, OSError) as error:
        yield problem(name, str(error))
