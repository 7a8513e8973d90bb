"""Gitea's replies about a pull request, turned into a value."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from boards.gitea.api import Json, login
from policies.pulls import Fork, Labelling, PullRequest, PullState, Pushed, Review

_ACTIVITY = ("pull_push", "review", "comment", "merge_pull")


class Commit(NamedTuple):
    id: str
    author: str
    date: str
    is_merge: bool


def to_commit(commit: Json) -> Commit:
    date = commit["commit"]["author"]["date"]
    return Commit(commit["sha"], login(commit["author"]), date, len(commit["parents"]) > 1)


def to_pull(
    pull: Json, reviews: list[Json], timeline: list[Json], commits: list[Commit], root: str
) -> PullRequest:
    writers = {commit.author for commit in commits if not commit.is_merge}
    moments = [event["created_at"] for event in timeline if event["type"] in _ACTIVITY]
    moments += [commit.date for commit in commits]
    return PullRequest(
        id=str(pull["number"]),
        url=pull["html_url"],
        branch=pull["head"]["label"],
        head=pull["head"]["sha"],
        base=pull["base"]["ref"],
        state=PullState.MERGED if pull["merged"] else PullState(pull["state"]),
        draft=pull["draft"],
        authors=frozenset({login(pull["user"]), *writers}) - {""},
        labels=frozenset(label["name"] for label in pull["labels"]),
        reviews=tuple(
            _review(review, timeline, pull["base"]["ref"])
            for review in sorted(reviews, key=lambda r: (r["submitted_at"], r["id"]))
            if review["state"] in ("APPROVED", "REQUEST_CHANGES")
        ),
        pushes=tuple(_pushes(timeline)),
        activity=tuple(map(datetime.fromisoformat, moments)),
        merged_by=login(pull["merged_by"]) or None,
        merge_commit=pull["merge_commit_sha"],
        title=pull["title"],
        fork=_fork(pull, root),
        labellings=tuple(_labellings(timeline, pull["head"]["sha"])),
    )


def _fork(pull: Json, root: str) -> Fork | None:
    head = pull["head"]
    if head["repo_id"] == pull["base"]["repo_id"] and not head["ref"].startswith("refs/pull/"):
        return None
    if head["repo"] is None or head["ref"].startswith("refs/pull/"):  # It has no branch any more.
        return Fork("", writable=False)
    return Fork(f"{root}/{head['repo']['full_name']}.git", pull["allow_maintainer_edit"])


def _labellings(timeline: list[Json], head: str) -> Iterator[Labelling]:
    pushes = [(event["id"], commits[-1]) for event, commits, _ in _listed(timeline)]
    for event in timeline:
        if event["type"] == "label" and event["label"]:
            # A force push erases the earlier pushes, and with them what was there at the time.
            then = (
                [commit for id, commit in pushes if id < event["id"]] or [""] if pushes else [head]
            )
            yield Labelling(
                str(event["id"]),
                event["label"]["name"],
                login(event["user"]),
                datetime.fromisoformat(event["created_at"]),
                then[-1],
                removed=not event["body"],
            )


def _listed(timeline: list[Json]) -> list[tuple[Json, list[str], bool]]:
    """Each push's event, its commits, and whether it was forced."""
    events = [(e, json.loads(e["body"] or "{}")) for e in timeline if e["type"] == "pull_push"]
    return [
        (event, push["commit_ids"], push["is_force_push"])
        for event, push in events
        if push.get("commit_ids")
    ]


def _pushes(timeline: list[Json]) -> Iterator[Pushed]:
    listed = _listed(timeline)
    # A force push or a change of base erases the earlier events, and leaves one that lists all
    # commits. That one is no push, and neither is the first, which comes with the opening.
    forced = {commits[-1] for _, commits, is_forced in listed if is_forced}
    head = ""
    for event, commits, is_forced in listed:
        if is_forced or (head and commits[-1] not in forced):
            before = commits[0] if is_forced else head
            at = datetime.fromisoformat(event["created_at"])
            yield Pushed(str(event["id"]), login(event["user"]), before, commits[-1], at)
        head = commits[-1]


def _review(review: Json, timeline: list[Json], base: str) -> Review:
    own = [event for event in timeline if event["review_id"] == review["id"]]
    given = min((event["id"] for event in own if event["type"] == "review"), default=0)
    dismissers = [login(event["user"]) for event in own if event["type"] == "dismiss_review"]
    # Gitea keeps an approval when the base is changed, so find the base that it was given for.
    retargets = (e for e in timeline if e["type"] == "change_target_branch" and e["id"] > given)
    return Review(
        id=str(review["id"]),
        who=login(review["user"]),
        approves=review["state"] == "APPROVED",
        commit=review["commit_id"],
        base=next((event["old_ref"] for event in retargets), base),
        at=datetime.fromisoformat(review["submitted_at"]),
        official=review["official"],
        dismissed_by=(dismissers or [""])[-1] if review["dismissed"] else None,
    )
