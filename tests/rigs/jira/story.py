"""The board's half of a story on Jira, whatever the forge is."""

import re

from tests.rigs.jira.server import Jira


class JiraStory:
    """`story` has the worker, its `settings`, `until` and `enter_context`. Search lags a little."""

    def __init__(self, story, repo_url, kind="cloud"):
        self._story = story
        self.site = story.enter_context(Jira(kind))
        self.site.lag = 0.5
        self.ann, self.bob = self.site.ann, self.site.bob
        story.callback(story.worker.stop)
        story.settings["board"]["url"] = self.site.board_url
        story.settings.setdefault("repo", {})["url"] = repo_url
        story.worker.env |= self.site.env

    def card(self, title="Add a thing", body="", column="Ai"):
        return self.ann.add_card(title, body, column)

    def reaches(self, card, column):
        self._story.until(lambda: self.ann.column_of(card) == column)

    def said(self, card):
        return self.ann.comments(card, "crew")

    def hears(self, card, needle):
        """The bot's comment that holds `needle`, once it is there."""
        return self._story.until(lambda: next((t for t in self.said(card) if needle in t), None))

    def pull_of(self, card):
        self.reaches(card, "Testing")
        return int(re.search(r"pull request #(\d+)", self.hears(card, "Please review"))[1])
