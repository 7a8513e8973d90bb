"""The chats that the settings name. Each service's code is imported only if it is used."""

import re
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager

from pydantic import SecretStr

from boards.chat import Chat
from policies.errors import SetupError
from runner.environment import Environment
from runner.settings.file import Settings


@asynccontextmanager
async def chats(settings: Settings, environment: Environment) -> AsyncIterator[tuple[Chat, ...]]:
    async with AsyncExitStack() as stack:
        made = _configured(settings, environment)
        yield tuple([await stack.enter_async_context(aclosing(chat)) for chat in made])


def _configured(settings: Settings, environment: Environment) -> Iterator[Chat]:
    if telegram := settings.chat.telegram:
        from boards.telegram.chat import Telegram

        token = _token(environment.telegram_bot_token, "TELEGRAM_BOT_TOKEN", r"\d+:[\w-]+", "123:")
        yield Telegram(environment.telegram_api_url, token, telegram.chat_id)
    if slack := settings.chat.slack:
        try:
            from boards.slack.chat import Slack
        except ModuleNotFoundError:
            raise SetupError("[chat.slack] needs slack-sdk. Install cardcrew[slack].") from None

        bot = _token(environment.slack_bot_token, "SLACK_BOT_TOKEN", "xoxb-.+", "xoxb-")
        app = _token(environment.slack_app_token, "SLACK_APP_TOKEN", "xapp-.+", "xapp-")
        yield Slack(environment.slack_api_url, bot, app, slack.channel)


def _token(secret: SecretStr | None, variable: str, shape: str, start: str) -> str:
    if secret is None:
        raise SetupError(f"{variable} is not set. Put it in the environment or in .env.")
    if not re.fullmatch(shape, secret.get_secret_value()):
        raise SetupError(f'{variable} should begin like "{start}". Copy it again.')
    return secret.get_secret_value()
