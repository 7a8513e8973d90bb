"""How containers on other machines reach their gateways: over TLS, each with its own key."""

import asyncio
import errno
import socket
import ssl
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

import structlog

from containers.lxd.certificates import Identity
from containers.route import CONNECTIONS, DOOR_PORT, SOCKET_NAME
from containers.streams import Connections, Stream, short_path, splice
from policies.errors import Unavailable

log = structlog.get_logger()

CARD_FILE, DOOR_FILE = "/opt/cardcrew/card.pem", "/opt/cardcrew/door.pem"
_NAME = "cardcrew-gateway"
_INSIDE = f"127.0.0.1:{DOOR_PORT}"
TO_DOOR = f"OPENSSL:{_INSIDE},nodelay,cert={CARD_FILE},cafile={DOOR_FILE},commonname={_NAME}"


class Door:
    """Its keys live as long as this process. The next worker hands out new ones."""

    def __init__(self) -> None:
        self._admitted: dict[bytes, tuple[str, Path]] = {}
        self._server: asyncio.Server | None = None
        self._opening = asyncio.Lock()

    @cached_property
    def identity(self) -> Identity:
        return Identity.create(_NAME)

    async def device(self, wanted: str | None, cluster: str) -> dict[str, str]:
        """Listen, if it does not yet. Returns the LXD device that leads here."""
        async with self._opening:
            try:
                self._server = self._server or await self._listen(wanted, cluster)
            except (OSError, ValueError) as error:
                raise Unavailable(
                    f"The gateway cannot listen for the cluster: {error}. "
                    "Set LXD_GATEWAY to an address of this host, with or without a port."
                ) from error
        host, port, *_ = self._server.sockets[0].getsockname()
        to = f"tcp:[{host}]:{port}" if ":" in host else f"tcp:{host}:{port}"
        return {"type": "proxy", "bind": "instance", "listen": f"tcp:{_INSIDE}", "connect": to}

    def admit(self, name: str, gateway: Path) -> Identity:
        """Any earlier key of this container opens nothing from now on."""
        self.forget(name)
        card = Identity.create(f"card {name}", self.identity)
        self._admitted[card.der] = name, gateway
        return card

    def forget(self, name: str) -> None:
        self._admitted = {key: to for key, to in self._admitted.items() if to[0] != name}

    async def _listen(self, wanted: str | None, cluster: str) -> asyncio.Server:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.verify_mode, tls.minimum_version = ssl.CERT_REQUIRED, ssl.TLSVersion.TLSv1_3
        tls.load_verify_locations(cadata=self.identity.der)
        with tempfile.NamedTemporaryFile() as both:
            both.write(self.identity.private + self.identity.public)
            both.flush()
            tls.load_cert_chain(both.name)
        given = urlsplit(f"//{wanted or ''}")
        host = given.hostname or await asyncio.to_thread(_address_towards, cluster)
        serve = Connections(self._serve, 64 * CONNECTIONS)
        try:
            return await asyncio.start_server(serve, host, given.port or 0, ssl=tls)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
        log.warning("the port of LXD_GATEWAY is taken, so a free one is used")
        return await asyncio.start_server(serve, host, 0, ssl=tls)

    async def _serve(self, client: Stream) -> None:
        shown = client[1].get_extra_info("ssl_object").getpeercert(binary_form=True)
        if admitted := self._admitted.get(shown):
            with suppress(OSError):
                with short_path(admitted[1] / SOCKET_NAME) as path:
                    gateway = await asyncio.open_unix_connection(path)
                await splice(client, gateway)


def _address_towards(url: str) -> str:
    """The routing table's choice. Nothing is sent."""
    parts = urlsplit(url)
    family, *_, address = socket.getaddrinfo(parts.hostname, parts.port)[0]
    with socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.connect(address)
        return str(probe.getsockname()[0])
