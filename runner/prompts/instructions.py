"""The team's own part of the rules, which is read again for every session."""

from pathlib import Path

import structlog

from policies.errors import SetupError
from runner.loading import read_text

log = structlog.get_logger()

_FIX = "Check agent.instructions."


class Instructions:
    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._text = read_text(path, _FIX) if path else ""

    def read(self) -> str:
        """While the file cannot be read, what it last said still holds."""
        try:
            self._text = read_text(self._path, _FIX) if self._path else ""
        except SetupError as error:
            log.warning("the last instructions are kept", reason=str(error))
        return self._text
