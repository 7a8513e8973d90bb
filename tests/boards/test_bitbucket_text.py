"""Bitbucket's addresses, and its Markdown."""

import pytest

from boards.bitbucket.address import parse
from boards.bitbucket.text import outgoing


@pytest.mark.parametrize(
    "url",
    [
        "https://bitbucket.org/Acme/shop",
        "https://bitbucket.org/acme/shop.git",
        "https://www.bitbucket.org/acme/shop/src/main/",
        "https://bitbucket.org/acme/shop/pull-requests/3?at=main",
    ],
)
def test_any_page_of_a_repository_names_it(url):
    assert parse(url).repo_url == "https://bitbucket.org/acme/shop"


def test_other_addresses_are_not_taken_for_a_repository():
    assert parse("https://git.example.org/bitbucket.org/acme/shop") is None
    for path in ("acme", "acme/workspace/overview", "acme/../shop"):
        with pytest.raises(ValueError, match="copy its address"):
            parse(f"https://bitbucket.org/{path}")


def test_markdown_is_respelled_outside_code():
    code = "```\n\\< a\n\n- b\n```"
    text = f"Costs \\$5 \\\\$ \\* `\\<`:\n- List\\<T\\>\n{code}"

    assert outgoing(text, {}) == f"Costs $5 \\\\$ \\* `\\<`:\n\n- List<T\\>\n\n{code}"
