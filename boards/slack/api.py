"""Calls through Slack's SDK, which blocks, and its errors turned into the protocol's."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPException
from typing import Any, TypeVar

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.web import SlackResponse

from boards.http import tls
from policies.errors import Denied, Refused, ServiceError, Unavailable

T = TypeVar("T")

TIMEOUT_SECONDS = 15
_CHECK_TOKENS = "Check SLACK_BOT_TOKEN and SLACK_APP_TOKEN."
_INVITE = "Invite the app to the channel, and check chat.slack.channel."
_FIXES = {
    **dict.fromkeys(("invalid_auth", "not_authed", "not_allowed_token_type"), _CHECK_TOKENS),
    **dict.fromkeys(("account_inactive", "token_revoked", "token_expired"), _CHECK_TOKENS),
    **dict.fromkeys(("channel_not_found", "not_in_channel", "is_archived"), _INVITE),
    "missing_scope": "Give the app the scope {needed}, and install it again.",
}
_PASSING = {
    "ratelimited",
    "internal_error",
    "fatal_error",
    "service_unavailable",
    "request_timeout",
}


class Api:
    def __init__(self, url: str, token: str) -> None:
        root = f"{url.rstrip('/')}/"
        self.web = WebClient(token, root, timeout=TIMEOUT_SECONDS, ssl=tls(), retry_handlers=[])
        # Threads of its own, so that a Slack that hangs takes none from anything else.
        self._threads = ThreadPoolExecutor(4, "slack")

    async def call(self, method: Callable[..., T], *args: Any, **fields: Any) -> T:
        try:
            return await asyncio.wrap_future(self._threads.submit(partial(method, *args, **fields)))
        except SlackApiError as error:
            raise _error(error.response) from None
        except (SlackClientError, OSError, HTTPException) as error:
            cause = str(error)[:200] or type(error).__name__
            raise Unavailable(f"Cannot reach Slack at {self.web.base_url} ({cause}).") from None

    def close(self) -> None:
        self._threads.shutdown(wait=False)


def _error(reply: object) -> ServiceError:
    if not isinstance(reply, SlackResponse) or not isinstance(reply.data, dict):
        return Unavailable("The answer is not Slack's. If that lasts, check SLACK_API_URL.")
    code = str(reply.data.get("error"))[:100]
    what = f"Slack answered {code} to {reply.api_url.rpartition('/')[2]}."
    if code in _FIXES:
        return Denied(f"{what} {_FIXES[code].format(needed=reply.data.get('needed'))}")
    if code in _PASSING or reply.status_code != 200:
        pause = str({k.lower(): v for k, v in reply.headers.items()}.get("retry-after"))
        return Unavailable(what, int(pause) if pause.isdigit() else 0)
    return Refused(what)
