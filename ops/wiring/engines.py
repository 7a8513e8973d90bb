"""The coding agents that the settings name."""

from policies.errors import SetupError
from runner.engines import claude, codex
from runner.engines.protocol import Engine
from runner.environment import Environment
from runner.settings.agent import Agent
from runner.settings.file import Settings


def engines_for(settings: Settings, environment: Environment) -> tuple[Engine, ...]:
    """In the order of preference."""
    agent, makers = settings.agent, {"claude": _claude, "codex": _codex}
    return tuple(makers[offer.engine](agent, environment) for offer in agent.offers)


def _claude(agent: Agent, environment: Environment) -> Engine:
    key = environment.anthropic_api_key or environment.claude_code_oauth_token
    if key is None:
        raise SetupError("Claude Code has no model key. Set ANTHROPIC_API_KEY.")
    return claude.Claude(
        claude.find_binary(),
        environment.anthropic_base_url,
        key.get_secret_value(),
        agent.window_share,
        agent.web_search,
        subscription=environment.anthropic_api_key is None,
    )


def _codex(agent: Agent, environment: Environment) -> Engine:
    if environment.openai_api_key is None:
        raise SetupError("Codex has no model key. Set OPENAI_API_KEY.")
    return codex.Codex(
        codex.find_binary(),
        environment.openai_base_url,
        environment.openai_api_key.get_secret_value(),
        agent.window_share,
        agent.web_search,
    )
