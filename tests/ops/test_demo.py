"""`cardcrew demo`, from a wheel that is installed outside the checkout."""

import os
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import psutil
import pytest
from hatchling.builders.wheel import WheelBuilder

from ops.demo import sample
from ops.demo.model import ScriptedModel

ROOT = Path(__file__).parents[2]


@pytest.fixture
def cardcrew(tmp_path, tool_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "installed")
    (tmp_path / "tmp").mkdir()
    kept = {
        k: v for k, v in os.environ.items() if k in ("HOME", "XDG_CACHE_HOME", "LD_LIBRARY_PATH")
    }
    env = kept | {"PATH": os.defpath, "TMPDIR": str(tmp_path / "tmp"), "COLUMNS": "200"}
    env["PYTHONPATH"] = os.pathsep.join(
        [str(tmp_path / "installed"), sysconfig.get_path("purelib")]
    )

    def run(*args, **more):
        command = [sys.executable, "-S", "-P", "-m", "ops", *args]
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        return subprocess.run(command, cwd=tmp_path, env=env | more, timeout=300, **options)

    return run


def test_tour_ends_merged_says_that_it_is_scripted_and_leaves_nothing(cardcrew, tmp_path):
    done = cardcrew("demo")

    assert done.returncode == 0, done.stdout + done.stderr
    for told in ("The model is a script", "Has a question", "Request changes", "Merged #2"):
        assert told in done.stdout
    assert list((tmp_path / "tmp").iterdir()) == []
    commands = (" ".join(p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"]))
    assert [command for command in commands if str(tmp_path / "tmp") in command] == []


def test_live_tour_needs_a_key_and_uses_it(cardcrew):
    refused = cardcrew("demo", "--live")
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)

    with ScriptedModel(sample.script) as provider:
        done = cardcrew(
            "demo", "--live", ANTHROPIC_API_KEY="own-key", ANTHROPIC_BASE_URL=provider.url
        )

    assert done.returncode == 0, done.stdout + done.stderr
    assert {request.headers["x-api-key"] for request in provider.requests} == {"own-key"}
