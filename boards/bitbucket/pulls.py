"""Reading a pull request: whole hashes, and the commit that each approval was given for."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple, TypeVar

from boards.bitbucket.api import Api
from boards.bitbucket.people import People, login
from boards.http import Json, clock_of
from policies.errors import Missing, Refused, Unavailable
from policies.pulls import Fork, PullRequest, PullState, Pushed, Review

TOO_SOON = timedelta(seconds=30)
"""An approval this soon after a change may have come from a page that did not show it yet."""
LOG_LAG = timedelta(seconds=30)
"""How long the activity log may take to show a push or an approval."""
REMEMBERED = 500

_STATES = {"OPEN": PullState.OPEN, "MERGED": PullState.MERGED}
_VERDICTS = {"approved": "approval", "changes_requested": "changes_requested"}

K = TypeVar("K")
V = TypeVar("V")


class _Version(NamedTuple):
    """What a pull request proposed, from some moment on."""

    head: str
    base: str
    at: datetime
    by: str


class _Commit(NamedTuple):
    id: str
    author: str
    at: datetime
    is_merge: bool


class _History(NamedTuple):
    reviews: tuple[Review, ...]
    pushes: tuple[Pushed, ...]
    moments: tuple[datetime, ...]


def standing(pull: Json) -> tuple[object, ...]:
    """All that can add to its history. It reads the same in a list and alone."""
    verdicts = sorted(
        (login(each["user"]), each["state"], each["participated_on"] or "")
        for each in pull.get("participants") or ()
        if each["state"]
    )
    return (pull["id"], pull["state"], *_proposal(pull), pull["comment_count"], *verdicts)


def _proposal(pull: Json) -> tuple[str, str]:
    head = (pull["source"].get("commit") or {}).get("hash", "")
    return head[:12], pull["destination"]["branch"]["name"]


def home_of(pull: Json) -> str:
    """The repository that holds its branch. Empty if that was a fork, and is gone."""
    return str((pull["source"].get("repository") or {}).get("full_name", "")).lower()


def link(item: Json) -> str:
    return str(item["links"]["html"]["href"])


class Pulls:
    """The pull request itself is read every time. Only what follows from it is remembered."""

    def __init__(self, api: Api, people: People) -> None:
        self._api, self._people = api, people
        self._hashes: dict[str, str] = {}
        self._commits: dict[object, list[_Commit]] = {}
        self._histories: dict[object, _History] = {}

    async def read(self, id: str) -> PullRequest:
        reply = await self._api.fetch(self._api.pull(id))
        pull = self._api.parsed(reply)
        (short, base), home = _proposal(pull), home_of(pull)
        state = _STATES.get(pull["state"], PullState.CLOSED)
        for each in pull["participants"]:
            self._people.meet(each["user"])
        commits = await self._commits_of(pull)
        head = await self.whole(short, home)
        if not head and state is PullState.OPEN:
            raise Unavailable(f"Bitbucket cannot say which commit pull request #{id} stands at.")
        history = await self._history(pull, clock_of(reply))
        writers = {commit.author for commit in commits if not commit.is_merge}
        merged = state is PullState.MERGED
        merge_commit = (pull.get("merge_commit") or {}).get("hash", "")
        address = self._api.address
        return PullRequest(
            id=id,
            url=link(pull),
            title=pull["title"],
            branch=pull["source"]["branch"]["name"],
            head=head or short,
            base=base,
            state=state,
            draft=pull["draft"],
            authors=frozenset({self._people.meet(pull["author"]), *writers}) - {""},
            reviews=history.reviews,
            pushes=history.pushes,
            activity=(*history.moments, *(commit.at for commit in commits)),
            merged_by=(login(pull.get("closed_by")) or None) if merged else None,
            merge_commit=await self.whole(merge_commit) or None,
            fork=None if home == address.repo else Fork(f"{address.root}/{home}.git", False),
        )

    async def whole(self, short: str, repo: str = "") -> str:
        """Pull requests give 12 characters. Empty if they name no commit, or several."""
        if short not in self._hashes and (found := await self._look_up(short, repo)):
            _remember(self._hashes, short, found)
        return self._hashes.get(short, "")

    async def _look_up(self, short: str, repo: str) -> str:
        with suppress(Missing, Refused):
            path = f"/repositories/{repo or self._api.address.repo}/commit/{short}"
            return str((await self._api.get(path))["hash"]) if short else ""
        return ""

    async def _commits_of(self, pull: Json) -> list[_Commit]:
        key = (pull["id"], *_proposal(pull))
        if key in self._commits:
            return self._commits[key]
        try:
            listed = await self._api.all(f"{self._api.pull(pull['id'])}/commits")
        except Missing:  # They go with the branch.
            if pull["state"] == "OPEN":
                raise Unavailable(f"Bitbucket lists no commits for #{pull['id']}.") from None
            listed = []
        commits = [
            _Commit(c["hash"], login(c["author"].get("user")), _time(c), len(c["parents"]) > 1)
            for c in listed
        ]
        heads = [commit.id for commit in commits if commit.id[:12] == key[1]]
        if len(heads) == 1:
            _remember(self._hashes, key[1], heads[0])
        if heads or pull["state"] != "OPEN":
            _remember(self._commits, key, commits)
        return commits

    async def _history(self, pull: Json, now: datetime) -> _History:
        key, home = standing(pull), home_of(pull)
        if key in self._histories:
            return self._histories[key]
        entries = await self._api.all(f"{self._api.pull(pull['id'])}/activity")
        versions = _versions(entries)
        recorded = _proposal(pull) in {version[:2] for version in versions}
        unlogged = [*_unlogged_approvals(pull, entries)]
        unlogged += [] if recorded else [datetime.fromisoformat(pull["updated_on"])]
        if any(now - moment < LOG_LAG for moment in unlogged):
            raise Unavailable(f"Bitbucket's log of #{pull['id']} is not up to date yet.", 5)
        # Never from memory: an author can make a second commit with the same 12 characters.
        reviews = [
            review.but(commit=await self._look_up(review.commit, home))
            for review in _reviews(pull, entries, versions, recorded)
        ]
        me = await self._people.me()
        pushes = [
            Pushed(
                f"{new.head} {new.at.isoformat()}",
                new.by,
                await self.whole(old.head, home),
                await self.whole(new.head, home),
                new.at,
            )
            for old, new in pairwise(versions)
            if old.head != new.head and new.by != me
        ]
        kinds = ("comment", *_VERDICTS.values())
        moments = [_time(entry[kind]) for entry in entries for kind in kinds if kind in entry]
        history = _History(
            tuple(sorted(reviews, key=lambda review: review.at)),
            tuple(pushes),
            (*moments, *(version.at for version in versions)),
        )
        if not unlogged and all(review.commit for review in reviews if review.approves):
            _remember(self._histories, key, history)
        return history


def updates(entries: list[Json]) -> list[Json]:
    """Those of an activity log, oldest first."""
    return sorted((entry["update"] for entry in entries if "update" in entry), key=_time)


def _versions(entries: list[Json]) -> list[_Version]:
    """Oldest first. An update that only changed words is none."""
    versions: list[_Version] = []
    for update in updates(entries):
        if not versions or versions[-1][:2] != _proposal(update):
            versions.append(_Version(*_proposal(update), _time(update), login(update["author"])))
    return versions


def _reviews(
    pull: Json, entries: list[Json], versions: list[_Version], recorded: bool
) -> Iterator[Review]:
    """An approval names no commit, only a time. Where that leaves doubt, it is for no commit."""
    for participant in pull["participants"]:
        who, kind = login(participant["user"]), _VERDICTS.get(participant["state"])
        if not (who and kind):
            continue
        at = _last(kind, who, entries)
        before = [version for version in versions if at and version.at <= at]
        doubtful = (
            not (at and before)
            or (len(before) > 1 and at - before[-1].at < TOO_SOON)
            or (before == versions and not recorded)
        )
        head, base = ("", _proposal(pull)[1]) if doubtful else before[-1][:2]
        yield Review(
            id=f"{pull['id']} {who} {kind} {at.isoformat() if at else 'undated'}",
            who=who,
            approves=kind == "approval",
            commit=head,
            base=base,
            at=at or datetime.fromisoformat(participant["participated_on"] or pull["created_on"]),
        )


def _unlogged_approvals(pull: Json, entries: list[Json]) -> Iterator[datetime]:
    for each in pull["participants"]:
        if each["state"] == "approved" and each["participated_on"]:
            given = datetime.fromisoformat(each["participated_on"])
            logged = _last("approval", login(each["user"]), entries)
            if logged is None or given - logged > timedelta(seconds=2):
                yield given


def _last(kind: str, who: str, entries: list[Json]) -> datetime | None:
    own = (entry[kind] for entry in entries if kind in entry and login(entry[kind]["user"]) == who)
    return max(map(_time, own), default=None)


def _time(item: Json) -> datetime:
    return datetime.fromisoformat(item.get("date") or item["created_on"])


def _remember(memory: dict[K, V], key: K, value: V) -> None:
    memory[key] = value
    if len(memory) > REMEMBERED:
        del memory[next(iter(memory))]
