"""How likely each entry is to be good, given the runs that failed.

A run fails if it holds a bad entry, or by a flake. By inclusion and exclusion, the chance that
some runs all fail is a sum with one term for each subset of them:

    (flake rate - 1) ** len(subset) * the chance that everything in the subset's runs is good

Runs that share no entry are summed apart, and subsets with the same entries share a term.
"""

import copy
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache

from policies.queue.clues import folders_of
from policies.queue.ledger import Entry, Ledger, Run

MOST_TERMS = 128
AFTER_PASSING = 0.02  # what is left of the odds against an entry that passed: it may yet clash

Terms = dict[frozenset[str], float]


class Belief:
    def __init__(self, prior: Callable[[str], float], reds: Iterable[Run], flake_rate: float):
        self._prior = prior
        self._assumed: set[str] = set()
        self.unweighed: list[frozenset[str]] = []  # too entangled with smaller red runs to sum
        groups: dict[frozenset[str], Terms] = {}
        for red in sorted((frozenset(run.members) for run in reds), key=len):
            near = [ids for ids in groups if not ids.isdisjoint(red)]
            if math.prod(len(groups[ids]) for ids in near) > MOST_TERMS:
                self.unweighed.append(red)
                continue
            terms = {frozenset(): 1.0, red: flake_rate - 1}
            for ids in near:
                terms = _product(terms, groups.pop(ids))
            groups[red.union(*near)] = terms
        self._group_of = {id: n for n, ids in enumerate(groups) for id in ids}
        self._sums = [
            {ids: factor * math.prod(map(prior, sorted(ids))) for ids, factor in terms.items()}
            for terms in groups.values()
        ]

    def good(self, id: str) -> float:
        if id in self._assumed:
            return 1
        prior = self._prior(id)
        if id not in self._group_of:
            return prior
        terms = self._sums[self._group_of[id]]
        share = sum([term for ids, term in terms.items() if id in ids]) / (
            sum(terms.values()) or math.inf
        )
        return min(1, max(0, prior + (1 - prior) * share))

    def assume_good(self, id: str) -> None:
        if id in self._group_of and id not in self._assumed:
            group, prior = self._group_of[id], self._prior(id)
            self._sums[group] = {
                ids: term / prior if id in ids else term for ids, term in self._sums[group].items()
            }
        self._assumed.add(id)

    def all_good(self, ids: Iterable[str]) -> float:
        supposing = copy.copy(self)
        supposing._sums, supposing._assumed = list(self._sums), set(self._assumed)
        chance = 1.0
        for id in ids:
            chance *= supposing.good(id)
            supposing.assume_good(id)
        return chance


def _product(these: Terms, those: Terms) -> Terms:
    terms: Terms = defaultdict(float)
    for ids, factor in these.items():
        for other_ids, other_factor in those.items():
            terms[ids | other_ids] += factor * other_factor
    return terms


def priors(
    ledger: Ledger, queue: Mapping[str, Entry], reds: Sequence[Run], passed: set[str]
) -> Callable[[str], float]:
    """Each entry's chance of being good before the red runs are weighed."""
    usual = ledger.odds_of_bad
    by_folder = ledger.clues.of_folders(usual)
    by_log: dict[str, float] = {}
    for run in reds:
        named = [id for id in run.named if id in run.members]
        for id in named:
            weight = ledger.clues.of_log(len(named), len(set(run.members) - passed) - len(named))
            by_log[id] = max(weight, by_log.get(id, 1))

    @cache
    def prior(id: str) -> float:
        odds = usual
        if id in passed:
            odds *= AFTER_PASSING
        elif paths := queue[id].paths:
            odds = max(by_folder.get(folder, usual) for folder in folders_of(paths))
        return 1 / (1 + odds * by_log.get(id, 1))

    return prior
