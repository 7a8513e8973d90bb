"""A fleet's folder."""

from pathlib import Path


def settings_files(folder: Path) -> list[Path]:
    """Hidden files are left out, since editors keep their drafts in such."""
    return sorted(p for p in folder.glob("*.toml") if p.is_file() and not p.name.startswith("."))
