"""After a landing: showing it as merged, watching the base's own checks, and reverting."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from policies import history
from policies.branches import BRANCHES
from policies.holds import Hold, Reason
from policies.incidents import is_outside_trouble
from policies.jobs.decision import Decision
from policies.landing import admission, batches
from policies.landing.state import Landing, Queue, QueueFacts, Step, Unmarked
from policies.notices import Reverting
from policies.pulls import CheckState
from policies.retry import Retry
from policies.threads import Message, Thread
from policies.writes import Land, MarkMerged, Rerun, Revert

REMEMBERED_LANDINGS = 10
MARK_TRIES = 20
QUIET = timedelta(minutes=15)
"""If the base has run no check by then, it runs none."""


def landed(queue: Queue, land: Land, commits: Sequence[str], now: datetime) -> Decision[Queue]:
    ids, batch = [member.pull for member in land.members], queue.batch(land.run)
    befores = (land.tip, *commits)
    steps = tuple(
        Step(member.pull, member.head, before, after)
        for member, before, after in zip(land.members, befores, commits, strict=False)
    )
    flakes = [each for run in queue.ledger.flakes(ids) if (each := queue.batch(run))]
    flaked = [history.Flaked(c.name, c.url or each.url) for each in flakes for c in each.failed]
    flaky = tuple(dict.fromkeys(each.check for each in flaked))
    landing = Landing(steps, now, land.known, batch.pull if batch else "", flaky)
    happenings = (*flaked, *_on_record(queue, ids, now))
    queue = queue.but(
        tip=commits[-1],
        ledger=queue.ledger.landed(ids, now),
        landings=(*queue.landings, landing)[-REMEMBERED_LANDINGS:],
        records=tuple(record for record in queue.records if record.pull not in ids),
        reverts=queue.reverts.difference(ids),
        unmarked=(*queue.unmarked, *(Unmarked(step) for step in steps if land.by_push)),
        refusal=None,
    )
    marks = tuple(MarkMerged(step.pull, step.head, step.after) for step in steps if land.by_push)
    return Decision(queue, marks, history=happenings)


def mark_refused(queue: Queue, pull: str, reason: str, now: datetime) -> Queue:
    def noted(each: Unmarked) -> Unmarked:
        refusal = Retry.after(each.refusal, reason, now)
        return each.but(refusal=refusal) if each.step.pull == pull else each

    return queue.but(unmarked=tuple(map(noted, queue.unmarked)))


def mark_again(queue: Queue, facts: QueueFacts, now: datetime) -> Decision[Queue]:
    """Until the forge shows it as merged, it must be kept from landing a second time."""
    heads = {each.member.pull: each.member.head for each in facts.candidates}
    unmarked, writes = [], []
    for each in queue.unmarked:
        step, refusal = each.step, each.refusal
        if heads.get(step.pull) != step.head and step.pull not in facts.unread:
            continue
        if refusal and refusal.until <= now and refusal.count < MARK_TRIES:
            writes.append(MarkMerged(step.pull, step.head, step.after))
            each = each.but(refusal=refusal.but(until=now + QUIET))
        unmarked.append(each)
    return Decision(queue.but(unmarked=tuple(unmarked)), tuple(writes))


def watch_base(queue: Queue, facts: QueueFacts, now: datetime) -> Decision[Queue]:
    """Follow the base's tip and its checks. A red one pauses the queue, and is run once more."""
    tip, ledger = facts.rules.base.tip, queue.ledger
    if tip != queue.tip:
        queue = queue.but(tip=tip, ledger=ledger.base_moved(now) if queue.tip else ledger)
    queue = queue.but(
        landings=tuple(_judged(each, queue.landings, facts, now) for each in queue.landings)
    )
    earlier = queue.troubles
    queue = queue.but(troubles=tuple(hold for hold in earlier if _lasts(queue, hold, facts)))
    for hold in _troubles(queue, facts, now):
        queue = queue.with_trouble(next((each for each in earlier if each.key == hold.key), hold))
    if not any(hold.reason is Reason.RED_BASE for hold in queue.troubles):
        return Decision(queue)
    keys = {f"{tip} {check.name}": check for check in facts.red_on_base if check.can_rerun}
    # What runs only on the base may be a deploy, and that is for a person to repeat.
    tests = {check.job for each in facts.candidates for check in each.facts.checks}
    again = {key: check for key, check in keys.items() if check.job in tests}
    later = {key for key, check in again.items() if is_outside_trouble(facts.holds, check)}
    excused = frozenset(c.id for key, c in again.items() if key in later or c.id in queue.excused)
    reruns = tuple(Rerun(tip, c) for key, c in again.items() if key not in queue.reran | later)
    reran = frozenset(again.keys() | (queue.reran & keys.keys())) - later
    return Decision(queue.but(reran=reran, excused=excused), reruns)


