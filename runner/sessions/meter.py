"""What the provider's own replies report, whatever in the container asked for them."""

import re
from collections import Counter
from collections.abc import Callable
from http import HTTPStatus

from policies.spending import Tokens

# Within the model's words the quotes are escaped, so those never match.
_COUNT = re.compile(rb'"(\w{1,30}_tokens)": ?(\d{1,10})')
_LONGEST_MATCH = 64


class Meter:
    def __init__(self, calling: Callable[[], None]) -> None:
        self._calling = calling
        self._total: Counter[bytes] = Counter()
        self.was_turned_away = False

    @property
    def tokens(self) -> Tokens:
        """Anthropic counts what was cached beside the input, and OpenAI within it."""
        total, within = self._total, self._total[b"cached_tokens"]
        fresh = total[b"input_tokens"] + total[b"cache_creation_input_tokens"] - within
        cached = total[b"cache_read_input_tokens"] + within
        return Tokens(max(0, fresh), cached, total[b"output_tokens"])

    def call(self, status: int) -> Callable[[bytes], None]:
        """Gives what takes the reply, piece by piece. A stream repeats its figures as they grow."""
        self._calling()
        self.was_turned_away |= status == HTTPStatus.TOO_MANY_REQUESTS
        reported, counted, tail = Counter[bytes](), Counter[bytes](), b""

        def overhear(piece: bytes) -> None:
            nonlocal tail
            for name, count in _COUNT.findall(text := tail + piece):
                reported[name] = max(reported[name], int(count))
            tail = text[-_LONGEST_MATCH:]
            if b"output_tokens" in reported:  # Else the input was only counted, which is free.
                self._total += (new := reported - counted)
                counted.update(new)

        return overhear
