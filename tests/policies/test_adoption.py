"""Handing a pull request over, and what the adoption's job must never do."""

from datetime import timedelta

import pytest

from policies import blockers as b
from policies import writes as w
from policies.events import Said, SessionEnded, WriteEnded
from policies.holds import Hold, Reason
from policies.jobs import adoption
from policies.jobs.stages import AdoptionFacts
from policies.jobs.work import Work
from policies.landing.candidates import candidate
from policies.pulls import Breakage, CheckState, Fork, Label, Labelling, PullState, Pushed
from policies.review.adoption import Stage
from policies.review.results import Finding, Findings, Preflight
from policies.sessions import Cause, Failed, Finished, Interrupted
from policies.threads import Form, Thread
from tests.rigs.values import NOW, RULES, TRUST, check, message, ready, verdict

HOME = Thread("pull", "2")
MATCHES = Finished(Preflight(matches_description=True))
CLEAN = Finished(Findings(findings=()))
MAJOR = Finished(Findings(findings=(Finding(path="a", line=1, severity="major"),)))


def labelling(label=Label.NEEDS_REVIEW, minute=0, **more):
    at = NOW + timedelta(minutes=minute)
    return Labelling(f"{label}{minute}", label, "ann", at, "head2").but(**more)


class Job:
    def __init__(self, *labellings, **pull):
        self.work, self.writes = Work(HOME, "pull-2", pull="2"), []
        facts = ready(labellings=labellings or (labelling(),), **pull).but(verdicts=())
        self.facts = AdoptionFacts(TRUST, "ai/{key}", facts, turn=True, rules=RULES)

    def step(self, *events):
        for _ in range(5):
            self.decision = adoption.step(self.work, self.facts, events, NOW)
            self.writes += self.decision.writes
            self.work = self.decision.state
            events = [WriteEnded(x, w.Done("9", at=NOW)) for x in self.decision.writes]
        return self

    def end(self, *endings):
        specs = zip(self.decision.sessions, endings, strict=True)
        return self.step(*(SessionEnded(spec.id, ending) for spec, ending in specs))

    def see(self, facts=None, **pull):
        known = self.facts.pull
        self.facts = self.facts.but(pull=known.but(pull=known.pull.but(**pull), **facts or {}))
        return self.step()

    def wrote(self, kind):
        return [write for write in self.writes if isinstance(write, kind)]

    @property
    def held(self):
        return list(candidate(self.work, self.facts, self.facts.pull, unsettled=False).held)


@pytest.mark.parametrize(
    "pull",
    [
        {"labellings": (labelling(by="robot"),)},
        {"labellings": (labelling(head="older"),)},
        {"base": "release"},
    ],
    ids=["by a bot", "for another commit", "for another base"],
)
def test_label_that_starts_nothing(pull):
    assert Job().step().decision.sessions
    assert not Job().see(**pull).decision.sessions


def test_order_by_mention_is_not_for_a_commit_pushed_after_it():
    order = Said(message("@crew adopt", thread=HOME, mentions_bot=True), summons=True)

    for seconds, starts in ((-5, True), (5, False)):
        push = Pushed("1", "mallory", "old", "head2", NOW + timedelta(seconds=seconds))
        job = Job(labelling(by="robot"), pushes=(push,)).step(order)
        assert bool(job.decision.sessions) is starts


def test_withdrawn_request_stays_withdrawn():
    asked, removed = labelling(Label.MERGE_READY), labelling(Label.MERGE_QUEUED, 1, removed=True)
    job = Job(asked).step()
    assert job.work.is_candidate

    job.see(labellings=(asked, removed))
    job.see(labellings=(asked, removed, labelling(Label.NEEDS_HUMAN, 2)))

    assert not job.work.is_candidate


def test_required_lane_that_fails_twice_is_never_a_clean_review():
    job = Job().step().end(MATCHES).end(CLEAN, Failed(Cause.ERROR), CLEAN)
    job.end(Interrupted()).end(Failed(Cause.ERROR))

    assert job.work.adoption.stage is Stage.REVIEW
    assert b.AwaitsAnswer() in job.held


def test_check_that_is_red_on_the_base_is_named_and_not_repaired():
    job = Job()
    job.facts = job.facts.but(holds=(Hold(Reason.RED_BASE, NOW, subject="test"),))
    red = {"checks": (check(state=CheckState.FAILED),), "breakages": (Breakage("test", ""),)}

    job.see(red).end(MATCHES).end(CLEAN, CLEAN, CLEAN)

    (packet,) = job.wrote(w.Comment)
    assert (packet.notice.red_on_base, job.decision.sessions) == (("test",), ())


def test_only_a_maintainers_plain_and_later_comment_approves():
    job = Job(authors=frozenset({"bob"})).step().end(MATCHES).end(CLEAN, CLEAN, CLEAN)
    job.facts = job.facts.but(trust=TRUST.but(maintainers=frozenset({"bob"})))
    early = NOW - timedelta(seconds=1)
    for change in ({"edited": True}, {"revision": 1}, {"author": "bob"}, {"at": early}):
        job.step(Said(message("approve", thread=HOME, **change)))
    job.step(Said(message("I cannot approve", thread=HOME)))
    job.step(Said(message("approve", thread=HOME, form=Form.INLINE)))
    assert not job.wrote(w.Approve)

    job.step(Said(message("approve", thread=HOME)))

    assert [each.commit for each in job.wrote(w.Approve)] == ["head2"]


def test_code_that_changed_after_its_review_is_held_even_if_approved():
    job = Job().step().end(MATCHES).end(CLEAN, CLEAN, CLEAN).see({"verdicts": (verdict(),)})
    assert job.held == []

    assert job.see({"updates": {"head2"}}, head="updated").held == []
    assert job.see({"updates": set()}, head="changed").held == [b.NeedsInfo(pushed=True)]


def test_follow_up_needs_no_standing_objection_and_its_closing_starts_nothing():
    job = Job(fork=Fork("url", writable=False)).see({"behind": True})
    job.end(MATCHES).end(CLEAN, CLEAN, CLEAN).see({"verdicts": (verdict("bob", approves=False),)})
    original, agreement = job.facts.pull, Said(message("approve", thread=HOME))
    assert not job.step(agreement).wrote(w.Replace)

    assert job.see({"verdicts": ()}).step(agreement).wrote(w.OpenPull)

    job.see(id="9", state=PullState.CLOSED)
    job.facts = job.facts.but(pull=original)
    assert (job.step().decision.sessions, job.work.adoption) == ((), None)
