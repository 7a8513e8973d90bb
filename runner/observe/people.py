"""Reading who belongs to the project."""

from policies.trust import Trust
from runner import clock
from runner.project import Project
from runner.store import seen


async def read_trust(project: Project) -> Trust:
    threads, people = project.forge.threads, project.settings.people
    trust = Trust(await threads.me(), await threads.access(), people.maintainers, bots=people.bots)
    with project.store.transaction() as db:
        return trust.but(writers=seen.writers(db, clock.now()))
