"""Asking each of the host's resolvers on its own."""

import asyncio
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import dns.asyncquery
import dns.exception
import dns.message
import dns.rcode

from policies.health.resolvers import Answer
from runner.settings.health import resolver_address

RESOLV_CONF, HOSTS = Path("/etc/resolv.conf"), Path("/etc/hosts")
STUB, BEHIND_THE_STUB = "127.0.0.53", Path("/run/systemd/resolve/resolv.conf")
TRIES, PATIENCE_SECONDS = 2, 2
MOST_HOSTS = 8


async def survey(named: Sequence[str], hosts: Sequence[str]) -> tuple[list[str], list[Answer]]:
    """The resolvers that count, and their answers."""
    servers = list(dict.fromkeys(named or configured()))
    answers = await ask(servers, hosts)
    if not named and all(a.failure for a in answers) and _nameservers(RESOLV_CONF) == [STUB]:
        # The servers behind it may take only encrypted queries, or only the stub's.
        through = await ask([STUB], hosts) if servers != [STUB] else answers
        if not all(a.failure for a in through):
            return [STUB], through
    return servers, answers


def configured() -> list[str]:
    """systemd's stub would hide a dead server behind it, and that there is only one."""
    found = _nameservers(RESOLV_CONF) or ["127.0.0.1"]  # The C library's own default.
    return (found == [STUB] and _nameservers(BEHIND_THE_STUB)) or found


def names(urls: Iterable[str]) -> list[str]:
    """The hosts that reaching these addresses asks a resolver for."""
    local = {name for _, *names in _lines(HOSTS) for name in names} | {"localhost"}
    hosts = dict.fromkeys(map(_first_hop, urls))
    return [host for host in hosts if host not in local and _is_a_name(host)][:MOST_HOSTS]


async def ask(resolvers: Sequence[str], hosts: Sequence[str]) -> list[Answer]:
    return await asyncio.gather(*(_ask(each, host) for each in resolvers for host in hosts))


async def _ask(resolver: str, host: str) -> Answer:
    address, port = resolver_address(resolver)
    started = time.monotonic()
    for _ in range(TRIES):
        query, declined = dns.message.make_query(host, "A"), False
        try:
            code = (await dns.asyncquery.udp(query, address, PATIENCE_SECONDS, port)).rcode()
        except dns.exception.Timeout:
            failure = "no answer"
        except (dns.exception.DNSException, OSError) as error:
            failure, declined = str(error), isinstance(error, OSError)
        else:
            if code in (dns.rcode.NOERROR, dns.rcode.NXDOMAIN):
                return Answer(resolver, host, time.monotonic() - started, code == dns.rcode.NOERROR)
            failure, declined = dns.rcode.to_text(code), code == dns.rcode.REFUSED
    return Answer(resolver, host, known=False, failure=failure, declined=declined)


def _first_hop(url: str) -> str:
    parts = urlsplit(url)
    proxy = getproxies().get(parts.scheme)
    if proxy and not proxy_bypass(parts.netloc):
        parts = urlsplit(proxy if "//" in proxy else f"//{proxy}")
    return parts.hostname or ""


def _is_a_name(host: str) -> bool:
    with suppress(ValueError):
        ip_address(host)
        return False
    with suppress(dns.exception.DNSException):
        dns.message.make_query(host, "A")
        return bool(host) and "*" not in host
    return False


def _nameservers(file: Path) -> list[str]:
    found = []
    for key, *values in _lines(file):
        with suppress(ValueError, IndexError):
            if key == "nameserver":
                found.append(str(ip_address(values[0])))
    return found


def _lines(file: Path) -> Iterator[list[str]]:
    with suppress(OSError):
        for line in file.read_text(errors="replace").splitlines():
            if words := line.partition("#")[0].split():
                yield words
