import re
from pathlib import Path

from runner.environment import Environment
from tests.ops.settings_page import PATH, settings_table

PAGE = PATH.read_text()


def test_settings_page_has_the_table_that_the_model_gives():
    assert settings_table() in PAGE, "Run python -m tests.ops.settings_page"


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
