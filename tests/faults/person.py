"""Ann, who keeps a few plots going. A plot is a generator, and yields whatever it waits for.

She acts on what she reads as soon as it is there, whether or not the worker knows that it wrote it.
"""

import base64
import itertools
import random
import re
import time
from dataclasses import dataclass, field

from tests.faults.agent import reported
from tests.rigs.queueing import label

SITTING_SECONDS = 10
"""How long a pull request waits for another to be approved with it."""


@dataclass
class Errand:
    """One issue, and how it has to end."""

    plot: str
    number: int = 0
    column: str | None = None
    """None if it is not on the board."""
    pull: int | None = None
    orders: dict[int, str] = field(default_factory=dict)
    covers: set[str] = field(default_factory=set)
    """What the bot's comments have to cover."""
    mentions: list[int] = field(default_factory=list)
    inline_answers: int = 0


class Person:
    def __init__(self, stage, agent, seed, plots):
        self._story, self._repository, self._agent = stage.story, stage.repository, agent
        self._ann, self._chance, self._plots = stage.story.ann, random.Random(seed), plots
        self._deck, self._orders, self._to_approve = list(reversed(plots)), itertools.count(1), []
        self._comments, self._since = {}, {}
        self.errands, self.handed_over, self.approvals = [], [], []
        self.waiting = {}
        """By plot: the condition, and since when."""

    def begin(self):
        if not self._deck:
            self._deck = self._chance.sample(self._plots, len(self._plots))
        self._go_on(getattr(self, self._deck.pop())())

    def tick(self):
        for each in self._ann.call("GET", "/issues/comments", limit=50, **self._since) or ():
            self._comments[each["id"]] = each["body"]
            self._since = {"since": max(self._since.get("since", ""), each["created_at"])}
        waited = self._to_approve and time.monotonic() - self._to_approve[0][1] > SITTING_SECONDS
        if waited or len(self._to_approve) >= min(2, len(self.waiting)):
            while self._to_approve:
                self._approve_now(self._to_approve.pop()[0])
        for plot, (condition, _) in list(self.waiting.items()):
            if condition():
                self._go_on(plot)

    def _go_on(self, plot):
        self.waiting.pop(plot, None)
        if condition := next(plot, None):
            self.waiting[plot] = condition, time.monotonic()

    # The plots

    def plain(self):
        yield from self._land((yield from self._to_pull("plain", "show")))

    def question(self):
        errand = self._card("question", "ask")
        yield self._answered(errand)
        address = self._chance.choice(("", "@crew "))
        self._ann.comment(errand.number, address + self._order(errand, "change"))
        yield from self._land((yield from self._pull_of(errand)))

    def unanswered(self):
        errand = self._card("unanswered", "ask")
        yield self._answered(errand)
        yield self._ends_in(errand, "Questions")

    def answer(self):
        errand = self._card("answer", "explain")
        yield self._answered(errand)
        yield self._ends_in(errand, "Testing")

    def mention(self):
        errand = Errand("mention", self._ann.call("POST", "/issues", title="Talk")["number"])
        self.errands.append(errand)
        for _ in range(2):
            said = self._ann.comment(errand.number, f"@crew {self._order(errand, 'explain')}")
            errand.mentions.append(said["id"])
            yield self._answered(errand)

    def afterthought(self):
        errand = self._card("afterthought", "change")
        yield self._pause(8)
        self._ann.comment(errand.number, self._order(errand, "change"))
        yield from self._land((yield from self._pull_of(errand)))

    def changes(self):
        errand = yield from self._to_pull("changes", "change")
        inline = (f"file-{min(errand.orders)}", 1, f"@crew {self._order(errand, 'explain')}")
        self._ann.review(errand.pull, "REQUEST_CHANGES", self._order(errand, "change"), [inline])
        errand.inline_answers += 1
        yield self._answered(errand)
        yield from self._land(errand)

    def pulled_back(self):
        errand = yield from self._pull_back("pulled_back")
        yield self._pause(5)
        self._ann.comment(errand.number, self._order(errand, "change"))
        self._ann.drag(errand.number, "Ai")
        yield from self._land((yield from self._pull_of(errand)))

    def shelved(self):
        errand = yield from self._pull_back("shelved")
        errand.covers.clear()
        yield self._ends_in(errand, "To Do")

    def unapproved(self):
        yield self._ends_in((yield from self._to_pull("unapproved", "show")), "Testing")

    def red(self):
        errand = yield from self._to_repair("red", "break")
        yield self._ends_in(errand, "Questions")

    def repaired(self):
        yield from self._land((yield from self._to_repair("repaired", "slip")))

    def lapsed(self):
        """Only what came before the repair is approved."""
        yield self._ends_in((yield from self._to_repair("lapsed", "slip")), "Testing")

    def stacked(self):
        below = yield from self._to_pull("stacked", "show")
        above = self._card("stacked", "show", "To Do")
        self._story.depend(above.number, on=below.number)
        self._ann.drag(above.number, "Ai")
        yield from self._pull_of(above)
        yield from self._land(below)
        yield from self._land(above)

    def hand_over(self):
        """Two of bob's own pull requests at once, which makes a batch."""
        bob, pulls = self._story.bob, {}
        for name in (f"bob-{next(self._orders)}" for _ in range(2)):
            content = base64.b64encode(name.encode()).decode()
            made = bob.call(
                "POST", f"/contents/{name}", branch="old", new_branch=name, content=content
            )
            pulls[name] = bob.call("POST", "/pulls", head=name, base="main", title=name)["number"]
            self._story.report(made["commit"]["sha"])
            self._approve_now(pulls[name])
        for pull in pulls.values():
            label(self._story, pull, "status/merge-ready")
            self.handed_over.append(pull)
        yield lambda: self._repository.files("main").keys() >= pulls.keys()

    # Their parts

    def _order(self, errand, verb):
        n = next(self._orders)
        errand.orders[n] = verb
        errand.covers.add(str(n))
        return f"Please see to order-{n}-{verb}."

    def _card(self, plot, verb, column="Ai"):
        errand = Errand(plot)
        errand.number = self._ann.add_card(plot, self._order(errand, verb), column)
        self.errands.append(errand)
        return errand

    def _to_pull(self, plot, verb):
        return self._pull_of(self._card(plot, verb))

    def _pull_of(self, errand):
        yield self._answered(errand)
        opened = "".join(self._ann.comments(errand.number, "crew"))
        errand.pull = int(re.search(r"Please review \[pull request #(\d+)", opened)[1])
        return errand

    def _to_repair(self, plot, verb):
        errand = yield from self._to_pull(plot, verb)
        first = self._repository.git("rev-list", "--all", "--", f"file-{min(errand.orders)}")[-1]
        self._approve_now(errand.pull, first)
        errand.covers.add(f"repair-{min(errand.orders)}")
        yield self._answered(errand)
        return errand

    def _pull_back(self, plot):
        errand = self._card(plot, "hold")
        (order,) = errand.orders
        yield lambda: order in self._agent.holding
        self._ann.drag(errand.number, "To Do")
        yield self._pause(2)
        self._agent.released[order].set()
        return errand

    def _land(self, errand):
        self._to_approve.append((errand.pull, time.monotonic()))
        yield self._ends_in(errand, "Done")

    def _approve_now(self, pull, commit=None):
        commit = commit or self._story.head(pull)
        self.approvals.append((commit, int(time.time())))
        self._ann.call("POST", f"/pulls/{pull}/reviews", event="APPROVED", commit_id=commit)

    def _answered(self, errand):
        """An inline answer is not among the comments that she reads. The referee looks for it."""
        return lambda: any(errand.covers <= reported(text)[1] for text in self._comments.values())

    def _pause(self, longest):
        until = time.monotonic() + self._chance.uniform(0, longest)
        return lambda: time.monotonic() > until

    def _ends_in(self, errand, column):
        errand.column = column
        return lambda: self._story.town.column_of(self._ann.repo, errand.number) == column


PLOTS = (
    *("hand_over", "question", "changes", "pulled_back", "plain", "mention", "repaired", "stacked"),
    *("answer", "red", "afterthought", "unapproved", "shelved", "lapsed", "unanswered"),
)
