"""The settings file that `init` writes."""

import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from policies.errors import SetupError
from runner.loading import validate_settings
from runner.settings.file import Settings

Draft = dict[str, object]
"""Settings by their dotted names. Those that are None or empty are left out."""

HEADER = "Every setting is in docs/settings.md. Secrets go in the environment or in .env."


def add(draft: Draft, more: Mapping[str, object]) -> None:
    for key, value in more.items():
        earlier = draft.get(key)
        both = isinstance(earlier, list) and isinstance(value, list)
        draft[key] = list(dict.fromkeys(earlier + value)) if both else value  # type: ignore[operator]


def settings(draft: Draft) -> Settings:
    return validate_settings(_sections(draft), "The new settings")


def write(path: Path, draft: Draft) -> None:
    """Each setting stands under its own description."""
    document, sections = tomlkit.document(), _sections(draft)
    document.add(tomlkit.comment(HEADER))
    for name, section in Settings.model_fields.items():
        if name not in sections:
            continue
        table = tomlkit.table()
        for key, value in sections[name].items():
            described = section.annotation.model_fields[key].description  # type: ignore[union-attr]
            for line in textwrap.wrap(described or "", 96):
                table.add(tomlkit.comment(line))
            table.add(key, _inline(value) if isinstance(value, dict) else value)
        document.add(name, table)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(tomlkit.dumps(document))
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror}. Pass --config FILE.") from None


def _sections(draft: Draft) -> dict[str, dict[str, Any]]:
    sections: dict[str, dict[str, Any]] = {}
    for dotted, value in draft.items():
        if value is not None and value != []:
            name, _, key = dotted.partition(".")
            sections.setdefault(name, {})[key] = value
    return sections


def _inline(values: dict[str, Any]) -> tomlkit.items.InlineTable:
    table = tomlkit.inline_table()
    table.update(values)
    return table
