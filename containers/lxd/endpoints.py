"""Where the daemon is, and how it comes to trust this worker."""

import base64
import json
import ssl
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from urllib.parse import urlsplit

from containers.lxd.certificates import Identity
from policies.errors import Denied, SetupError, Unavailable

_USUAL_FOLDERS = ("/var/snap/lxd/common/lxd", "/var/lib/lxd", "/var/lib/incus", "/run/incus")
NEEDS_TOKEN = "Set LXD_TRUST_TOKEN to what `lxc config trust add --name cardcrew` prints."


@dataclass(frozen=True)
class Local:
    folder: str | None = None

    @property
    def socket(self) -> Path:
        folders = [self.folder] if self.folder else _USUAL_FOLDERS
        for socket in (Path(folder, "unix.socket") for folder in folders):
            if socket.exists():
                return socket.absolute()
        raise Unavailable(
            f"There is no LXD or Incus in {', '.join(folders)}. Start one, or set LXD_DIR."
        )


@dataclass(frozen=True)
class Remote:
    urls: Sequence[str]
    folder: Path
    """It holds client.crt, client.key and server.crt, or is given them with the token's help."""
    token: str | None = field(default=None, repr=False)
    gateway: str | None = None
    """The address, and maybe the port, at which the members reach this worker."""

    def __post_init__(self) -> None:
        try:
            fine = all(
                u.scheme == "https" and u.hostname and u.port for u in map(urlsplit, self.urls)
            )
        except ValueError:
            fine = False
        if not fine:
            raise SetupError("LXD_URL must be one or more https://HOST:PORT, with commas between.")

    @property
    def client(self) -> tuple[str, str]:
        return str(self.folder / "client.crt"), str(self.folder / "client.key")

    @property
    def server(self) -> Path:
        return self.folder / "server.crt"

    @cached_property
    def tls(self) -> ssl.SSLContext:
        """All members show the same certificate, whatever their names. Only that one passes."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        context.load_verify_locations(self.server)
        context.load_cert_chain(*self.client)
        return context

    def prepare(self, url: str) -> None:
        """Blocks. The token names the server's certificate, so nothing is taken on faith."""
        certificate, key = map(Path, self.client)
        if all(path.exists() for path in (certificate, key, self.server)):
            return
        if self.token is None:
            raise Denied(f"{self.folder} lacks client.crt, client.key or server.crt. {NEEDS_TOKEN}")
        try:
            expected = json.loads(base64.b64decode(self.token))["fingerprint"]
        except (ValueError, KeyError, TypeError):
            raise Denied(f"LXD_TRUST_TOKEN is not a trust token. {NEEDS_TOKEN}") from None
        parts = urlsplit(url)
        shown = ssl.get_server_certificate((str(parts.hostname), parts.port or 0), timeout=10)
        if sha256(ssl.PEM_cert_to_DER_cert(shown)).hexdigest() != expected:
            raise Denied(f"{url} is not the server that issued LXD_TRUST_TOKEN.")
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not certificate.exists():
            identity = Identity.create("cardcrew")
            key.touch(mode=0o600)
            key.write_bytes(identity.private)
            certificate.write_bytes(identity.public)
        self.server.write_text(shown)
