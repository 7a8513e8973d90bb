"""Where agents run: the protocol, its back ends, and the gateway to the model."""
