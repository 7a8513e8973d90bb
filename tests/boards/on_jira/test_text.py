"""Jira's two kinds of rich text, and its addresses."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from boards.jira import adf, wiki
from boards.jira.address import Address, parse
from tests.rigs.jira.server import document_faults

REPORT = """## Done

Use **bold**, `a_b{x}` and [the docs](https://docs.test/a_b).

- one
   1. two

|Comment|Change|
|---|---|
|Rename it|`new_name`|

> Quoted

```python
names: List<String> = {"*a*": [1]}
```"""


def text(words, *marks):
    return {"type": "text", "text": words, "marks": [{"type": mark} for mark in marks]}


def node(kind, *content, **attrs):
    return {"type": kind, "content": list(content), "attrs": attrs}


def mention(id):
    return {"type": "mention", "attrs": {"id": id, "text": "@Crew Bot"}}


def walk(node):
    return [node, *(each for child in node.get("content", ()) for each in walk(child))]


def test_report_in_wiki_markup():
    markup = wiki.write(adf.write(REPORT, {}))

    assert markup == (
        "h2. Done\n\nUse *bold*, {{a\\_b\\{x\\}}} and [the docs|https://docs.test/a_b].\n\n"
        "* one\n*# two\n\n||Comment||Change||\n|Rename it|{{new\\_name}}|\n\n"
        '{quote}\nQuoted\n{quote}\n\n{code:python}\nnames: List<String> = {"*a*": [1]}\n{code}'
    )
    assert wiki.read(markup, "crew").markdown == REPORT


def test_report_survives_the_document_format():
    document = adf.write(REPORT, {})

    assert [each["type"] for each in document["content"]] == (
        ["heading", "paragraph", "bulletList", "table", "blockquote", "codeBlock"]
    )
    assert adf.write(adf.read(document, "me").markdown, {}) == document


PIECES = ["**", "`", "```\n", "\n", "\n\n", "> ", "- ", "3. ", "# ", "a", " ", "---\n", "![](x)"]
PIECES += ["|a|b|\n|-|-|\n", "||\n", "[", "](https://a.test)", "<b>", "~~", "_", "    ", "jira:ann"]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_markdown_makes_a_valid_document(markdown):
    document = adf.write(markdown, {"jira:ann": {"accountId": "1", "displayName": "Ann"}})

    assert not document_faults(document)
    assert all(each.get("text") != "" for each in walk(document))
    assert isinstance(wiki.write(document), str)


def test_agents_words_stay_text_in_wiki_markup():
    words = r"h1. [~ann] !https://a.test/x.png! {html} a\\b -gone- ![x](https://a.test/y.png)"

    assert wiki.write(adf.write(words, {})) == (
        r"h1\. \[\~ann\] \![https://a.test/x.png]\! \{html\} a&#92;b \-gone\- "
        "[x|https://a.test/y.png]"
    )


def test_code_cannot_end_its_block():
    markup = wiki.write(adf.write("```\n{code}[~ann]{noformat}\n```", {}))

    assert markup == "{noformat}\n{code}[~ann]{\u2060noformat}\n{noformat}"


@pytest.mark.parametrize(
    ("markup", "addressed"),
    [
        ("[~Crew.Bot], look", True),
        ("||a||\n|[~crew.bot]|", True),
        ("Rename {{code}}. [~crew.bot] do", True),
        ("[~crew.bot2]", False),
        ("{quote}[~crew.bot] look{quote}\nNo.", False),
        ("{quote}{code}x{code}{quote}\n[~crew.bot] look", True),
        ("bq. [~crew.bot] look", False),
        ("{code:title=a.py}\n[~crew.bot]\n{code}", False),
        ("{{[~crew.bot]}}", False),
    ],
)
def test_mention_in_wiki_markup(markup, addressed):
    assert wiki.read(markup, "crew.bot").mentions_bot == addressed


@pytest.mark.parametrize(
    ("block", "addressed"),
    [
        (node("paragraph", mention("me")), True),
        (node("paragraph", mention("a namesake")), False),
        (node("paragraph", text("@Crew Bot")), False),
        (node("blockquote", node("paragraph", mention("me"))), False),
    ],
)
def test_mention_in_a_document(block, addressed):
    assert adf.read(node("doc", block), "me").mentions_bot == addressed


def test_frames_and_unknown_nodes_keep_their_words():
    code = node("codeBlock", text("```\nx"), language="md")
    document = node(
        "doc",
        node("panel", node("paragraph", mention("me"), text(" agree")), panelType="info"),
        node("layoutSection", node("layoutColumn", code)),
        node("fromTheFuture", node("paragraph", text("Still here"))),
    )

    assert adf.read(document, "me").markdown == (
        "@Crew-Bot agree\n\n````md\n```\nx\n````\n\nStill here"
    )
    assert adf.read(node("doc", node("taskList", text("Odd"))), "me").markdown == "Odd"


@pytest.mark.parametrize("piece", ["*a _b {{c [d|", "!a.", "{code:", "[~", "{quote}", " *", " "])
def test_longest_comment_of_unclosed_markup_is_read_quickly(piece):
    started = time.process_time()

    wiki.read(piece * (32_767 // len(piece)), "crew")

    assert time.process_time() - started < 1


@pytest.mark.parametrize(
    ("url", "address"),
    [
        (
            "https://Acme.atlassian.net/jira/software/c/projects/SHOP/boards/3/backlog?label=a",
            Address("https://acme.atlassian.net", 3, True, "SHOP"),
        ),
        (
            "https://work.acme.test/jira/people/712020:ab/boards/4",
            Address("https://work.acme.test", 4, True),
        ),
        (
            "https://acme.test/jira/secure/RapidBoard.jspa?projectKey=SHOP&rapidView=7",
            Address("https://acme.test/jira", 7, False, "SHOP"),
        ),
        ("https://git.test/jira/shop/projects/3", None),
    ],
)
def test_board_as_copied_from_the_browser(url, address):
    assert parse(url) == address


@pytest.mark.parametrize(
    "url",
    ["https://acme.atlassian.net/jira/core/projects/HR/board", "https://acme.test/browse/SHOP-1"],
)
def test_other_page_of_jira_is_refused_with_the_fix(url):
    with pytest.raises(ValueError, match="Open the board"):
        parse(url)
