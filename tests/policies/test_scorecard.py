from hypothesis import given
from hypothesis import strategies as st

from policies.review.results import Finding, Severity
from policies.review.scorecard import scorecard

finding = st.builds(
    Finding,
    path=st.sampled_from(["a.py", "./a.py", "/workspace/a.py", "b.py"]),
    line=st.integers(0, 6),
    severity=st.sampled_from(Severity),
    message=st.sampled_from(["", "Too slow.", "It leaks."]),
)
findings = st.lists(finding, max_size=12)


def at(line, severity):
    return Finding(path="a.py", line=line, severity=severity)


@given(findings, st.data())
def test_order_and_duplicates_change_nothing(found, data):
    again = data.draw(st.lists(st.sampled_from(found))) if found else []

    assert scorecard(data.draw(st.permutations(found + again))) == scorecard(found)


@given(findings, finding)
def test_further_finding_never_raises_the_score_or_turns_a_failure_into_a_pass(found, further):
    before, after = scorecard(found), scorecard([*found, further])

    assert after.score <= before.score
    assert before.passes or not after.passes


@given(findings)
def test_fixing_what_it_asks_for_makes_it_pass(found):
    card = scorecard(found)

    assert scorecard(set(card.findings) - set(card.to_fix)).passes


def test_stricter_severity_wins_and_one_major_is_enough():
    card = scorecard([at(1, "nit"), at(1, "major"), at(1, "minor")])

    assert [each.severity for each in card.findings] == [Severity.MAJOR]
    assert not card.passes


def test_gate_is_at_850():
    small = [at(1, "minor"), at(2, "minor"), at(3, "minor"), *(at(n, "nit") for n in (4, 5, 6))]

    assert (scorecard(small).score, scorecard(small).passes) == (850, True)
    assert not scorecard([*small, at(7, "nit")]).passes
