"""Who may see the page: anyone on this machine, or whoever has the token."""

import hmac
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from aiohttp import BasicAuth, hdrs, web

from ops.reports.sources import Source
from policies.errors import SetupError

VARIABLE = "CARDCREW_WEB_TOKEN"
SHORTEST_TOKEN = 16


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


def token_for(host: str, sources: Sequence[Source]) -> str | None:
    """None is good enough only if nothing suggests that others can reach the page."""
    given = (source.environment.cardcrew_web_token for source in sources)
    tokens = {token.get_secret_value() for token in given if token}
    if len(tokens) > 1:
        raise SetupError(f"The projects' env files disagree on {VARIABLE}. Give them one value.")
    if tokens and len(min(tokens)) < SHORTEST_TOKEN:
        raise SetupError(f"{VARIABLE} needs at least {SHORTEST_TOKEN} characters.")
    urls = filter(None, (source.settings.web.url for source in sources))
    hosts = (host, *(urlsplit(url).hostname for url in urls))
    if not tokens and (public := [each for each in hosts if not is_loopback(each)]):
        raise SetupError(f"Others could read the page at {public[0]}. Set {VARIABLE}.")
    return min(tokens, default=None)


def admit(request: web.Request, token: str | None) -> None:
    if token is None:
        # Another site can point its own name at 127.0.0.1, and a proxy can let the world in.
        relayed = any(name in request.headers for name in (hdrs.FORWARDED, hdrs.X_FORWARDED_FOR))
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
