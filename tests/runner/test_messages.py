"""Every value that people can be shown has a template, and keeps foreign text as text."""

import dataclasses
import re
from importlib.resources import files
from typing import get_args

import pytest
from markdown_it import MarkdownIt

from policies import blockers as b
from policies import notices as n
from policies.actions import Action, Verb
from policies.health import findings
from policies.holds import Hold, Reason
from policies.overview import Subject
from policies.result import Result
from policies.review.results import Finding, Lane
from policies.review.scorecard import scorecard
from policies.sessions import Cause, Failed
from runner.messages.rendering import say
from tests.rigs.values import HOME, NOW, check, message

NASTY = "a|b\n# <img src=x> [l](http://x) @ann fixes #1 {{ 7*7 }} `"
RESULT = Result(
    outcome="question", title="T", message="M", recommendation=NASTY, options=[NASTY], notes=[NASTY]
)
FINDING = Finding(path=NASTY, line=1, severity="major", message=NASTY)
FIELDS = {
    "finding": FINDING,
    "scorecard": scorecard([FINDING], [Lane.CROSS_FILE]),
    "expected": NOW,
    "obstacle": "Allow it.",
    "passes": 1,
    "explanation": "@ann fixes #1",
    "summary": "@ann fixes #1",
    "withdrawn": False,
    **dict.fromkeys(("batches", "pulls", "scopes", "flaky", "fixes", "red_on_base"), (NASTY,)),
    "result": RESULT,
    "hold": Hold(Reason.BAD_KEY, NOW, detail=NASTY),
    "failure": Failed(Cause.ERROR, NASTY + "\n```\n@ann"),
    "paths": (NASTY,),
    "keys": ("1", "2"),
    "checks": (check(NASTY, summary=NASTY, url="javascript:x"),),
    "unanswered": (message(NASTY),),
    "rows": (n.Row(message(NASTY), NASTY),),
    "blockers": (b.RedCheck(NASTY, "http://ci/) @ann"), b.ChangedSinceApproval("ann", NASTY)),
    "stack": n.Stack("1", "2", "commit"),
    "attempts": 3,
    "assumptions": (NASTY,),
    "missing": 2,
    "discounted": (),
    "until": NOW,
    "resolved": NOW,
    "merged": False,
    "at": NOW,
    "actions": (Action(Verb.UNBLOCK, Subject(HOME, NASTY, NASTY), NOW, (b.WrongBase(NASTY),)),),
    "alerts": (Hold(Reason.BAD_KEY, NOW, detail=NASTY),),
    "health": (findings.problem(NASTY, NASTY),),
    "delicate": (NASTY,),
}


class Links:
    def compare_url(self, commit, branch):
        return "http://forge/compare"


def example(kind):
    names = (field.name for field in dataclasses.fields(kind) if field.name != "tag")
    return kind(**{name: FIELDS.get(name, NASTY) for name in names})


VALUES = [
    *map(example, get_args(b.Blocker) + get_args(n.Notice)),
    *(Hold(reason, NOW, NOW, "name", NASTY) for reason in Reason),
    *(Failed(cause, NASTY) for cause in Cause),
]


@pytest.mark.parametrize("value", VALUES, ids=lambda value: type(value).__name__)
def test_foreign_text_stays_text(value):
    text = say(value, since={}, base="main", links=Links())

    tokens = MarkdownIt().enable("table").parse(text)
    inline = [child for token in tokens for child in token.children or ()]
    words = "".join(token.content for token in inline)
    assert words
    assert not {token.type for token in tokens + inline} & {
        "html_inline",
        "html_block",
        "heading_open",
    }
    assert "http://x" not in [token.attrGet("href") for token in inline]
    assert not any(acting in words for acting in ("@ann", "fixes #1", "49"))


def test_no_template_counts_on_a_space_at_the_start_of_a_value():
    """Values are trimmed, so the words would run together."""
    templates = [each for each in files("runner.messages").iterdir() if each.name.endswith(".md")]

    assert templates
    assert not [each.name for each in templates if re.search(r'(\{\{|else) " ', each.read_text())]


@pytest.mark.parametrize(
    "value",
    [
        n.ClosedUnmerged("3", on_card=True),
        n.LeftOver("3", (), ""),
        n.Waiting((b.BuiltOn("3"),)),
        n.Alert(Hold(Reason.RED_BASE, NOW, subject="test", detail="#3")),
        n.Alert(Hold(Reason.UNTESTED_BASE, NOW, subject="commit", detail="3")),
    ],
)
def test_pull_requests_number_is_a_link_on_a_board_that_is_elsewhere(value):
    elsewhere = say(value, since={}, pull_url=lambda id: f"http://forge/{id}")

    assert elsewhere == say(value, since={}).replace("#3", "[#3](http://forge/3)")
    assert "[#3]" in elsewhere
