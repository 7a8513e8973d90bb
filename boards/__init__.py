"""Where people are: the protocols, and a folder for each service."""
