"""When the base moves, git is spared only where its answer cannot bear on a merge."""

from datetime import UTC, datetime

from policies.pulls import PullFacts, PullRequest, Review, Size
from runner.git.comparing import is_only_overtaken

NOW = datetime(2027, 1, 1, tzinfo=UTC)
PULL = PullRequest("1", "", "branch", "head", "main")
FACTS = PullFacts(PULL, NOW, "tip", paths=frozenset({"a"}), size=Size(files=1))


def test_only_an_unapproved_change_of_other_files_is_spared():
    other = frozenset({"b"})
    approved = PULL.but(reviews=(Review("1", "ann", True, "head", "main", NOW),))

    assert is_only_overtaken(FACTS, other)
    assert not is_only_overtaken(FACTS, frozenset({"a", "b"}))
    assert not is_only_overtaken(FACTS, None)
    assert not is_only_overtaken(FACTS.but(pull=approved), other)
    assert not is_only_overtaken(FACTS.but(conflicts=("c",)), other)
    assert not is_only_overtaken(FACTS.but(size=Size(files=5000)), other)
