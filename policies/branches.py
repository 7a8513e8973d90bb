"""Names for the worker's branches."""

import re
import unicodedata

SLUG_LENGTH = 40
BRANCHES = "cardcrew/"
"""How the names begin of those that belong to no card."""


def branch_name(template: str, key: str, title: str) -> str:
    """Whatever the title holds, the name is safe in a ref, a URL and a shell."""
    letters = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
    slug = "-".join(re.findall(r"[a-z0-9]+", letters))[:SLUG_LENGTH].strip("-")
    return template.replace("{key}", key).replace("{slug}", slug or "card")
