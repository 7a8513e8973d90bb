"""The state that survives a restart, in SQLite. No transaction spans an `await`."""
