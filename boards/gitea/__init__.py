"""Gitea as a board and as a forge."""
