"""Finding a mention in Markdown."""

import re
from enum import StrEnum

from markdown_it import MarkdownIt

from policies.threads import Message

_COMMAND = re.compile(
    r"\s*@\S{1,200}[\s,:]++(?:please\s+)?(\w++)(?:\s+(?:this|it|please))*+[\s.!]*", re.IGNORECASE
)
_SHOWING = re.compile(r"<(/?)(?:code|pre|blockquote)[\s>]", re.IGNORECASE)


class Command(StrEnum):
    REVIEW = "review"
    ADOPT = "adopt"
    MERGE = "merge"


def command(message: Message) -> Command | None:
    """On a pull request, a mention with just one of these words is an order and no question."""
    found = _COMMAND.fullmatch(message.text)
    if not (found and message.mentions_bot and message.thread.kind == "pull"):
        return None
    return next((each for each in Command if each == found[1].lower()), None)


def mentions(text: str, login: str) -> bool:
    """Whether the text addresses `login`. Quotes and code only show what someone else wrote."""
    pattern = re.compile(rf"(?<![\w/@.-])@{re.escape(login)}(?![\w/-]|\.\w)", re.IGNORECASE)
    if not pattern.search(text):
        return False
    quoted = tagged = 0
    for token in MarkdownIt().parse(text):
        quoted += token.nesting if token.tag == "blockquote" else 0
        for part in () if quoted else token.children or (token,):
            if part.type.startswith("html") and not part.content.startswith("<!--"):
                for closes in _SHOWING.findall(part.content):
                    tagged = max(0, tagged - 1) if closes else tagged + 1
            elif part.type == "text" and not tagged and pattern.search(part.content):
                return True
    return False
