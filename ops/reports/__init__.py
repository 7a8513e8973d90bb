"""The commands that only read: they open the state file as it is, and ask no service."""
