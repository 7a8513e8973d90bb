"""Real repositories for the mirror's work."""

import subprocess

import pytest

from boards.protocols import Remote
from runner.git import branches, intake
from runner.git.mirror import Mirror

PRELUDE = """
add() { echo "$2" >"$1"; git add -A; git commit -qm "${3:-Add $1}"; }
"""


class Scene:
    """A forge, a clone that stands for agent and people alike, and the worker's mirror."""

    def __init__(self, folder, path):
        self.folder = folder
        identity = {f"GIT_{r}_{k}": "x" for r in ("AUTHOR", "COMMITTER") for k in ("NAME", "EMAIL")}
        self._env = {"PATH": path, "HOME": str(folder), **identity}
        (folder / "clone").mkdir()
        self.sh(
            "git init --bare -b main ../forge; git init -b main; git remote add origin ../forge"
        )
        self.base = self.sh("add a 1; git push -q origin main; git checkout -qb work")
        self.mirror = Mirror(folder / "mirror", Remote(f"file://{folder}/forge", "", "crew", "c@x"))

    def sh(self, script):
        """Returns HEAD."""
        script = f"{PRELUDE}{script}\ngit rev-parse -q --verify HEAD || true"
        done = subprocess.run(
            ["sh", "-ec", script],
            cwd=self.folder / "clone",
            env=self._env,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip().rpartition("\n")[2]

    async def take(self, script, root=None, guarded=(".ci",)):
        head = self.sh(f"{script}\necho HEAD | git pack-objects -q --revs --stdout >../pack")
        await self.mirror.fetch()
        with (self.folder / "pack").open("rb") as pack:
            await intake.unpack(self.mirror, pack)
        root = root or self.base
        head = await intake.defused(self.mirror, head, root)
        return await intake.describe(
            self.mirror, head, root, "work", await self.mirror.tip("main"), guarded
        )

    async def publish(self, kept):
        receipt = await branches.publish(self.mirror, "work", kept, "main", {})
        await self.mirror.fetch()
        return receipt


@pytest.fixture
async def scene(tmp_path, tool_path):
    scene = Scene(tmp_path, tool_path)
    await scene.mirror.open()
    return scene
