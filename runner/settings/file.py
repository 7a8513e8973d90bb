"""The whole file. Only `board.url` is required."""

from runner.settings.agent import Agent
from runner.settings.board import Board, People, Poll, Time
from runner.settings.chat import Chats
from runner.settings.container import Container
from runner.settings.health import Health
from runner.settings.merge import Merge, Review
from runner.settings.repo import Repo
from runner.settings.section import Section
from runner.settings.web import Web


class Settings(Section):
    board: Board
    repo: Repo = Repo()
    people: People = People()
    agent: Agent = Agent()
    container: Container = Container()
    merge: Merge = Merge()
    review: Review = Review()
    chat: Chats = Chats()
    time: Time = Time()
    health: Health = Health()
    poll: Poll = Poll()
    web: Web = Web()
