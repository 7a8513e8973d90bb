"""What a card's container can do to the others, and what happens when its machine dies."""

import os
import ssl
from contextlib import suppress

import pytest

from ops.demo.model import shell
from tests.rigs.agent import COMMIT, PULL_REQUEST, commit
from tests.rigs.cluster import IMAGE, MEMBERS, WORKER, Cluster
from tests.rigs.story import MODEL_KEY, Story, Town

BOMB = "b() { (($1 > 8)) || { b $(($1 + 1)) & b $(($1 + 1)) & }; sleep 60; }; b 0"
# The kernel picks the process with the highest score, so point it at the agent itself.
HOG = "echo 1000 >/proc/$PPID/oom_score_adj; head -c 1G /dev/zero | tail"
LOOK_AROUND = """
{ env; cat /proc/[0-9]*/environ /opt/cardcrew/*.pem; ls /workspace; cat /proc/net/dev; } \
  2>/dev/null | tr -d '\\0' >/tmp/seen; mv /tmp/seen seen
"""


@pytest.mark.usefixtures("full_container")
def test_fork_bomb_and_memory_hog_end_their_own_cards_alone(story):
    calm = story.agent.pause(COMMIT)
    story.agent.does(shell(f"case $(git branch --show-current) in *bomb) {BOMB};; *) {HOG};; esac"))
    story.agent.on("Calm", calm, PULL_REQUEST)
    story.start(agent={"parallel": 3}, container={"memory": "400m", "processes": 128})
    card = story.card("Calm")
    calm.reached()

    bomb, hog = story.card("Bomb"), story.card("Hog")
    story.reaches(bomb, "Questions")
    story.reaches(hog, "Questions")
    calm.release()

    assert "more processes than its container allows" in story.said(bomb)[0]
    assert "running out of memory" in story.said(hog)[0]
    story.pull_of(card)
    assert calm.arrivals == 1


@pytest.fixture
def cluster():
    if not (rootfs := os.environ.get("CARDCREW_TEST_ROOTFS")):
        pytest.skip("no image for a cluster: set CARDCREW_TEST_ROOTFS, as .ci/run does")
    with Cluster(rootfs) as cluster:
        yield cluster


@pytest.fixture
def far_story(request, cluster, tmp_path, tool_path):
    """In the cluster's network, where the usual Gitea cannot be reached."""
    with Town(tmp_path, tool_path) as town, Story(town, tmp_path) as story:
        request.node.stories = [story]
        story.settings["container"] = {"backend": "lxd", "image": IMAGE}
        story.worker.env |= {
            "LXD_URL": cluster.url("m1"),
            "LXD_TRUST_TOKEN": cluster.token(),
            "LXD_GATEWAY": f"{WORKER}:7443",
        }
        yield story


def test_cluster_spreads_the_cards_and_resumes_one_whose_member_dies(cluster, far_story):
    story, held = far_story, far_story.agent.pause(commit(LOOK_AROUND))
    story.agent.does(held, PULL_REQUEST)
    story.start(agent={"parallel": 3})
    cards = []
    for number in (1, 2, 3):
        cards.append(story.card())
        held.reached(number)
    before = cluster.places()
    assert sorted(before.values()) == list(MEMBERS)
    assert set(cluster.lxc(f"config device list {min(before)}").split()) == {"gateway", "root"}
    assert reply_without_a_key() == b""

    cluster.cut_off("m1")  # Which is also the one that the worker was told of.
    story.until(lambda: held.arrivals > 3, seconds=240)
    held.release()

    for card in cards:
        pull = story.pull_of(card)
        seen = story.ann.read("seen", story.head(pull))
        assert "lo:" in seen
        assert not any(word in seen for word in ("eth0", "PRIVATE KEY", MODEL_KEY))
        assert len(story.said(card)) == 1
    story.until(lambda: list(cluster.places("m2").values()) == ["m1"])

    cluster.bring_back("m1")
    story.until(lambda: "OFFLINE" not in cluster.lxc("cluster list", "m2"))
    story.worker.stop()
    del story.worker.env["LXD_TRUST_TOKEN"]
    story.start()
    assert cluster.places() == {}


def reply_without_a_key():
    tls = ssl.create_default_context()
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    with tls.wrap_socket(ssl.create_connection((WORKER, 7443), 30)) as door:
        with suppress(ssl.SSLError, ConnectionError):
            door.sendall(b"GET / HTTP/1.1\r\nHost: x\r\n\r\n")
            return door.recv(100)
        return b""
