"""What a fleet lets run side by side, and with whose secrets."""

import pytest

from ops.fleet.admission import Admission
from ops.fleet.folder import KNOWN, read_order, settings_files
from ops.fleet.neighbours import refuse_borrowed
from ops.init import draft
from ops.init.credentials import gather
from policies.errors import SetupError
from runner.loading import load_environment


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name in KNOWN:
        monkeypatch.delenv(name, raising=False)
    return tmp_path


class Fleet:
    def __init__(self, folder):
        self.folder, self.admission, self.granted = folder, Admission(), {}

    def saves(self, **repos):
        for name, repo in repos.items():
            text = f'[board]\nurl = "https://{repo}/projects/1"'
            (self.folder / f"{name}.toml").write_text(text)
        files = settings_files(self.folder)
        before = {file: order for file, order in self.granted.items() if file in files}
        self.granted, refused = self.admission.judge([read_order(f) for f in files], before)
        return {file.stem: why for file, why in refused.items()}

    def runs(self):
        return {
            file.stem: (order.settings.board.url.split("/")[2], order.variables["GITEA_TOKEN"])
            for file, order in self.granted.items()
        }


def test_shared_secret_stays_with_the_host_that_had_it_first(folder):
    fleet = Fleet(folder)
    (folder / ".env").write_text("GITEA_TOKEN=shared")
    assert fleet.saves(a="one.test/o/a", b="one.test/o/b") == {}

    refused = fleet.saves(b="two.test/o/b", c="two.test/o/c")
    assert "GITEA_TOKEN would go to two.test" in refused["c"]
    assert "in b.env" in refused["b"]
    assert fleet.runs() == {"a": ("one.test", "shared"), "b": ("one.test", "shared")}

    (folder / "a.toml").unlink()
    (folder / "b.toml").unlink()
    assert fleet.saves().keys() == {"c"}


def test_shared_secret_that_two_hosts_would_get_goes_to_neither(folder, monkeypatch):
    fleet = Fleet(folder)
    monkeypatch.setenv("GITEA_TOKEN", "shared")
    assert fleet.saves(a="one.test/o/a", b="two.test/o/b").keys() == {"a", "b"}

    (folder / "b.env").write_text("GITEA_TOKEN=own")
    assert fleet.saves() == {}
    assert fleet.runs() == {"a": ("one.test", "shared"), "b": ("two.test", "own")}


def test_shared_model_key_does_not_follow_one_projects_own_address(folder, monkeypatch):
    fleet = Fleet(folder)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "shared")
    fleet.saves(a="one.test/o/a")
    (folder / "b.env").write_text("ANTHROPIC_BASE_URL=https://relay.test")

    assert "ANTHROPIC_API_KEY would go to relay.test" in fleet.saves(b="one.test/o/b")["b"]


def test_one_repository_has_one_worker_and_the_one_that_runs_keeps_it(folder):
    fleet = Fleet(folder)
    fleet.saves(y="one.test/o/y", z="one.test/o/z")

    refused = fleet.saves(a="ONE.test/O/Z", y="one.test/o/z")

    assert refused.keys() == {"a", "y"}
    assert all("z.toml has the same repository" in why for why in refused.values())
    assert {f.stem: order.project[:3] for f, order in fleet.granted.items()} == {
        "y": "o-y",
        "z": "o-z",
    }


def test_init_and_doctor_do_not_borrow_a_neighbours_secret_either(folder, monkeypatch):
    Fleet(folder).saves(a="one.test/o/a")
    (folder / ".env").write_text("GITEA_TOKEN=of-one")
    config, settings = (
        folder / "b.toml",
        draft.settings({"board.url": "https://two.test/o/b/labels"}),
    )

    with pytest.raises(SetupError, match=r"Set GITEA_TOKEN .*b\.env"):
        gather(config, settings, may_ask=False)

    (folder / "b.env").write_text("GITEA_TOKEN=of-two")
    refuse_borrowed(config, settings, load_environment(config))
    monkeypatch.setenv("GITEA_TOKEN", "of-one")
    with pytest.raises(SetupError, match=r"a\.toml uses it for one\.test"):
        refuse_borrowed(config, settings, load_environment(config))