def blamed(queue: Queue, thread: Thread | None = None) -> tuple[Step, ...]:
    """What has failed on the base: of one pull request or batch, or else all of it."""
    return tuple(
        step
        for landing in queue.landings
        for step in landing.steps
        if landing.failed and not landing.settled
        if thread is None or thread in (Thread("pull", step.pull), Thread("pull", landing.batch))
    )


def revert(queue: Queue, message: Message) -> Decision[Queue]:
    steps = blamed(queue, message.thread) or blamed(queue)
    if not steps:
        return Decision(queue)
    pulls = tuple(step.pull for step in steps)
    branch = f"{BRANCHES}revert-{pulls[0]}-{steps[-1].after[:7]}"
    title = "Revert " + ", ".join(f"#{pull}" for pull in pulls)
    changes = tuple((step.before, step.after) for step in steps)
    notice = Reverting(pulls, message.url)
    return Decision(queue, (Revert(branch, changes, title, notice, message),))


def _on_record(queue: Queue, ids: Sequence[str], now: datetime) -> Iterator[history.Happening]:
    for record in filter(None, map(queue.by_pull.get, ids)):
        yield history.Landed(record.pull, (now - (record.since or now)).total_seconds())
        if record.ejected_at and record.approved_at and record.approved_at < record.ejected_at:
            yield history.Acquitted(record.pull)


def _judged(
    landing: Landing, landings: Sequence[Landing], facts: QueueFacts, now: datetime
) -> Landing:
    """On the newest commit that holds it, since a later push cancels the runs of earlier ones."""
    tip = facts.rules.base.tip
    if landing.settled:
        return landing
    states = {check.state for check in landing.results}
    final = not states & {CheckState.PENDING, CheckState.CANCELLED, CheckState.FAILED}
    if final and tip != landing.judged_on and (states or now > landing.at + QUIET):
        return landing.but(settled=True)
    known = {name for each in landings if each.steps[-1].after == tip for name in each.known}
    results = tuple(check for check in facts.base_checks if check.name not in known)
    return landing.but(results=results, judged_on=tip)


def _lasts(queue: Queue, hold: Hold, facts: QueueFacts) -> bool:
    if hold.reason is Reason.CI_SILENT:
        return queue.silences >= batches.SILENCES and any(each.queued for each in queue.records)
    return hold.reason is Reason.UNTESTED_BASE and hold.subject == facts.rules.base.tip


def _troubles(queue: Queue, facts: QueueFacts, now: datetime) -> Iterator[Hold]:
    """While nothing waits and nothing of the queue's is to blame, it is none of its business."""
    if facts.style and (facts.candidates or blamed(queue)):
        pulls = ", ".join(f"#{step.pull}" for step in blamed(queue))
        for check in facts.red_on_base:
            yield Hold(Reason.RED_BASE, now, subject=check.job, detail=pulls)
    if queue.refusal and queue.refusal.count > admission.BRIEF_REFUSALS and facts.candidates:
        yield Hold(Reason.CANNOT_LAND, now, detail=queue.refusal.reason)
    if queue.ledger.base_is_red and not facts.red_on_base:
        yield Hold(Reason.BASE_FAILS_ALONE, now)
