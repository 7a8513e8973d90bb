"""Calling `cardcrew` as a story's operator."""

import subprocess
import sys

import tomlkit

from ops.demo import processes

COMMAND = (sys.executable, "-P", "-m", "ops")


def cardcrew(story, *args, save=True, command=COMMAND):
    """In the folder of the settings, and without a terminal. `save` writes the settings first."""
    worker = story.worker
    if save:
        worker.config.write_text(tomlkit.dumps(story.settings))
    run = next(story.town.numbers)
    out, errors = (worker.config.with_name(f".{run}.{name}") for name in ("out", "errors"))
    argv = [*command, *args]
    process = story.town.start(argv, worker.env, out, errors)
    try:
        code = process.wait(120)
    finally:
        processes.stop(process)
    done = subprocess.CompletedProcess(argv, code, out.read_text(), errors.read_text())
    out.unlink()
    errors.unlink()
    assert "Traceback" not in done.stderr, done.stderr
    return done
