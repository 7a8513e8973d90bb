"""Markdown, and the markup of Jira and Bitbucket, as anyone who can comment may write it."""

import html
import re
import time

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from boards.bitbucket import text as bitbucket
from boards.jira import adf, wiki
from policies import defuse
from policies.mentions import command, mentions
from policies.threads import Thread
from tests.fuzz.mutating import made_of
from tests.rigs.values import message

ACCOUNT = "5b10ac8d82e05b22cc7d4ef5"
PROSE = ("a", " ", "\n", "\n\n", "\r", "\r\n", "\t", "    ", "\\", "*", "**", "_", "`", "|", "!")
BLOCKS = ("> ", "- ", "1. ", "# ", "```", "~~~", "|a|b|\n|-|-|\n", "[", "](https://a.test)", "<b>")
MARKDOWN = made_of(*PROSE, *BLOCKS, "@crew", ACCOUNT, "\\<", "&#64;", "\0", "\u2028")
WIKI = (*PROSE, "> ", "```", "* ", "h1. ", "||", "{color}", "[~crew]", "@crew")


def code_in(markdown):
    return [token.content for token in MarkdownIt().parse(markdown) if token.type == "fence"]


@given(MARKDOWN, MARKDOWN)
def test_mention_in_code_or_a_quote_never_counts(before, after):
    text = f"{before} @crew {after}"
    lines = re.split(r"\r\n|\r|\n", text)

    assert not mentions(defuse.fenced(text), "crew")
    assert not mentions("\n".join(f"> {line}" for line in lines), "crew")
    assert not mentions("\n".join(f"    {line}" for line in lines), "crew")
    assert not mentions(f"See ```````````` {' '.join(lines)} ````````````", "crew")
    assert mentions(f"@crew look\n\n{text}", "crew")


@pytest.mark.parametrize("tag", ["code", "pre", "blockquote", "CODE class='a'"])
def test_mention_in_code_or_a_quote_written_as_html_never_counts(tag):
    opening, closing = f"<{tag}>", f"</{tag.split()[0]}>"

    assert not mentions(f"See {opening}@crew{closing}", "crew")
    assert not mentions(f"{opening}\n\n@crew\n\n{closing}", "crew")
    assert mentions(f"See {opening}this{closing}, @crew", "crew")


@given(made_of(*PROSE, *BLOCKS, "@crew", "@", "crew", "fixes", " #1", "[skip ci]", "<!--", "-->"))
def test_defused_markdown_pings_nobody_and_closes_nothing(text):
    shown = MarkdownIt().render(defuse.markdown(text))
    prose = html.unescape(re.sub(r"(?s)<pre>.*?</pre>", "", shown))

    assert not re.search(r"(?<![a-z0-9])(@crew|fixes:? +#1)|\[skip ci]", prose)


@given(made_of(*WIKI), made_of(*WIKI))
@example("`", "")
@example("*`", "")
@example("\r\r", "")
def test_mention_in_code_or_a_quote_of_wiki_markup_never_counts(before, after):
    text = f"{before} [~crew] {after}"
    line, silent = " ".join(text.split()), re.sub(r"@crew|\[~crew]", "", before)

    for markup in (
        f"{{quote}}{text}{{quote}}",
        f"{{code}}{text}{{code}}",
        f"{{noformat}}{text}{{noformat}}",
        f"bq. {line}",
        f"{silent} {{{{{line} }}}}",
    ):
        assert not wiki.read(markup, "crew").mentions_bot, markup
    assert wiki.read(f"[~crew] look\n\n{text}", "crew").mentions_bot


@given(MARKDOWN)
@example("*" * 1000 + "a" + "*" * 1000)
def test_markdown_becomes_a_document_that_mentions_nobody(text):
    document = adf.write(text, {})

    assert not adf.read(document, "crew").mentions_bot
    prose = re.sub(r"(?s){(noformat|code)[:}].*?\n{\1}", "", wiki.write(document))
    assert not re.search(r"(?<!\\)\[~", prose)


MENTION = {"type": "mention", "attrs": {"id": "crew", "text": "@Crew"}}
LEAVES = st.sampled_from(
    [
        *(MENTION, {"type": "text", "text": "word"}, {"type": "hardBreak"}, {"type": "emoji"}),
        *({"type": "mention", "attrs": {"id": "ann"}}, {"type": "media", "attrs": {"id": "1"}}),
    ]
)
FRAMES = ("paragraph", "panel", "bulletList", "listItem", "table", "tableRow", "heading", "new")


def frame(kind, *content):
    return {"type": kind, "content": list(content)}


def framed(inner):
    return st.builds(
        lambda k, c: frame(k, *c), st.sampled_from(FRAMES), st.lists(inner, max_size=3)
    )


@given(st.recursive(LEAVES, framed, max_leaves=6), st.sampled_from(["blockquote", "codeBlock"]))
def test_mention_counts_anywhere_in_a_document_but_in_code_or_a_quote(node, silencer):
    assert adf.read(frame("doc", node), "crew").mentions_bot == (str(MENTION) in str(node))
    assert not adf.read(frame("doc", frame(silencer, node, MENTION)), "crew").mentions_bot


@given(MARKDOWN, MARKDOWN)
@example("a\ra\ra", ACCOUNT)
@example("\\~~~", "")
def test_code_reaches_bitbucket_as_it_was_written(before, code):
    text = defuse.markdown(before) + "\r\r" + defuse.fenced(code)

    sent = bitbucket.outgoing(text, {ACCOUNT: "Ann"})

    assert code_in(sent)[-1:] == code_in(text)[-1:]
    assert bitbucket.incoming(bitbucket.marked(sent, "key"), {}).strip() == sent.strip()


READERS = {
    "order": lambda text: command(message(f"@{text}?", thread=Thread("pull", "1"))),
    "mention": lambda text: mentions(f"{text} @crew", "crew"),
    "defusing": defuse.markdown,
    "to Jira": lambda text: wiki.write(adf.write(text, {})),
    "from Jira": lambda text: wiki.read(f"{text} [~crew]", "crew"),
    "to Bitbucket": lambda text: bitbucket.outgoing(text, {}),
    "from Bitbucket": lambda text: bitbucket.incoming(text, {}),
}


@pytest.mark.parametrize("reader", READERS)
def test_long_runs_take_no_more_than_their_length(reader):
    """Each of these takes seconds where the time grows with the square."""
    wide = "|a" * 200 + "\n" + "|-" * 200 + "\n" + "a\n" * 200
    for text in ("," * 30_000, " " * 30_000, "fix" + "-" * 30_000, "@{" * 5000, wide):
        started = time.process_time()

        READERS[reader](text)

        assert time.process_time() - started < 1, text[:9]
