"""Tokens, and what they cost where the engine does not say."""

import re
from collections.abc import Mapping

from policies.value import Value

Price = tuple[float, float, float]
"""US dollars for a million tokens: of input, of input read from the cache, and of output."""

LIST_PRICES: dict[str, Price] = {
    "opus": (4, 0.2, 20),
    "sonnet": (2, 0.1, 10),
    "haiku": (1, 0.1, 5),
    "astra": (8, 0.4, 40),
    "sol": (2, 0.1, 10),
    "terra": (1, 0.05, 5),
    "luna": (0.1, 0.01, 0.5),
}
"""By the word that names a model's family."""
UNKNOWN_PRICE: Price = (10, 1, 50)
"""On the high side, so that a budget still binds."""


class Tokens(Value):
    input: int = 0
    """Without those that were read from the cache."""
    cached: int = 0
    output: int = 0

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(
            self.input + other.input, self.cached + other.cached, self.output + other.output
        )

    def cost(self, price: Price) -> float:
        return (self.input * price[0] + self.cached * price[1] + self.output * price[2]) / 1e6


def price_of(model: str, own: Mapping[str, Price]) -> Price:
    listed = (
        LIST_PRICES[word] for word in re.split(r"[^a-z]+|plan$", model) if word in LIST_PRICES
    )
    return own.get(model) or next(listed, UNKNOWN_PRICE)
