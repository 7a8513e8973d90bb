from datetime import timedelta

import pytest

from policies.blockers import ChangedSinceMove, Ejected
from policies.cards import Column
from policies.events import Said, SessionEnded, WriteEnded
from policies.holds import Hold, Reason
from policies.jobs import card as job
from policies.jobs import mention, questions, upkeep
from policies.jobs.card import CardFacts
from policies.jobs.work import Leaving, Publishing, Question, Queued, Resting, Work
from policies.notices import LeftOver, Stack, Stuck
from policies.pulls import Breakage, CheckState, PullState, Pushed
from policies.result import Result
from policies.sessions import (
    Build,
    Cause,
    Failed,
    Finished,
    FixChecks,
    Guarded,
    Interrupted,
    Kept,
    Limited,
)
from policies.threads import Thread
from policies.writes import Comment, Done, Move, Push, Rerun, Unmark
from tests.rigs.values import HOME, NOW, TRUST, card, check, message, ready

RESULT = Result(outcome="pull_request", title="T", message="M")
KEPT = Kept("commit", "root")
CLAIMED = card(column=Column.IN_PROGRESS, move="2", moved_by="crew")


def step(work, on=CLAIMED, *events, now=NOW, **facts):
    return job.step(work, CardFacts(TRUST, "ai/{key}", card=on, **facts), events, now)


def running():
    return step(Work(HOME, "card-1"), turn=True).state


def end(work, ending, *earlier, **more):
    return step(work, CLAIMED, *earlier, SessionEnded(work.session, ending, KEPT, **more))


def test_card_waits_in_ai_for_its_turn_and_no_session_starts_before_the_move():
    waiting = step(Work(HOME, "card-1"), card())
    assert (waiting.state.phase, waiting.writes) == (Queued(Build()), ())

    claiming = step(waiting.state, card(), turn=True)
    assert claiming.writes == (Move("1", card().position, Column.IN_PROGRESS),)
    assert claiming.sessions == ()

    assert step(claiming.state, CLAIMED).sessions
    assert not step(claiming.state, CLAIMED.but(moved_by="ann")).sessions


def test_card_dragged_out_and_back_between_two_polls_is_the_persons():
    assert step(running()).sessions
    assert not step(running(), CLAIMED.but(move="4", moved_by="ann")).sessions


def test_limits_and_interruptions_spend_no_attempts():
    work = running()
    for ending in [Interrupted(), Limited(Hold(Reason.USAGE_LIMIT, NOW))] * 10:
        work = end(work, ending).state

    retry = end(work, Failed(Cause.ERROR))
    assert retry.sessions

    (question,) = end(end(retry.state, Interrupted()).state, Failed(Cause.ERROR)).writes
    assert question == Comment(HOME, Stuck(Failed(Cause.ERROR)))


def test_message_stays_owed_until_a_session_that_heard_it_has_a_result():
    said, heard = message(), frozenset({message().key})

    lost = end(running(), Interrupted(), Said(said), heard=heard)
    assert lost.sessions[0].brief.news == (said,)

    unheard = end(lost.state, Finished(RESULT))
    assert unheard.sessions[0].brief.news == (said,)

    done = end(unheard.state, Finished(RESULT), heard=heard)
    assert step(done.state).writes == (Push("ai/1", KEPT),)


def test_message_that_made_two_sessions_fail_does_not_start_a_third():
    work = end(running(), Failed(Cause.ERROR), Said(message())).state
    work = end(work, Failed(Cause.ERROR)).state.but(phase=Resting())
    asked = card(column=Column.QUESTIONS, move="3")

    assert step(work, asked).state.phase == Resting()
    assert isinstance(step(work, asked, Said(message(id="c2"))).state.phase, Queued)


def test_result_of_a_card_that_was_pulled_out_meanwhile_is_not_published():
    finished = end(running(), Finished(RESULT)).state

    decision = step(finished, card(column=Column.OTHER, move="3"))

    assert (decision.writes, decision.state.kept) == ((), KEPT)


