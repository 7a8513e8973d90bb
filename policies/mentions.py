"""Finding a mention in Markdown."""

import re
from enum import StrEnum

from markdown_it import MarkdownIt

from policies.threads import Message

_COMMAND = re.compile(r"\s*@\S+[\s,:]+(?:please\s+)?(\w+)(?:\s+(?:this|it|please))*[\s.!]*", re.I)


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
    quoted = 0
    for token in MarkdownIt().parse(text):
        quoted += token.nesting if token.tag == "blockquote" else 0
        words = () if quoted else token.children or ()
        if any(part.type == "text" and pattern.search(part.content) for part in words):
            return True
    return False
