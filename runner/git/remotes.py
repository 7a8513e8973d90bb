"""Where an address in `.gitmodules` or `.lfsconfig` leads, and whether the token goes along."""

import re
from dataclasses import replace
from urllib.parse import SplitResult, urljoin, urlsplit

from boards.protocols import Remote
from policies.errors import Refused

_SCP_STYLE = re.compile(r"((?:[^@/:]+@)?[\w.-]+):(?!//|:)/?(.+)")
_PLAIN_PATH = re.compile(r"\w[\w.+-]*(/(?!\.\.?(/|$))[\w.+-]+)+")


def locate(parent: Remote, address: str) -> Remote:
    """Always over HTTP. Only an address on the parent's own forge keeps its authorization."""
    try:
        if address.startswith(("./", "../")):
            address = urljoin(f"{parent.url}/", address)
        elif scp := _SCP_STYLE.fullmatch(address):
            address = f"ssh://{scp[1]}/{scp[2]}"
        parts = urlsplit(address.rstrip("/"))
        if parts.scheme not in ("http", "https", "ssh", "git+ssh", "git") or not parts.hostname:
            raise ValueError
        forge = urlsplit(parent.url.rsplit("/", 2)[0])
        if parent.authorization and (path := _below(forge, parts)):
            return replace(parent, url=f"{forge.geturl()}/{path}")
    except ValueError:
        raise Refused("Its address is not one that can be fetched over HTTP.") from None
    web = parts.scheme.startswith("http")
    url = parts.geturl() if web else f"https://{parts.hostname}{parts.path}"
    return replace(parent, url=url, authorization="")


def _below(forge: SplitResult, address: SplitResult) -> str | None:
    """SSH has a port of its own, and knows nothing of the path that the forge is served under."""
    web = address.scheme.startswith("http")
    prefix = f"{forge.path}/" if web else "/"
    if address.hostname != forge.hostname or not address.path.startswith(prefix):
        return None
    if web and _own_port(address) != _own_port(forge):
        return None
    path = address.path.removeprefix(prefix)
    return path if _PLAIN_PATH.fullmatch(path) else None


def _own_port(address: SplitResult) -> int | None:
    return None if address.port in (80, 443) else address.port