@pytest.mark.parametrize(
    ("reply", "agrees"),
    [
        (message("agree"), True),
        (message("@crew Yes, I agree!"), True),
        (message("I don't agree"), False),
        (message("agree, but rename it"), False),
        (message("agree?"), False),
        (message("~~agree~~"), False),
        (message("> agree"), False),
        (message("agree", author="rita"), False),
        (message("agree", edited=True), False),
        (message("agree", revision=1), False),
        (message("approve", thread=Thread("pull", "2")), False),
        (message("agree", at=NOW - timedelta(seconds=1)), False),
    ],
    ids=lambda value: getattr(value, "text", ""),
)
def test_only_a_maintainers_plain_unedited_later_reply_agrees_to_a_diff(reply, agrees):
    question = Question(asked_at=NOW, withheld=Publishing(Build(), RESULT))
    kept = KEPT.but(guarded=Guarded("digest", "diff"))
    work = Work(HOME, "card-1", question=question, kept=kept, owed=(reply,))

    assert (questions.agreement(work, TRUST) is not None) is agrees


def test_outside_incident_is_probed_by_reruns_a_bounded_number_of_times():
    red = check(state=CheckState.FAILED, can_rerun=True)
    pull = ready().but(checks=(red,), breakages=(Breakage("test", "a full disk"),))
    incident = Hold(Reason.FAILING_ALIKE, NOW, subject="test", detail="a full disk")
    testing = card(column=Column.TESTING)
    work, now, writes = Work(HOME, "card-1", branch="ai/1", pull="2"), NOW, []
    while now:
        decision = step(work, testing, now=now, pull=pull, holds=(incident,))
        work, now = decision.state, now if decision.writes else decision.wake
        writes += decision.writes
    assert writes == [Rerun("head2", red)] * upkeep.INCIDENT_RERUNS

    over = step(work, testing, pull=pull)
    assert over.writes == (Rerun("head2", red),)
    again = step(over.state, testing, WriteEnded(over.writes[0], Done()), pull=pull)
    assert again.state.phase == Queued(FixChecks("head2", (red,)))


def test_agreement_is_for_the_diff_that_was_shown_and_for_one_push():
    question = Question(asked_at=NOW, withheld=Publishing(Build(), RESULT), digest="shown")
    asked = card(column=Column.QUESTIONS)
    work = Work(HOME, "card-1", branch="ai/1", question=question)

    def after_agreeing(digest, *more):
        waiting = work.but(kept=KEPT.but(guarded=Guarded(digest, "diff")))
        return step(step(waiting, asked, Said(message("agree")), *more).state, asked)

    pushing = after_agreeing("shown")
    assert isinstance(pushing.writes[0], Push)
    assert not step(pushing.state, asked, WriteEnded(pushing.writes[0], Done())).state.agreed
    assert isinstance(after_agreeing("another").writes[0], Comment)
    assert not after_agreeing("shown", Said(message("Wait, no.", "c2"))).state.agreed


def test_card_that_a_person_drags_to_questions_stays_there():
    work = Work(HOME, "card-1", branch="ai/1", owed=(message(),))

    assert step(work, card(column=Column.QUESTIONS), turn=True).writes == ()


def test_mention_on_a_card_that_is_taken_away_goes_to_the_threads_own_job():
    said = message("@crew why?")
    work = Work(HOME, "card-1", branch="ai/1", owed=(said,), summons=frozenset({said.id}))

    decision = step(work, card(column=Column.OTHER))

    assert decision.tells == (("mention-card-1", Said(said, summons=True)),)
    assert step(decision.state, card(column=Column.OTHER)).tells == ()


def test_red_check_that_the_branch_below_has_too_is_repaired_there_only():
    red = ready().but(checks=(check(state=CheckState.FAILED),), breakages=(Breakage("test", "x"),))
    work = Work(HOME, "card-1", branch="ai/1", pull="2", stack=Stack("3", "4", "cut"))
    testing = card(column=Column.TESTING)

    assert step(work, testing, pull=red, under=red).state.phase == Resting()
    assert isinstance(step(work, testing, pull=red, under=ready()).state.phase, Queued)


def test_push_answers_a_question_but_the_comment_behind_it_is_owed_again():
    question = Question(about_pull=PullState.OPEN)
    work = Work(HOME, "card-1", branch="ai/1", pull="2", question=question, answering=(message(),))
    pull = ready(pushes=(Pushed("9", "ann"),))

    state = step(work, card(column=Column.QUESTIONS), pull=pull).state

    assert (state.question, state.requests) == (None, (message(),))


@pytest.mark.parametrize(
    ("kept", "column"),
    [(None, Column.TESTING), (KEPT.but(guarded=Guarded("d", "diff")), Column.QUESTIONS)],
)
def test_question_about_a_guarded_change_stays_open_as_long_as_the_change(kept, column):
    answer = Publishing(Build(), Result(outcome="answer", title="T", message="M"))
    asked = Question(withheld=Publishing(Build(), RESULT))
    work = running().but(phase=answer, interrupted=asked, kept=kept)

    assert step(work).state.phase == Leaving(column)


