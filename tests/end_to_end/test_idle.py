"""What an idle worker asks of Gitea. The benchmark has the times."""


def test_idle_poll_is_one_request_and_waiting_for_ci_adds_one(story):
    proxy = story.use_proxy()
    _, pull = story.start().open_pull()

    def settles_on(*ends):
        def last_polls():
            paths = [call.path for call in proxy.calls[-8 * len(ends) :]]
            return all(sum(path.endswith(end) for path in paths) == 8 for end in ends)

        story.until(last_polls)

    settles_on("/issues", "/status")
    story.report(pull)
    settles_on("/issues")
    assert len(story.prompts()) == 1
