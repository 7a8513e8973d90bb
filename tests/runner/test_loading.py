import pytest

from ops.wiring.services import addresses
from policies.errors import SetupError
from runner.environment import Environment
from runner.loading import load_environment, load_settings

BOARD = '[board]\nurl = "https://git.test/acme/shop/projects/3"\n'


@pytest.fixture
def config(tmp_path, monkeypatch):
    for name in Environment.model_fields:
        monkeypatch.delenv(name.upper(), raising=False)
    return tmp_path / "shop.toml"


def load(config, text, **how):
    config.write_text(text, **how)
    return load_settings(config)


def test_file_saved_on_windows_is_the_same(config):
    assert load(config, BOARD, encoding="utf-8-sig", newline="\r\n") == load(config, BOARD)


@pytest.mark.parametrize("size", ["4g", "4G", "4 GB", "4GiB", "4096m"])
def test_sizes_as_people_write_them(config, size):
    found = load(config, f'{BOARD}[container]\nmemory = "{size}"\n[health]\nmin_free = "{size}"')

    assert found.container.memory == found.health.min_free == 4 * 2**30


@pytest.mark.parametrize("rest", ["/", "?tab=all&q=a/b", "/?token=hunter22#top", " "])
@pytest.mark.parametrize(
    ("board", "repo"),
    [
        ("https://git.test/acme/shop/projects/3", "https://git.test/acme/shop"),
        ("https://a.atlassian.net/jira/software/projects/S/boards/3", "https://git.test/acme/shop"),
        ("https://git.test/acme/shop/projects/3", "https://bitbucket.org/acme/shop"),
    ],
)
def test_addresses_as_they_are_pasted(config, board, repo, rest):
    def understood(rest):
        urls = {"board": board, "repo": repo, "web": "https://crew.test"}
        found = load(config, "".join(f'[{k}]\nurl = "{url}{rest}"\n' for k, url in urls.items()))
        return addresses(found), found.web.job_url("shop", "card-1")

    assert understood(rest) == understood("")


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("", "board.url is missing"),
        ("[board\n", "not valid TOML"),
        ('[board]\nurl =\xa0"x"', "line 2, column 6). That line holds a no-break space"),
        ("[board]\nurl = “x”", "left double quotation mark"),
        (BOARD + '[container]\nmemory = "1,5 GB"', 'as in "1.5GiB"'),
        ('[bord]\nurl = "x"', "Did you mean board?"),
        ('[board]\nuri = "x"', "Did you mean board.url?"),
        ('[board]\nurl = "git.test/a/b/projects/1"', "starting with https://"),
        ('[board]\nurl = "https://git.test:port/a"', "board.url"),
        ('[board]\nurl = "https://bot:hunter22@git.test/a"', "must not hold a name or password"),
        (BOARD + "parallel = 2", "Did you mean agent.parallel?"),
        (BOARD + 'token = "hunter22"', "Secrets go in the environment"),
        (BOARD + 'columns = { ai = "done" }', "five different columns"),
        (BOARD + '[people]\nmaintainers = "ann"', "must be a list"),
        (BOARD + "[agent]\nparallel = 0", "agent.parallel should be greater"),
        (BOARD + "[container]\nmemory = 4", "with its unit"),
        (BOARD + '[repo]\nbranch = "ai/{slug}"', "must hold {key}"),
        (BOARD + '[repo]\nbranch = "--{key}"', "repo.branch"),
    ],
)
def test_wrong_settings_name_the_cause(config, text, named):
    with pytest.raises(SetupError) as error:
        load(config, text)

    assert named in str(error.value)
    assert "hunter22" not in str(error.value)


def test_file_that_is_missing_or_not_utf_8(config):
    with pytest.raises(SetupError, match="--config"):
        load_settings(config)
    with pytest.raises(SetupError, match="Save it as UTF-8"):
        load(config, BOARD, encoding="utf-16")


def test_environment_wins_over_the_projects_own_file_which_replaces_the_shared_one(
    config, monkeypatch
):
    def token():
        return load_environment(config).gitea_token.get_secret_value()

    config.with_name(".env").write_text("GITEA_TOKEN=shared\nGITEA_PASSWORD=other\nUNRELATED=1")
    assert token() == "shared"
    config.with_name(".env").write_text("unset DOCKER_HOST\nOPENAI_API_KEY\nGITEA_TOKEN=shared")
    assert token() == "shared"
    config.with_suffix(".env").write_text("GITEA_TOKEN = 'own' # a comment")
    assert token() == "own"
    assert load_environment(config).gitea_password is None
    monkeypatch.setenv("GITEA_TOKEN", "given\n")
    assert token() == "given"


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("GITEA_TOKEN=", "GITEA_TOKEN is empty"),
        ("GITEA_TOKEN=“hunter22”", "GITEA_TOKEN.*copy it again"),
        ("GITEA_TOKEN: hunter22", "cannot read GITEA_TOKEN"),
        ("GITEA_TOKEN:hunter22", "cannot read GITEA_TOKEN"),
        ('GITEA_PASSWORD="hunter22\nJIRA_EMAIL="a"', "cannot read GITEA_PASSWORD"),
        ("set ANTHROPIC_BASE_URL=https://a.test", "cannot read ANTHROPIC_BASE_URL"),
        ("OPENAI_BASE_URL=https://a.test/v1?key=hunter22", "OPENAI_BASE_URL must end before"),
        ("CARDCREW_STATE_DIR=$HOME/state", "CARDCREW_STATE_DIR must start with /"),
    ],
)
def test_wrong_variable_is_named_and_not_shown(config, text, named):
    config.with_name(".env").write_text(text, encoding="utf-8")

    with pytest.raises(SetupError, match=named) as error:
        load_environment(config)
    assert "hunter22" not in str(error.value)


def test_variables_as_people_give_them(config, monkeypatch):
    config.with_name(".env").mkdir()
    monkeypatch.setenv("GITEA_PASSWORD", "a word \r")
    assert load_environment(config).gitea_password.get_secret_value() == "a word "

    config.with_suffix(".env").write_text(
        "# GITEA_TOKEN: unset\nsource other.sh\nexport SLACK_API_URL='https://a.test/api/'",
        encoding="utf-8-sig",
        newline="\r\n",
    )
    assert load_environment(config).slack_api_url == "https://a.test/api"
