import re
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from policies import defuse
from policies.branches import branch_name
from policies.mentions import mentions


@pytest.mark.parametrize(
    ("text", "safe"),
    [
        ("Fixes #3", "Fixes issue #3"),
        ("closes: acme/shop#3", "closes issue: acme/shop#3"),
        ("**Resolved** [#3]", "**Resolved issue** [#3]"),
        ("reopens" + " " * 50 + "!3", "reopens issue" + " " * 50 + "!3"),
        ("Docs [skip ci] [CI SKIP]", "Docs (skip ci) (CI SKIP)"),
        ("[[skip ci]]", "[(skip ci)]"),
        ("ask @ann", "ask @\u2060ann"),
        ("Fix the prefixes #3 of a@b.c", "Fix the prefixes #3 of a@b.c"),
    ],
)
def test_words_that_act_on_a_forge_are_defused(text, safe):
    assert defuse.plain(text) == safe


@given(
    st.lists(st.sampled_from(["fix", "es", " ", ":", "#1", "@", "a", "[", "]", "skip ci", "\n"]))
)
def test_defusing_twice_changes_nothing_more(parts):
    once = defuse.plain("".join(parts))

    assert defuse.plain(once) == once


@given(
    st.lists(
        st.sampled_from(["```", "~~~", "\n", "\r", " ", "    ", "> ", "- ", "@a", "<div>", "`"])
    )
)
def test_no_mention_is_left_outside_fenced_code(parts):
    for token in MarkdownIt().parse(defuse.markdown("".join(parts))):
        assert token.type == "fence" or not re.search(r"(?<!a)@a", token.content)


@settings(max_examples=40, deadline=None)
@given(st.text())
def test_any_title_gives_a_plain_branch_name(title):
    name = branch_name("ai/{key}-{slug}", "7", title)

    assert re.fullmatch(r"ai/7-[a-z0-9-]{1,40}", name)
    assert (
        subprocess.run(["git", "check-ref-format", "--branch", name], check=False).returncode == 0
    )


@pytest.mark.parametrize(
    "text", ["@crew", "Hi @Crew.", "(@crew) **hm**", "> x\n\n@crew", "- @crew: x"]
)
def test_mention(text):
    assert mentions(text, "crew")


@pytest.mark.parametrize(
    "text",
    [
        "@crew-2",
        "@crew.x",
        "@crew/team",
        "x@crew",
        "> a\n> @crew",
        "    @crew",
        "<!-- @crew -->",
        "/@crew",
    ],
)
def test_no_mention(text):
    assert not mentions(text, "crew")


def test_command_beside_an_issue_key_does_nothing():
    assert " #done" not in defuse.plain("SHOP-9 #done #time 3d")
    assert defuse.plain("Use #include") == "Use #include"
