"""Coding agents: how to start one, talk to it and read its output. No I/O happens here."""
