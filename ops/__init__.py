"""What an operator touches: the command line, the wiring and the demo."""
