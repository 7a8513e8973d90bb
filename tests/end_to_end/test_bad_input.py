"""A wrong set-up gets one line with the cause and the fix, and exit status 2."""

import socket

import pytest

from tests.rigs.proxy import reply
from tests.rigs.story import MODEL_KEY


def refusal(story):
    earlier = len(story.worker.log)
    assert story.worker.launch().wait(60) == 2
    (line,) = story.worker.log[earlier:].splitlines()
    return line


def closed_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def test_wrong_addresses(story):
    root, repo = story.ann.person.url, story.ann.repo
    for url, named in {
        f"http://127.0.0.1:{closed_port()}/{repo}/projects/1": "Cannot reach Gitea",
        f"{root}/{repo}": "Open the board and copy its address",
        f"{root}/ann/no-such/projects/1": "crew sees no repository",
        f"{root}/{repo}/projects/99999": "sees no board",
        f"{root}/elsewhere/{repo}/projects/1": "is not a Gitea",
        f"{root}/acme/-/projects/1": "Set repo.url",
    }.items():
        story.settings["board"]["url"] = url
        assert named in refusal(story)


@pytest.mark.parametrize(
    ("name", "value", "named"),
    [
        ("GITEA_TOKEN", "0" * 40, "does not accept GITEA_TOKEN"),
        ("GITEA_PASSWORD", "not-the-password", "does not accept GITEA_PASSWORD"),
        ("GITEA_PASSWORD", None, "Set GITEA_PASSWORD"),
        ("GITEA_TOKEN", "", "GITEA_TOKEN is empty"),
        ("ANTHROPIC_API_KEY", None, "Set ANTHROPIC_API_KEY"),
    ],
)
def test_wrong_secrets(story, name, value, named):
    del story.worker.env[name]
    if value is not None:
        story.worker.env[name] = value

    line = refusal(story)

    assert named in line
    assert not value or value not in line


def test_missing_column_is_named_beside_those_that_exist(new_story):
    line = refusal(new_story(columns=["Backlog", "Ai", "In Progress", "Testing", "Done"]))

    assert "no column named 'Questions'" in line
    assert "Backlog" in line
    assert "board.columns.questions" in line


def test_unknown_key_missing_branch_and_unreachable_engine(story):
    story.settings["agent"] = {"paralel": 2}
    assert "Did you mean agent.parallel?" in refusal(story)

    story.settings |= {"agent": {}, "repo": {"base": "trunk"}}
    assert "has no branch 'trunk'" in refusal(story)

    story.settings |= {"repo": {}, "container": {"backend": "docker"}}
    story.worker.env["DOCKER_HOST"] = f"unix://{story.folder}/none.sock"
    assert "Cannot reach Docker" in refusal(story)


def test_bot_that_may_only_read(story):
    story.ann.invite(story.bot.person, "read")

    assert "give crew write access" in refusal(story)


def test_organisation_board_that_hides_its_cards_is_an_error(new_story):
    story = new_story(org=True, team_sees_repo=False)
    story.card()
    story.settings["repo"] = {"url": f"{story.ann.person.url}/{story.ann.repo}"}

    assert "hides the cards" in refusal(story)


def test_page_that_is_not_a_board_is_never_an_empty_board(story):
    page = (200, [], b"<html><a href='/user/logout'>Maintenance</a></html>")
    story.use_proxy().meddle = lambda call: page if call.path == story.ann.board else None
    assert "no column named" in refusal(story)


def test_server_errors_at_the_start(story):
    story.use_proxy().meddle = lambda call: reply(502)

    assert "502" in refusal(story)


def test_second_worker_is_refused_naming_the_first(story):
    first = story.start().worker.process
    story.settings["board"]["url"] = story.settings["board"]["url"].replace("/ann/", "/ANN/") + "/"

    line = refusal(story)

    story.worker.process = first
    assert f"pid {first.pid}" in line
    assert str(story.worker.config) in line
    story.open_pull()


def test_secrets_can_come_from_a_file_saved_on_windows(story):
    env = story.worker.env
    lines = [f'{name}="{env.pop(name)}"' for name in ("GITEA_TOKEN", "GITEA_PASSWORD")]
    lines.append(f"export ANTHROPIC_API_KEY={env.pop('ANTHROPIC_API_KEY')}")
    story.worker.config.with_suffix(".env").write_text("\r\n".join(lines), encoding="utf-8-sig")

    story.start().open_pull()

    assert story.model.requests[0].headers["x-api-key"] == MODEL_KEY
