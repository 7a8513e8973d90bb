"""Where a container finds its gateway, and how the gateway reaches a model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

SOCKET_NAME = "model"
GATEWAY_FOLDER = "/opt/cardcrew/gateway"
GATEWAY_PORT = 17080
GATEWAY_URL = f"http://127.0.0.1:{GATEWAY_PORT}"
"""Inside every container: the model's address, and the proxy's."""
DOOR_PORT = GATEWAY_PORT + 1
"""In a cluster, the next step on the way there."""
CONNECTIONS = 256
"""At once, for each container. More wait their turn inside it."""


@dataclass(frozen=True)
class ModelRoute:
    upstream: str
    credentials: Mapping[str, str] = field(repr=False)
    """The headers that carry the real key."""
    refusal: Callable[[str, str, bytes], str | None]
    """Why a request with this method, path and body may not pass, if it may not."""
    metering: Callable[[int], Callable[[bytes], None]] | None = None
    """Called with each reply's status. What it returns is shown every piece of the body."""
