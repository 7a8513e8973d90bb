"""Who is who when the board and the forge have accounts of their own."""

from types import SimpleNamespace

import pytest

from boards.pairing import pair
from policies.threads import Thread
from policies.trust import Access, Trust
from tests.rigs.jira.adapter import board_on
from tests.rigs.jira.server import Jira

FORGE = Access(private=False, owners=frozenset({"ann"}), collaborators=frozenset({"bob"}))
TRUST = Trust("crew", FORGE, board=Access(private=True, realm="jira:"))


def standing(trust, login):
    return trust.obeys(login), trust.may_schedule(login), trust.is_maintainer(login)


NOBODY, OBEYED, MAINTAINER = (False, False, False), (True, True, False), (True, True, True)


def test_private_board_with_a_public_repository():
    assert standing(TRUST, "ann") == MAINTAINER
    assert standing(TRUST, "jira:ann") == OBEYED
    assert standing(TRUST.but(maintainers=frozenset({"jira:ann"})), "jira:ann") == MAINTAINER
    assert standing(TRUST.but(members=frozenset({"jira:1"})), "jira:guest:1") == OBEYED
    for login in (
        "mallory",
        "jira:guest:ann",
        "jira:guest:1",
        "jira:app:automation for jira",
        "crew",
        "",
    ):
        assert standing(TRUST, login) == NOBODY


def test_public_board_with_a_private_repository():
    trust = TRUST.but(access=FORGE.but(private=True), board=TRUST.board.but(private=False))

    assert standing(trust, "jira:bob") == NOBODY
    assert standing(trust.but(members=frozenset({"jira:bob"})), "jira:bob") == OBEYED


def test_clients_project_heeds_neither_owner_nor_writer_unless_listed():
    trust = TRUST.but(listed_only=True, writers=frozenset({"bob", "cy"}), members=frozenset({"cy"}))

    for login in ("ann", "bob", "jira:cy"):
        assert standing(trust, login) == NOBODY
    assert standing(trust, "cy") == MAINTAINER


@pytest.mark.anyio
@pytest.mark.parametrize("kind", ["cloud", "dc"])
async def test_only_the_bot_goes_by_its_name_on_the_forge(kind, tmp_path):
    async def me():
        return "forge-bot"

    with Jira(kind) as jira:
        namesake = jira.desk("forge-bot")
        app, customer = jira.desk("rules", "Automation", "app"), jira.desk("cus", kind="customer")
        thread = Thread("card", namesake.add_card("a", column="Ai"))
        for desk in (jira.bot, app, customer):
            desk.comment(thread.id, "Hello")
        async with board_on(jira, tmp_path) as own:
            board, _ = pair(own, "jira", SimpleNamespace(threads=SimpleNamespace(me=me)))
            authors = [message.author for message in await board.threads.thread(thread)]
            assert (await board.card(thread.id)).moved_by == namesake.login

    assert authors[:2] == [namesake.login, "forge-bot"]
    if jira.cloud:
        assert authors[2:] == ["jira:app:automation", f"jira:guest:{customer.user.id}"]
