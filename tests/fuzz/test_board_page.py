"""A broken page is an error. Read as a smaller board, it would call off the missing cards' work."""

import asyncio
import re
from types import SimpleNamespace

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boards.gitea.address import parse
from boards.gitea.projects import WebProject
from policies.cards import Column
from policies.errors import ServiceError
from runner.settings.board import Columns
from tests.fuzz.mutating import SAMPLES

GITEA = (SAMPLES / "board.html").read_text()
FORGEJO = GITEA.replace("-title-text", "-title-label").replace("data-project-borad-", "data-")
PAGES = st.sampled_from([GITEA, FORGEJO])
CARDS = {Column.AI: ["4"], Column.QUESTIONS: ["1", "2"], Column.DONE: ["3"]}
ERROR_PAGE = "<!DOCTYPE html><html><body><h1>500</h1><footer></footer></body></html>"
MARKS = sorted(set(re.findall(r"[a-z]+(?:-[a-z]+)+|href|issues|cards|class", GITEA)))


def cards(page):
    """None if it is refused."""

    async def fetch(path):
        return httpx.Response(200, text=page)

    api = SimpleNamespace(address=parse("https://git.test/ann/p3/projects/3", None))
    try:
        layout = asyncio.run(WebProject(api, SimpleNamespace(page=fetch), Columns().names).layout())
    except ServiceError:
        return None
    return {column: [number for _, number in found] for column, found in layout.items() if found}


def test_samples_are_read_whole():
    assert cards(GITEA) == cards(FORGEJO) == CARDS


@given(PAGES, st.integers(0, len(GITEA)), st.sampled_from(["", ERROR_PAGE]))
def test_page_that_breaks_off_loses_no_card(page, length, rest):
    assert cards(page[:length] + rest) in (CARDS, None)


@pytest.mark.parametrize("rest", ["", ERROR_PAGE])
def test_page_that_breaks_off_in_its_last_column_is_refused(rest):
    last_card = GITEA.rindex('<div class="issue-card ')

    for length in (last_card, last_card - 5, last_card + 14):
        assert cards(GITEA[:length] + rest) is None


@given(PAGES, st.sampled_from(MARKS), st.booleans())
def test_new_release_that_renames_some_markup_loses_no_card(page, mark, with_its_family):
    renamed = re.sub(mark if with_its_family else rf"{mark}(?!-)", "other", page)

    assert cards(renamed) in (CARDS, None)


def test_cards_of_another_class_are_not_an_empty_board():
    assert cards(GITEA.replace("issue-card", "tile")) is None


@given(PAGES, st.sampled_from(["", "#", "/4", "/ann/p3/issues/", "/ann/p3/work/4", "a/b/issues/x"]))
def test_card_with_an_odd_link_is_refused(page, link):
    assert cards(page.replace("/ann/p3/issues/4", link)) is None
