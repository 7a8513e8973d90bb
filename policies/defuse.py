"""Keep the agent's words from acting on a forge: no closed issue, no skipped CI, no ping."""

import re

from markdown_it import MarkdownIt

WORD_JOINER = "\u2060"

_CLOSING = re.compile(
    r"(?<![a-z0-9])(close[sd]?|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?)(?![a-z0-9])"
    r"(?=[\W_]*?(?:[#!]\d|[\w.-]{1,100}/[\w.-]{1,100}[#!]\d|https?://))",
    re.IGNORECASE,
)
_SKIP = re.compile(
    r"\[((?:skip|no)[ _-](?:ci|actions)|(?:ci|actions)[ _-]skip)\]|(skip-checks):", re.IGNORECASE
)
_ISSUE_KEY = re.compile(r"[A-Z][A-Z0-9_]{1,30}-\d")
_MENTION = re.compile(r"(?<![A-Za-z0-9])@(?=[\w{])")


def plain(text: str) -> str:
    """For titles and commit messages."""
    text = _CLOSING.sub(r"\1 issue", text)
    text = _SKIP.sub(lambda match: f"({match[1] or match[2]})", text)
    if _ISSUE_KEY.search(text):  # Beside such a key, a tracker takes `#done` for a command.
        text = re.sub(r"(?<!\S)#(?=[A-Za-z])", "#" + WORD_JOINER, text)
    return _MENTION.sub("@" + WORD_JOINER, text)


def markdown(text: str) -> str:
    """For a block of Markdown. Fenced code does nothing on a forge, and must stay fit to copy."""
    lines = re.split(r"\r\n|\r|\n", text)
    parts, done = [], 0
    for token in MarkdownIt().parse(text):
        if token.type == "fence" and token.level == 0 and token.map:
            start, end = token.map
            parts += [plain("\n".join(lines[done:start])), fenced(token.content, token.info)]
            done = end
    parts.append(plain("\n".join(lines[done:])))
    return "\n\n".join(part.strip("\n") for part in parts if part.strip())


def fenced(code: str, language: str = "") -> str:
    """A code block that nothing in `code` can end early."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    tag = language if re.fullmatch(r"[\w+#-]*", language) else ""
    body = code.rstrip("\n")
    return f"{fence}{tag}\n{body}\n{fence}"
