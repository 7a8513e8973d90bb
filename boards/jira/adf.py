"""Markdown to and from the Atlassian Document Format, which is Jira Cloud's rich text."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from boards.http import Json
from boards.jira.api import account_id
from policies.defuse import fenced

UNNAMED = ""
"""Stands for a file that a text shows without giving its name."""

_DEEPEST, _MOST_TOKENS = 20, 20_000
"""A text past these, such as rows of asterisks or a vast empty table, is shown as it is."""
_MEDIA = ("media", "mediaInline")
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_MARKS = {"strong": "strong", "em": "em", "s": "strike"}
_LISTS = {"bullet_list": "bulletList", "ordered_list": "orderedList"}
_ADDRESS = r"https?://[^\s<>\[\]|]*[^\s<>\[\]|.,;:!?)'\"]"
_CONTAINERS = frozenset(
    {"doc", "paragraph", "heading", "codeBlock", "blockquote", "listItem", *_LISTS.values()}
    | {"table", "tableRow", "tableHeader", "tableCell", "taskList", "taskItem"}
    | {"decisionList", "decisionItem", "expand", "nestedExpand"}
)


class Text(NamedTuple):
    markdown: str
    mentions_bot: bool
    files: tuple[str, ...]
    """The names of the attachments that it shows."""


def read(document: Json, me: str) -> Text:
    import marklas

    nodes = list(_walk(document))
    try:
        markdown = marklas.to_md(next(_simplified(document)), plain=True)
    except Exception:  # Whatever the editor makes that the library cannot read keeps its words.
        markdown = "\n".join(node["text"] for node in nodes if "text" in node)
    spoken = _walk(document, but=("blockquote", "codeBlock"))
    return Text(
        markdown.strip(),
        any(node["type"] == "mention" and node["attrs"]["id"] == me for node in spoken),
        tuple(_file_name(node) for node in nodes if node["type"] in _MEDIA),
    )


def _walk(node: Json, but: tuple[str, ...] = ()) -> Iterator[Json]:
    yield node
    for child in () if node["type"] in but else node.get("content", ()):
        yield from _walk(child, but)


def _file_name(node: Json) -> str:
    """A picture's id is not that of its attachment, so only the name connects them."""
    return str(node["attrs"].get("alt", UNNAMED))


def _simplified(node: Json) -> Iterator[Json]:
    """Without the frames that the library would turn into HTML, or drop with all that they hold."""
    kind, attrs = node["type"], node.get("attrs", {})
    content = [each for child in node.get("content", ()) for each in _simplified(child)]
    if kind == "mention":
        yield _text("@" + "-".join(attrs.get("text", "someone").lstrip("@").split()))
    elif kind in _MEDIA:
        file = _text(f"(attachment {_file_name(node) or attrs.get('url', 'without a name')})")
        yield {"type": "paragraph", "content": [file]} if kind == "media" else file
    elif kind == "caption":
        yield {"type": "paragraph", "content": content}
    elif kind in _CONTAINERS or not content:
        yield node | {"content": content} if content else node
    else:
        yield from content


def write(markdown: str, people: Mapping[str, Json]) -> Json:
    """The names in `people` become mentions of those accounts."""
    tokens = _MARKDOWN.parse(markdown)
    depth = max((part.level for token in tokens for part in token.children or ()), default=0)
    if depth > _DEEPEST or len(tokens) > _MOST_TOKENS:
        tokens = _MARKDOWN.parse(fenced(markdown))
    blocks = list(_Writer(people).blocks(SyntaxTreeNode(tokens)))
    return {"type": "doc", "version": 1, "content": blocks}


def _text(text: str, *marks: Json) -> Json:
    return {"type": "text", "text": text} | ({"marks": list(marks)} if marks else {})


def _link(address: str) -> Json:
    return {"type": "link", "attrs": {"href": address}}


class _Writer:
    """Jira refuses a whole comment over one empty text, or one heading within a list."""

    def __init__(self, people: Mapping[str, Json]) -> None:
        self._people = people
        names = (rf"{re.escape(name)}(?![\w-]|\.\w)" for name in people)
        self._special = re.compile(f"({'|'.join([_ADDRESS, *names])})")

    def blocks(self, parent: SyntaxTreeNode, nested: bool = False) -> Iterator[Json]:
        for node in parent.children:
            match node.type:
                case "fence" | "code_block":
                    code, language = node.content.rstrip("\n"), node.info.split()[:1]
                    attrs = {"language": language[0]} if language else {}
                    content = [_text(code)] if code else []
                    yield {"type": "codeBlock", "attrs": attrs, "content": content}
                case "bullet_list" | "ordered_list":
                    items = [self._frame("listItem", item) for item in node.children]
                    order = {"attrs": {"order": node.attrs["start"]}} if node.attrs else {}
                    yield {"type": _LISTS[node.type], "content": items} | order
                case "heading" if not nested:
                    level = {"level": int(node.tag[1])}
                    yield self._paragraph(node) | {"type": "heading", "attrs": level}
                case "blockquote" if not nested:
                    yield self._frame("blockquote", node)
                case "table" if not nested:
                    rows = [self._row(row) for part in node.children for row in part.children]
                    yield {"type": "table", "content": rows}
                case "hr" if not nested:
                    yield {"type": "rule"}
                case "paragraph" | "heading" | "tr":
                    yield self._paragraph(node)
                case _:
                    yield from self.blocks(node, nested)

    def _frame(self, kind: str, node: SyntaxTreeNode) -> Json:
        content = list(self.blocks(node, nested=True))
        return {"type": kind, "content": content or [{"type": "paragraph", "content": []}]}

    def _row(self, row: SyntaxTreeNode) -> Json:
        kinds = {"th": "tableHeader", "td": "tableCell"}
        cells = [{"type": kinds[c.type], "content": [self._paragraph(c)]} for c in row.children]
        return {"type": "tableRow", "content": cells}

    def _paragraph(self, node: SyntaxTreeNode) -> Json:
        return {"type": "paragraph", "content": list(self._inline(node, {}))}

    def _inline(self, parent: SyntaxTreeNode, marks: dict[str, Json]) -> Iterator[Json]:
        for node in parent.children:
            match node.type:
                case "text":
                    yield from self._words(node.content, marks)
                case "code_inline":  # Code takes no other mark but a link.
                    link = [marks["link"]] if "link" in marks else []
                    yield _text(node.content, {"type": "code"}, *link)
                case "softbreak" | "hardbreak":
                    yield {"type": "hardBreak"}
                case "link" | "image":
                    address = str(node.attrs.get("href") or node.attrs.get("src") or "")
                    linked = (
                        marks | {"link": _link(address)} if re.match("https?:", address) else marks
                    )
                    yield from list(self._inline(node, linked)) or self._words(address, marks)
                case "strong" | "em" | "s":
                    yield from self._inline(node, marks | {node.type: {"type": _MARKS[node.type]}})
                case _:  # A table within a list keeps its words, a row to a line.
                    yield from [_text(" | ")] if node.previous_sibling else []
                    yield from self._inline(node, marks)

    def _words(self, text: str, marks: dict[str, Json]) -> Iterator[Json]:
        for n, part in enumerate(self._special.split(text)):
            user = self._people.get(part) if n % 2 else None
            if user and "link" not in marks:
                attrs = {"id": account_id(user), "text": f"@{user['displayName']}"}
                yield {"type": "mention", "attrs": attrs}
            elif part:
                bare = {"link": _link(part)} if n % 2 and not user else {}
                yield _text(user["displayName"] if user else part, *(bare | marks).values())
