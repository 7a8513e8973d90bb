"""The vocabulary and every decision. Nothing here does I/O or reads a clock."""
