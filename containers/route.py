"""How a gateway reaches a model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

SOCKET_NAME = "model"
GATEWAY_FOLDER = "/opt/cardcrew/gateway"


@dataclass(frozen=True)
class ModelRoute:
    upstream: str
    credentials: Mapping[str, str] = field(repr=False)
    """The headers that carry the real key."""
    refusal: Callable[[str, str, bytes], str | None]
    """Why a request with this method, path and body may not pass, if it may not."""
