"""`cardcrew init`: from an address to a board that is ready, and its settings file."""
