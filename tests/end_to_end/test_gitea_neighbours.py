"""Set-ups other than a plain Gitea and a bot with a password."""

import re
from contextlib import ExitStack
from copy import copy

import pyotp
import pytest

from ops.demo.gitea import BOT_SCOPES, Gitea
from policies.errors import SetupError
from tests.rigs.agent import COMMIT, PULL_REQUEST, QUESTION
from tests.rigs.commands import cardcrew
from tests.rigs.deaths import Deaths
from tests.rigs.forgejo import as_forgejo
from tests.rigs.proxy import Proxy, reply
from tests.rigs.story import Story


@pytest.fixture
def below(town, tmp_path):
    """A story on a Gitea at /code, and that address. Its people have a way in without the path."""

    def as_reverse_proxy(call):
        if not call.path.startswith("/code/"):
            return reply(404)
        call.target = call.target.removeprefix("/code")
        return None

    def without_the_path(call):
        status, headers, content = call.forward()
        headers = [(name, value.replace("Path=/code", "Path=/")) for name, value in headers]
        return status, headers, content.replace(b'"/code/', b'"/')

    with ExitStack() as stack:
        front, back = (stack.enter_context(Proxy(None)) for _ in range(2))
        ini = {"server.ROOT_URL": f"{front.url}/code/", "security.PASSWORD_HASH_ALGO": "pbkdf2_v1"}
        gitea = stack.enter_context(Gitea(tmp_path / "gitea", town.path, ini))
        front.upstream, front.meddle = gitea.url, as_reverse_proxy
        back.upstream, back.meddle, gitea.url = gitea.url, without_the_path, back.url
        people = {name: gitea.person(name) for name in ("ann", "bob", "rita", "ci", "mallory")}
        people["crew"] = gitea.person("crew", BOT_SCOPES)
        own = copy(town)
        own.gitea, own.people = gitea, people
        vars(own).pop("_database", None)
        yield stack.enter_context(Story(own, tmp_path)), f"{front.url}/code"


def test_two_factor_bot_on_a_gitea_under_a_sub_path(below):
    story, root = below
    story.settings["board"]["url"] = root + story.ann.board
    enrolment = "/user/settings/security/two_factor/enroll"
    secret = re.search(r"\b[A-Z2-7]{64}\b", story.bot.person.browse("GET", enrolment).text)[0]
    story.bot.person.browse("POST", enrolment, data={"passcode": pyotp.TOTP(secret).now()})
    with pytest.raises(SetupError, match="Set GITEA_TOTP_SECRET"):
        story.start()
    story.worker.env["GITEA_TOTP_SECRET"] = "A" * 32
    with pytest.raises(SetupError, match="does not accept the codes"):
        story.start()
    story.worker.env["GITEA_TOTP_SECRET"] = secret

    story.start()
    story.worker.stop()
    story.start()  # Within the life of one code, which Gitea takes only once.

    card, pull = story.open_pull()
    story.land(card, pull)
    assert f"{root}/{story.ann.repo}/pulls/{pull}" in story.said(card)[0]
    assert secret not in story.worker.log


def test_labels_as_a_board_for_a_bot_with_only_a_token(story):
    def column():
        return [label["name"] for label in story.ann.call("GET", f"/issues/{card}/labels")]

    del story.worker.env["GITEA_PASSWORD"]
    url = story.settings["board"]["url"] = f"{story.ann.person.url}/{story.ann.repo}/labels"
    assert cardcrew(story, "init", url, "--yes").returncode == 0
    story.agent.does(QUESTION)
    story.agent.on("Green", COMMIT, PULL_REQUEST)
    story.start()
    card = story.ann.call("POST", "/issues", title="Paint it")["number"]

    story.ann.call("POST", f"/issues/{card}/labels", labels=["column/Ai"])
    story.until(lambda: column() == ["column/Questions"])
    story.ann.comment(card, "Green")
    story.until(lambda: column() == ["column/Testing"])
    (pull,) = story.ann.pulls()
    story.report(pull["number"])
    story.ann.review(pull["number"])

    story.until(lambda: column() == ["column/Done"])
    assert story.ann.call("GET", f"/issues/{card}")["state"] == "closed"


def test_board_that_looks_like_forgejos_and_records_no_moves(new_story):
    story = new_story(columns=["Backlog", "Ai", "In Progress", "Testing", "Done"])
    story.use_proxy().meddle = as_forgejo
    assert cardcrew(story, "init", story.settings["board"]["url"], "--yes").returncode == 0
    story.agent.does(QUESTION)
    story.agent.on("Green", COMMIT, PULL_REQUEST)
    card = story.card()
    deaths = Deaths(story, "forgejo")

    story.reaches(card, "Questions")
    story.ann.comment(card, "Green")
    pull = story.pull_of(card)
    story.reaches(card, "Testing")
    story.until(lambda: "column/Testing" in str(story.ann.call("GET", f"/issues/{card}/labels")))
    story.ann.drag(card, "Done")
    story.until(lambda: not story.ann.call("GET", f"/issues/{card}/labels"))

    story.land(card, pull)
    deaths.check()
