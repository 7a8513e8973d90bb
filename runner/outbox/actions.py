"""How each kind of write is sent, and how one that may have been sent is recognised."""

import shutil
from collections.abc import Awaitable, Callable

from policies import defuse
from policies import writes as w
from policies.errors import Refused
from policies.notices import Notice
from policies.pulls import PullState
from policies.threads import Thread
from policies.writes import Done, Mismatch, Obsolete, Receipt, Stamp
from runner import memory
from runner.git import branches
from runner.health import alarm
from runner.messages.rendering import say
from runner.observe.world import World
from runner.project import Project
from runner.store import blockers


class Actions:
    def __init__(
        self, project: Project, world: World, may_land: Callable[[w.Land], Awaitable[bool]]
    ) -> None:
        self._project, self._world, self._may_land = project, world, may_land
        self._board, self._forge, self._mirror = project.board, project.forge, project.mirror

    async def find(self, write: w.Write, stamp: Stamp) -> Receipt | None:
        """The receipt of an earlier try that took effect."""
        match write:
            case w.Comment() | w.Attach():
                return await self._project.threads(write.thread).find(write, stamp)
            case w.CreateCard() | w.Move() | w.LogTime():
                return await self._board.find(write, stamp)
            case w.OpenPull() | w.RequestReview():
                return await self._forge.find(write, stamp)
            case w.Land():
                return await self._landed(write)
            case w.CloseCard() | w.Rerun() | w.UpdateBranch() | w.Replay() | w.DeleteBranch():
                return None  # Once done, its precondition no longer holds.
            case w.React() | w.Push() | w.Remember() | w.Discard():
                return None  # Doing it twice is doing it once.
            case w.Sticky() | w.SetLabel() | w.Describe():
                return None
            case w.Notify():
                return None  # It leaves no trace to look for.

    async def send(self, write: w.Write, stamp: Stamp) -> Receipt:
        project, board, forge, mirror = self._project, self._board, self._forge, self._mirror
        base = self._world.base.name
        match write:
            case w.Comment(thread, notice, anchor):
                text = self._text(notice)
                return await project.threads(thread).comment(thread, text, stamp.key, anchor)
            case w.Sticky(thread, name, notice):
                await project.threads(thread).keep_comment(thread, self._text(notice, thread), name)
            case w.React(message):
                await project.threads(message.thread).react(message)
            case w.Attach(thread, workspace, name):
                file = project.folders.workspace(workspace) / "screenshots" / name
                if not file.exists():
                    return Obsolete()
                await project.threads(thread).attach(thread, name, file.read_bytes())
            case w.CreateCard(title, notice):
                return await board.create(title, self._text(notice))
            case w.Describe(key, notice):
                await board.describe(key, self._text(notice))
            case w.Move():
                return await self._move(write)
            case w.CloseCard(key, reopenings):
                card = await board.card(key)
                if not card.open or card.reopenings != reopenings:
                    return Obsolete()
                await board.close(key)
            case w.LogTime(key, seconds):
                await board.log_time(key, seconds)
            case w.Push(branch, kept):
                if branch == base:
                    raise Refused("repo.branch gives the name of the base branch.")
                return await branches.publish(mirror, branch, kept, base, project.secrets.values)
            case w.OpenPull(branch, title, notice):
                title = defuse.plain(" ".join(project.secrets.redact(title).split())) or branch
                return await forge.open_pull(branch, title[:250], self._text(notice), stamp.key)
            case w.RequestReview(pull, who):
                await forge.request_review(pull, who)
            case w.Rerun(head, check):
                if check not in await forge.checks(head):
                    return Obsolete()
                await forge.rerun(check)
            case w.SetLabel(pull, label):
                await forge.label(pull, label)
            case w.UpdateBranch(pull, branch, head, tip):
                if (await forge.base()).tip != tip:
                    return Obsolete()
                return await branches.update(mirror, pull, branch, head, tip)
            case w.Replay(branch, head, cut):
                return await branches.replay(mirror, branch, head, cut, base)
            case w.DeleteBranch(branch, head):
                return Done() if await mirror.push(branch, None, expected=head) else Obsolete()
            case w.Land():
                return await self._land(write)
            case w.Remember(name, notes):
                memory.add(project.folders.memory, name, map(project.secrets.redact, notes))
            case w.Notify(notice):
                urls = project.secrets.values.get(alarm.VARIABLE)
                if not urls:
                    return Obsolete()
                await alarm.send(urls, project.settings.board.url, self._text(notice))
            case w.Discard(workspace):
                await mirror.keep(workspace, None)
                shutil.rmtree(project.folders.workspace(workspace), ignore_errors=True)
        return Done()

    def _text(self, notice: Notice, about: Thread | None = None) -> str:
        with self._project.store.transaction() as db:
            since = blockers.since(db, about) if about else {}
        text = say(notice, since=since, base=self._world.base.name, links=self._forge)
        return self._project.secrets.redact(text)

    async def _move(self, move: w.Move) -> Receipt:
        if (await self._board.card(move.card)).move != move.origin.move:
            return Obsolete()
        self._world.own_moves.pop(move.card, None)
        await self._board.move(move.card, move.to)
        self._world.own_moves[move.card] = move.to
        return Done()

    async def _land(self, land: w.Land) -> Receipt:
        if not await self._may_land(land):
            return Obsolete()
        try:
            await self._forge.merge(land.pull, land.head, land.method)
        except Refused:
            if landed := await self._landed(land):  # An error can follow a merge that took place.
                return landed
            raise
        return await self._landed(land) or w.Rejected("The forge does not show it as merged.")

    async def _landed(self, land: w.Land) -> Receipt | None:
        """Not every method guards the base, so the tree that it left is checked."""
        pull = await self._forge.pull(land.pull)
        commit = pull.merge_commit
        if (
            pull.state is not PullState.MERGED
            or pull.merged_by != self._world.trust.me
            or not commit
        ):
            return None
        await self._mirror.obtain(commit)
        same = await self._mirror.tree(commit) == await self._mirror.tree(land.head)
        return Done(commit, pull.url) if same else Mismatch(commit)
