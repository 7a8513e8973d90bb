"""How likely each entry is to be good, given the runs that failed.

A run fails if it holds a bad entry, or by a flake. By inclusion and exclusion, the chance that
some runs all fail is a sum with one term for each subset of them:

    (flake rate - 1) ** len(subset) * the chance that everything in the subset's runs is good

Runs that share no entry are summed apart, and subsets with the same entries share a term.
"""

import copy
import math
from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from functools import cache
from typing import Self

from policies.queue.clues import folders_of
from policies.queue.ledger import Ledger
from policies.queue.order import Queue

MOST_TERMS = 128

Terms = dict[frozenset[str], float]


class Belief:
    def __init__(
        self, prior: Callable[[str], float], reds: Iterable[frozenset[str]], flake_rate: float
    ):
        self._prior = prior
        self._supposed: set[str] = set()
        self._ignored: list[frozenset[str]] = []
        groups: dict[frozenset[str], Terms] = {}
        for red in sorted(reds, key=len):
            near = [ids for ids in groups if not ids.isdisjoint(red)]
            if math.prod(len(groups[ids]) for ids in near) > MOST_TERMS:
                self._ignored.append(red)
                continue
            terms = {frozenset(): 1.0, red: flake_rate - 1}
            for ids in near:
                terms = _product(terms, groups.pop(ids))
            groups[red.union(*near)] = terms
        self._group_of = {id: n for n, ids in enumerate(groups) for id in ids}
        self._sums = [
            {ids: factor * math.prod(sorted(map(prior, ids))) for ids, factor in terms.items()}
            for terms in groups.values()
        ]

    def good(self, id: str) -> float:
        if id in self._supposed:
            return 1
        prior = self._prior(id)
        if id not in self._group_of:
            return prior
        terms = self._sums[self._group_of[id]]
        own, whole = sum([term for ids, term in terms.items() if id in ids]), sum(terms.values())
        # Rounding can eat the whole of a sum that is all but impossible.
        return min(1, max(0, prior + (1 - prior) * own / whole)) if whole > 0 else prior

    def all_good(self, ids: Iterable[str]) -> float:
        return math.prod(map(self.supposing(()).suppose, ids))

    def supposing(self, ids: Iterable[str]) -> Self:
        """A copy that takes these to be good."""
        belief = copy.copy(self)
        belief._supposed, belief._sums = set(self._supposed), list(self._sums)
        for id in ids:
            belief.suppose(id)
        return belief

    def suppose(self, id: str) -> float:
        """Take it to be good from now on. Returns the chance that it is."""
        chance = self.good(id)
        if id in self._group_of and id not in self._supposed:
            group, prior = self._group_of[id], self._prior(id)
            terms = self._sums[group].items()
            self._sums[group] = {ids: term / prior if id in ids else term for ids, term in terms}
        self._supposed.add(id)
        return chance

    def ignores(self, members: Container[str], last: str) -> bool:
        """Whether `last` completes a red run that was too entangled with smaller ones to sum."""
        return any(
            last in red and all(id == last or id in members for id in red) for red in self._ignored
        )


def _product(these: Terms, those: Terms) -> Terms:
    terms: Terms = defaultdict(float)
    for ids, factor in these.items():
        for other_ids, other_factor in those.items():
            terms[ids | other_ids] += factor * other_factor
    return terms


def priors(ledger: Ledger, queue: Queue) -> Callable[[str], float]:
    """Each entry's chance of being good before the red runs are weighed."""
    usual, relapse, riders = ledger.odds_of_bad, ledger.odds_of_relapse, ledger.riders
    by_folder = ledger.clues.of_folders()
    by_log: dict[str, float] = {}
    for run in ledger.reds:
        for id in run.named:
            weight = ledger.clues.of_log(len(run.named), run.unnamed)
            by_log[id] = max(weight, by_log.get(id, 1))

    @cache
    def prior(id: str) -> float:
        odds = usual
        if id in riders:
            odds = relapse
        elif paths := queue[id].paths:
            odds *= max(by_folder.get(folder, 1) for folder in folders_of(paths))
        return 1 / (1 + odds * by_log.get(id, 1))

    return prior
