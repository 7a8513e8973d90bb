"""Judging disks, resolvers, load and progress, and what follows for work."""

from datetime import timedelta

import pytest

from policies.health import disk, load, resolvers
from policies.health.findings import Checkup
from policies.health.progress import is_wedged
from policies.holds import Hold, Reason
from policies.incidents import explains, incidents, signature, true_causes, with_blame
from policies.jobs import pager
from policies.pulls import Breakage, Check, CheckState, PullFacts, PullRequest
from tests.rigs.values import NOW

GIB, HOUR, MINUTE = 2**30, timedelta(hours=1), timedelta(minutes=1)


def sample(free, ago=timedelta(), total=500, **more):
    return disk.DiskSample("/srv", NOW - ago, int(free * GIB), int(total * GIB), **more)


def statuses(checkup):
    return {finding.name: finding.status for finding in checkup.findings}


@pytest.mark.parametrize(
    ("given", "min_free", "held", "status"),
    [
        (sample(8), None, False, "ok"),
        (sample(6), None, False, "warning"),
        (sample(4), None, False, "problem"),
        (sample(6), None, True, "problem"),
        (sample(8), None, True, "ok"),
        (sample(1, total=2), None, False, "ok"),
        (sample(0.1, total=2), None, False, "problem"),
        (sample(40), 50 * GIB, False, "problem"),
    ],
)
def test_disk_is_low_below_its_limit_and_recovers_only_well_above(given, min_free, held, status):
    checkup = disk.judge(given, (), min_free, held)

    assert statuses(checkup) == {"disk /srv": status}
    assert bool(checkup.holds) == (status == "problem")


def test_disk_with_room_and_no_inodes_is_low():
    checkup = disk.judge(sample(400, free_inodes=12, total_inodes=10**6), (), None, False)

    assert statuses(checkup) == {"disk /srv": "ok", "inodes /srv": "problem"}
    assert "12 of 1,000,000 inodes" in checkup.holds[0].detail


def test_trend_gives_the_time_until_full():
    def said(*earlier):
        finding = disk.judge(sample(100), earlier, None, False).findings[0]
        return finding.status, finding.detail.partition("free")[2]

    assert said(sample(120, 2 * HOUR), sample(110, HOUR)) == (
        "warning",
        ", filling by 10 GiB an hour: full in 10.0 hours. Make room soon.",
    )
    assert said(sample(101, HOUR)) == ("ok", ", filling by 1 GiB an hour: full in 4 days.")
    assert said(sample(90, HOUR)) == said(sample(100, HOUR)) == ("ok", ", not filling.")
    assert said(sample(200, MINUTE)) == said(sample(200, 9 * HOUR)) == ("ok", ".")


def test_samples_of_a_month_thin_out_to_two_weeks():
    kept = ()
    for ago in range(30 * 24 * 60, -1, -20):
        kept = disk.remembered(kept, sample(9, ago * MINUTE))

    assert kept == disk.remembered(kept, sample(8, -MINUTE))
    assert NOW - kept[0].at == timedelta(days=14)
    assert len(kept) < 15 * 24


def test_one_dead_resolver_of_two_excuses_only_failures_of_dns():
    def judged(*failures):
        answers = [
            resolvers.Answer(name, "git.test", known=not failure, failure=failure)
            for name, failure in zip("ab", failures, strict=True)
        ]
        return resolvers.judge("ab", answers, NOW)

    assert statuses(judged("", "")) == {"dns a": "ok", "dns b": "ok"}
    (one,), (both,) = judged("", "REFUSED").holds, judged("no answer", "REFUSED").holds
    failures = [Breakage("test", "failing DNS"), Breakage("test", "FAIL test_a")]
    assert [explains(one, each) for each in failures] == [True, False]
    assert [explains(both, each) for each in failures] == [True, True]


def test_resolver_that_declines_is_a_warning_while_another_answers():
    declined = resolvers.Answer("b", "git.test", known=False, failure="REFUSED", declined=True)
    checkup = resolvers.judge("ab", [resolvers.Answer("a", "git.test"), declined], NOW)

    assert (statuses(checkup)["dns b"], checkup.holds) == ("warning", ())
    assert resolvers.judge("b", [declined], NOW).holds


def test_resolver_that_lacks_one_name_is_alive():
    answers = [resolvers.Answer("a", "git.test"), resolvers.Answer("a", "typo.test", known=False)]
    checkup = resolvers.judge(["a"], answers, NOW)

    assert (statuses(checkup), checkup.holds) == ({"dns a": "warning", "dns": "warning"}, ())


