"""Ready-made values for the pure tests. Each test changes only what its story is about."""

from datetime import UTC, datetime

from hypothesis import settings

from policies.cards import Card, Column, Place
from policies.gate import Rules
from policies.pulls import Base, Check, CheckState, PullFacts, PullRequest, Review, Verdict
from policies.threads import Form, Message, Thread
from policies.trust import Access, Trust

NOW = datetime(2030, 1, 1, 12, tzinfo=UTC)
TRUST = Trust("crew", Access(private=True, owners=frozenset({"ann"})), bots=frozenset({"robot"}))
RULES = Rules(Base("main", "tip"), TRUST)
HOME = Thread("card", "1")


def verdict(who="ann", approves=True, difference=None, **review):
    return Verdict(Review(who, who, approves, "head", "main", NOW).but(**review), difference)


def check(name="test", state=CheckState.PASSED, **more):
    return Check(name, state, job=name).but(**more)


def ready(id="2", **pull):
    """A pull request that may land."""
    request = PullRequest(id, "url", f"ai/{id}", f"head{id}", "main", authors=frozenset({"crew"}))
    return PullFacts(request.but(**pull), NOW, "tip", verdicts=(verdict(),), checks=(check(),))


def message(text="Hello", id="c1", **more):
    return Message(id, HOME, Form.COMMENT, "ann", text, NOW).but(**more)


def card(key="1", column=Column.AI, **more):
    description = message("Do it", f"d{key}", form=Form.DESCRIPTION, title="A thing")
    return Card(key, description, place=Place(column), move="1", moved_by="ann").but(**more)


def share(percent, **more):
    """Settings for a property test that takes this much of the profile's examples."""
    return settings(max_examples=settings().max_examples * percent // 100, **more)
