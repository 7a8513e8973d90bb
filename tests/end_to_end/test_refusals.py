"""No job asks again for a comment or a time entry, so a refusal of one has to reach a person."""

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
