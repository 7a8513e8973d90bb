from policies.cards import Column
from policies.jobs.work import Leaving, Question, Work, Working
from policies.routing import Audience, recipients
from policies.sessions import Build
from policies.threads import Thread
from tests.rigs.values import HOME, NOW, TRUST, card, message

CLAIMED = card(column=Column.IN_PROGRESS, moved_by="crew")
RUNNING = Work(HOME, "card-1", Working(Build()), branch="ai/1", pull="2")


def jobs(owner, thread):
    mention = message("@crew make it blue", thread=thread, mentions_bot=True)
    return list(recipients(mention, Audience(TRUST, NOW, owner, CLAIMED), True, False))


def test_mention_on_the_pull_request_of_a_running_card_starts_no_second_pull_request():
    assert jobs(RUNNING, Thread("pull", "2")) == [("card-1", True)]
    assert jobs(RUNNING, HOME) == [("card-1", False), ("mention-card-1", True)]


def test_reply_to_a_question_is_the_cards_own_before_the_card_has_moved():
    asked = RUNNING.but(phase=Leaving(Column.QUESTIONS), question=Question())

    assert jobs(asked, HOME) == [("card-1", True)]
