"""Running agents in containers. Nothing here knows a card, or posts anything."""
