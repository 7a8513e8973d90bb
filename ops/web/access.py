"""Who may see the page: anyone on this machine, or whoever has the token."""

import asyncio
import hmac
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from aiohttp import BasicAuth, HttpVersion11, hdrs, web

from ops.reports.sources import fleet
from policies.errors import SetupError

VARIABLE = "CARDCREW_WEB_TOKEN"
SHORTEST_TOKEN = 16
_OF_PROXIES = ("forwarded", "x-forwarded-", "x-real-ip", "via")


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return ip_address(host or "").is_loopback
    return host == "localhost"


def listen_address(text: str) -> tuple[str, int]:
    with suppress(ValueError):
        parts = urlsplit(f"//127.0.0.1:{text}" if text.isdigit() else f"//{text}")
        if parts.hostname and parts.port is not None and not parts.path and "@" not in text:
            return parts.hostname, parts.port
    raise SetupError(f"--listen takes HOST:PORT, such as 127.0.0.1:8377, and not {text!r}.")


def token_for(host: str, config: Path) -> str | None:
    """None is good enough only if nothing suggests that others can reach the page."""
    found = fleet(config)
    sources = found.sources
    given = (source.environment.cardcrew_web_token for source in sources)
    tokens = {token.get_secret_value() for token in given if token}
    if len(tokens) > 1:
        raise SetupError(f"The projects' env files disagree on {VARIABLE}. Give them one value.")
    if tokens and len(min(tokens)) < SHORTEST_TOKEN:
        raise SetupError(f"{VARIABLE} needs at least {SHORTEST_TOKEN} characters.")
    files = config.glob("*.env") if found.problems and not tokens else ()
    if any(VARIABLE.encode() in file.read_bytes() for file in files):
        raise SetupError(
            f"{VARIABLE} may belong to a project that cannot be read: {found.problems[0]}"
        )
    urls = filter(None, (source.settings.web.url for source in sources))
    hosts = (host, *(urlsplit(url).hostname for url in urls))
    if not tokens and (public := [each for each in hosts if not is_loopback(each)]):
        raise SetupError(f"Others could read the page at {public[0]}. Set {VARIABLE}.")
    return min(tokens, default=None)


async def admit(request: web.Request, host: str, config: Path) -> None:
    """The token is looked up each time, so that a new one holds at once."""
    try:
        token = await asyncio.to_thread(token_for, host, config)
    except (SetupError, OSError):
        raise web.HTTPServiceUnavailable(
            text="The settings need mending: see `cardcrew why`.\n"
        ) from None
    if token is None:
        # Another site can point its own name at 127.0.0.1, and a proxy can let the world in.
        relayed = request.version < HttpVersion11 or any(
            name.lower().startswith(_OF_PROXIES) for name in request.headers
        )
        if relayed or not is_loopback(_host(request)):
            raise web.HTTPForbidden(text=f"Open this page as localhost, or set {VARIABLE}.\n")
    elif not hmac.compare_digest(_offered(request).encode(errors="replace"), token.encode()):
        raise web.HTTPUnauthorized(
            text=f"Give {VARIABLE} as the password, with any name, or as a bearer token.\n",
            headers={hdrs.WWW_AUTHENTICATE: 'Basic realm="cardcrew"'},
        )


def _host(request: web.Request) -> str | None:
    with suppress(ValueError):
        return urlsplit(f"//{request.headers.get(hdrs.HOST, '')}").hostname
    return None


def _offered(request: web.Request) -> str:
    header = request.headers.get(hdrs.AUTHORIZATION, "")
    scheme, _, value = header.partition(" ")
    with suppress(ValueError):
        return value if scheme.lower() == "bearer" else BasicAuth.decode(header).password
    return ""
