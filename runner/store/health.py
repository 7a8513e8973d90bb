"""How the latest checkup and two weeks of disk samples are kept in the `seen` table."""

from pydantic import TypeAdapter

from policies.health.disk import DiskSample
from policies.health.findings import Checkup

CHECKUP_KEY, checkup = "health", TypeAdapter(Checkup)
LOW_KEY = "disk last low"
SAMPLES_KEY, samples = "disk samples", TypeAdapter(tuple[DiskSample, ...])
"""Oldest first."""
