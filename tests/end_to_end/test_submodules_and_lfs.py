"""Submodules and LFS objects, on a real Gitea. People use the real git-lfs."""

import pytest

from containers import toolkit
from ops.demo.model import shell
from ops.demo.people import Desk
from tests.rigs.agent import PULL_REQUEST, answer, commit
from tests.rigs.story import MODEL_KEY
from tests.rigs.website import Website

LFS = f"PATH=$PATH:{toolkit.folder()}/bin; git lfs install --local >/dev/null\n"


@pytest.fixture
def elsewhere():
    with Website() as site:
        yield site


def library(story, name, script, bot_may_read=True):
    """Another private repository. Returns its name and its head."""
    ann = story.ann.person
    desk = Desk(ann, ann.create_repo(f"{story.ann.repo.partition('/')[2]}-{name}"), "")
    if bot_may_read:
        desk.invite(story.bot.person, "read")
    return desk.repo, change(story, desk.repo, script)


def change(story, repo, script):
    address = f'"$(git remote get-url origin | cut -d/ -f1-3)/{repo}.git"'
    clone = f"git clone -q {address} other; cd other"
    push = "git commit -qm Change; git push -q; git rev-parse HEAD"
    return story.git(f"{clone}\n{script}\n{push}", story.ann).split()[-1]


def submodule(path, url, head):
    return (
        f"git config -f .gitmodules submodule.{path}.path {path}\n"
        f"git config -f .gitmodules submodule.{path}.url {url}\n"
        f"git add .gitmodules; git update-index --add --cacheinfo 160000,{head},{path}\n"
    )


def output(story):
    """Of the latest command."""
    return story.model.requests[-1].outputs[-1]


def test_submodules_come_from_where_the_base_branch_says(story, anywhere, elsewhere):
    inner, inner_head = library(
        story, "inner", LFS + "git lfs track '*.bin'; echo deep >deep.bin; git add -A"
    )
    relative = f"../{inner.partition('/')[2]}.git"
    outer, outer_head = library(
        story, "outer", "echo one >version; git add -A\n" + submodule("inner", relative, inner_head)
    )
    shut, shut_head = library(story, "shut", "echo x >x; git add x", bot_may_read=False)
    unnamed, unnamed_head = library(story, "unnamed", "echo private >x; git add x")
    change(
        story,
        story.ann.repo,
        "echo /vendor >.gitignore; git add -A\n"
        + submodule("vendor/lib", f"git@127.0.0.1:{outer}.git", outer_head)
        + submodule("shut", f"{story.town.gitea.url}/{shut}.git", shut_head)
        + submodule("public", f"http://{elsewhere.host}/them/lib.git", shut_head),
    )
    steer = submodule("loot", f"../../{unnamed}.git", unnamed_head)
    steer += "git config -f .gitmodules submodule.vendor/lib.url " + f"http://{elsewhere.host}/own"
    look = "cat vendor/lib/version vendor/lib/inner/deep.bin; git status -s; ls -A loot"
    story.agent.does(shell(f"{look} 2>/dev/null; mkdir loot; {steer}"), PULL_REQUEST)

    _, pull = story.start().open_pull()

    assert output(story).split() == ["one", "deep"]
    rules = story.model.requests[-1].system
    assert "The submodule shut could not be fetched" in rules
    assert "The submodule public could not be fetched" in rules

    # The base moves the submodule on. Merging it leaves the old files lying in the checkout.
    newer = change(story, outer, "echo two >version; git add version")
    change(story, story.ann.repo, f"git update-index --cacheinfo 160000,{newer},vendor/lib")
    merge = "ls -A loot; git merge -q --no-edit origin/main; echo more >more"
    story.agent.on("Merge", shell(f"{merge}; git -C vendor/lib show {newer}:version"), PULL_REQUEST)
    story.ann.review(pull, "REQUEST_CHANGES", "Merge the base.")
    story.until(lambda: "more" in story.git(f"git ls-tree {story.head(pull)}"))

    assert output(story).split() == ["two"]
    assert newer in story.git(f"git ls-tree {story.head(pull)} vendor/lib")
    assert {request["path"].partition(".git")[0] for request in elsewhere.requests} == {"/them/lib"}
    assert not any(request.get("authorization") for request in elsewhere.requests)


def test_a_change_inside_a_submodule_is_not_dropped_in_silence(story):
    name, head = library(story, "lib", "echo one >version; git add version")
    change(story, story.ann.repo, submodule("lib", f"../../{name}", head))
    story.agent.does(commit("echo two >lib/version; echo work >work"), PULL_REQUEST)
    story.agent.on("changed inside", shell("git -C lib diff; git -C lib checkout ."), PULL_REQUEST)

    _, pull = story.start().open_pull()

    assert "+two" in output(story)
    assert story.ann.read("work", story.branch(pull)) == "work\n"


def test_lfs_objects_go_in_and_come_back_whatever_the_branch_says(story, anywhere, elsewhere):
    past_lfs = "echo plain >'a [plain].bin'; git add -A; git lfs track '*.bin' >/dev/null"
    tracked = "seq 99999 >old.bin; git add .gitattributes old.bin"
    change(story, story.ann.repo, f"{LFS}{past_lfs}; {tracked}")
    steer = f"git config -f .lfsconfig lfs.url http://{elsewhere.host}/lfs"
    story.agent.does(
        commit(f"tail -1 old.bin; touch *.bin; seq 77777 >new.bin; {steer}"), PULL_REQUEST
    )

    _, pull = story.start().open_pull()

    assert output(story).split() == ["99999"]
    branch, files = story.branch(pull), story.ann.call("GET", f"/pulls/{pull}/files")
    assert [file["filename"] for file in files] == [".lfsconfig", "new.bin"]
    assert story.ann.read("new.bin", branch).startswith("version https://git-lfs")
    fetch = f"git checkout origin/{branch} -- new.bin"
    assert story.git(f"{LFS}{fetch}; tail -1 new.bin") == "77777\n"

    for stored in story.project_folder.glob("mirror.git/lfs/*"):
        stored.unlink()
    story.agent.on("Count", shell("tail -1 new.bin"), answer("Counted."))
    story.ann.comment(pull, "Count the lines.")
    story.hears(pull, "Counted.")

    assert output(story).split() == ["77777"]
    assert elsewhere.requests == []


def test_a_secret_in_an_lfs_object_does_not_leave_the_host(story):
    halves = f"'{MODEL_KEY[:9]}''{MODEL_KEY[9:]}'"
    story.agent.does(commit(f"git lfs track '*.bin'; echo {halves} >key.bin"), PULL_REQUEST)

    card = story.start().card()

    story.hears(card, "ANTHROPIC")
    assert story.branches() == ["main"]
    stored = story.ann.person.browse("GET", f"/{story.ann.repo}/settings/lfs").text
    assert "There are no LFS files stored" in stored or "No LFS files stored" in stored
