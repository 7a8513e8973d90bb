"""Who asked the worker to take on a pull request, and for which commit."""

from collections.abc import Iterable
from datetime import timedelta

from policies.events import Event, HandedOver, Said
from policies.jobs.work import Attempts, Resting, Work
from policies.mentions import Command, command
from policies.pulls import Label, Labelling, PullFacts, PullRequest
from policies.review.adoption import Adoption, Stage
from policies.trust import Trust

SWAP = timedelta(seconds=2)
_COMMANDS = {Command.MERGE: Label.MERGE_READY, Command.ADOPT: Label.NEEDS_REVIEW}


def label_request(work: Work, pull: PullRequest, trust: Trust) -> tuple[Work, Labelling | None]:
    """A person's last word through the labels, if it is new. A swap is no withdrawal."""
    own = [
        each for each in pull.labellings if trust.is_person(each.by) and each.label in set(Label)
    ]
    added = [each for each in own if not each.removed]
    words = [
        each
        for each in own
        if each.id not in work.labellings
        and (
            all(abs(each.at - other.at) > SWAP for other in added if other.label != each.label)
            if each.removed
            else each.label in _COMMANDS.values()
        )
    ]
    seen = work.but(labellings=work.labellings.union(each.id for each in own))
    return seen, words[-1] if words else None


def requests(
    work: Work, pull: PullRequest, trust: Trust, events: Iterable[Event]
) -> tuple[Work, Labelling | None]:
    """The newest request that was not yet acted on: by label, by mention, or from the queue."""
    work, request = label_request(work, pull, trust)
    for event in events:
        match event:
            case HandedOver(_, by, at):
                request = Labelling("", Label.MERGE_READY, by, at, pull.head)
            case Said(message, True) if (asked := command(message)) in _COMMANDS and asked:
                later = any(push.at is None or push.at >= message.at for push in pull.pushes)
                head = "" if later else pull.head
                request = Labelling("", _COMMANDS[asked], message.author, message.at, head)
            case _:
                pass
    return work, request


def take_on(work: Work, by: str, head: str, reviewed: bool) -> Work:
    """Start afresh. A session that still runs is stopped, and its ending is ignored."""
    stage = Stage.PREFLIGHT if reviewed else Stage.READY
    return work.but(
        phase=Resting(),
        adoption=Adoption(by, reviewed, stage, head, head, head),
        kept=None,
        question=None,
        attempts=Attempts(),
        passes=0,
        owed=(),
        answering=(),
    )


def vouched_for(facts: PullFacts, trust: Trust, approved: bool) -> bool:
    """Whether a maintainer pushed its head or approved it, so that the agent may be spent on it."""
    pushes = [push for push in facts.pull.pushes if push.after == facts.pull.head]
    return approved or any(trust.is_maintainer(push.by) for push in pushes)
