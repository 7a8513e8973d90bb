"""The coding agents that the settings name."""

from policies.errors import SetupError
from runner.engines.claude import Claude, find_binary
from runner.engines.protocol import Engine
from runner.environment import Environment
from runner.settings.file import Settings


def engine_for(settings: Settings, environment: Environment) -> Engine:
    key = environment.anthropic_api_key or environment.claude_code_oauth_token
    if key is None:
        raise SetupError("The agent has no model key. Set ANTHROPIC_API_KEY.")
    return Claude(
        find_binary(),
        environment.anthropic_base_url,
        key.get_secret_value(),
        subscription=environment.anthropic_api_key is None,
        model=settings.agent.model,
        max_cost_usd=settings.agent.max_cost_usd,
        window_share=settings.agent.window_share,
    )


def engines_for(settings: Settings, environment: Environment) -> tuple[Engine, ...]:
    """In the order of preference."""
    return (engine_for(settings, environment),)
