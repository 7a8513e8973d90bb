"""`make demo` installs the pinned versions, also on the oldest Python that the README names."""

from importlib.metadata import distributions

from packaging.specifiers import SpecifierSet


def test_every_installed_package_allows_the_first_python_3_11():
    needs = {each.name: each.metadata.get("Requires-Python") or "" for each in distributions()}

    assert needs["cardcrew"] == ">=3.11"
    assert [name for name, need in needs.items() if "3.11.0" not in SpecifierSet(need)] == []
