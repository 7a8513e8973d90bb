"""The bot's own sentences, which are Markdown, for a terminal, a page or JSON."""

import re
from functools import lru_cache

from markdown_it import MarkdownIt

from policies.defuse import WORD_JOINER
from policies.value import Value
from runner.messages.rendering import say

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MARKDOWN = MarkdownIt("zero").enable(["backticks", "emphasis", "escape", "link"])

KINDS = {
    "Assume": "build",
    "Respond": "reply or review",
    "AnswerMention": "mention",
    "ResolveConflicts": "conflict repair",
    "FixChecks": "check repair",
    "RunCommand": "precheck",
    "CheckDescription": "model review",
    "ReviewChange": "model review",
    "FixFindings": "review repair",
    "RebaseByHand": "conflict repair",
}


def printable(text: str) -> str:
    """People's text cannot steer a terminal."""
    return _CONTROL.sub("?", text.replace("\r\n", "\n")).replace(WORD_JOINER, "")


def address(url: str) -> str:
    """Empty unless it is safe to link to."""
    return url if re.fullmatch(r"https?://\S+", url) and url.isprintable() else ""


def kind(task: str) -> str:
    """A session's kind, from the name of its task's class."""
    return KINDS.get(task) or re.sub(r"(?<=.)(?=[A-Z])", " ", task).lower()


@lru_cache(maxsize=4096)
def plain(value: Value) -> str:
    (paragraph,) = _MARKDOWN.parseInline(_sentence(value))
    return "".join(token.content for token in paragraph.children or ())


@lru_cache(maxsize=4096)
def html(value: Value) -> str:
    return str(_MARKDOWN.renderInline(_sentence(value)))


def _sentence(value: Value) -> str:
    return printable(" ".join(say(value).split()))
