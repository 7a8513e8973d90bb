"""A whole project in memory, and what can happen to it. The referee is told what people do."""

from datetime import timedelta

from policies import blockers as b
from policies.cards import Column
from policies.pulls import Fork, Label, PullState
from policies.threads import Form, Thread
from tests.rigs.model.referee import OBEYED, Referee
from tests.rigs.model.services import BOT, COLLEAGUE, MAINTAINER, STRANGER, Services
from tests.rigs.model.worker import Worker

ROUNDS = 150


class Project:
    def __init__(self, cards=1, chained=False, **settings):
        self.world = Services(cards, chained)
        self.git, self.referee = self.world.git, Referee(self.world)
        self.worker = Worker(self.world, self.referee, **settings)

    @property
    def pulls(self):
        """Not the queue's own."""
        return [pull for pull in self.world.pulls.values() if "batch" not in pull.branch]

    @property
    def open_pulls(self):
        return [pull for pull in self.pulls if pull.state is PullState.OPEN]

    @property
    def threads(self):
        cards = [Thread("card", key) for key in self.world.cards]
        return [*(Thread("pull", pull.id) for pull in self.open_pulls), *cards]

    # What people do

    def move(self, key, column=Column.AI, by=MAINTAINER):
        self.world.move(key, column, by)
        if column is Column.AI and by == MAINTAINER:
            self.referee.asked.add(f"card-{key}")

    def close_or_reopen_card(self, key):
        card = self.world.cards[key]
        self.world.edit_card(key, open=not card.open, reopenings=card.reopenings + (not card.open))

    def say(self, thread, text, who=MAINTAINER, form=Form.COMMENT):
        referee, said = self.referee, self.world.say(thread, who, text, form)
        if who == MAINTAINER and text in ("agree", "approve"):
            referee.agreed |= referee.shown[thread]
        if who in OBEYED and said.mentions_bot:
            referee.asked |= {f"mention-{thread}", str(thread)} - {f"card-{thread.id}"}
        key = referee.card_of.get(thread.id, thread.id)
        under_way = any(
            referee.card_of.get(p.id) == key and self.git.beyond(p.head) for p in self.open_pulls
        )
        if who in OBEYED and (text == "@crew why?" or (text == "Rename it." and under_way)):
            referee.unheard[said.key] = said

    def review(self, id, approves=True, who=MAINTAINER):
        referee, owner = self.referee, self.worker.owner(id)
        cut = owner.state.cut if owner else None
        self.world.review(id, who, approves, cut=cut)
        if who == MAINTAINER:
            seen = self.git.beyond(self.world.pulls[id].head) - self.git.trees[cut or "root"]
            referee.approved[id] = seen if approves else ()
        if approves:
            referee.objections.discard((id, who))
        elif who in OBEYED:
            referee.objections.add((id, who))
            self.say(Thread("pull", id), "Rename it.", who, Form.CHANGES_REQUESTED)

    def dismiss_reviews(self, id):
        reviews = (each.but(dismissed_by=MAINTAINER) for each in self.world.pulls[id].reviews)
        self.world.edit_pull(id, reviews=tuple(reviews))
        self.referee.approved.pop(id, None)
        self.referee.objections -= {(id, who) for who in OBEYED}

    def push(self, id, red=False, mends=False):
        pull, change = self.world.pulls[id], self.git.change(COLLEAGUE)
        if red:
            self.git.faults[frozenset({change})] = set()
        elif mends:
            self.git.mend(pull.head, change)
        self.world.push(pull.branch, self.git.commit(pull.head, adding=[change]), COLLEAGUE)

    def merge_by_hand(self, id):
        head = self.world.pulls[id].head
        if not self.git.conflict(head, self.git.tip):
            self.git.tip = self.git.commit(self.git.tip, head)
            self.world.mark_merged(id)

    def push_to_base(self, effect="harmless", id=None):
        """It may conflict with a pull request, break it, or break the base itself."""
        git, change = self.git, self.git.change(MAINTAINER)
        own = sorted(git.beyond(self.world.pulls[id].head))[-1:] if id else []
        if effect == "conflicts":
            git.clashes.append({change, *own})
        elif effect == "breaks":
            git.faults[frozenset({change, *own})] = set()
        elif effect == "mends":
            git.mend(git.tip, change)
        git.tip = git.commit(git.tip, adding=[change])

    def contribute(self, locked=False):
        git, branch = self.git, self.git.change("feature")
        git.branches[branch] = git.commit("root", adding=[git.change(STRANGER)])
        return self.world.open_pull(branch, STRANGER, Fork("url", writable=not locked))

    def label(self, id, label=Label.NEEDS_REVIEW, by=MAINTAINER, removed=False):
        self.world.label(id, label, by, removed)
        if by in OBEYED:
            self.referee.asked.add(f"pull-{id}")

    # Longer stretches

    def proceed(self, ending="good"):
        """The next thing that happens with nobody around. Tells whether there was one."""
        worker = self.worker
        worker.settle()
        if worker.sessions:
            for id in list(worker.sessions):
                worker.end(id, ending)
        elif pending := self.git.pending:
            self.referee.news()
            for commit in pending:
                self.git.answer(commit)
        elif worker.wake:
            self.referee.news()
            self.world.now = worker.wake
        else:
            return False
        return True

    def leave_alone(self, ending="good"):
        """With sessions that all end alike, until nothing is left to do."""
        self.worker.refused, self.worker.holds = (), [h for h in self.worker.holds if h.until]
        if self.git.broken_by(self.git.tip):
            self.push_to_base("mends")
        if all(self.proceed(ending) for _ in range(ROUNDS)):
            self.referee.breach(5, f"Sessions that end as {ending!r} never stop.")
        else:
            self.referee.at_rest(self.worker)

    def approve_all(self):
        for pull in self.open_pulls:
            if self.referee.approved.get(pull.id) != self.git.beyond(pull.head):
                self.review(pull.id)

    def finish(self):
        """People do what they are asked to, until every card is done."""
        for _ in range(12):
            self.leave_alone()
            self.referee.news()
            self.world.now += timedelta(minutes=1)
            if self.referee.breaches or not any([self._help_cards(), self._help_others()]):
                break
        if not self.referee.breaches:
            self.referee.finished(self.worker)

    def _help_cards(self):
        helped = False
        for key, card in self.world.cards.items():
            job = self.worker.owners.get(f"card-{key}")
            done = card.column is Column.DONE and card.moved_by == BOT
            if done and not (job and job.state.branch):
                if card.open:
                    self.close_or_reopen_card(key)
                    helped = True
                continue
            helped = True
            if not card.open:
                self.close_or_reopen_card(key)
            elif job and job.state.question and job.state.question.withheld:
                self.say(Thread("card", key), "agree")
            in_review = job and job.state.pull in (pull.id for pull in self.open_pulls)
            if not (card.column is Column.TESTING and in_review):
                self.move(key)
        return helped

    def _help_others(self):
        for job in list(self.worker.owners.values()):
            if job.name.startswith("mention-") and (question := job.state.question):
                where = job.state.home if question.withheld else job.state.threads[-1]
                self.say(where, "agree" if question.withheld else "Go on.")
        for pull in self.open_pulls:
            for why in self.referee.why(self.worker, Thread("pull", pull.id)):
                match why:
                    case b.NeedsApproval() | b.ChangedSinceApproval():
                        self.review(pull.id)
                    case b.ChangesRequested(who):
                        self.review(pull.id, who=who)
                    case b.OnHold():  # Two that share commits fail alike, as in an incident.
                        self.push(pull.id, mends=True)
                    case b.Draft():
                        self.world.edit_pull(pull.id, draft=False)
                    case b.NothingToMerge():
                        self.world.mark_merged(pull.id)
                    case b.CancelledCheck():
                        self.git.test(pull.head)
        return bool(self.world.touched or self.git.pending)
