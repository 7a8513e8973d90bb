"""The certificate authorities that the host trusts, as one file for containers."""

import os
import re
import ssl
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path

from containers import toolkit

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")


def bundle() -> Path:
    content = _certificates()
    path = toolkit.cache() / f"authorities-{sha256(content).hexdigest()[:12]}.pem"
    if not path.exists():
        new = path.with_suffix(f".{os.getpid()}")
        new.write_bytes(content)
        new.chmod(0o644)
        new.replace(path)
    return path


@cache
def _certificates() -> bytes:
    paths = ssl.get_default_verify_paths()
    files = [Path(paths.cafile)] if paths.cafile else []
    files += Path(paths.capath).glob("????????.[0-9]") if paths.capath else ()
    found: set[bytes] = set()
    for file in files:
        with suppress(OSError):
            found.update(_CERTIFICATE.findall(file.read_bytes()))
    return b"".join(certificate + b"\n" for certificate in sorted(found))
