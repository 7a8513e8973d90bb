"""`init` and `doctor`, as their user calls them, on a real Gitea."""

import json
import os
import pty
import socket
import subprocess
import tomllib

import pytest

from ops.demo.model import Error, Text
from ops.demo.people import COLUMNS, Desk
from policies.pulls import URGENT, Label
from tests.rigs.commands import COMMAND, cardcrew
from tests.rigs.pager import Pager


@pytest.fixture
def bare(story):
    """A repository without a board, to which the bot has been invited."""
    ann = story.ann.person
    desk = Desk(ann, ann.create_repo(f"bare{next(story.town.numbers)}"), "")
    desk.invite(story.bot.person)
    desk.invite(story.bob.person)
    desk.invite(story.rita.person, "read")
    without_engines(story)
    return desk


def without_engines(story):
    story.worker.env["DOCKER_HOST"] = f"unix://{story.folder}/none.sock"
    story.worker.env["LXD_DIR"] = str(story.folder)


def init(story, desk, *options, page=""):
    return cardcrew(story, "init", f"{desk.person.url}/{desk.repo}{page}", *options, save=False)


def written(story):
    return tomllib.loads(story.worker.config.read_text())


def board_of(story, desk):
    return Desk(
        desk.person, desk.repo, written(story)["board"]["url"].removeprefix(desk.person.url)
    )


def doctor(story):
    done = cardcrew(story, "doctor", "--json")
    checks = {each["name"]: each for each in json.loads(done.stdout)["checks"]}
    problems = {name: c["detail"] for name, c in checks.items() if c["status"] == "problem"}
    assert done.returncode == bool(problems)
    return checks, problems


def test_init_takes_a_bare_repository_to_a_working_board_and_is_safe_to_run_again(story, bare):
    bare.commit("main", {"package.json": "{}", "package-lock.json": "{}", ".nvmrc": "v20.1\n"})

    listed = init(story, bare, "--dry-run").stdout
    for lack in ("the board", "the column Ai", f"the label {URGENT}", "Start here", ".toml"):
        assert lack in listed
    assert not bare.call("GET", "/labels")
    assert not story.worker.config.exists()

    done = init(story, bare, page="/src/branch/main")
    assert done.returncode == 0, done.stderr
    ann, settings = board_of(story, bare), written(story)
    assert tuple(ann.columns()) == COLUMNS
    assert {label["name"] for label in ann.call("GET", "/labels")} == {*Label, URGENT}
    (start,) = ann.call("GET", "/issues")
    assert (start["title"], ann.column_of(start["number"])) == ("Start here", "Backlog")
    assert settings["people"] == {"maintainers": ["ann", "bob"]}
    assert settings["container"] == {"backend": "docker", "image": "node:20", "setup": "npm ci"}
    text = story.worker.config.read_text()
    assert len(text.splitlines()) < 25
    assert story.bot.person.token not in text + done.stdout

    assert "Nothing is missing" in init(story, bare).stdout
    assert story.worker.config.read_text() == text
    assert "Pass --config" in init(story, story.ann).stderr

    story.ann, story.settings["board"] = ann, settings["board"]
    story.start().open_pull()
    assert [
        card["title"] for card in ann.call("GET", "/issues", created_by="crew", type="issues")
    ] == ["Start here"]


def test_init_walks_a_person_at_a_terminal_through_the_account(story, bare):
    env, bot = story.worker.env, story.bot.person
    del env["GITEA_TOKEN"], env["GITEA_PASSWORD"]
    refused = init(story, bare)
    assert refused.returncode == 2
    assert "/user/settings/applications" in refused.stdout
    assert "Set GITEA_TOKEN and GITEA_PASSWORD" in refused.stderr

    ours, theirs = pty.openpty()
    argv = [*COMMAND, "init", f"{bot.url}/{bare.repo}"]
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    folder, screen = story.worker.config.parent, b""
    with subprocess.Popen(argv, env=env, cwd=folder, start_new_session=True, **streams) as process:
        os.close(theirs)
        try:
            for prompt, typed in (("TOKEN]", bot.token), ("WORD]", bot.password), ("[Y/n]", "n")):
                while not screen.partition(prompt.encode())[2].startswith(b": "):
                    screen += os.read(ours, 4096)
                os.write(ours, f"{typed}\n".encode())
            assert process.wait(60) == 1
        finally:
            process.kill()
            os.close(ours)

    assert bot.token.encode() not in screen
    assert (folder / "cardcrew.env").stat().st_mode & 0o777 == 0o600
    assert not bare.call("GET", "/labels")
    assert init(story, bare, "--client", "--maintainer", "bob").returncode == 0
    assert written(story)["people"] == {"maintainers": ["bob"], "listed_only": True}
    assert written(story)["merge"] == {"enabled": False}


