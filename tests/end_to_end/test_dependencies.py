"""Cards that depend on other cards."""

import pytest

from tests.rigs.agent import PULL_REQUEST, commit


def dependent(story, on, title="Roof"):
    card = story.card(title, column="To Do")
    story.depend(card, on=on)
    story.ann.drag(card, "Ai")
    return card


def test_card_whose_dependency_has_not_started_is_passed_over_with_the_reason(story):
    foundation = story.card("Foundation", column="Backlog")
    roof = dependent(story, foundation)

    story.start().open_pull("Unrelated")

    assert f"depends on [#{foundation}]" in story.hears(roof, "passed over")
    assert story.ann.column_of(roof) == "Ai"
    story.ann.call("PATCH", f"/issues/{foundation}", state="closed")
    story.reaches(roof, "Testing")


def test_pull_request_waits_while_its_card_depends_on_an_open_card(story):
    card, pull = story.start().open_pull()
    other = story.card("Sign the contract", column="Backlog")
    story.depend(card, on=other)
    story.report(pull)
    story.ann.review(pull)

    story.waits(pull, f"depends on [#{other}]")

    story.ann.call("PATCH", f"/issues/{other}", state="closed")
    story.reaches(card, "Done")


@pytest.mark.parametrize("style", ["merge", "squash"])
def test_card_is_built_on_its_dependencys_branch_and_keeps_its_approval(story, style):
    story.agent.on("Foundation", commit("echo stone >house", "Lay it"), PULL_REQUEST)
    story.agent.on("Roof", commit("echo tiles >>house", "Cover it"), PULL_REQUEST)
    foundation, below = story.start(merge={"style": style}).open_pull("Foundation")
    roof = dependent(story, foundation)
    above = story.pull_of(roof)
    opened = story.ann.pull(above)
    assert opened["base"]["ref"] == "main"
    assert f"/compare/{story.head(below)}...{story.branch(above)}" in opened["body"]
    story.report(above)
    story.ann.review(above)
    story.waits(above, f"built on #{below}", f"depends on [#{foundation}]")

    story.land(foundation, below)

    if style == "squash":
        story.waits(above, "No check has reported")
        assert story.git(f"git log --format=%s main..origin/{story.branch(above)}") == "Cover it\n"
        story.report(above)
    story.reaches(roof, "Done")
    assert story.ann.read("house") == "stone\ntiles\n"


def test_setting_makes_a_dependent_card_wait_instead(story):
    first = story.start(repo={"build_on_dependencies": False}).open_pull("Foundation")
    roof = dependent(story, first[0])
    story.hears(roof, "passed over")

    story.land(*first)

    assert "Built on" not in story.ann.pull(story.pull_of(roof))["body"]


def test_dependency_closed_unmerged_is_a_question_and_its_commits_need_approval(story):
    foundation, below = story.start().open_pull("Foundation")
    roof = dependent(story, foundation)
    above = story.pull_of(roof)
    story.report(above)
    story.ann.review(above)
    story.waits(above, "built on", "depends on")

    story.ann.call("PATCH", f"/pulls/{below}", state="closed")
    story.ann.call("PATCH", f"/issues/{foundation}", state="closed")

    story.reaches(roof, "Questions")
    assert f"depends on #{foundation}" in story.said(roof)[-1]
    story.ann.drag(roof, "Testing")
    story.waits(above, "changed since ann approved")


def test_cycles_and_unreadable_dependencies_are_reported(story):
    a, b, c, blind = (story.card(title, column="To Do") for title in "ABCD")
    for card, on in ((a, b), (b, c), (c, a)):
        story.depend(card, on=on)
    owner, name = story.ann.person.create_repo(f"hidden-{story.ann.repo[4:]}").split("/")
    story.ann.person.call("POST", f"/repos/{owner}/{name}/issues", title="Secret")
    story.ann.call("POST", f"/issues/{blind}/dependencies", owner=owner, repo=name, index=1)
    story.start()

    for card in (a, blind):
        story.ann.drag(card, "Ai")

    story.hears(a, f"#{a} → #{b} → #{c} → #{a}")
    story.hears(blind, "may not read")
    assert not story.model.requests