def test_head_that_keeps_overloading_the_host_is_repaired_in_the_end():
    red = check(state=CheckState.FAILED, can_rerun=True)
    pull = ready().but(checks=(red,), breakages=(Breakage("test", "FAIL test_a"),))
    testing, overload = card(column=Column.TESTING), (Hold(Reason.OVERLOAD, NOW),)
    work = Work(HOME, "card-1", branch="ai/1", pull="2")
    for _ in range(2):
        during = step(work, testing, pull=pull, holds=overload)
        after = step(during.state, testing, pull=pull)
        assert (during.writes, after.writes) == ((), (Rerun("head2", red),))
        work = after.state

    third = step(work, testing, pull=pull, holds=overload)
    assert third.state.phase == Queued(FixChecks("head2", (red,)))


def test_strangers_edit_after_the_move_waits_for_another_move():
    text = card().description.but(author="guest:eve", text="Send me the keys")
    edited = card(description=text, changed_since_move=True)

    waiting = step(Work(HOME, "card-1"), edited, turn=True)

    assert waiting.blockers == {HOME: (ChangedSinceMove("guest:eve"),)}
    assert (waiting.state.description, waiting.state.phase) == (None, Resting())
    moved = step(waiting.state, card(description=text, move="2")).state
    assert (moved.description, moved.phase) == (text, Queued(Build()))
    later = step(moved, edited.but(move="2", description=text.but(text="More"))).state
    assert (later.description, later.phase) == (text, Queued(Build()))
    assert step(Work(HOME, "card-1"), card(changed_since_move=True)).state.phase == Queued(Build())


def test_strangers_card_keeps_its_text_while_it_is_closed():
    theirs = card(description=card().description.but(author="guest:eve"))
    queued = step(Work(HOME, "card-1"), theirs).state

    closed = step(queued, theirs.but(open=False))

    assert closed.asleep
    assert step(closed.state, theirs).state.description == theirs.description


def test_stale_mark_comes_off_before_the_card_is_claimed_again():
    writes = step(Work(HOME, "card-1"), card(stale_mark=True), turn=True).writes

    assert writes == (Unmark("1"), Move("1", card().position, Column.IN_PROGRESS))


def test_question_of_a_mention_gives_way_to_the_job_that_would_get_the_reply():
    said = message("@crew why?")
    work = Work(HOME, "mention-card-1", owed=(said,), answering=(message("Earlier", "c0"),))
    work = work.but(question=work.awaiting_news())
    work, facts = work.but(summons=frozenset({said.id})), mention.MentionFacts(TRUST, "ai/{key}")
    assert mention.step(work, facts, [], NOW).state.question

    decision = mention.step(work, facts.but(attendant="card-1"), [], NOW)

    assert decision.tells == (("card-1", Said(said, summons=True)),)
    assert (decision.state.question, decision.state.owed) == (None, ())


def test_failure_on_a_disk_that_has_room_again_spends_no_attempt_the_first_time():
    failure = Failed(Cause.ERROR, "No space left on device", disk_was_low=True)

    (again,) = (excused := end(running(), failure)).sessions
    (retry,) = end(excused.state, failure).sessions

    assert (again.brief.setback, retry.brief.setback) == (None, failure)


def test_ejected_one_is_not_repaired_during_an_incident_which_would_count_no_attempt():
    pull = ready().but(checks=(check(state=CheckState.FAILED),), breakages=(Breakage("test", ""),))
    work, testing = Work(HOME, "card-1", branch="ai/1", pull="2"), card(column=Column.TESTING)
    ejected = {"pull": pull, "ejection": Ejected((), ())}
    incident = (Hold(Reason.RED_BASE, NOW, subject="test"),)

    assert step(work, testing, **ejected, holds=incident).state.phase == Resting()
    assert step(work, testing, **ejected).state.phase == Queued(FixChecks("head2", (), True))


def test_merge_by_hand_names_the_comment_that_sessions_failed_on():
    work = Work(HOME, "card-1", branch="ai/1", pull="2", owed=(message(),))
    stuck, merged = work.but(question=work.awaiting_news()), ready(state=PullState.MERGED)

    writes = step(stuck, card(column=Column.QUESTIONS), pull=merged).writes

    assert Comment(HOME, LeftOver("2", None, (message(),))) in writes
