"""Each kind of fault at least once. `python -m tests.faults` is the long run."""

import pytest

from tests.faults.faults import SHARES
from tests.faults.run import run
from tests.faults.stage import Stage

SEED = 1


@pytest.mark.usefixtures("docker")  # Where tests have an engine, they may start another.
def test_nothing_is_lost_or_done_twice_under_each_kind_of_fault(request, tmp_path, tool_path):
    with Stage(tmp_path, tool_path) as stage:
        request.node.stories = [stage.story]

        report = run(stage, SEED, len(SHARES), plots=("hand_over", "plain", "question"))

        assert report.findings == []
        assert {kind for kind, _ in report.faults.struck} == SHARES.keys()
        assert report.referee.checked["trees on the base had passed"]
