"""Calling `cardcrew` as a story's operator."""

import subprocess
import sys

import tomlkit

COMMAND = (sys.executable, "-P", "-m", "ops")


def cardcrew(story, *args, save=True, command=COMMAND):
    """In the folder of the settings, and without a terminal. `save` writes the settings first."""
    worker = story.worker
    if save:
        worker.config.write_text(tomlkit.dumps(story.settings))
    done = subprocess.run(
        [*command, *args],
        env=worker.env,
        cwd=worker.config.parent,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done
