"""Containers on LXD or Incus: a daemon of this host, or a cluster elsewhere."""
