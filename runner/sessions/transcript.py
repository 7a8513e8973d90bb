"""A workspace's conversation, kept for its next session as an archive that the host never opens."""

from pathlib import Path

import structlog

from containers.container import Container
from policies.errors import Refused
from runner.engines.protocol import Engine, Progress

log = structlog.get_logger()

TRANSCRIPT_LIMIT = 256 * 2**20


class Transcript:
    """There is only one: once another engine has worked, the first one's is out of date."""

    def __init__(self, folder: Path, engine: Engine) -> None:
        self._engine = engine
        self._archive = folder / "transcript.tar"
        self._conversation, self._author = folder / "conversation", folder / "engine"

    @property
    def conversation(self) -> str | None:
        """The id to resume with, if this engine has one."""
        if not all(path.exists() for path in (self._archive, self._conversation, self._author)):
            return None
        ours = self._author.read_text() == self._engine.name
        return self._conversation.read_text() if ours else None

    @property
    def files(self) -> dict[str, Path]:
        return {".cardcrew/transcript.tar": self._archive} if self.conversation else {}

    async def take(self, container: Container, progress: Progress) -> None:
        if progress.forget:
            self._archive.unlink(missing_ok=True)
        elif progress.conversation and (progress.model_replied or self.conversation):
            new = self._archive.with_suffix(".new")
            try:
                with new.open("wb") as archive:
                    script, paths = 'cd && tar -cf - "$@"', self._engine.transcript_paths
                    await container.copy(archive, TRANSCRIPT_LIMIT, script, *paths, what="It")
                self._author.write_text(self._engine.name)
                self._conversation.write_text(progress.conversation, errors="replace")
                new.replace(self._archive)
            except Refused as error:
                log.warning(
                    "the transcript is dropped", workspace=container.name, reason=str(error)
                )
                self._archive.unlink(missing_ok=True)
            finally:
                new.unlink(missing_ok=True)
