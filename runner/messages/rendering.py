"""Values become Markdown. Whatever is put into a template stays text unless a filter says more."""

import re
from datetime import UTC, datetime
from functools import cache
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from policies import defuse
from policies.holds import Hold
from policies.sessions import Failed
from policies.value import Value

_SPECIAL = re.compile(r"[\\`*\[\]<>|~&$]|(?<!\w)_|_(?!\w)")


class _Markdown(str):
    """Already safe to post."""


def say(value: Value, **context: Any) -> str:
    match value:
        case Hold(reason=name) | Failed(cause=name):
            block = str(name)
        case _:
            block = type(value).__name__
    template = templates()[block]
    text = "".join(template.blocks[block](template.new_context(vars(value) | context)))
    return _Markdown(text.strip())


def _line(value: object) -> str:
    if isinstance(value, _Markdown):
        return value
    if isinstance(value, datetime):
        return f"{value.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    return _SPECIAL.sub(r"\\\g<0>", defuse.plain(" ".join(str(value).split())))


def _link(url: str) -> _Markdown:
    """For between the brackets of a link."""
    safe = re.sub(r"[\s()<>|\\`]", lambda found: quote(found[0]), url)
    return _Markdown(safe if safe.startswith(("http://", "https://")) else "")


@cache
def templates() -> dict[str, Template]:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        undefined=StrictUndefined,
        finalize=_line,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "say": say,
        "link": _link,
        "advice": _Markdown,  # An adapter's own words.
        "card": lambda key: f"#{key}" if key.isdigit() else key,
        "prose": lambda text: _Markdown(defuse.markdown(text)),
        "fenced": lambda text, language="": _Markdown(defuse.fenced(text, language)),
    }
    found = map(environment.get_template, environment.list_templates(["md"]))
    return {block: template for template in found for block in template.blocks}
