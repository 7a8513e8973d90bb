"""`setup`, `start` and `cardcrew open`, with the real worker."""

import os
import re
import subprocess
import sys
from contextlib import closing

import httpx
import pytest

from ops.demo.model import shell
from policies.errors import SetupError
from policies.jobs.work import Work
from policies.review.adoption import Adoption, Stage
from policies.threads import Thread
from runner.store.database import Store
from runner.store.jobs import Jobs
from tests.rigs.agent import COMMIT, PULL_REQUEST, QUESTION, commit
from tests.rigs.environments import get, images, remove_images, use_environment, use_internet

TOKEN = "the-private-package-token"
SETUP = f"""
{get("http://registry.test/$PACKAGE_TOKEN")}
echo "forge: $({get("FORGE/api/healthz")})"
grep -q broken deps.lock && {{ echo "No such package for $PACKAGE_TOKEN"; exit 3; }}
mkdir vendor; cp deps.lock vendor/installed; echo rewritten >deps.lock
echo 'echo tool' >/usr/local/bin/tool; chmod +x /usr/local/bin/tool
"""


def outputs(story, card):
    return [r.outputs for r in story.model.requests if card in r.prompts[0]][-1]


def changed(story, pull):
    return sorted(file["filename"] for file in story.ann.call("GET", f"/pulls/{pull}/files"))


def test_setup_runs_once_and_follows_the_lock_file(story, docker):
    use_environment(story, docker, secrets=["PACKAGE_TOKEN"])
    internet, story.worker.env["PACKAGE_TOKEN"] = use_internet(story), TOKEN
    story.ann.commit("main", {"deps.lock": "one\n"})
    look = "cat vendor/installed deps.lock; tool; touch vendor/more && git status -s"
    leaks = f"env | grep -c PACKAGE; grep -rls {TOKEN[:-1]}[n] /workspace /tmp /etc /opt/*/before*"
    reach = (get(f"http://{host}.test/") for host in ("registry", "other", "other"))
    story.agent.does(shell(look), shell(leaks), shell(";".join(reach)), COMMIT, PULL_REQUEST)

    def setups():
        return sum(TOKEN in request["path"] for request in internet.requests)

    story.start(container={"setup": SETUP.replace("FORGE", story.town.gitea.url)})
    _, first = story.open_pull("First")
    story.ann.commit("main", {"unrelated": "x\n"})
    story.open_pull("Second")

    assert setups() == 1
    for card in ("First", "Second"):
        found, leaked, reached = outputs(story, card)[:3]
        assert found.split() == ["one", "one", "tool"]
        assert leaked.split()[-1] == "0"
        assert reached.endswith("}\nrefused\nrefused")
    assert changed(story, first) == [f"{story.branch(first).replace('/', '-')}.txt"]
    assert "these hosts and no others: registry.test." in story.model.requests[-1].system
    log = (story.project_folder / "setup.log").read_text()
    assert "forge: refused" in log
    assert "registry.test/[PACKAGE_TOKEN]" in log
    (old,) = images(story)
    if story.settings["container"]["backend"] == "docker":
        assert TOKEN not in str([story.docker.inspect_image(old), story.docker.history(old)])
    (refusal,) = story.alerts()
    assert 'allow_hosts = ["other.test"]' in refusal

    story.ann.commit("main", {"deps.lock": "broken\n"})
    third = story.card("Third")
    alert = story.until(lambda: story.alerts()[1:])[0]

    assert "No such package for [PACKAGE_TOKEN]\nIt ended with status 3." in alert
    story.logs("waiting          what=card-" + str(third))
    assert "environment is being built" in story.worker.log
    assert story.said(third) == []

    story.ann.commit("main", {"deps.lock": "two\n"})
    story.ann.call("PATCH", f"/pulls/{first}", title="So that the base is read sooner")
    story.pull_of(third)

    assert outputs(story, "Third")[0].split() == ["two", "two", "tool"]
    assert [("Resolved" in alert) for alert in story.alerts()] == [False, True]
    assert story.query("SELECT id FROM session WHERE ending LIKE '%Failed%'") == []
    story.until(lambda: old not in images(story) and not story.containers())
    assert len(images(story)) == 1

    story.worker.stop()
    ran = setups()
    story.start(container={"allow_hosts": ["other.test"], "learn_hosts": False})
    story.open_pull("Fourth")

    assert re.fullmatch(r"refused\n{.*}\n{.*}", outputs(story, "Fourth")[2])
    assert [("Resolved" in alert) for alert in story.alerts()] == [True, True, False]
    assert 'allow_hosts = ["other.test", "registry.test"]' in story.alerts()[-1]
    assert setups() == ran
    assert TOKEN not in story.worker.log


@pytest.mark.parametrize("backend", ["docker", "lxd"])
def test_nothing_accumulates(request, story, backend):
    engine = request.getfixturevalue(backend)
    use_environment(story, engine, setup="echo installed >vendor", start="sleep 600 &")
    story.agent.does(commit("cp vendor $(git branch --show-current | tr / -)"), PULL_REQUEST)
    story.start(agent={"parallel": 3})

    def finish(count):
        cards = [story.card(f"Card {n}") for n in range(count)]
        for card in cards:
            story.merge_by_hand(story.pull_of(card))
        for card in cards:
            story.reaches(card, "Done")

    def leftovers():
        folder = story.project_folder
        files = [*folder.glob("*"), *folder.glob("[gw]*/*"), *folder.glob("mirror.git/refs/kept/*")]
        return sorted(files), story.containers(), images(story)

    finish(1)
    story.until(lambda: not list(story.project_folder.glob("workspaces/*")))
    baseline = leftovers()
    finish(int(os.environ.get("CARDCREW_TEST_CARDS", 2)))

    story.until(lambda: leftovers() == baseline)
    assert (len(baseline[1]), len(baseline[2])) == (0, 1)


