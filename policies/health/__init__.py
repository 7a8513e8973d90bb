"""Judging the host: its disks, its resolvers and its load."""
