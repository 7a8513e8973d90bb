"""Which host each of a project's secrets is sent to."""

from urllib.parse import urlsplit

from pydantic import SecretStr

from boards.gitea import address as gitea
from boards.jira import address as jira
from ops.wiring.services import addresses
from runner.environment import Environment
from runner.settings.file import Settings

_SERVICES = {gitea.Address: "GITEA", jira.Address: "JIRA"}
_MAKERS = {"claude": ("ANTHROPIC", "CLAUDE"), "codex": ("OPENAI",)}


def destinations(settings: Settings, environment: Environment) -> dict[str, str]:
    """By the name of the variable. Its first word tells the service."""
    urls = {
        name.upper().partition("_")[0]: value
        for name, value in environment
        if name.endswith(("_base_url", "_api_url", "lxd_url")) and isinstance(value, str)
    }
    urls["CLAUDE"] = urls["ANTHROPIC"]
    for engine in _MAKERS.keys() - {offer.engine for offer in settings.agent.offers}:
        urls = {word: url for word, url in urls.items() if word not in _MAKERS[engine]}
    places = (settings.board.url, settings.repo.url or settings.board.url)
    for address, url in zip(addresses(settings), places, strict=True):
        urls[_SERVICES.get(type(address), "BITBUCKET")] = url
    return {
        name: urlsplit(urls[word]).netloc.lower()
        for name in (name.upper() for name, value in environment if isinstance(value, SecretStr))
        if (word := name.partition("_")[0]) in urls
    }
