"""Finding a mention in Markdown."""

import re

from markdown_it import MarkdownIt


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
