from datetime import timedelta

import pytest

from policies.trust import Access, Trust
from tests.rigs.values import NOW, message

PUBLIC = Trust(
    "crew",
    Access(False, frozenset({"ann", "crew"}), frozenset({"rita", "robot"}), frozenset({"actions"})),
    maintainers=frozenset({"max", "jira:max"}),
    writers=frozenset({"will", "robot"}),
    bots=frozenset({"robot"}),
    members=frozenset({"mia", "robot"}),
)
PRIVATE = PUBLIC.but(access=PUBLIC.access.but(private=True))
LISTED = PRIVATE.but(listed_only=True)
PAIRED = PUBLIC.but(board=Access(private=True, realm="jira:"))
NOTHING, MOVES = "", "moves"
OBEYED, MAINTAINS, NAMED = "moves obeyed", "moves obeyed maintains", "moves obeyed maintains named"


@pytest.mark.parametrize(
    ("trust", "login", "rights"),
    [
        (PUBLIC, "ann", NAMED),
        (PUBLIC, "max", NAMED),
        (PUBLIC, "will", MAINTAINS),
        (PUBLIC, "rita", OBEYED),
        (PUBLIC, "mia", OBEYED),
        (PUBLIC, "mallory", MOVES),  # The forge would not let her.
        (PRIVATE, "mallory", OBEYED),
        (PRIVATE, "guest:eve", NOTHING),
        *((PRIVATE, bot, NOTHING) for bot in ("crew", "robot", "actions", "app:ci", "")),
        (LISTED, "max", NAMED),
        (LISTED, "mia", OBEYED),
        (LISTED.but(writers=frozenset({"mia"})), "mia", MAINTAINS),
        *((LISTED, other, NOTHING) for other in ("ann", "will", "rita")),
        (PAIRED, "jira:bob", OBEYED),
        (PAIRED, "jira:guest:max", NAMED),
        *((PAIRED, other, NOTHING) for other in ("jira:guest:eve", "jira:app:rule", "mallory")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_who_may_do_what(trust, login, rights):
    tests = (trust.may_schedule, trust.obeys, trust.is_maintainer, trust.is_named)

    assert [may(login) for may in tests] == [right in rights for right in NAMED.split()]


def test_consent_is_a_maintainers_own_and_comes_after_the_question():
    assert PUBLIC.may_consent(message(), NOW)
    assert not PUBLIC.may_consent(message(), None)
    assert not PUBLIC.may_consent(message(), NOW + timedelta(seconds=1))
    for change in ({"author": "rita"}, {"edited": True}, {"revision": 1}):
        assert not PUBLIC.may_consent(message(**change), NOW)
