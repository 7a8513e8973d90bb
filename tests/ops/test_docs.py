import json
import re
from pathlib import Path

from runner.environment import Environment
from runner.settings.file import Settings

PAGE = (Path(__file__).parents[2] / "docs/settings.md").read_text()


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


def test_settings_page_has_the_table_that_the_model_gives():
    assert settings_table() in PAGE, f"Put this in docs/settings.md:\n\n{settings_table()}"


def test_settings_page_names_every_variable():
    names = Environment.model_fields.keys() - {"setup_secrets"}

    assert [name for name in names if f"`{name.upper()}`" not in PAGE] == []


def test_links_between_pages_lead_somewhere():
    root = Path(__file__).parents[2]
    for page in (root / "README.md", *root.glob("docs/*.md")):
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            text = (page.parent / target if target else page).read_text(errors="replace")
            headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
            anchors = {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}
            assert anchor in {"", *anchors}, f"{page.name} links to {target}#{anchor}"
