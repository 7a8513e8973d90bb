"""The only path for outside writes."""
