"""`python -m tests.ops.settings_page` writes the table in docs/settings.md from the model."""

import json
import re
from pathlib import Path

from runner.settings.file import Settings

PATH = Path(__file__).parents[2] / "docs/settings.md"


def regenerated(page):
    return re.sub(r"(?m)^\| Key \|.*(\n\|.*)*", lambda _: settings_table(), page, count=1)


def settings_table():
    rows = ["| Key | Default | Meaning |", "|---|---|---|"]
    for section, outer in Settings.model_fields.items():
        for name, field in outer.annotation.model_fields.items():
            rows.append(f"| `{section}.{name}` | {shown(field)} | {field.description} |")
    return "\n".join(rows)


def shown(field):
    default = field.default
    if field.is_required():
        return "required"
    if default is None:
        return "unset"
    if hasattr(default, "names"):
        return ", ".join(f'`{role} = "{name}"`' for role, name in default.names.items())
    if isinstance(default, int) and default >= 2**30:
        default = f"{default // 2**30}GiB"
    return f"`{json.dumps(default, default=list)}`"


if __name__ == "__main__":
    PATH.write_text(regenerated(PATH.read_text()))
