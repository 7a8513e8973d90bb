"""How each kind of write is sent, and how one that may have been sent is recognised."""

import shutil
from collections.abc import Awaitable, Callable

from policies import defuse
from policies import writes as w
from policies.blockers import discreet
from policies.errors import Refused
from policies.notices import Notice, Status
from policies.threads import Thread
from policies.writes import Done, Obsolete, Receipt, Stamp
from runner import clock, memory
from runner.chat import speaking
from runner.git import branches, landing
from runner.messages.rendering import say
from runner.observe.world import World
from runner.outbox import paging
from runner.outbox.landing import Lander
from runner.project import Project
from runner.store import blockers, jobs, seen


class Actions:
    def __init__(
        self, project: Project, world: World, may_land: Callable[[w.Land], Awaitable[bool]]
    ) -> None:
        self._project, self._world = project, world
        self._lander = Lander(project, world, may_land)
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
                return await self._lander.find(write, stamp)
            case w.Revert(branch, _, title, notice):
                return await self._forge.find(w.OpenPull(branch, title, notice), stamp)
            case w.Rebase() | w.Amend() | w.BuildBatch():
                return None  # Nothing outside has changed.
            case w.Replace() | w.SetRef() | w.MarkMerged() | w.ClosePull() | w.Approve():
                return None  # Doing it twice is doing it once.
            case w.CloseCard() | w.Rerun() | w.UpdateBranch() | w.Replay() | w.DeleteBranch():
                return None  # Once done, its precondition no longer holds.
            case w.React() | w.Push() | w.Unmark() | w.Remember() | w.Discard():
                return None  # Doing it twice is doing it once.
            case w.Sticky() | w.SetLabel() | w.Describe():
                return None
            case w.Notify() | w.ChatPost() | w.ChatAnswer():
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
                if not (await board.card(write.card)).open:
                    raise Refused("The card is closed, so nobody would see it.")
                await board.describe(key, self._text(notice))
            case w.Move():
                return await self._move(write)
            case w.Unmark(key):
                await board.unmark(key)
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
            case w.UpdateBranch(tip=tip):
                if (await forge.base()).tip != tip:
                    return Obsolete()
                return await branches.update(mirror, write)
            case w.Rebase():
                return await branches.rebase(mirror, write)
            case w.Amend():
                return await branches.amend(mirror, write)
            case w.Replace(branch, fork=fork):
                if branch == base and not fork:
                    raise Refused("The pull request's branch is the base branch.")
                return await branches.replace(mirror, write, base, project.secrets.values)
            case w.Approve():
                self._approve(write)
            case w.Replay(branch, head, cut):
                return await branches.replay(mirror, branch, head, cut, base)
            case w.DeleteBranch(branch, head):
                return Done() if await mirror.push(branch, None, expected=head) else Obsolete()
            case w.Land():
                return await self._lander.send(write, stamp)
            case w.BuildBatch():
                return await landing.build(mirror, write)
            case w.SetRef(ref, commit):
                await mirror.set_ref(ref, commit)
            case w.MarkMerged():
                return await self._lander.mark_merged(write)
            case w.ClosePull(pull):
                await forge.close_pull(pull)
            case w.Revert(branch, changes, title, notice):
                tip = (await forge.base()).tip
                commit = await landing.revert(mirror, tip, changes, title, stamp.at)
                await mirror.push(branch, commit, expected=None)
                return await forge.open_pull(branch, title[:250], self._text(notice), stamp.key)
            case w.Remember(name, notes):
                memory.add(project.folders.memory, name, map(project.secrets.redact, notes))
            case w.Notify(notice):
                return await paging.send(project, notice, self._text(notice))
            case w.ChatPost() | w.ChatAnswer():
                return await speaking.send(project, write, base)
            case w.Discard(workspace, beside):
                await mirror.keep(workspace, None)
                for name in (workspace, *beside):
                    shutil.rmtree(project.folders.workspace(name), ignore_errors=True)
        return Done()

    def _text(self, notice: Notice, about: Thread | None = None) -> str:
        with self._project.store.transaction() as db:
            since = blockers.since(db, about) if about else {}
        if isinstance(notice, Status) and not self._project.settings.board.host_alerts:
            notice = notice.but(blockers=tuple(dict.fromkeys(map(discreet, notice.blockers))))
        forge, base = self._forge, self._world.base.name
        pull_url = forge.pull_url if self._world.trust.board else None
        text = say(notice, since=since, base=base, links=forge, pull_url=pull_url)
        return self._project.secrets.redact(text)

    async def _move(self, move: w.Move) -> Receipt:
        if (await self._board.card(move.card)).move != move.origin.move:
            return Obsolete()
        self._world.own_moves.pop(move.card, None)
        await self._board.move(move.card, move.to)
        self._world.own_moves[move.card] = move.to
        return Done()

    def _approve(self, given: w.Approve) -> None:
        with self._project.store.transaction() as db:
            owner = jobs.owner(db, given.pull)
            pull, base = self._world.pull(given.pull), self._world.base
            target = base.but(name=pull.pull.base) if pull else base
            seen.approve(db, given, target, owner.cut if owner else None, clock.now())
