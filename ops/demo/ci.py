"""A small Gitea Actions runner. It runs `sh test.sh` on each commit, in a sandbox."""

import asyncio
import io
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import httpx

from containers.bubblewrap import Bubblewrap
from containers.container import Container
from containers.protocol import WORKSPACE, ContainerSpec
from ops.demo.people import Desk, Json
from policies.errors import Refused

WORKFLOW = {
    ".gitea/workflows/ci.yml": """\
name: ci
on:
  pull_request:
  push:
    branches: [main]
jobs:
  test:
    runs-on: demo
    steps:
      - run: sh test.sh
"""
}
LOG_LIMIT = 128 * 2**20
_ROWS_AT_ONCE = 5000


class Runner:
    """It speaks Gitea's runner protocol, so statuses, logs and reruns are Gitea's own."""

    def __init__(self, owner: Desk, folder: Path, bwrap: str) -> None:
        self.runs: list[str] = []
        """The commits that it has tested, in order."""
        self.prelude: Callable[[str], str] = lambda commit: ""
        """Shell commands to run first, standing for the state of the CI machine."""
        self._owner = owner
        self._sandbox = Container(Bubblewrap(folder, program=bwrap), "ci")
        service = f"{owner.person.url}/api/actions/runner.v1.RunnerService/"
        self._http = httpx.Client(base_url=service, trust_env=False, timeout=60)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self) -> "Runner":
        token = self._owner.call("POST", "/actions/runners/registration-token")["token"]
        runner = self._call("Register", name="demo", token=token, labels=["demo"])["runner"]
        self._http.headers.update(
            {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}
        )
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()
        self._http.close()

    def _serve(self) -> None:
        while not self._stopping.wait(0.2):
            with suppress(httpx.HTTPError):  # Gitea may be restarting.
                if task := self._call("FetchTask").get("task"):
                    self._run(task["id"], task["context"]["sha"])

    def _run(self, task: str, commit: str) -> None:
        person = self._owner.person
        archive = person.http.get(
            f"/api/v1/repos/{self._owner.repo}/archive/{commit}.tar.gz",
            headers={"Authorization": f"token {person.token}"},
        )
        passed, log = asyncio.run(
            self._test(archive.raise_for_status().content, self.prelude(commit))
        )
        self.runs.append(commit)
        now = datetime.now(UTC).isoformat()
        rows = [{"time": now, "content": line} for line in log.splitlines() or [""]]
        for index in range(0, len(rows), _ROWS_AT_ONCE):
            last = index + _ROWS_AT_ONCE >= len(rows)
            part = rows[index : index + _ROWS_AT_ONCE]
            self._call("UpdateLog", taskId=task, index=index, rows=part, noMore=last)
        ended = {"result": "RESULT_SUCCESS" if passed else "RESULT_FAILURE", "stoppedAt": now}
        step = {"id": 0, "logLength": len(rows), "startedAt": now, **ended}
        self._call("UpdateTask", state={"id": task, "steps": [step], **ended})

    async def _test(self, archive: bytes, prelude: str) -> tuple[bool, str]:
        sandbox, log = self._sandbox, io.BytesIO()
        script = f"exec 2>&1; cd {WORKSPACE}; tar -xzf - --strip-components=1\n{prelude}\n"
        await sandbox.backend.ensure(sandbox.name, ContainerSpec({}))
        try:
            await sandbox.copy(
                log, LOG_LIMIT, script + "timeout 120 sh test.sh", stdin=io.BytesIO(archive)
            )
            passed = True
        except Refused:
            passed = False
        finally:
            await sandbox.backend.remove(sandbox.name)
        return passed, log.getvalue().decode(errors="replace")

    def _call(self, method: str, **body: Any) -> Json:
        return dict(self._http.post(method, json=body).raise_for_status().json())
