"""Hints at who broke a run, each worth what it has proved to be worth in this repository."""

import re
from collections.abc import Iterable, Mapping

from policies.value import Value

MEMORY = 2000  # outcomes; beyond this, older ones count for half
MOST_FOLDERS = 200
FOLDER_DEPTH = 2
FEW = 3
LOG_TAIL = 100_000  # characters


class Tally(Value):
    """How often something happened and how often it did not, favouring recent times."""

    yes: float = 0
    no: float = 0

    def plus(self, yes: float = 0, no: float = 0) -> "Tally":
        keep = 0.5 if self.yes + self.no > MEMORY else 1
        return Tally(self.yes * keep + yes, self.no * keep + no)

    def odds(self, prior: float, weight: float) -> float:
        """The odds of a yes, as if `weight` noes had first been seen at the prior odds."""
        return (self.yes + prior * weight) / (self.no + weight)


class Clues(Value):
    logs: Tally = Tally()  # whether a log that named somebody named the culprit
    folders: tuple[tuple[str, Tally], ...] = ()  # whether a change there was bad; newest last

    def of_log(self, named: int, others: int) -> float:
        """By how much a log multiplies the odds against each of those whom it names."""
        return max(1, self.logs.odds(prior=0.5, weight=1) * others / named)

    def of_folders(self) -> dict[str, float]:
        """By how much each folder multiplies the odds against a change in it: the culprits seen
        there over those that were to be expected. It takes a few of them to tell."""
        tallies = dict(self.folders)
        usual = sum(t.yes for t in tallies.values()) / (sum(t.no for t in tallies.values()) or 1)
        return {folder: (t.yes + FEW) / (t.no * usual + FEW) for folder, t in tallies.items()}

    def after_log(self, right: bool) -> "Clues":
        return self.but(logs=self.logs.plus(right, not right))

    def after_changes(self, folders: Iterable[str], bad: bool) -> "Clues":
        tallies = dict(self.folders)
        for folder in folders:
            tallies[folder] = tallies.pop(folder, Tally()).plus(bad, not bad)
        return self.but(folders=tuple(tallies.items())[-MOST_FOLDERS:])


def folders_of(paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted({"/".join(path.split("/")[:-1][:FOLDER_DEPTH]) for path in paths}))


def named_in(log: str, paths: Mapping[str, frozenset[str]]) -> tuple[str, ...]:
    """Who changed a file that the log mentions. A log that names everybody names nobody."""
    words = {word.rstrip(".") for word in re.findall(r"[\w.-]+", log[-LOG_TAIL:])}
    named = tuple(
        id for id, own in paths.items() if any(path.rpartition("/")[2] in words for path in own)
    )
    return named if len(named) < len(paths) else ()
