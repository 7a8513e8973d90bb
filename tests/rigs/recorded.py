"""A project's state as a worker leaves it, written without one, and the reports run on it."""

import json
import os
import random
import subprocess
import sys
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
from pydantic import TypeAdapter

from ops.lock import sole_worker
from ops.reports.sources import source
from policies import blockers as b
from policies import history as h
from policies import sessions as s
from policies.cards import Column
from policies.health import findings
from policies.health.disk import DiskSample
from policies.jobs.work import Work
from policies.overview import Subject, Survey
from policies.result import Result
from policies.threads import Thread
from runner.store import health, seen
from runner.store.database import Store
from runner.store.migrate import migrate
from runner.store.reading import MERGED, OPENED, SURVEY, WAITED
from runner.store.tables import BlockerRow, HistoryRow, JobRow, Launch, SessionRow, Start
from tests.rigs.values import check, message

CARDCREW = (sys.executable, "-P", "-m", "ops")
ENV = {"PYTHONPATH": str(Path(__file__).parents[2]), "PATH": os.environ["PATH"]}
TOKEN = "the-forge-token-of-the-bot"
DONE = s.Finished(Result(outcome="pull_request", title="Done", message="It is done. " * 60))


def cardcrew(config, *arguments, env=ENV, code=0):
    """What the command prints. With `--json`, parsed."""
    argv = [*CARDCREW, *arguments, "--config", str(config)]
    done = subprocess.run(argv, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == code, done.stderr
    return done.stderr if code else json.loads(done.stdout) if "--json" in argv else done.stdout


class Served(ExitStack):
    """The real `cardcrew web`, on a free port of loopback."""

    def __init__(self, config, env=ENV):
        super().__init__()
        argv = [*CARDCREW, "web", "--config", str(config), "--listen", "127.0.0.1:0"]
        self.process = self.enter_context(
            subprocess.Popen(argv, env=env, stdout=subprocess.PIPE, text=True)
        )
        self.callback(self.process.terminate)
        self.url = self.process.stdout.readline().split()[1].rstrip("/")
        client = httpx.Client(base_url=self.url, trust_env=False, timeout=60)
        self.http = self.enter_context(client)


def said(text):
    return {"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}}


def ran(command, output):
    use = {"type": "tool_use", "name": "Bash", "input": {"command": command}}
    result = {"type": "tool_result", "content": output}
    return [
        {"type": "assistant", "message": {"content": [use]}},
        {"type": "user", "message": {"content": [result]}},
    ]


class Recorded:
    def __init__(self, folder, name="shop"):
        self.url, self.now = f"https://git.example.org/acme/{name}", datetime.now(UTC)
        self.config = folder / f"{name}.toml"
        self.config.write_text(f'[board]\nurl = "{self.url}/projects/1"\n')
        variables = f"GITEA_TOKEN={TOKEN}\nCARDCREW_STATE_DIR={folder / 'state'}\n"
        (folder / ".env").write_text(variables)
        self.folders = source(self.config).folders
        self.folders.root.mkdir(parents=True)
        migrate(self.folders.database)
        self.subjects, self.holds, self.rows, self.values = [], [], [], {}
        with self.running():
            pass

    def running(self):
        return sole_worker(self.folders.root, self.config)

    def save(self):
        survey = Survey(tuple(self.subjects), tuple(self.holds))
        self.values[SURVEY] = TypeAdapter(Survey).dump_json(survey)
        with closing(Store(self.folders.database)) as store, store.transaction() as db:
            db.add_all(self.rows)
            for key, value in self.values.items():
                seen.put(db, key, value.decode())
        self.rows = []
        return self

    def ago(self, hours):
        return self.now - timedelta(hours=hours)

    def card(self, key, title, *blockers, hours=1, needs=(), job=True):
        url, name = f"{self.url}/issues/{key}", f"card-{key}"
        needed = tuple(Thread("card", str(each)) for each in needs)
        thread = Thread("card", str(key))
        self.subjects.append(Subject(thread, title, url, name if job else "", Column.AI, needed))
        self._wait(thread, blockers, hours)

    def pull(self, id, title, *blockers, hours=1, needs=()):
        """With its card, whose number is one less. Approved, unless it waits for a reviewer."""
        self.card(id - 1, title, needs=needs)
        thread, url = Thread("pull", str(id)), f"{self.url}/pulls/{id}"
        approved = not any(each.on is b.Party.REVIEWER for each in blockers)
        self.subjects.append(Subject(thread, title, url, f"card-{id - 1}", approved=approved))
        chained = (b.WaitsForCard(str(each), f"{self.url}/issues/{each}") for each in needs)
        self._wait(thread, (*blockers, *chained), hours)

    def _wait(self, thread, blockers, hours):
        for each in blockers:
            since = self.ago(hours)
            self.rows.append(BlockerRow(owner="q", subject=str(thread), blocker=each, since=since))

    def session(self, id, title="A thing", task=None, hours=0.2, ending=None, minutes=30, **row):
        job = id.rpartition(".")[0]
        brief = s.Brief(task or s.Build(), (), message("Please do this. " * 60, title=title))
        launch = Launch(Start("a", "b", "c"), self.ago(hours), frozenset())
        ended = launch.at + timedelta(minutes=minutes) if ending else None
        spec = s.SessionSpec(id, job, s.Checkout("branch"), brief)
        row |= {"launch": launch, "open": not ending, "ending": ending, "ended_at": ended}
        self.rows.append(SessionRow(id=id, job=job, workspace=job, spec=spec, **row))

    def log(self, session, *events):
        folder = self.folders.workspace(session.rpartition(".")[0])
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / f"{session}.log").open("a") as log:
            log.writelines(json.dumps(event) + "\n" for event in events)

    def happened(self, hours, what, detail=""):
        if not isinstance(what, str):
            what, detail = type(what).__name__, json.dumps(vars(what))
        self.rows.append(HistoryRow(at=self.ago(hours), job="queue", what=what, detail=detail))

    def waited(self, subject, blocker, start, end):
        self.happened(end, WAITED, f"{subject} {blocker} {self.ago(start).isoformat()}")

    def past(self, cards, days=30):
        """Cards that were merged, each with the sessions and the history of a real one."""
        dice = random.Random(cards)
        moments = (dice.triangular(6, days * 24, 6) for _ in range(cards))
        for number, hours in enumerate(sorted(moments, reverse=True), start=10_000):
            name, pull = f"card-{number}", str(number + cards)
            work = Work(Thread("card", str(number)), name)
            self.rows.append(JobRow(name=name, kind="card", subject=name, state=work, asleep=True))
            tasks = [s.Build(), dice.choice([s.Respond()] * 5 + [s.FixChecks("h", (check(),))])]
            for n, task in enumerate(tasks):
                failure = s.Failed(s.Cause.OUT_OF_MEMORY) if dice.random() < 0.03 else None
                cost = dice.uniform(0.3, 2.5)
                self.session(f"{name}.{n}", "Old", task, hours, failure or DONE, cost_usd=cost)
                for phase in ("queued", "claiming", "working", "publishing", "leaving", "resting"):
                    self.happened(hours, phase)
            self.happened(hours, OPENED, pull)
            for blocker in ("NoChecks", "PendingCheck", "NeedsApproval", "InQueue"):
                self.waited(f"pull-{pull}", blocker, hours, hours - dice.uniform(0, 5))
            self.happened(hours - 5, h.Enqueued(pull))
            self.happened(
                hours - 5, h.RunEnded(number, dice.randint(1, 4), dice.random() > 0.1, 90)
            )
            self.happened(hours - 5, h.Landed(pull, dice.uniform(60, 1500)))
            self.happened(hours - 5, MERGED, pull)
        return self

    def host(self):
        gib, samples = 2**30, []
        for step in range(14 * 144):
            at = self.now - timedelta(minutes=10 * (14 * 144 - step))
            free = 150 * gib - step * gib // 40 - step % 500 * gib // 18
            samples += [DiskSample("/var/lib/docker", at, free, 200 * gib)]
            samples += [DiskSample("/srv/cardcrew", at, 82 * gib - step * gib // 200, 100 * gib)]
        checks = [findings.ok(name, "Plenty.") for name in ("disk", "inodes", "CI load")]
        checks += [findings.warning("DNS", "There is only one resolver. Add a second.")]
        checkup = findings.Checkup(self.now, tuple(checks))
        self.values[health.SAMPLES_KEY] = health.samples.dump_json(tuple(samples))
        self.values[health.CHECKUP_KEY] = health.checkup.dump_json(checkup)
        return self

    def busy_week(self):
        """Seven approved pull requests behind one stale re-review, and what else goes on."""
        stale = (b.ChangesRequested("ann"), b.NeedsApproval())
        self.pull(41, "Book VAT on advance payments", *stale, hours=6 * 24 + 3)
        for id, title, needs in (
            (43, "Credit notes reverse the VAT", [40]),
            (45, "Quarterly VAT return", [42]),
            (47, "Export the return as XML", [44]),
            (49, "Show open advances on the invoice", [40]),
            (51, "Remind clients of unpaid advances", [48]),
            (53, "Year-end closing checklist", [44, 48]),
            (55, "Lock closed periods", [52]),
        ):
            self.pull(id, title, hours=4 * 24, needs=needs)
        self.card(58, "Import bank statements", b.AwaitsAnswer(), hours=27)
        self.pull(62, "Search clients by tax number", b.NeedsApproval(), hours=3)
        first = b.InQueue(1, self.ago(-0.1), "67", tested=True)
        self.pull(66, "Fix the date picker on phones", first, hours=0.05)
        self.pull(64, "Paginate the audit log", b.PendingCheck("browser tests"), hours=0.1)
        self.card(70, "Two-factor sign-in")
        self.session("card-70.1", "Two-factor sign-in", engine="claude")
        failing = "F..\nFAILED tests/test_login.py::test_recovery_code\n1 failed, 41 passed"
        self.log(
            "card-70.1",
            {"type": "user", "isReplay": True, "message": {"content": "Add two-factor sign-in."}},
            said("I will look at how sign-in works today, and then run its tests."),
            *ran("grep -rn 'def sign_in' app", "app/auth.py:31:def sign_in(request):"),
            *ran("pytest -q tests/test_login.py", failing),
        )
        return self
