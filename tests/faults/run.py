"""One run: work under faults, then time to finish, then the verdict."""

import time
from dataclasses import dataclass

from tests.faults.agent import Agent
from tests.faults.faults import THOROUGH, Faults
from tests.faults.person import PLOTS, Person
from tests.faults.referee import Referee
from tests.rigs.story import PATIENCE

TICK_SECONDS = 0.5
STUCK_SECONDS = 5 * PATIENCE


@dataclass
class Report:
    faults: Faults
    person: Person
    referee: Referee
    stuck: list[str]

    @property
    def findings(self):
        found = self.referee.findings.items()
        return self.stuck + [f"Not true that {what}: {one}" for what, each in found for one in each]


def run(stage, seed, count, plots=PLOTS):
    """The seed sets the order of plots and faults. The moments also depend on the machine."""
    agent = stage.story.model.script = Agent()
    person, faults = Person(stage, agent, seed, plots), Faults(stage, seed, count)
    at_once = 5 if count >= THOROUGH else 2
    person.begin()  # Before the worker starts, so that it finds the first batch whole.
    stage.start_worker()
    while person.waiting or not faults.done:
        if faults.done:
            faults.end()
        elif len(person.waiting) < at_once:
            person.begin()
        for each in (faults, stage.ci, person):
            each.tick()
        if stuck := _stuck(person, faults):
            break
        time.sleep(TICK_SECONDS)
    faults.end()

    # The last writes may be on their way. A duplicate would stay, so waiting hides nothing.
    deadline = time.monotonic() + (0 if stuck else PATIENCE)
    while time.monotonic() < deadline and not _is_idle(stage.story):
        stage.ci.tick()
        time.sleep(TICK_SECONDS)
    while (referee := Referee(stage, person, agent)).findings and time.monotonic() < deadline:
        time.sleep(5)
    return Report(faults, person, referee, stuck)


def _stuck(person, faults):
    waits = [(f"The plot {plot.__name__}", at) for plot, (_, at) in person.waiting.items()]
    waits += [] if faults.done else [("The next fault", faults.last_struck)]
    late = (who for who, since in waits if time.monotonic() - since > STUCK_SECONDS)
    return [f"{who} has waited for {STUCK_SECONDS} seconds." for who in late]


def _is_idle(story):
    busy = "SELECT 1 FROM outbox WHERE status != 'ended' UNION SELECT 1 FROM session WHERE open"
    return not story.query(f"{busy} UNION SELECT 1 FROM inbox WHERE waiting")
