"""The project's settings file, section by section."""
