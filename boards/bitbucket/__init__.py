"""Bitbucket Cloud as a forge."""
