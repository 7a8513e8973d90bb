"""Text on its way to and from Bitbucket, whose Markdown is older than CommonMark."""

import re
from collections.abc import Mapping
from itertools import pairwise

from markdown_it import MarkdownIt

_MARKER = re.compile(r"\A\[//\]: # \(cardcrew:\S+\)\s*")
_MENTION = re.compile(r"@\{([\w:-]+)\}")
_ACCOUNT = r"(?<![\w:/=-])(?:\d+:[0-9a-f-]{36}|[0-9a-f]{24})(?![\w-])"
_ESCAPE = r"\\(?!~\\?~\\?~)(?P<escaped>.)"  # Unescaped, three tildes would open a code block.
_IN_PROSE = re.compile(rf"(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)|{_ESCAPE}|(?P<id>{_ACCOUNT})")


def marked(text: str, key: str) -> str:
    """An HTML comment would show. The definition of a link that nothing uses does not."""
    return f"[//]: # (cardcrew:{key})\n\n{text}"


def bears(raw: str, key: str) -> bool:
    return raw.startswith(marked("", key).strip())


def is_marked(raw: str) -> bool:
    return _MARKER.match(raw) is not None


def is_account_id(login: str) -> bool:
    return re.fullmatch(_ACCOUNT, login) is not None


def outgoing(text: str, names: Mapping[str, str]) -> str:
    """With people's names for their account ids, and in a form that renders as it was meant."""

    def respell(found: re.Match[str]) -> str:
        if found["id"]:
            return names.get(found["id"], found["id"])
        # Bitbucket would show the backslash before these.
        return found["escaped"] if found["escaped"] in ("<", "&", "~", "$") else found[0]

    lines, tokens = re.split(r"\r\n?|\n", text), MarkdownIt().parse(text)
    code = {n for t in tokens if t.map and t.type in ("fence", "code_block") for n in range(*t.map)}
    lines = [line if n in code else _IN_PROSE.sub(respell, line) for n, line in enumerate(lines)]
    # There, a list or a quote cannot begin on the line after a paragraph.
    starts = sorted({0, len(lines), *(t.map[0] for t in tokens if t.map and t.level == 0)})
    blocks = ("\n".join(lines[start:end]).strip("\n") for start, end in pairwise(starts))
    return "\n\n".join(filter(None, blocks))


def incoming(raw: str, names: Mapping[str, str]) -> str:
    """Without the marker, and with a name in each mention that `names` has one for."""
    text = _MARKER.sub("", raw).replace("\u200c", "")  # The editor's way to write an empty line.
    return _MENTION.sub(
        lambda found: f"@{names[found[1]]}" if found[1] in names else found[0], text
    )
