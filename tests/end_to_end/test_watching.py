"""`cardcrew run --watch-only`."""

from ops.demo.worker import RUN
from tests.rigs.queueing import allow_batches, open_pulls


def test_watching_says_what_it_would_do_and_writes_nothing(story):
    allow_batches(story)
    proxy = story.use_proxy()
    story.start().worker.stop()
    pulls = open_pulls(story, ["echo x >a", "echo x >b"])
    for pull in pulls:
        story.report(pull)
    story.ann.commit("main", {"newer": "work\n"})
    card = story.card()

    def state():
        files = (path for path in story.worker.state.rglob("*") if path.is_file())
        return {p: p.read_bytes() for p in files if not p.name.endswith(("-shm", "-wal"))}

    before = state()
    proxy.calls.clear()
    del story.worker.env["ANTHROPIC_API_KEY"]
    process = story.worker.launch((*RUN, "--watch-only"))

    story.logs(f"Would move card {card} to In Progress")
    story.logs(f"Would start a session for card-{card}: Build")
    story.logs(f"Would test #{pulls[0]}, #{pulls[1]} in one CI run")
    story.logs('Would open the pull request "Batch 1: 2 pull requests"')
    story.ann.comment(story.card("Other", column=None), "@crew are you there?")
    story.logs("Would react to")
    process.terminate()

    assert process.wait(30) == 0
    said = [line for line in story.worker.log.splitlines() if line.startswith("Would")]
    assert len(said) == len(set(said))
    written = {call.path.rpartition("/")[2] for call in proxy.calls if call.method != "GET"}
    assert written == {"login", "git-upload-pack"}
    assert state() == before
    assert not story.model.requests
