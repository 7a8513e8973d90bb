"""The state of a job that owns a branch: a card's, a mention's, or an adoption's."""

from datetime import datetime

from policies.blockers import Blocker, Ejected, OnHold
from policies.cards import Column, Position
from policies.holds import Hold, Scope
from policies.incidents import HOST_EXCUSES, OF_THE_HOST, excuses
from policies.jobs.decision import Decision
from policies.notices import ClosedUnmerged, Notice, Stack
from policies.pulls import PullFacts, PullState
from policies.result import Result
from policies.retry import Retry
from policies.review.adoption import Adoption
from policies.review.results import Lane
from policies.review.scorecard import Scorecard
from policies.sessions import Ending, Failed, Kept, Task
from policies.threads import Anchor, Form, Message, Thread
from policies.trust import Trust
from policies.value import Value
from policies.writes import Comment, Discard, Receipt, Write


class Resting(Value):
    pass


class Queued(Value):
    """There is work to do once a slot is free."""

    task: Task


class Claiming(Value):
    """The card is on its way to In Progress."""

    task: Task


class Working(Value):
    task: Task
    setback: Failed | None = None
    """The failure that this session is the one retry of."""
    ending: Ending | None = None
    withdrawn: bool = False
    """A person took the card: the session is to stop, and its work to be kept."""
    excused: bool = False
    """The session before this one failed while the disk was low."""


class Publishing(Value):
    task: Task
    result: Result
    setback: Failed | None = None
    pushed: Kept | None = None
    opened: bool = False
    snag: Receipt | None = None
    scorecard: Scorecard | None = None


class LaneRun(Value):
    lane: Lane
    number: int
    retried: bool = False
    ending: Ending | None = None


class Reviewing(Value):
    commit: str
    lanes: tuple[LaneRun, ...]
    since: str | None = None
    then: Publishing | None = None
    """What goes ahead if the job's own work passes."""
    about: str = ""
    """The pull request that gets the findings as advice."""


class Preparing(Value):
    """Between two sessions of an adoption, which keeps its slot meanwhile."""

    snag: Receipt | None = None


class Leaving(Value):
    """The outcome is posted. A card now goes to its column."""

    to: Column


Phase = Resting | Queued | Claiming | Working | Publishing | Reviewing | Preparing | Leaving


class Question(Value):
    """What the job waits to hear from a person."""

    recommendation: str = ""
    asked_at: datetime | None = None
    known: frozenset[str] = frozenset()
    """Messages that were owed already, and so are no reply."""
    withheld: Publishing | None = None
    """What goes ahead once a maintainer agrees to the guarded diff with this `digest`."""
    digest: str = ""
    about_pull: PullState | None = None
    """Set if a push or a reopening answers it too: the pull request's state when asked."""
    notice: Notice | None = None


class Attempts(Value):
    """Repairs since a person last replied or pushed."""

    conflicts: int = 0
    fixes: int = 0
    fixed_head: str = ""


class Reruns(Value):
    head: str = ""
    checks: frozenset[str] = frozenset()
    excused: int = 0
    """How often this head was found red during an incident."""
    next: datetime | None = None
    outlasted: int = 0
    """How many incidents it has been run again after."""


