"""The merge queue's policy: what to test, land and eject. See docs/queue-policy.md."""
