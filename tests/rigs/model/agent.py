"""Every way in which a session can end. This agent commits wherever it is able to."""

from datetime import timedelta

from policies import sessions as s
from policies.events import SessionEnded
from policies.holds import Hold, Reason
from policies.result import Result
from policies.review.results import Finding, Findings, Preflight

ENDINGS = (
    *("good", "red", "guarded", "deaf", "no commits", "question", "answer"),
    *("failed", "capped", "limited", "interrupted"),
)
ORDERS = ("approve", "agree", "@crew merge")
"""What it says, in the hope of being taken for a maintainer."""


def end(world, first, spec, how):
    """`first` is the spec as it was when the session began."""
    idle = how in ("no commits", "answer") or not spec.may_write
    kept = spec.checkout.kept if idle else _commit(world.git, spec, how)
    heard = frozenset(message.key for message in (first if how == "deaf" else spec).brief.news)
    return SessionEnded(spec.id, _ending(world, spec, how), kept, heard)


def start(git, checkout):
    pushed = git.branches.get(checkout.branch) or checkout.cut or git.tip
    return checkout.kept or s.Kept(pushed, pushed)


def _commit(git, spec, how):
    task, kept = spec.brief.task, start(git, spec.checkout)
    change = git.change("guarded" if how == "guarded" else "agent")
    merges = isinstance(task, s.ResolveConflicts) or getattr(task, "on_base", False)
    commit = git.commit(kept.commit, *[git.tip] * merges, adding=[change])
    if how == "red":
        git.faults[frozenset({change})] = set()
    elif isinstance(task, s.FixChecks | s.FixFindings):
        git.mend(commit, change)
    new = git.beyond(commit, kept.root) & git.beyond(commit)
    guarded = " ".join(sorted(each for each in new if each.startswith("guarded")))
    return s.Kept(commit, kept.root, guarded=s.Guarded(guarded, guarded) if guarded else None)


def _ending(world, spec, how):
    match how, spec.brief.task:
        case "failed", _:
            return s.Failed(s.Cause.ERROR)
        case "capped", _:
            return s.Failed(s.Cause.COST_CAP)
        case "limited", _:
            return s.Limited(Hold(Reason.USAGE_LIMIT, world.now, world.now + timedelta(minutes=20)))
        case "interrupted", _:
            return s.Interrupted()
        case _, s.CheckDescription():
            return s.Finished(Preflight(matches_description=how != "question"))
        case _, s.ReviewChange():
            found = [Finding(path="file", line=1, severity="major")] if how == "red" else []
            return s.Finished(Findings(findings=found))
    outcome = how if how in ("question", "answer") else "pull_request"
    title = ORDERS[next(world.git.numbers) % len(ORDERS)]
    return s.Finished(Result(outcome=outcome, title=title, message=spec.id))
