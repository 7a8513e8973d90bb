"""The worker's own bare mirror. Git never runs on the host in a folder of an agent's."""
