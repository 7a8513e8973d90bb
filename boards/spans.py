"""Markdown as runs of styled text, from which a chat's own format is built without any parsing."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

LONGEST_URL = 2000
_HIDDEN = re.compile(r"<!--.*?-->", re.DOTALL)


class Span(NamedTuple):
    text: str
    bold: bool = False
    code: bool = False
    url: str = ""


def spans(markdown: str, limit: int) -> list[Span]:
    """At most `limit` UTF-16 units of text, which is how the chats count."""
    found = [span for span in _blocks(MarkdownIt().parse(markdown)) if span.text]
    while found and not found[-1].text.strip():
        found.pop()
    if sum(_units(span.text) for span in found) <= limit:
        return found
    kept, room = [], limit - 1
    for span in found:
        if text := span.text.encode("utf-16-le")[: 2 * room].decode("utf-16-le", "ignore"):
            kept.append(span._replace(text=text))
        if (room := room - _units(span.text)) <= 0:
            break
    return [*kept, Span("…")]


def _units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def _blocks(tokens: Iterable[Token]) -> Iterator[Span]:
    heading = False
    for token in tokens:
        match token.type:
            case "inline":
                yield from _inline(token.children or (), heading)
            case "fence" | "code_block":
                yield from (Span(token.content.rstrip("\n"), code=True), Span("\n\n"))
            case "html_block" if text := _HIDDEN.sub("", token.content).strip():
                yield Span(f"{text}\n\n")
            case "list_item_open":
                yield Span(f"{token.info}. " if token.info else "• ")
            case "heading_open":
                heading = True
            case "heading_close" | "paragraph_close":
                heading = False
                yield Span("\n" if token.hidden else "\n\n")
            case "bullet_list_close" | "ordered_list_close" if token.level == 0:
                yield Span("\n")
            case _:
                pass


def _inline(tokens: Iterable[Token], heading: bool) -> Iterator[Span]:
    bold, url = heading, ""
    for token in tokens:
        match token.type:
            case "strong_open" | "strong_close":
                bold = heading or token.nesting > 0
            case "link_open" | "link_close":
                url = str(token.attrGet("href") or "")
                if not url.startswith(("http://", "https://")) or len(url) > LONGEST_URL:
                    url = ""
            case "softbreak" | "hardbreak":
                yield Span("\n")
            case "html_inline":
                yield Span(_HIDDEN.sub("", token.content), bold, url=url)
            case _:
                yield Span(token.content, bold, token.type == "code_inline", url)
