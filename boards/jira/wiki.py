"""Wiki markup, which is the rich text of Jira Data Center."""

import re

from boards.http import Json
from boards.jira.adf import Text
from policies.defuse import fenced
from policies.mentions import mentions

_CODE = re.compile(
    r"(?<![\\{])\{(code|noformat)(?::([^}\n]{0,200}))?\}(.*?)(?:\{\1\}|\Z)", re.DOTALL
)
_QUOTE = re.compile(r"(?<![\\{])\{quote\}")
_MONOSPACED = re.compile(r"\{\{[^\n]{1,500}?\}\}(?!\})")
_INLINE = re.compile(
    r"(?P<escaped>\\[-*_{}\[\]|!^~+#?.]|&#92;)"
    r"|\{\{(?P<code>[^\n]{1,500}?)\}\}(?!\})"
    r"|\[~(?:accountid:)?(?P<person>[^\]\n]{1,200})\]"
    r"|(?:\[\^(?P<file>[^\]\n]{1,300})\]|!(?P<picture>[^\s!|][^!|\n]{0,300}\.\w+)(?:\|[^!\n]{0,300})?!)"
    r"|\[(?:(?P<label>[^\[\]|\n]{1,500})\|)?(?P<address>https?://[^\]\s]{1,2000})\]"
    r"|(?<![\w*])\*(?P<strong>[^\s*](?:[^*\n]{0,500}[^\s*\\])?)\*(?![\w*])"
    r"|\{color(?::[#\w]{1,30})?\}"
)
_SPECIAL = re.compile(r"[*_{}\[\]|!^~+#]|(?<!\w)-|-(?!\w)|\?(?=\?)|(?<=^h\d)\.|(?<=^bq)\.")
_MARKS = {"strong": "*{}*", "em": "_{}_", "strike": "-{}-", "code": "{{{{{}}}}}"}
_LANGUAGES = frozenset(
    {"bash", "c", "c#", "c++", "cpp", "css", "go", "groovy", "html", "java", "javascript", "js"}
    | {"json", "lua", "perl", "php", "python", "ruby", "scala", "sh", "sql", "swift", "xml", "yaml"}
)
"""For one that it does not know, Jira prints an error above the code."""


def read(markup: str, me: str) -> Text:
    """Markup that is not known here stays as it is, which loses nothing."""
    files: set[str] = set()
    blocks, spoken, quoted = [], [], False
    parts = _CODE.split(re.sub(r"\r\n?", "\n", markup))
    for n in range(0, len(parts), 4):
        for count, prose in enumerate(_QUOTE.split(parts[n])):
            quoted ^= count > 0
            blocks.append((quoted, _prose(prose.strip("\n"), files)))
            if not quoted:  # Without its code, which a stray backtick would turn into prose.
                spoken.append(_prose(_MONOSPACED.sub("code", prose), files))
        if parts[n + 1 :]:
            language = (parts[n + 2] or "").partition("|")[0].removeprefix("language=")
            blocks.append((quoted, fenced(parts[n + 3].strip("\n"), language)))
    markdown = "\n\n".join(
        re.sub("(?m)^", "> ", text) if quoted else text for quoted, text in blocks if text.strip()
    ).strip()
    return Text(markdown, any(mentions(each, me) for each in spoken), tuple(sorted(files)))


def _prose(markup: str, files: set[str]) -> str:
    def inline(found: re.Match[str]) -> str:
        if name := found["file"] or found["picture"]:
            files.add(name)
            return f"(attachment {name})"
        if found["code"]:
            return f"`{_unescaped(found['code'])}`"
        if found["address"]:
            return f"[{found['label']}]({found['address']})" if found["label"] else found["address"]
        if found["strong"]:
            return f"**{_INLINE.sub(inline, found['strong'])}**"
        if found["escaped"]:
            return found[0] if found[0][-1] in "*_[]|#" else _unescaped(found[0])
        return f"@{found['person']}" if found["person"] else ""

    lines: list[str] = []
    for line in markup.split("\n"):
        if item := re.match(r"\s*([*#]+|-) (.*)", line):
            bullet = "1." if item[1][-1] == "#" else "-"
            line = f"{'   ' * (len(item[1]) - 1)}{bullet} {item[2]}"
        line = re.sub(r"^h([1-6])\. ", lambda found: "#" * int(found[1]) + " ", line)
        line = _INLINE.sub(inline, re.sub(r"^bq\. (.*)", r"> \1\n", line))
        if line.startswith("||"):
            line = line.replace("||", "|") + "\n|" + "---|" * (line.count("||") - 1)
        lines.append(line)
    return "\n".join(lines)


def _unescaped(markup: str) -> str:
    return re.sub(r"\\([-*_{}\[\]|!^~+#?.])", r"\1", markup).replace("&#92;", "\\")


def write(node: Json, bullets: str = "") -> str:
    """From a document as `adf.write` makes them."""
    content, attrs = node.get("content", ()), node.get("attrs", {})

    def inner(separator: str = "", bullets: str = bullets) -> str:
        return separator.join(write(child, bullets) for child in content)

    match node["type"]:
        case "text":
            return _marked(node)
        case "mention":
            return f"[~{attrs['id']}]"
        case "hardBreak":
            return "\n"
        case "rule":
            return "----"
        case "heading":
            return f"h{attrs['level']}. {inner()}"
        case "codeBlock":
            return _code_block("".join(each["text"] for each in content), attrs.get("language", ""))
        case "blockquote":
            return "{quote}\n" + inner("\n\n") + "\n{quote}"
        case "bulletList" | "orderedList":
            return inner("\n", bullets + ("*" if node["type"] == "bulletList" else "#"))
        case "listItem":
            return f"{bullets} " + inner("\n")
        case "tableRow":
            bar = "||" if content[0]["type"] == "tableHeader" else "|"
            return bar + inner(bar) + bar
        case "tableHeader" | "tableCell":
            return inner() or " "
        case kind:
            return inner({"doc": "\n\n", "table": "\n"}.get(kind, ""))


def _marked(node: Json) -> str:
    # A backslash cannot be escaped, and two of them break the line.
    text = _SPECIAL.sub(r"\\\g<0>", node["text"].replace("\\", "\0")).replace("\0", "&#92;")
    before, core, after = text.partition(text.strip() or text)
    marks = {mark["type"]: mark for mark in node.get("marks", ())}
    if link := marks.pop("link", None):
        address = re.sub(r"[\[\]|]", lambda c: f"%{ord(c[0]):X}", link["attrs"]["href"])
        if address == node["text"]:
            return f"[{address}]"
    for kind in marks if core.strip() else ():
        core = _MARKS[kind].format(core)
    return before + (f"[{core}|{address}]" if link else core) + after


def _code_block(code: str, language: str) -> str:
    """Nothing can be escaped in one, so the other kind serves where the code would end it."""
    if language in _LANGUAGES and "{code" not in code.lower():
        return f"{{code:{language}}}\n{code}\n{{code}}"
    if "{noformat" in code.lower() and "{code" not in code.lower():
        return f"{{code:none}}\n{code}\n{{code}}"
    code = re.sub(r"(?i)\{(?=noformat)", "{\u2060", code)
    return f"{{noformat}}\n{code}\n{{noformat}}"
