"""A project on a real Gitea, with its people, a scripted model and a real worker."""

import asyncio
import os
import re
import shutil
import sqlite3
import subprocess
import time
from contextlib import ExitStack, closing, suppress

import docker
import httpx

from ops.demo.ci import WORKFLOW, Runner
from ops.demo.model import ScriptedModel
from ops.demo.people import COLUMNS, Desk
from ops.demo.processes import wait_for
from ops.demo.worker import WorkerProcess
from tests.rigs.agent import Agent, answer, use_engine
from tests.rigs.backends import clear, on_lxd
from tests.rigs.proxy import Proxy
from tests.rigs.town import Town as Town

MODEL_KEY = "sk-test-the-real-model-key"
PATIENCE = int(os.environ.get("CARDCREW_TEST_PATIENCE", 90))
PNG = bytes.fromhex(
    "89504e470d0a1a0a0000000d49484452000000010000000108060000001f15c489"
    "0000000d4944415478da63fccfc0500f000485018084a98c210000000049454e44ae426082"
)
UNITS = ("code", "issues", "pulls", "projects", "actions")


def docker_settings():
    """The engine and image for tests. Never the machine's own engine, unless it is named."""
    host = os.environ.get("CARDCREW_TEST_DOCKER")
    return (host, os.environ.get("CARDCREW_TEST_IMAGE", "python:3.12")) if host else None


def lxd_settings():
    """The folder of a daemon for tests, LXD or Incus, and the alias of an image that it has."""
    folder = os.environ.get("CARDCREW_TEST_LXD")
    return (folder, os.environ.get("CARDCREW_TEST_LXD_IMAGE", "cardcrew-test")) if folder else None


