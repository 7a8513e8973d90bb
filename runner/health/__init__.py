"""Measuring the host, and acting on what `policies.health` makes of it."""
