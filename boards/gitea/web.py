"""A signed-in browser session, for what Gitea offers only to browsers."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import httpx
import pyotp

from boards.gitea.api import Api
from boards.http import TIMEOUT, tls
from policies.errors import Denied

_SIGNED_IN = b"/user/logout"


class Web:
    def __init__(self, api: Api, password: str | None, totp_secret: str | None = None) -> None:
        self._api = api
        self._password, self._totp_secret = password, totp_secret
        self._http = httpx.AsyncClient(base_url=api.address.root, timeout=TIMEOUT, verify=tls())
        self._signing_in = asyncio.Lock()

    @property
    def available(self) -> bool:
        return self._password is not None

    async def aclose(self) -> None:
        await self._http.aclose()

    async def page(self, path: str) -> httpx.Response:
        """Always as the bot: to a visitor, a public board loads fine with its cards missing."""
        reply = await self._send("GET", path)
        if _SIGNED_IN not in reply.content:
            await self._sign_in()
            reply = await self._send("GET", path)
        if self._api.checked(reply).is_success and _SIGNED_IN not in reply.content:
            raise Denied(f"Gitea shows {path} as to a visitor. Check that it may set cookies.")
        return reply

    async def post(self, path: str, **options: Any) -> None:
        reply = await self._send("POST", path, **options)
        if reply.status_code in (303, 400, 401, 403, 404):  # How a lost session shows.
            await self._sign_in()
            reply = await self._send("POST", path, **options)
        self._api.checked(reply)

    async def submit(self, path: str, form: dict[str, Any]) -> None:
        """A form that Gitea answers with a redirect, and that must not be sent twice."""
        await self._sign_in()
        reply = await self._send("POST", path, data=form)
        if reply.status_code != 303:
            self._api.checked(reply)

    @asynccontextmanager
    async def stream(self, path: str) -> AsyncIterator[httpx.Response]:
        await self._sign_in()
        with self._api.reaching():
            async with self._http.stream("GET", path) as reply:
                yield self._api.checked(reply)

    async def _send(self, method: str, path: str, **options: Any) -> httpx.Response:
        # Gitea 1.26 dropped this cookie for origin checks.
        csrf = next((c.value for c in self._http.cookies.jar if c.name == "_csrf"), None)
        headers = {"X-Csrf-Token": csrf} if csrf else {}
        with self._api.reaching():
            return await self._http.request(method, path, headers=headers, **options)

    async def _is_signed_in(self) -> bool:
        reply = await self._send("GET", "/user/settings/appearance")
        if reply.is_server_error:
            self._api.checked(reply)
        return reply.is_success

    async def _sign_in(self) -> None:
        async with self._signing_in:
            if await self._is_signed_in():
                return
            me = await self._api.me()
            if self._password is None:
                raise Denied(
                    f"This Gitea has no API for boards, so {me} must sign in. Set GITEA_PASSWORD, "
                    f"or use labels, with board.url = {self._api.address.repo_url}/labels."
                )
            form = {"user_name": me, "password": self._password}
            reply = await self._send("POST", "/user/login", data=form)
            if (
                "two_factor" in (location := reply.headers.get("location", ""))
                or "webauthn" in location
            ):
                await self._second_factor(me)
            # This also fetches the CSRF cookie of the new session.
            if not await self._is_signed_in():
                raise Denied(
                    f"Gitea does not accept GITEA_PASSWORD for {me}. "
                    "Sign in with it once in a browser to see why."
                )

    async def _second_factor(self, me: str) -> None:
        if self._totp_secret is None:
            raise Denied(
                f"{me} has two-factor sign-in. Set GITEA_TOTP_SECRET to the secret that Gitea "
                "showed beside the QR code."
            )
        codes = pyotp.TOTP("".join(self._totp_secret.split()))
        # Gitea takes each code once, and also those just before and after the present one.
        with suppress(ValueError):  # It is not Base32.
            for offset in (0, codes.interval, -codes.interval):
                await self._send("GET", "/user/two_factor")
                form = {"passcode": codes.at(int(time.time()) + offset)}
                if (await self._send("POST", "/user/two_factor", data=form)).status_code == 303:
                    return
        raise Denied(
            f"Gitea does not accept the codes made from GITEA_TOTP_SECRET for {me}. "
            "Check the secret, and this host's clock."
        )
