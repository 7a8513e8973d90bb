"""A board and a forge in memory: what people can do there, and what the worker can read."""

from collections import defaultdict
from datetime import timedelta

from policies.cards import Column, Dependency, Place
from policies.pulls import (
    CheckState,
    Labelling,
    PullFacts,
    PullRequest,
    PullState,
    Pushed,
    Review,
    Verdict,
)
from policies.threads import Form, Message, Thread
from policies.trust import Access, Trust
from tests.rigs.model.repository import Repository
from tests.rigs.values import NOW, card, check

BOT, MAINTAINER, COLLEAGUE, STRANGER, ROBOT = "crew", "ann", "rita", "mallory", "robot"
TRUST = Trust(
    BOT,
    Access(
        private=False, owners=frozenset({MAINTAINER}), collaborators=frozenset({COLLEAGUE, ROBOT})
    ),
    bots=frozenset({ROBOT}),
)
_GREEN = (check("test (push)", job="test"),)
_RED = (check("test (push)", CheckState.FAILED, job="test"),)


class Services:
    def __init__(self, cards, chained=False):
        """If `chained`, each card depends on the one before it."""
        self.git, self.now = Repository(), NOW
        keys = [str(n + 1) for n in range(cards)]
        self.cards = {key: card(key, Column.OTHER) for key in keys}
        self.below = dict(zip(keys[1:], keys, strict=False)) if chained else {}
        self.pulls = {}
        self.pushed_at = {}
        self.messages = defaultdict(list)
        self.touched = set()
        """The threads that the feed names next."""

    def card(self, key):
        if (below := self.below.get(key)) is None:
            return self.cards[key]
        return self.cards[key].but(dependencies=(Dependency(below, self.cards[below].open),))

    def facts(self, id, cut=None, attested=None):
        git, pull = self.git, self.pulls[id]
        facts = PullFacts(pull, self.pushed_at[id], git.tip)
        if pull.state is not PullState.OPEN:
            return facts
        own = git.beyond(pull.head)

        def difference(review):
            hidden = git.trees[review.cut] if review.cut and review.cut != cut else set()
            return None if git.beyond(review.commit) - hidden == own else "+"

        return facts.but(
            behind=not git.contains(pull.head, git.tip),
            empty=git.contains(git.tip, pull.head),
            conflicts=("file",) if git.conflict(pull.head, git.tip) else (),
            verdicts=tuple(Verdict(review, difference(review)) for review in pull.reviews),
            checks=git.checks(pull.head),
            breakages=git.breakages(pull.head),
            updates=frozenset([attested] if attested and git.beyond(attested) == own else []),
        )

    @property
    def open_pulls(self):
        return [pull for pull in self.pulls.values() if pull.state is PullState.OPEN]

    def move(self, key, column, by):
        self.edit_card(key, place=Place(column), move=self._id(), moved_by=by)

    def edit_card(self, key, **changes):
        self.cards[key] = self.cards[key].but(**changes)
        self.touched.add(Thread("card", key))

    def edit_pull(self, id, **changes):
        self.pulls[id] = self.pulls[id].but(**changes)
        self.touched.add(Thread("pull", id))

    def say(self, thread, who, text, form=Form.COMMENT):
        id = self._id()
        said = Message(id, thread, form, who, text, self.now, mentions_bot=f"@{BOT}" in text)
        self.messages[thread].append(said)
        self.touched.add(thread)
        return said

    def review(self, id, who, approves, commit=None, **more):
        commit = commit or self.pulls[id].head
        review = Review(self._id(), who, approves, commit, "main", self.now).but(**more)
        self.edit_pull(id, reviews=(*self.pulls[id].reviews, review))

    def label(self, id, label, by, removed=False):
        pull = self.pulls[id]
        event = Labelling(self._id(), label, by, self.now, pull.head, removed)
        labels = frozenset(() if removed else {label})
        self.edit_pull(id, labels=labels, labellings=(*pull.labellings, event))

    def open_pull(self, branch, by, fork=None):
        id, head = self._id(), self.git.branches[branch]
        authors = frozenset({by})
        self.pulls[id] = PullRequest(id, "", branch, head, "main", authors=authors, fork=fork)
        self.pushed_at[id] = self.now
        self.git.test(head)
        return id

    def push(self, branch, commit, by):
        self.git.branches[branch] = commit
        for pull in (each for each in self.open_pulls if each.branch == branch):
            pushed = Pushed(self._id(), by, pull.head, commit, self.now)
            authors = pull.authors | ({by} - {BOT})
            self.edit_pull(pull.id, head=commit, pushes=(*pull.pushes, pushed), authors=authors)
            self.pushed_at[pull.id] = self.now
            self.git.test(commit)

    def reopen(self, id):
        head = self.git.branches[self.pulls[id].branch]
        self.edit_pull(id, state=PullState.OPEN, head=head)
        self.git.test(head)

    def mark_merged(self, id):
        self.edit_pull(id, state=PullState.MERGED, activity=(self.now,))

    @property
    def base_checks(self):
        """The base's own CI answers at once, and is never wrong."""
        return _RED if self.git.broken_by(self.git.tip) else _GREEN

    def _id(self):
        self.now += timedelta(seconds=1)
        return str(next(self.git.numbers))
