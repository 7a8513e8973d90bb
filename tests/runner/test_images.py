"""The keeper of a project's image, with the real supervisor on Docker."""

from datetime import timedelta

import pytest

from containers.container import Container
from containers.hosts import Host
from containers.protocol import ContainerSpec
from ops.demo.model import shell
from policies.errors import SetupError
from policies.holds import Reason
from policies.sessions import Checkout, Finished, Interrupted
from runner.environment import Environment
from runner.images import builder, hosts, keeper
from runner.images.inputs import Inputs
from runner.images.secrets import named_secrets
from runner.sessions.preparing import Preparer
from runner.settings.file import Settings
from tests.rigs.agent import PULL_REQUEST
from tests.rigs.environments import images, settled, use_environment
from tests.rigs.sessions import supervised

pytestmark = pytest.mark.anyio


def held(rig, reason):
    return [hold for hold in rig.project.holds.all() if hold.reason is reason]


async def test_a_failing_setup_is_tried_a_bounded_number_of_times(story, docker, monkeypatch):
    monkeypatch.setattr(keeper, "PAUSES", (timedelta(0),) * 2)
    use_environment(story, docker, setup="echo stuck; sleep 600", setup_minutes=0.05)
    tries, prepare = [], builder.Builder.prepare
    monkeypatch.setattr(builder.Builder, "prepare", lambda *a: tries.append(1) or prepare(*a))

    async with supervised(story) as rig:
        await settled(rig)
        rig.want(rig.spec())

        assert len(tries) == 3
        assert not rig.supervisor.busy
        (hold,) = rig.project.holds.all()
        assert hold.detail == "stuck\nIt had not ended after 0.05 minutes."
        assert story.containers() == images(story) == []


async def test_a_secret_left_in_a_file_makes_no_image(story, docker):
    setup = 'echo "$KEY" | tee ~/.npmrc; echo "${INDEX%@*}" | cut -d: -f3 | tee /etc/login'
    use_environment(story, docker, setup=setup, secrets=["KEY", "INDEX"])
    story.worker.env["SETUP_SECRETS"] = {
        "KEY": "-----BEGIN-----\nthe-private-key-itself",
        "INDEX": "https://ci:its-password@packages.test/simple",
    }

    async with supervised(story) as rig:
        await settled(rig)

        files = held(rig, Reason.SETUP_FAILED)[0].detail.splitlines()[1:]
    assert sorted(files) == ["/etc/login", "/home/agent/.npmrc"]
    assert (story.project_folder / "setup.log").read_text() == "[KEY]\n[KEY]\n[INDEX]\n"
    assert images(story) == []


async def test_an_image_that_was_removed_is_built_again(story, docker):
    use_environment(story, docker, setup="true", start="echo no database; exit 1")

    async with supervised(story) as rig:
        await settled(rig)
        story.docker.remove_image(*images(story))

        assert (await rig.run()).ending == Interrupted()
        assert held(rig, Reason.SETTING_UP)
        await settled(rig)
        assert isinstance((await rig.run()).ending, Finished)
    assert "no database\nIt ended with status 1." in story.model.requests[-1].system


async def test_code_under_review_does_not_run_before_the_agent(story, docker):
    use_environment(story, docker, setup="git config core.hooksPath hooks", start="touch /tmp/ran")
    hook = "printf '#!/bin/sh\\ntouch /tmp/ran' >hooks/post-index-change; chmod +x hooks/*"
    story.git(f"mkdir hooks; {hook}; git add -A; git commit -qm Hook; git push origin HEAD:theirs")

    async with supervised(story) as rig:
        await settled(rig)
        container = Container(rig.project.containers, "review")
        rig.project.folders.workspace("review").mkdir(parents=True)
        preparer = Preparer(rig.project, rig.supervisor._images, container, "main")
        await preparer.prepare(ContainerSpec({}), Checkout("theirs", services=False), None)

        found = await container.run("ls /workspace/hooks; [ ! -e /tmp/ran ] || echo ran")
    assert found == b"post-index-change\n"


async def test_a_large_checkout_is_cached_and_only_its_difference_sent(story, docker, monkeypatch):
    monkeypatch.setattr(builder, "MANY_FILES", 4)
    use_environment(story, docker)
    story.ann.commit("main", {"a": "aaa\n", "b": "bbb\n", "gone": "x", "edited": "1\n"})
    packs = "git count-objects -v | grep in-pack; cat edited; ls; git branch --format='%(refname)'"
    story.agent.does(shell(f"{packs}; mv a b"), PULL_REQUEST)

    async with supervised(story) as rig:
        await settled(rig)
        story.git("git rm -q gone; echo 2 >edited; git commit -qam Move; git push -q")
        event = await rig.run()

        everything = await rig.project.mirror.git("rev-list", "--objects", "origin/main")
    assert len(images(story)) == 1
    assert story.model.requests[-1].outputs[0].splitlines() == [
        f"in-pack: {len(everything.raw.splitlines())}",
        *("2", "README.md", "a", "b", "edited", "refs/heads/ai/1"),
    ]
    assert event.kept.paths == ("a", "b")  # Though b has the size and time that it had.


async def test_refused_hosts_are_bounded_and_told_once(story):
    async with supervised(story) as rig:
        for n in range(30):
            hosts.Refusals(rig.project, lambda: None).report(f"host{n // 2}.test")
        assert len(held(rig, Reason.REFUSED_HOST)) == hosts.ALERTS_AT_ONCE
        assert isinstance((await rig.run()).ending, Finished)

        rig.project.holds.lift(Reason.REFUSED_HOST)
        hosts.Refusals(rig.project, lambda: None).report("host0.test")
        assert held(rig, Reason.REFUSED_HOST) == []


def test_setup_reaches_any_public_host_but_the_forge_and_the_board():
    places = {"board": {"url": "https://board.test/1"}, "repo": {"url": "https://forge.test/a/b"}}
    rule = hosts.for_setup(Settings.model_validate(places))

    allowed = [n for n in ("board", "forge", "packages") if rule.allows(Host(f"{n}.test", 443))]
    assert allowed == ["packages"]
    assert not rule.allows(Host("api.atlassian.com", 443))


@pytest.mark.parametrize(
    ("path", "counts"),
    [
        *((path, True) for path in ("web/package-lock.json", "uv.lock", "go.sum", "pom.xml")),
        *((path, True) for path in ("requirements/dev.txt", "bin/install.sh", "Makefile")),
        *((path, False) for path in ("src/clock.py", "src/file-lock.ts", "bin/other.sh")),
    ],
)
def test_only_what_decides_the_setup_is_an_input(path, counts):
    assert Inputs(None, "./bin/install.sh && make deps")._counts(f"100644 blob 1\t{path}") == counts


@pytest.mark.parametrize(
    ("name", "complaint"),
    [("UNSET_HERE", "is not set"), ("COPY", "own credentials"), ("npm_a1b2=", "not values")],
)
def test_a_secret_that_setup_cannot_have_is_named(tmp_path, name, complaint):
    own, given = Environment(gitea_token="the-forges-token"), {"COPY": "Bearer the-forges-token"}

    with pytest.raises(SetupError, match=complaint):
        named_secrets([name], tmp_path / ".env", own, given)
