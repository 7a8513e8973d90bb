"""Secrets and endpoints. They come from the environment or an env file, never from settings."""

from pathlib import Path
from typing import Annotated

import platformdirs
from pydantic import AfterValidator, SecretStr
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from runner.settings.section import Url

SHORTEST_SECRET = 8
"""Anything shorter would be found in ordinary words."""


def _filled(secret: SecretStr) -> SecretStr:
    if not secret.get_secret_value().strip():
        raise ValueError("is empty; fill it in, or remove it")
    return secret


def _token(secret: SecretStr) -> SecretStr:
    token = secret.get_secret_value().strip()
    if not (token.isascii() and token.isprintable()) or " " in token:
        raise ValueError("holds a space or a special character; copy it again")
    return SecretStr(token)


def _endpoint(url: str) -> str:
    if "?" in url or "#" in url:
        raise ValueError("must end before its ? or #, since paths are added to it")
    return url.rstrip("/")


def _folder(path: str) -> str:
    """Else each command would look below the folder that it was started in."""
    if not path.startswith(("/", "~/")):
        raise ValueError("must start with / or ~/; in an env file, write ${HOME} with its braces")
    return path


Endpoint = Annotated[Url, AfterValidator(_endpoint)]
Password = Annotated[SecretStr, AfterValidator(_filled)]
Token = Annotated[Password, AfterValidator(_token)]


class Environment(BaseSettings):
    model_config = SettingsConfigDict(extra="ignore", frozen=True)

    gitea_token: Token | None = None
    gitea_password: Password | None = None
    gitea_totp_secret: Password | None = None
    anthropic_api_key: Token | None = None
    claude_code_oauth_token: Token | None = None
    anthropic_base_url: Endpoint = "https://api.anthropic.com"
    openai_api_key: Token | None = None
    openai_base_url: Endpoint = "https://api.openai.com/v1"
    jira_email: str | None = None
    jira_token: Token | None = None
    jira_gateway_url: Endpoint = "https://api.atlassian.com"
    bitbucket_email: str | None = None
    bitbucket_token: Token | None = None
    telegram_bot_token: Token | None = None
    telegram_api_url: Endpoint = "https://api.telegram.org"
    slack_bot_token: Token | None = None
    slack_app_token: Token | None = None
    slack_api_url: Endpoint = "https://slack.com/api"
    apprise_urls: Password | None = None
    lxd_dir: str | None = None
    lxd_url: str | None = None
    lxd_trust_token: Token | None = None
    lxd_certificates: str | None = None
    lxd_project: str | None = None
    lxd_gateway: str | None = None
    docker_host: str | None = None
    cardcrew_web_token: Token | None = None
    cardcrew_state_dir: Annotated[str, AfterValidator(_folder)] | None = None
    setup_secrets: Annotated[dict[str, SecretStr], NoDecode] = {}
    """The variables that `container.secrets` names."""

    @property
    def state_dir(self) -> Path:
        chosen = self.cardcrew_state_dir or platformdirs.user_state_dir("cardcrew")
        return Path(chosen).expanduser().resolve()

    @property
    def secrets(self) -> "Secrets":
        given = {name: value for name, value in self if isinstance(value, SecretStr)}
        own = {name.upper(): value.get_secret_value() for name, value in given.items()}
        return Secrets(own, {name: v.get_secret_value() for name, v in self.setup_secrets.items()})


class Secrets:
    """The values that must never reach a log, a comment, a prompt or a commit."""

    def __init__(self, values: dict[str, str], for_setup: dict[str, str] | None = None) -> None:
        self.for_setup = for_setup or {}
        values = values | self.for_setup
        self.values = {name: v for name, v in values.items() if len(v) >= SHORTEST_SECRET}

    def redact(self, text: str) -> str:
        for name, value in self.values.items():
            text = text.replace(value, f"[{name}]")
        return text

    def redact_bytes(self, content: bytes) -> bytes:
        for name, value in self.values.items():
            content = content.replace(value.encode(), f"[{name}]".encode())
        return content
