"""What each write does to the services, with the preconditions that the real outbox reads."""

from policies import writes as w
from policies.pulls import MergeMethod, PullState
from policies.sessions import Cause, Failed
from tests.rigs.model.services import BOT

RESENT = w.CloseCard | w.Rerun | w.UpdateBranch | w.Replay | w.DeleteBranch | w.Push | w.Replace
"""These are not looked up after a crash, but sent again."""


def send(world, write):
    git = world.git
    match write:
        case w.Comment(thread, notice):
            # Whatever the agent wrote comes back with the thread, under the bot's name.
            result = getattr(notice, "result", None)
            return w.Done(at=world.say(thread, BOT, result.title if result else "").at)
        case w.Move(key, origin, to):
            if world.cards[key].move != origin.move:
                return w.Obsolete()
            world.move(key, to, BOT)
        case w.CloseCard(key, reopenings):
            if not world.cards[key].open or world.cards[key].reopenings != reopenings:
                return w.Obsolete()
            world.edit_card(key, open=False)
        case w.OpenPull(branch):
            if branch not in git.branches:
                return w.Rejected("There is no such branch.")
            known = (pull.id for pull in world.open_pulls if pull.branch == branch)
            return w.Done(next(known, None) or world.open_pull(branch, BOT))
        case w.ClosePull(id) if world.pulls[id].state is PullState.OPEN:
            world.edit_pull(id, state=PullState.CLOSED)
        case w.MarkMerged(id, head):
            if world.pulls[id].head != head:
                return w.Obsolete()
            world.mark_merged(id)
        case w.SetLabel(id, label):
            world.pulls[id] = world.pulls[id].but(labels=frozenset([label] if label else []))
        case w.Approve(_, id, who, commit, via):
            world.review(id, who, True, commit, via=via)
        case w.Rerun(head, check):
            if check not in git.checks(head):
                return w.Obsolete()
            git.test(head)
        case _:
            return _in_git(world, write)
    return w.Done()


def land(world, write):
    """Once the gate has passed it."""
    git, heads = world.git, [member.head for member in write.members]
    if write.by_push:
        merged = git.trees[write.tip].union(*(git.trees[head] for head in heads))
        if merged != git.trees[write.tested]:
            return Failed(Cause.DIVERGED)
        if git.tip != write.tip:
            return w.Obsolete()
    elif write.method is MergeMethod.FAST_FORWARD and not git.contains(heads[0], git.tip):
        return w.Rejected("It is not a fast-forward.")
    commits = []
    for head in heads:
        git.tip = git.commit(git.tip, head)
        commits.append(git.tip)
    if not write.by_push:
        world.mark_merged(write.members[0].pull)
    return w.Landed(tuple(commits))


def _in_git(world, write):
    git = world.git
    match write:
        case w.Push(branch, kept):
            tip, commit = git.branches.get(branch), kept.commit
            if tip and git.contains(tip, commit):
                return w.Done(tip)
            if tip and git.conflict(tip, commit):
                return Failed(Cause.DIVERGED)
            grows = not tip or git.contains(commit, tip)
            world.push(branch, commit if grows else git.commit(tip, commit), BOT)
        case w.UpdateBranch(_, branch, head, tip):
            moved = (git.branches.get(branch), git.tip) != (head, tip)
            if moved or git.conflict(head, tip) or git.contains(head, tip):
                return w.Obsolete()
            world.push(branch, git.commit(tip, head), BOT)
        case w.Replace(branch, kept, expected):
            if git.branches.get(branch) not in (expected, kept.commit):
                return w.Obsolete()
            if git.branches.get(branch) != kept.commit:
                world.push(branch, kept.commit, BOT)
        case w.Replay(branch, head) if git.branches.get(branch) != head:
            return w.Obsolete()
        case w.DeleteBranch(branch, head):
            if git.branches.get(branch) != head:
                return w.Obsolete()
            del git.branches[branch]
        case w.SetRef(ref, commit):
            git.branches[ref.removeprefix("refs/heads/")] = commit
        case w.Rebase(_, head, tip):
            return w.Done(git.commit(tip, adding=git.trees[head]))
        case w.Amend(_, floor, kept):
            commit = git.commit(floor, adding=git.trees[kept.commit]) if floor else kept.commit
            return w.Amended(commit, "+")
        case w.BuildBatch(_, tip, members):
            pairs = tuple(
                (member.pull, earlier.pull)
                for place, member in enumerate(members)
                for earlier in members[:place]
                if git.conflict(member.head, earlier.head)
            )
            commit = git.commit(tip, *(member.head for member in members))
            return w.Clashed(pairs) if pairs else w.Done(commit)
    return w.Done()
