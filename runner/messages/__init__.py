"""What the bot writes for people. Each value has a block of its name in one of the templates."""
