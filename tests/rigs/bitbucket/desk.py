"""A person's part on the stand-in for Bitbucket: what they would click or push."""

import os
import subprocess
import tempfile
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

import httpx

from boards.http import tls


class Desk(ExitStack):
    def __init__(self, who, repo):
        super().__init__()
        self.who, self.login, self._repo = who, who.id, repo
        client = httpx.Client(
            auth=(who.email, who.token), timeout=60, trust_env=False, verify=tls()
        )
        self._http = self.enter_context(client)

    def call(self, method, path, /, **body):
        given = {"params": body} if method == "GET" else {"json": body or None}
        reply = self._http.request(method, self._repo.api + path, **given)
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None

    def commit(self, branch, files):
        """A new branch is cut from main."""
        tips, who = self._repo.branches(), self.who
        url = self._repo.page.replace("//", f"//x-bitbucket-api-token-auth:{who.token}@")
        start = tips.get(branch) or tips.get("main")
        script = f"git clone -qs {self._repo.folder} . 2>/dev/null\n"
        script += f"git checkout -q {start}\n" if start else ""
        with tempfile.TemporaryDirectory() as home:
            clone = Path(home, "clone")
            clone.mkdir()
            identity = {"NAME": who.name, "EMAIL": who.email}
            env = {f"GIT_{r}_{k}": v for r in ("AUTHOR", "COMMITTER") for k, v in identity.items()}
            env |= {"PATH": os.environ["PATH"], "HOME": home}

            def run(script):
                return subprocess.check_output(["sh", "-ec", script], cwd=clone, env=env, text=True)

            run(script)
            for name, text in files.items():
                (clone / name).write_text(text)
            push = f"git push -q {url}.git HEAD:refs/heads/{branch}"
            return run(f"git add -A; git commit -qm Change; {push}; git rev-parse HEAD").strip()

    def open_pull(self, branch, title="A change", **more):
        source = {"branch": {"name": branch}}
        return self.call("POST", "/pullrequests", title=title, source=source, **more)["id"]

    def comment(self, pull, text, **where):
        return self.call("POST", f"/pullrequests/{pull}/comments", content={"raw": text}, **where)

    def review(self, pull, approves=True, after=timedelta(minutes=1)):
        """The stand-in's clock jumps by the time that reading takes."""
        self._repo.ahead += after
        self.call("POST", f"/pullrequests/{pull}/{'approve' if approves else 'request-changes'}")

    def withdraw(self, pull):
        self.call("DELETE", f"/pullrequests/{pull}/approve")

    def report(self, commit, state="SUCCESSFUL", key="test"):
        self.call("POST", f"/commit/{commit}/statuses/build", key=key, state=state)
