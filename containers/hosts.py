"""Which hosts a container may reach through the proxy."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import psutil

WEB_PORTS = (80, 443)
_NAME = r"[a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63})*"
_ENTRY = re.compile(rf"(\*\.(?!\[))?({_NAME}|\[[0-9a-f:.]+\])\.?(?::([0-9]{{1,5}}))?")
_NAT64 = ip_network("64:ff9b::/96")


@dataclass(frozen=True)
class Host:
    """As it is written in `allow_hosts`: `name`, `*.name` or `[address]`, and maybe `:port`."""

    name: str
    port: int | None = None
    """None stands for the web's ports."""
    wildcard: bool = False

    @classmethod
    def parse(cls, text: str) -> "Host":
        found = _ENTRY.fullmatch(text.lower()) if len(text) < 270 else None
        if found is None or not 0 < int(found[3] or 1) < 2**16:
            raise ValueError('must be a host such as "example.org", "*.example.org" or "db:5432"')
        return cls(found[2].strip("[]"), int(found[3]) if found[3] else None, bool(found[1]))

    def __str__(self) -> str:
        name = f"[{self.name}]" if ":" in self.name else self.name
        port = "" if self.port in (None, *WEB_PORTS) else f":{self.port}"
        return f"{'*.' * self.wildcard}{name}{port}"

    def covers(self, host: "Host") -> bool:
        named = host.name.endswith(f".{self.name}") if self.wildcard else host.name == self.name
        return named and host.port in ((self.port,) if self.port else WEB_PORTS)


def _ignore(host: str) -> None:
    pass


@dataclass(frozen=True)
class HostRule:
    """Hosts are written as in `allow_hosts`, here and for the callbacks. By default none passes."""

    named: Collection[str] = ()
    """By the operator. Only these may have a private address, and only without a wildcard."""
    learned: Collection[str] = ()
    any_public: bool = False
    never: Collection[str] = ()
    """Host names that are refused on every port, unless they are named."""
    used: Callable[[str], None] = _ignore
    """Called for each connection that was made."""
    refused: Callable[[str], None] = _ignore
    """Called for each refusal, with the entry that would allow it."""

    def names(self, host: Host) -> bool:
        return any(e.covers(host) and not e.wildcard for e in map(Host.parse, self.named))

    def allows(self, host: Host) -> bool:
        """Judging by its name alone."""
        if host.name in (name.lower().rstrip(".") for name in self.never):
            return self.names(host)
        entries = map(Host.parse, (*self.named, *self.learned))
        return self.any_public or any(entry.covers(host) for entry in entries)


def is_public(text: str) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        translated = IPv4Address(int(address) % 2**32) if address in _NAT64 else None
        if inner := address.ipv4_mapped or address.sixtofour or translated:
            return is_public(str(inner))
        if address.is_site_local:
            return False
    own = (each.address for link in psutil.net_if_addrs().values() for each in link)
    if str(address) in own:  # From here, no firewall stands before the host's services.
        return False
    return address.is_global and not (address.is_multicast or address.is_reserved)
