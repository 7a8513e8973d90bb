"""Values become Markdown. Whatever is put into a template stays text unless a filter says more."""

import re
from datetime import UTC, datetime
from functools import cache
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined, Template, pass_context
from jinja2.runtime import Context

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


@pass_context
def _say_within(outer: Context, value: Value, **context: Any) -> str:
    return say(value, pull_url=outer.get("pull_url"), **context)


@pass_context
def _pulls(context: Context, text: str) -> str:
    """On a board that is apart from the forge, a bare #3 would lead to a card."""
    if not (url := context.get("pull_url")):
        return text
    return _Markdown(re.sub(r"#(\d+)", lambda n: f"[{n[0]}]({_link(url(n[1]))})", _line(text)))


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
        "say": _say_within,
        "pulls": _pulls,
        "link": _link,
        "advice": _Markdown,  # An adapter's own words.
        "card": lambda key: f"#{key}" if key.isdigit() else key,
        "prose": lambda text: _Markdown(defuse.markdown(text)),
        "fenced": lambda text, language="": _Markdown(defuse.fenced(text, language)),
    }
    found = map(environment.get_template, environment.list_templates(["md"]))
    return {block: template for template in found for block in template.blocks}
