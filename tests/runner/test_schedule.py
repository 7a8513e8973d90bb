"""How many reads nothing has prompted, however much waits."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from boards.protocols import Pace
from policies.jobs.work import Work
from policies.threads import Thread
from runner import clock
from runner.observe.agenda import REREADS, Agenda
from runner.observe.schedule import CHECKS_A_POLL, Schedule
from runner.observe.world import World
from runner.settings.board import Poll

FEED = SimpleNamespace(pace=Pace())


@pytest.fixture
def tick(monkeypatch):
    moments = [datetime(2027, 1, 1, tzinfo=UTC)]
    monkeypatch.setattr(clock, "now", lambda: moments[-1])
    return lambda seconds=1: moments.append(moments[-1] + timedelta(seconds=seconds))


def test_checks_of_old_commits_take_turns_behind_the_queues_and_the_new_ones(tick):
    schedule = Schedule(Poll(), (), FEED)
    waiting = dict.fromkeys(range(200), clock.now() - timedelta(days=1))

    def polls(count):
        return [tick() or schedule.take_checks(["batch"], waiting) for _ in range(count)]

    assert {len(each) for each in polls(50)} == {1 + CHECKS_A_POLL}
    assert polls(200) == [["batch", n] for n in range(200)]
    waiting["new"] = clock.now()
    assert polls(5) == [["batch", "new"]] * 5


def test_each_resync_rereads_a_slice_until_all_have_had_their_turn(tick):
    works = [Work(Thread("card", str(n)), f"mention-{n}") for n in range(3 * REREADS)]
    world = World(None, None, None, {}, messages={work.home: () for work in works})
    jobs = SimpleNamespace(revision=0, owners=lambda: [(None, work) for work in works])
    agenda = Agenda(SimpleNamespace(threads=lambda _: FEED), world, jobs)

    def resync():
        tick(60)
        agenda.plan_rereads(FEED)
        while agenda.has_rereads:
            agenda.note_read(items := agenda.take())
            yield from (item.thread for item in items)

    rounds = [set(resync()) for _ in range(4)]
    assert [len(each) for each in rounds] == [REREADS] * 4
    assert set.union(*rounds[:3]) == {work.home for work in works}
    assert rounds[3] == rounds[0]