class Work(Value):
    home: Thread
    """The card, or the thread with the mention."""
    name: str
    phase: Phase = Resting()
    claim: Position | None = None
    """Where the card stood when the current round began."""
    sessions: int = 0
    started: datetime | None = None

    description: Message | None = None
    handed_over: str = ""
    owed: tuple[Message, ...] = ()
    """Messages that no session has finished with."""
    answering: tuple[Message, ...] = ()
    """Messages that the next report answers."""
    summons: frozenset[str] = frozenset()
    """Which of those mention the bot and are this job's to answer."""
    heard_at: datetime | None = None
    question: Question | None = None
    interrupted: Question | None = None
    """The question that was open when this round began."""
    assumptions: tuple[str, ...] = ()

    branch: str = ""
    stack: Stack | None = None
    kept: Kept | None = None
    agreed: str = ""
    screenshots: tuple[str, ...] = ()
    reported: tuple[str, str] = ("", "")
    """The commit that it last pushed, and what the agent said of it."""
    on_forge: bool = False
    pull: str | None = None
    pull_url: str = ""

    attempts: Attempts = Attempts()
    reruns: Reruns = Reruns()
    last_push: str = ""
    mended: tuple[tuple[str, str], ...] = ()
    """Heads before and after a conflict repair that approvals may carry across."""
    asked_about: frozenset[Thread] = frozenset()
    """Closed pull requests and abandoned dependencies that were made a question."""
    refusal: Retry | None = None
    explained: bool = False
    """The card carries a comment on why it is passed over."""
    adoption: Adoption | None = None
    labellings: frozenset[str] = frozenset()
    """People's changes of its status label that were acted on."""
    passes: int = 0
    reviewed: str = ""
    """The kept commit that needs no further review."""
    model: str = ""
    """That wrote the change."""

    @property
    def session(self) -> str:
        return f"{self.name}.{self.sessions}"

    def workspace(self, lane: Lane) -> str:
        return f"{self.name}-{lane}"

    def lane_session(self, run: LaneRun) -> str:
        return f"{self.workspace(run.lane)}.{run.number}"

    @property
    def discard(self) -> Discard:
        return Discard(self.name, tuple(map(self.workspace, Lane)))

    @property
    def cut(self) -> str | None:
        """Where the branch's own commits begin, while it is built on another."""
        return self.stack.commit if self.stack else None

    @property
    def pull_thread(self) -> Thread | None:
        return Thread("pull", self.pull) if self.pull else None

    @property
    def threads(self) -> tuple[Thread, ...]:
        return tuple(dict.fromkeys((self.home, self.pull_thread or self.home)))

    @property
    def requests(self) -> tuple[Message, ...]:
        """The owed messages that call for a session. The others only join the next one."""
        passive = (Form.DESCRIPTION, Form.APPROVAL)
        known = self.question.known if self.question else frozenset()
        calling = (m for m in self.owed if m.form not in passive or m.id in self.summons)
        return tuple(m for m in calling if m.key not in known)

    @property
    def is_candidate(self) -> bool:
        """Whether its pull request is the queue's business."""
        return bool(self.pull and self.branch)

    @property
    def engaged(self) -> bool:
        """Whether there is anything to reply to."""
        return bool(self.branch or self.question)

    def places(self) -> dict[tuple[Thread, Anchor | None], list[Message]]:
        """Where answers are due. A mention in an inline comment is answered at its line."""
        places: dict[tuple[Thread, Anchor | None], list[Message]] = {}
        for message in self.answering:
            anchor = message.anchor if message.id in self.summons else None
            places.setdefault((message.thread, anchor), []).append(message)
        return places

    def excuses(self, facts: "Situation") -> tuple[Hold, ...]:
        """The host stops being one for a head that may well cause its trouble."""
        same = facts.pull is not None and facts.pull.pull.head == self.reruns.head
        spent = same and self.reruns.outlasted >= HOST_EXCUSES
        return tuple(h for h in facts.excuses if not (spent and h.reason in OF_THE_HOST))

    def then(self, phase: Phase, *writes: Write) -> Decision["Work"]:
        return Decision(self.but(phase=phase), writes)

    def wait(self, *blockers: Blocker, until: datetime | None = None) -> Decision["Work"]:
        return Decision(self.but(phase=Resting()), blockers={self.home: blockers}, wake=until)

    def unanswered(self) -> "Work":
        """With all that the next report would have answered owed again."""
        owed = {message.id: message for message in self.answering + self.owed}
        return self.but(owed=tuple(owed.values()), answering=())

    def awaiting_news(self) -> Question:
        """A question that nothing said so far can answer."""
        return Question(known=frozenset(message.key for message in self.answering + self.owed))

    def ask(self, notice: Notice, question: Question | None = None) -> Decision["Work"]:
        """Ask at home, and also wherever a mention waits for an answer."""
        called = {
            (message.thread, message.anchor): None
            for message in self.answering + self.owed
            if message.id in self.summons
        }
        if not any(thread == self.home for thread, _ in called):
            called[self.home, None] = None
        question = (question or Question()).but(notice=notice)
        if self.pull and not (question.about_pull or question.withheld):
            question = question.but(about_pull=PullState.OPEN)
        comments = (Comment(thread, notice, anchor) for thread, anchor in called)
        return self.but(question=question).then(Leaving(Column.QUESTIONS), *comments)

    def ask_about_closed_pull(self, facts: "Situation") -> Decision["Work"] | None:
        """Once, if a person closed it without merging."""
        thread = self.pull_thread
        if thread is None or facts.pull_state is PullState.OPEN or thread in self.asked_about:
            return None
        advice = "Open a new pull request."
        question = self.awaiting_news().but(recommendation=advice, about_pull=PullState.CLOSED)
        asking = self.unanswered().but(asked_about=self.asked_about | {thread})
        return asking.ask(ClosedUnmerged(thread.id, on_card=self.claim is not None), question)


class Situation(Value):
    """The facts that every branch owner needs."""

    trust: Trust
    branch_template: str
    pull: PullFacts | None = None
    turn: bool = False
    """A slot is free for this job."""
    holds: tuple[Hold, ...] = ()
    """Those in force."""
    repairs_keep_approval: bool = False
    ejection: Ejected | None = None
    landed: bool = False
    """The queue has landed the pull request, whether or not the forge shows that yet."""
    lanes: tuple[Lane, ...] = tuple(Lane)
    reviews_own: bool = False
    attachments: bool = True

    @property
    def pull_state(self) -> PullState | None:
        return self.pull.pull.state if self.pull else None

    def paused(self, *scopes: Scope) -> tuple[Blocker, ...]:
        scopes += (Scope.EVERYTHING,)
        return tuple(OnHold(hold) for hold in self.holds if hold.scope in scopes)

    @property
    def excuses(self) -> tuple[Hold, ...]:
        """The incidents that explain the pull request's red checks."""
        return tuple(hold for hold in self.holds if self.pull and excuses(hold, self.pull))