class Story(ExitStack):
    """The accounts: ann owns, bob and ci write, rita reads, mallory is a stranger."""

    def __init__(self, town, folder, private=True, org=False, team_sees_repo=True, columns=COLUMNS):
        super().__init__()
        self.town, self.folder = town, folder
        people, name = town.people, f"p{next(town.numbers)}"
        owner = self._organisation(name, team_sees_repo) if org else None
        repo = people["ann"].create_repo(name, private, owner)
        board = people["ann"].create_board(f"{owner}/-" if org else repo, columns)
        self.ann = Desk(people["ann"], repo, board)
        self.bob, self.ci, self.bot = (self.ann.invite(people[n]) for n in ("bob", "ci", "crew"))
        self.rita = self.ann.invite(people["rita"], "read")
        self.mallory = Desk(people["mallory"], repo, board)
        self.agent = Agent()
        self.model = self.enter_context(ScriptedModel(self.agent))
        env = {"ANTHROPIC_BASE_URL": self.model.url, "ANTHROPIC_API_KEY": MODEL_KEY}
        self.worker = self.enter_context(WorkerProcess(folder / "w", self.bot, town.path, env))
        self.worker.start_process = town.start
        self.settings = self.worker.settings
        self.settings["poll"] = {"seconds": 0.5}
        if engine := os.environ.get("CARDCREW_TEST_ENGINE"):
            use_engine(self, engine)
        self.callback(self.agent.release_all)
        self.revive = None

    def __exit__(self, kind, *rest):
        super().__exit__(kind, *rest)
        log = self.worker.log
        assert not self.model.faults
        assert "Traceback" not in log, log
        for secret in (self.bot.person.token, self.bot.person.password, MODEL_KEY):
            assert secret not in log

    def _organisation(self, name, team_sees_repo):
        ann = self.town.people["ann"]
        ann.call("POST", "/orgs", username=f"org-{name}")
        units = {f"repo.{unit}": "write" for unit in UNITS}
        team = ann.call(
            "POST",
            f"/orgs/org-{name}/teams",
            name="all",
            units_map=units,
            includes_all_repositories=team_sees_repo,
        )
        ann.call("PUT", f"/teams/{team['id']}/members/crew")
        return f"org-{name}"

    # Setting the scene

    def start(self, **sections):
        for name, values in sections.items():
            self.settings.setdefault(name, {}).update(values)
        self.worker.start()
        return self

    def use_docker(self, settings):
        host, image = settings
        self.settings["container"] = {"backend": "docker", "image": image}
        self.worker.env["DOCKER_HOST"] = host
        self.docker = self.enter_context(closing(docker.APIClient(host, version="auto")))
        self.callback(
            lambda: [self.docker.remove_container(c, force=True) for c in self._on_docker()]
        )
        self.callback(self.worker.stop)

    def use_lxd(self, settings):
        folder, image = settings
        self.settings["container"] = {"backend": "lxd", "image": image}
        self.worker.env["LXD_DIR"] = self.lxd = folder
        self.callback(lambda: [asyncio.run(clear(backend)) for backend in self._on_lxd()])
        self.callback(self.worker.stop)

    def use_proxy(self):
        """Put a proxy between the worker and Gitea."""
        proxy = self.enter_context(Proxy(self.town.gitea.url))
        self.callback(self.worker.stop)
        self.settings["board"]["url"] = proxy.url + self.ann.board
        return proxy

    def use_actions(self, test="true\n"):
        """Real Gitea Actions, with the demo's runner."""
        self.ann.commit("main", {**WORKFLOW, "test.sh": test})
        bwrap = shutil.which("bwrap", path=self.town.path)
        runner = self.enter_context(Runner(self.ann, self.folder / "ci", bwrap))
        self.until(lambda: self.checks_of(self.ann.tip()) in ({"success"}, {"failure"}))
        return runner

    def protect(self, **rule):
        self.ann.call("POST", "/branch_protections", rule_name="main", **rule)

    def card(self, title="Add a thing", body="", column="Ai"):
        return self.ann.add_card(title, body, column)

    def depend(self, card, on):
        owner, repo = self.ann.repo.split("/")
        self.ann.call("POST", f"/issues/{card}/dependencies", owner=owner, repo=repo, index=on)

    def open_pull(self, title="Add a thing", body=""):
        """A card, taken as far as Testing. Returns it and its pull request."""
        card = self.card(title, body)
        return card, self.pull_of(card)

    def report(self, pull, state="success", name="test", by=None, **more):
        """A commit status on a pull request's head, or on a commit."""
        commit = pull if isinstance(pull, str) else self.head(pull)
        (by or self.ci).call("POST", f"/statuses/{commit}", state=state, context=name, **more)

    def land(self, card, pull):
        self.report(pull)
        self.ann.review(pull)
        self.reaches(card, "Done")

    def merge_by_hand(self, pull):
        def merged():
            with suppress(httpx.HTTPStatusError):  # For a moment after a push, Gitea refuses.
                self.ann.call("POST", f"/pulls/{pull}/merge", do="merge")
            return self.ann.pull(pull)["merged"]

        self.until(merged)

    def git(self, script, who=None):
        """Run a script in a fresh clone, as a person."""
        person, clone = (who or self.bob).person, self.folder / f"clone{next(self.town.numbers)}"
        url = person.url.replace("//", f"//{person.name}:{person.token}@")
        identity = {"NAME": person.name, "EMAIL": f"{person.name}@example.test"}
        env = {f"GIT_{r}_{k}": v for r in ("AUTHOR", "COMMITTER") for k, v in identity.items()}
        script = f"git clone -q {url}/{self.ann.repo}.git {clone}; cd {clone}\n{script}"
        env |= {"PATH": self.town.path, "HOME": str(self.folder)}
        done = subprocess.run(["sh", "-ec", script], env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    # Looking

    def head(self, pull):
        return self.ann.pull(pull)["head"]["sha"]

    def branch(self, pull):
        return self.ann.pull(pull)["head"]["label"]

    def branches(self):
        return [branch["name"] for branch in self.ann.call("GET", "/branches")]

    def checks_of(self, commit):
        statuses = self.ann.call("GET", f"/commits/{commit}/status")["statuses"]
        return {status["status"] for status in statuses or ()}

    def said(self, number):
        """The bot's comments, other than its status."""
        return [text for text in self.ann.comments(number, "crew") if "cardcrew:status" not in text]

    def status(self, pull):
        found = [text for text in self.ann.comments(pull, "crew") if "cardcrew:status" in text]
        assert len(found) <= 1
        return "".join(found)

    def reasons(self, pull):
        return re.findall(r"^\| (.*) \| .* \| .* \|$", self.status(pull), re.MULTILINE)[1:]

    def labels(self, pull):
        return [label["name"] for label in self.ann.pull(pull)["labels"]]

    def events(self, number, kind):
        timeline = self.ann.call("GET", f"/issues/{number}/timeline") or []
        return [event for event in timeline if event["type"] == kind]

    def alerts(self):
        cards = self.ann.call("GET", "/issues", type="issues", created_by="crew")
        assert [card["title"] for card in cards] in ([], ["Start here"])
        return [text for card in cards for text in self.said(card["number"])]

    def prompts(self, needle=""):
        """The first request of each turn whose prompt holds `needle`."""
        return [r for r in self.model.requests if r.step == 0 and needle in r.prompt]

    def containers(self):
        if self.settings["container"]["backend"] == "docker":
            return self._on_docker()
        if self.settings["container"]["backend"] == "lxd":
            return [name for backend in self._on_lxd() for name in asyncio.run(backend.owned())]
        return list(self.worker.state.glob("projects/*/sandboxes/*"))

    def _on_lxd(self):
        projects = self.worker.state.glob("projects/*")
        return [on_lxd(self.lxd, path.name, path / "given-up") for path in projects]

    def _on_docker(self):
        labels = [f"cardcrew.project={path.name}" for path in self.worker.state.glob("projects/*")]
        return self.docker.containers(all=True, filters={"label": labels}) if labels else []

    @property
    def project_folder(self):
        return next(self.worker.state.glob("projects/*"))

    def query(self, sql):
        with closing(sqlite3.connect(self.project_folder / "state.db", timeout=30)) as db:
            return db.execute(sql).fetchall()

    # Waiting

    def until(self, check, seconds=PATIENCE):
        def checked():
            process = self.worker.process
            if self.revive and process.poll() is not None:
                self.revive()
            began = time.monotonic()
            if not (found := check()):  # A dear question must not starve what it waits for.
                time.sleep(min(0.5, 8 * (time.monotonic() - began)))
            return found

        return wait_for(checked, seconds, every=0.1)

    def reaches(self, card, column):
        self.until(lambda: self.town.column_of(self.ann.repo, card) == column)

    def pull_of(self, card):
        self.reaches(card, "Testing")
        opened = [text for text in self.said(card) if "Please review" in text]
        return int(re.search(r"pull request #(\d+)", opened[-1])[1])

    def pushed_by(self, who, pull):
        """Gitea records a push a moment after it."""
        self.until(
            lambda: [e["user"]["login"] for e in self.events(pull, "pull_push")][-1:] == [who]
        )

    def hears(self, number, needle):
        """The bot's comment that holds `needle`, once it is there."""
        return self.until(lambda: next((t for t in self.said(number) if needle in t), None))

    def logs(self, needle, times=1):
        self.until(lambda: self.worker.log.count(needle) >= times)

    def waits(self, pull, *needles):
        """Until the status lists exactly these reasons. The pull request is not merged then."""

        def listed():
            found = self.reasons(pull)
            return len(found) == len(needles) and all(any(n in r for r in found) for n in needles)

        try:
            self.until(listed)
        except TimeoutError:
            raise AssertionError(f"Expected {needles}, but it says:\n{self.status(pull)}") from None
        assert not self.ann.pull(pull)["merged"]

    def catch_up(self):
        """Until the worker has handled all that happened so far: it answers a later mention."""
        number = self.ann.call("POST", "/issues", title="Ping", body="")["number"]
        self.agent.on("@crew ping", answer("Pong."))
        self.ann.comment(number, "@crew ping")
        self.hears(number, "Pong.")
