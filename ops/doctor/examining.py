"""What `doctor` and `health` both do around their own findings."""

from collections.abc import AsyncIterator, Callable
from pathlib import Path

from ops import logs
from ops.doctor.printing import report
from ops.fleet.neighbours import refuse_borrowed
from policies.health.findings import Finding
from runner.environment import Environment
from runner.loading import load_environment, load_settings
from runner.settings.file import Settings

Findings = Callable[[Path, Settings, Environment], AsyncIterator[Finding]]


def examine(config: Path, findings: Findings, as_json: bool) -> int:
    """Returns the exit status."""
    config = config.absolute()
    settings, environment = load_settings(config), load_environment(config)
    refuse_borrowed(config, settings, environment)
    logs.configure(environment.secrets)
    return report(findings(config, settings, environment), environment.secrets, as_json)
