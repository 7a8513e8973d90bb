"""What a card's dependencies mean for starting it and for merging it."""

from collections.abc import Iterator, Mapping

from policies import blockers as b
from policies.cards import Card
from policies.notices import Stack
from policies.pulls import PullRequest, PullState
from policies.value import Value


class Needs(Value):
    blockers: tuple[b.Blocker, ...] = ()
    """While there are any, the card's pull request waits."""
    stack: Stack | None = None
    """A branch that holds all that the card needs, so that it can start nonetheless."""
    abandoned: tuple[str, ...] = ()
    """Dependencies whose work will not reach the base."""
    pulls: tuple[tuple[b.Blocker, str], ...] = ()
    """Each of `blockers` that is met once an open pull request has landed, and which."""


def needs(card: Card, cards: Mapping[str, Card], pulls: Mapping[str, PullRequest]) -> Needs:
    """`pulls` has, by card, the worker's pull requests that it has not finished with."""
    waits = [dependency for dependency in card.dependencies if dependency.open]
    blockers: list[b.Blocker] = [
        b.WaitsForCard(each.key, each.url) if each.key else b.UnreadableDependency()
        for each in waits
    ]
    abandoned = tuple(
        each.key
        for each in card.dependencies
        if (pull := pulls.get(each.key))
        and (pull.state is PullState.CLOSED or (pull.state is PullState.OPEN and not each.open))
    )
    below = {chain[-1]: chain for chain in _chains(card.key, cards)}
    if cycle := below.get(card.key):
        return Needs((b.DependencyCycle(cycle), *blockers), None, abandoned)
    keys = {each.key for each in waits}
    met = tuple(
        (blocker, pull.id)
        for blocker, each in zip(blockers, waits, strict=True)
        if (pull := pulls.get(each.key)) and pull.state is PullState.OPEN
    )
    for key in sorted(keys):
        pull = pulls.get(key)
        carried = {chain[-1] for chain in _chains(key, cards)}
        if pull and pull.state is PullState.OPEN and keys <= {key, *carried}:
            return Needs(tuple(blockers), Stack(key, pull.id, pull.head), abandoned, met)
    return Needs(tuple(blockers), None, abandoned, met)


def _chains(start: str, cards: Mapping[str, Card]) -> Iterator[tuple[str, ...]]:
    """One path from `start` to each open card that it depends on, directly or not."""
    seen: set[str] = set()
    paths: list[tuple[str, ...]] = [(start,)]
    for path in paths:
        card = cards.get(path[-1])
        for dependency in card.dependencies if card else ():
            if dependency.open and dependency.key not in seen:
                seen.add(dependency.key)
                paths.append((*path, dependency.key))
                yield paths[-1]