def test_ai_as_the_default_column_is_caught_by_doctor_and_mended_by_init(new_story):
    story = new_story(org=True, columns=("Ai", "Done"))
    story.agent.does(Text("Hi"))
    story.settings["repo"] = {"url": f"{story.ann.person.url}/{story.ann.repo}"}
    _, problems = doctor(story)
    assert "New cards land in Ai" in problems["default column"]
    assert "no column named" in problems["columns"]

    board, ann = story.settings["board"]["url"], story.ann.person
    teams = ann.call("GET", f"/orgs/{story.ann.repo.partition('/')[0]}/teams")
    ann.call("PUT", f"/teams/{max(team['id'] for team in teams)}/members/bob")
    story.worker.config.unlink()
    without_engines(story)
    story.enter_context(socket.socket(socket.AF_UNIX)).bind(str(story.folder / "unix.socket"))
    story.ann.commit("main", {"Cargo.toml": ""})
    assert "--repo" in cardcrew(story, "init", board, save=False).stderr
    done = cardcrew(story, "init", board, "--repo", story.settings["repo"]["url"], save=False)

    assert done.returncode == 0, done.stderr
    assert set(story.ann.columns()) == set(COLUMNS)
    assert story.ann.column_of(story.card(column=None)) == "Backlog"
    assert written(story)["people"]["maintainers"] == ["ann", "bob"]
    assert written(story)["container"] == {
        "backend": "lxd",
        "setup": "apt-get update && apt-get install -y cargo && cargo fetch",
    }


def test_persons_own_token_is_refused(story):
    story.agent.does(Text("Hi"))
    story.bob.comment(story.card(column=None), "I wrote this myself.")
    for desk, sign in ((story.ann, "owns the repository"), (story.bob, "by hand")):
        story.worker.env |= {"GITEA_TOKEN": desk.person.token}
        story.worker.env |= {"GITEA_PASSWORD": desk.person.password}
        done = init(story, story.ann)
        assert (done.returncode, sign in done.stdout) == (1, True)
    assert not story.ann.call("GET", "/labels")
    assert "by hand" in doctor(story)[1]["gitea account"]


def test_doctor_names_each_fix_and_passes_once_they_are_made(story):
    env, settings = story.worker.env, story.settings
    story.model.script = lambda _: Error(401, "invalid x-api-key")
    story.report(story.ann.tip(), by=story.bot)
    env |= {"APPRISE_URLS": "nothing://hunter2222", "DEPLOY_TOKEN": ""}
    without_engines(story)
    settings["container"] = {"secrets": ["DEPLOY_TOKEN"], "allow_hosts": ["example.test"]}
    settings |= {"merge": {"style": "squash"}, "agent": {"fallback": "codex"}}

    checks, problems = doctor(story)

    fixes = {
        "secrets": "DEPLOY_TOKEN",
        "ci": "an account of its own",
        "containers": "Docker",
        "claude key": "Replace the key",
        "codex": "Set OPENAI_API_KEY",
        "alerts": "APPRISE_URLS",
    }
    assert problems.keys() == fixes.keys()
    assert all(fix in problems[name] for name, fix in fixes.items())
    assert "block_on_outdated_branch" in checks["merging"]["detail"]
    assert "allow_manual_merge" in checks["batches"]["detail"]
    assert "example.test" in checks["allowed hosts"]["detail"]
    assert checks["branch protection"]["status"] == "warning"
    assert "hunter2222" not in str(checks)

    story.model.script = lambda _: Text("Hi")
    story.report(story.ann.tip())
    story.protect(required_approvals=1, enable_push=True)
    story.ann.call("PATCH", "", has_pull_requests=True, allow_manual_merge=True)
    env["APPRISE_URLS"] = story.enter_context(Pager()).url
    settings |= {"container": {"backend": "bubblewrap"}, "agent": {}}

    checks, _ = doctor(story)

    assert [name for name, each in checks.items() if each["status"] != "ok"] == ["containers"]
    assert "the agent runs" in checks["claude"]["detail"]

    env["GITEA_TOKEN"] = "0" * 40
    assert "Make a new token" in doctor(story)[1]["credentials"]
