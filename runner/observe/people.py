"""Reading who belongs to the project."""

from policies.trust import Trust
from runner import clock
from runner.project import Project
from runner.store import seen


async def read_trust(project: Project) -> Trust:
    forge, board, people = project.forge.threads, project.board.threads, project.settings.people
    trust = Trust(
        await forge.me(),
        await forge.access(),
        people.maintainers | project.settings.chat.logins,
        bots=people.bots,
        members=people.members,
        listed_only=people.listed_only,
        board=None if board is forge else await board.access(),
    )
    with project.store.transaction() as db:
        return trust.but(writers=seen.writers(db, clock.now()))
