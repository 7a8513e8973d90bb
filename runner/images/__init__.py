"""A project's environment: the image that `setup` makes, and the hosts that agents may reach."""