@pytest.mark.parametrize(
    ("figures", "held", "overloaded"),
    [
        ((38, 38, 90), False, True),
        ((38, 38, None), False, True),
        ((38, 38, 3), False, False),  # They wait for a disk.
        ((38, 10, 90), False, False),  # A burst.
        ((20, 20, 60), False, False),
        ((20, 20, 60), True, True),
        ((12, 14, 20), True, False),
        ((20, 20, 3), True, False),
    ],
)
def test_overload_is_lasting_and_ends_only_in_calm(figures, held, overloaded):
    hold = Hold(Reason.OVERLOAD, NOW) if held else None

    assert bool(load.judge(load.Load(12, *figures), (), None, hold, NOW).holds) == overloaded


def test_overload_that_lasts_for_hours_stops_excusing():
    hold, excusing = None, []
    for hours in (0, 1, 3, 4):
        (new,) = load.judge(load.Load(12, 38, 38), (), None, hold, NOW + hours * HOUR).holds
        hold = hold if hold and hold.key == new.key else new
        excusing.append(explains(hold, Breakage("test", "")))

    assert excusing == [True, True, False, False]


def test_jobs_that_are_seen_give_the_slots_that_fit():
    running = [Check(str(n), CheckState.PENDING) for n in range(16)]
    queued = [Check("q", CheckState.PENDING, queued_at=NOW - 25 * MINUTE)]

    (busy,) = load.judge(load.Load(12, 38, 38), running + queued, None, None, NOW).findings
    (idle,) = load.judge(load.Load(12, 1, 1), queued, None, None, NOW).findings

    assert "16 running, 1 queued for up to 25 min" in busy.detail
    assert "fits 5 CI slots" in busy.detail
    assert (idle.status, "fits 6 CI slots" in idle.detail) == ("warning", True)


@pytest.mark.parametrize(
    ("turn", "other", "wedged"), [(9, 99, False), (11, 11, True), (40, 1, False), (61, 1, True)]
)
def test_worker_is_wedged_when_nothing_moves_or_its_loop_stands_for_too_long(turn, other, wedged):
    assert is_wedged(turn * MINUTE, other * MINUTE) == wedged


def red(head, id, state=CheckState.FAILED, cause="failing DNS"):
    pull = PullRequest(head, "", head, head, "main")
    checks = (Check("test", state, id, "test"),)
    return PullFacts(pull, NOW, "tip", checks=checks, breakages=(Breakage("test", cause),))


def test_victims_of_the_host_are_a_new_incident_only_if_they_fail_again():
    down, well = Checkup(NOW, holds=(Hold(Reason.DNS_DOWN, NOW),)), Checkup(NOW)
    running = [red(head, "2", CheckState.PENDING) for head in "ab"]
    stages = [[red("a", "1"), red("b", "1")]] * 2 + [running, [red("a", "3"), red("b", "3")]]
    checkup, found = None, []
    for host, pulls in zip((down, well, well, well), stages, strict=True):
        checkup = with_blame(host, checkup, pulls)
        found.append([hold.reason for hold in incidents(pulls, (), checkup)])

    assert found == [[], [], [], [Reason.FAILING_ALIKE]]


def test_empty_secret_is_named_and_a_red_base_is_its_second_witness():
    cause = signature(Check("test", CheckState.FAILED), "sh: NPM_TOKEN: parameter not set\n")
    pulls, base = [red("a", "1", cause=cause)], red("main", "1").checks

    assert not list(incidents(pulls, ()))
    assert [hold.detail for hold in incidents(pulls, base)] == ["the empty secret NPM_TOKEN"]


def test_symptoms_raise_no_alert_of_their_own():
    reasons = (Reason.DNS_DOWN, Reason.MODEL_DOWN, Reason.RED_BASE, Reason.BAD_KEY)
    dns, *others = (Hold(reason, NOW) for reason in reasons)

    assert true_causes([dns, *others]) == (dns, others[-1])
    assert len(true_causes([dns.but(subject="one of two"), *others])) == 4


def test_hold_is_paged_once_however_often_it_is_renewed():
    hold = Hold(Reason.CANNOT_READ, NOW)
    state, sent = pager.Pager(), []
    for holds in ((hold,), (hold.but(until=NOW + HOUR, detail="again"),), (), ()):
        decision = pager.step(state, holds, (), NOW)
        state = decision.state
        sent += [write.notice.resolved for write in decision.writes]

    assert sent == [None, NOW]
