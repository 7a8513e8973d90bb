"""Matching the columns that the settings name to those on a board."""

from collections.abc import Iterable, Mapping

from policies.cards import Column
from policies.errors import Missing


def match_columns(
    wanted: Mapping[Column, str], found: Iterable[tuple[str, str]]
) -> dict[Column, str]:
    """The id of each column, from (id, title) pairs. Case and spacing do not matter."""
    titles = dict(found)
    matched = {}
    for column, name in wanted.items():
        ids = [id for id, title in titles.items() if column_key(title) == column_key(name)]
        if len(ids) != 1:
            problem, fix = ("two columns", "Rename one") if ids else ("no column", "Add it")
            raise Missing(
                f"The board has {problem} named {name!r} (it has {list(titles.values())}). "
                f"{fix}, or set board.columns.{column}."
            )
        matched[column] = ids[0]
    return matched


def column_key(title: str) -> str:
    return "".join(title.casefold().split())
