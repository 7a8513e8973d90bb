"""The writes that move the base, and what follows them."""

from collections.abc import Awaitable, Callable

from policies import writes as w
from policies.pulls import PullState
from policies.sessions import Failed
from policies.writes import Done, Landed, Mismatch, Obsolete, Receipt, Stamp
from runner.git import landing
from runner.observe.world import World
from runner.project import Project


class Lander:
    def __init__(
        self, project: Project, world: World, may_land: Callable[[w.Land], Awaitable[bool]]
    ) -> None:
        self._forge, self._mirror = project.forge, project.mirror
        self._world, self._may_land = world, may_land

    async def send(self, land: w.Land, stamp: Stamp) -> Receipt:
        return await self._push(land, stamp) if land.by_push else await self._merge(land)

    async def find(self, land: w.Land, stamp: Stamp) -> Receipt | None:
        if not land.by_push:
            return await self._merged(land)
        commits = await landing.plan(self._mirror, land, stamp.at)
        tip = (await self._forge.base()).tip
        await self._mirror.obtain(tip)
        if isinstance(commits, list) and await self._mirror.contains(tip, commits[-1]):
            return Landed(tuple(commits))
        return None

    async def mark_merged(self, mark: w.MarkMerged) -> Receipt:
        """A forge checks next to nothing here. A commit pushed since would be shown as merged."""
        if await self._forge.head(mark.pull) != mark.head:
            return Obsolete()
        await self._forge.mark_merged(mark.pull, mark.commit)
        return Done(mark.commit)

    async def _push(self, land: w.Land, stamp: Stamp) -> Receipt:
        commits = await landing.plan(self._mirror, land, stamp.at)
        if isinstance(commits, Failed):
            return commits
        if not await self._may_land(land):
            return Obsolete()
        moved = await self._mirror.push(self._world.base.name, commits[-1], expected=land.tip)
        return Landed(tuple(commits)) if moved else Obsolete()

    async def _merge(self, land: w.Land) -> Receipt:
        if not await self._may_land(land):
            return Obsolete()
        (member,) = land.members
        await self._forge.merge(member.pull, member.head, land.method)
        return await self._merged(land) or w.Rejected("The forge does not show it as merged.")

    async def _merged(self, land: w.Land) -> Receipt | None:
        """Not every method guards the base, so the tree that it left is checked."""
        pull = await self._forge.pull(land.members[0].pull)
        commit, by_us = pull.merge_commit, pull.merged_by == self._world.trust.me
        if pull.state is not PullState.MERGED or not by_us or not commit:
            return None
        await self._mirror.obtain(commit)
        same = await self._mirror.tree(commit) == await self._mirror.tree(land.tested)
        return Landed((commit,)) if same else Mismatch(commit)
