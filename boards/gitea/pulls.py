"""Gitea's replies about a pull request, turned into a value."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from boards.gitea.api import Json, login
from policies.pulls import PullRequest, PullState, Pushed, Review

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
    pull: Json, reviews: list[Json], timeline: list[Json], commits: list[Commit]
) -> PullRequest:
    pushes = [event for event in timeline if event["type"] == "pull_push"]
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
        authors=frozenset({login(pull["user"]), *_writers(pushes, commits)}) - {""},
        labels=frozenset(label["name"] for label in pull["labels"]),
        reviews=tuple(
            _review(review, timeline, pull["base"]["ref"])
            for review in sorted(reviews, key=lambda r: (r["submitted_at"], r["id"]))
            if review["state"] in ("APPROVED", "REQUEST_CHANGES")
        ),
        pushes=tuple(Pushed(str(event["id"]), login(event["user"])) for event in pushes),
        activity=tuple(map(datetime.fromisoformat, moments)),
        merged_by=login(pull["merged_by"]) or None,
        merge_commit=pull["merge_commit_sha"],
    )


def _writers(pushes: list[Json], commits: list[Commit]) -> Iterator[str]:
    """Updating a branch, by merge or by rebase, makes nobody its author."""
    changes = {commit.id: commit for commit in commits if not commit.is_merge}
    yield from (commit.author for commit in changes.values())
    for event in pushes:  # A change of base lists the commits again, so only the first counts.
        push = json.loads(event["body"] or "{}")
        brought = [id for id in push.get("commit_ids") or () if changes.pop(id, None)]
        if brought and not push.get("is_force_push"):
            yield login(event["user"])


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
