"""Approving and answering from a chat."""
