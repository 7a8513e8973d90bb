"""Starting `cardcrew` as a fork of a process that has done its imports, which take a second."""

import multiprocessing
import os
import runpy
import signal
import subprocess
import sys

from ops.demo import processes

PYTHON = [sys.executable, "-P", "-m"]

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload([__name__, "tests.rigs.preloaded"])


def start(argv, env, log, errors=None):
    """Like `processes.start`, which also starts whatever is not `python -P -m`."""
    if list(argv[:3]) != PYTHON:
        return processes.start(argv, env, log, errors)
    process = _forks.Process(target=_become, args=(list(argv[3:]), dict(env), log, errors or log))
    process.start()
    return Fork(process)


class Fork:
    """The part of `Popen` that the tests use."""

    def __init__(self, process):
        self._process, self.pid = process, process.pid
        self.terminate, self.kill = process.terminate, process.kill

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("cardcrew", timeout)
        return self.poll()

    def send_signal(self, number):
        os.kill(self.pid, number)


def _become(argv, env, log, errors):
    os.setsid()
    processes.end_with_parent()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.chdir(log.parent)
    os.environ.clear()
    os.environ.update(env)
    for number, path in ((0, os.devnull), (1, log), (2, errors)):
        opened = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
        os.dup2(opened, number)
        os.close(opened)
    sys.argv = argv
    runpy.run_module(argv[0], run_name="__main__", alter_sys=True)
