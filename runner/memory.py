"""The project's memory: a folder of short notes, which people may edit."""

from collections.abc import Iterable
from pathlib import Path

NOTE_LIMIT = 1000
PROMPT_LIMIT = 20_000


def add(folder: Path, name: str, notes: Iterable[str]) -> None:
    folder.mkdir(exist_ok=True)
    lines = (f"- {' '.join(note.split())[:NOTE_LIMIT]}\n" for note in notes)
    (folder / f"{name}.md").write_text("".join(lines), encoding="utf-8")


def recall(folder: Path) -> str:
    """Every note, the most recently changed last."""
    files = (path for path in folder.glob("*") if path.suffix in (".md", ".txt") and path.is_file())
    ordered = sorted(files, key=lambda path: path.stat().st_mtime)
    return "\n".join(path.read_text("utf-8-sig", errors="replace").strip() for path in ordered)
