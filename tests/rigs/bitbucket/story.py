"""A story whose repository is on the stand-in for Bitbucket."""

from tests.rigs.bitbucket.server import Bitbucket


class OnBitbucket:
    """Moves a story's worker there. With `speed`, an hour's requests are due that much sooner."""

    def __init__(self, story, bot_right="admin", speed=120):
        self.story, self.until = story, story.until
        self.site = site = story.enter_context(Bitbucket(story.folder / "bitbucket", bot_right))
        story.callback(story.worker.stop)
        story.worker.env |= site.env
        story.settings["repo"] = {"url": site.repo.page}
        story.settings["poll"]["requests_per_hour"] = 900 * speed
        site.allowance *= speed
        self.pulls = site.repo.pulls

    def by_hand(self, branch, command=None):
        """A pull request of bob's, which ann may hand over with a command."""
        self.site.bob.commit(branch, {f"{branch}.txt": branch})
        pull = self.site.bob.open_pull(branch)
        if command:
            self.site.ann.comment(pull, f"{self.site.bot.who.mention} {command}")
        return pull

    def make_ready(self, pull):
        self.site.ci.report(self.pulls[pull].head)
        self.site.ann.review(pull)

    def files(self):
        return set(self.site.repo.git("ls-tree", "--name-only", "main").split())

    def comments(self, pull):
        return [c for c in self.pulls[pull].comments if c["user"] == self.site.bot.who.json]

    def status(self, pull):
        raws = (comment["content"]["raw"] for comment in self.comments(pull))
        return "".join(raw for raw in raws if "cardcrew:status" in raw)

    def says(self, pull, *needles):
        """The bot's comment that holds all of these, once there is one."""

        def found():
            own = self.comments(pull)
            return next((c for c in own if all(n in c["content"]["raw"] for n in needles)), None)

        try:
            return self.until(found)
        except TimeoutError:
            said = "\n".join(each["content"]["raw"] for each in self.comments(pull))
            raise AssertionError(f"Expected {needles}, but it says:\n{said}") from None

    def merges(self, *pulls):
        """CI passes whatever the worker pushes, until all of these are merged."""

        def merged():
            for tip in set(self.site.repo.branches().values()) - self.site.repo.statuses.keys():
                self.site.ci.report(tip)
            return all(self.pulls[pull].state == "MERGED" for pull in pulls)

        self.until(merged)
