"""Writes that go wrong in ways that a plain second try would hide, or make worse."""

from tests.rigs.agent import answer
from tests.rigs.proxy import reply


def test_refused_comment_and_time_entry_raise_an_alert_and_the_card_goes_on(story):
    card = story.card()
    refused = (f"/issues/{card}/comments", f"/issues/{card}/times")

    def meddle(call):
        if call.method == "POST" and call.path.endswith(refused):
            return reply(422, {"message": "Not on this card"})
        return None

    story.use_proxy().meddle = meddle
    story.start(time={"factor": 1}).reaches(card, "Testing")

    (alert,) = story.until(story.alerts)
    assert all(words in alert for words in (f"card-{card}", "a comment", "Not on this card"))

    story.land(card, story.ann.pulls()[0]["number"])

    story.until(lambda: any("minutes of time" in alert for alert in story.alerts()))
    assert any("a comment" in alert and "Resolved" not in alert for alert in story.alerts())


def test_comment_that_takes_effect_after_its_request_has_failed_is_not_sent_again(story):
    story.agent.does(answer("It is blue."))
    card, held = story.card(), []

    def meddle(call):
        if not call.path.endswith(f"/issues/{card}/comments"):
            return None
        if call.method == "POST" and not held:
            held.append(call)
            return reply(504)
        answered = call.forward()
        if len(held) == 1 and "cannot write" in story.worker.log:
            held.append(held[0].forward())  # Just too late for the first look-up.
        return answered

    story.use_proxy().meddle = meddle
    story.start().reaches(card, "Testing")

    assert len(story.said(card)) == 1


def test_pull_request_that_opens_after_its_request_has_failed_is_not_asked_for_again(story):
    """Gitea's own check for a duplicate misses one that is still being made."""
    proxy, held = story.use_proxy(), []

    def meddle(call):
        if not call.path.endswith("/pulls"):
            return None
        if call.method == "POST" and not held:
            held.append(call)
            return reply(504)
        answered = call.forward()
        if len(held) == 1 and "poster=" in call.target:
            held.append(held[0].forward())  # Just too late for the first look-up.
        return answered

    proxy.meddle = meddle
    story.start().open_pull()

    assert sum(call.method == "POST" and call.path.endswith("/pulls") for call in proxy.calls) == 1
