"""The worker's side of its chats."""