def test_setup_is_refused_where_it_cannot_work(story):
    with pytest.raises(SetupError, match=r"container\.setup does not work on bubblewrap"):
        story.start(container={"setup": "true"})


@pytest.fixture
def with_services(docker):
    if not (image := os.environ.get("CARDCREW_TEST_SERVICES_IMAGE")):
        pytest.skip("no image with PostgreSQL: set CARDCREW_TEST_SERVICES_IMAGE, as .ci/run does")
    return docker[0], image


def test_two_cards_have_a_database_each_and_a_browser(story, with_services):
    setup = """
    service postgresql start
    su postgres -c 'createuser agent; createdb -O agent agent'
    service postgresql stop
    """
    start = "service postgresql start && id -u >started; python3 -m http.server 8000 &"
    use_environment(story, with_services, setup=setup, start=start)
    both_wrote = story.agent.pause(shell("psql -Atc 'SELECT name FROM cards' | tee index.html"))
    browser = "chromium --headless --no-sandbox --screenshot=$HOME/screenshots/page.png"
    for name in ("Left", "Right"):
        write = shell(f"cat started; psql -c \"CREATE TABLE cards AS SELECT '{name}' AS name\"")
        look = shell(f"{browser} --window-size=320,200 http://localhost:8000/")
        story.agent.on(name, write, both_wrote, look, PULL_REQUEST)

    story.start(agent={"parallel": 2})
    cards = {name: story.card(name) for name in ("Left", "Right")}
    story.until(lambda: both_wrote.arrivals == 2)
    both_wrote.release()

    pictures = set()
    for name, card in cards.items():
        pull = story.pull_of(card)
        assert story.ann.read("index.html", story.branch(pull)) == f"{name}\n"
        assert changed(story, pull) == ["index.html"]
        assert outputs(story, name)[0].split()[0] == "1000"
        (attached,) = story.ann.call("GET", f"/issues/{pull}/assets")
        pictures.add(story.ann.person.browse("GET", attached["browser_download_url"]).content)
    assert len(pictures) == 2
    assert all(picture.startswith(b"\x89PNG") for picture in pictures)


class Visit:
    """`cardcrew open`, once it has given its shell."""

    def __init__(self, story, *args):
        self._log = story.folder / f"open{next(story.town.numbers)}.log"
        argv = [sys.executable, "-P", "-m", "ops", "open", "--config", story.worker.config, *args]
        with self._log.open("w") as log:
            self.process = story.enter_context(
                subprocess.Popen(
                    map(str, argv),
                    env=story.worker.env,
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                )
            )
        story.callback(self.process.terminate)
        story.until(lambda: "Leaving the shell" in self.said or self.process.poll() is not None)
        self._story = story

    @property
    def said(self):
        return self._log.read_text()

    def page(self):
        found = self._story.until(lambda: re.search(r"Port 8000 is at (\S+)", self.said))
        return httpx.get(found[1], trust_env=False, timeout=30).text

    def leave(self, command):
        self.process.communicate(f"{command}\n".encode(), timeout=60)
        return self.process.returncode


def test_a_person_tries_a_change_with_or_without_a_worker(story, docker):
    start = "python3 -m http.server 8000 &"
    use_environment(story, docker, setup="echo installed >vendor", start=start)
    story.agent.on("Pushed", commit("echo pushed >index.html"), PULL_REQUEST)
    story.agent.on("Unpushed", commit("echo unpushed >index.html"), QUESTION)
    _, pull = story.start().open_pull("Pushed")
    asking = story.card("Unpushed")
    story.reaches(asking, "Questions")

    beside = Visit(story, asking)
    assert beside.page() == "unpushed\n"
    beside.process.kill()
    story.worker.stop()
    assert len(story.containers()) == 1

    alone = Visit(story, f"#{pull}")
    assert alone.page() == "pushed\n"
    assert alone.leave('echo "$(cat vendor)-$(id -u)"; exit 7') == 7
    assert "installed-1000" in alone.said

    remove_images(story)
    story.git("echo own >index.html; git add -A; git commit -qm Own; git push origin HEAD:own")
    own = story.bob.call("POST", "/pulls", head="own", base="main", title="Bob's")["number"]
    without_image = Visit(story, own)
    assert "container.setup runs first" in without_image.said
    assert without_image.page() == "own\n"
    without_image.process.terminate()
    without_image.process.wait(60)

    # A review's fixes, which only the mirror has.
    kept = story.project_folder / f"mirror.git/refs/kept/card-{asking}"
    head, fixed = story.head(own), kept.read_text().strip()
    adoption = Adoption("ann", True, next(iter(Stage)), head, fixed, head)
    work = Work(Thread("pull", str(own)), f"pull-{own}", branch="fixed", pull=str(own))
    with closing(Store(story.project_folder / "state.db")) as store:
        Jobs(store).ensure(work.name, "adoption", work.but(adoption=adoption))
    reviewed = Visit(story, own)
    assert reviewed.page() == "unpushed\n"
    assert reviewed.leave("exit") == 0

    unknown = Visit(story, 99)
    assert (unknown.process.returncode, "99 is no pull request" in unknown.said) == (2, True)
    assert story.containers() == images(story) == []
    assert list(story.project_folder.glob("**/open-*")) == []
