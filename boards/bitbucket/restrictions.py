"""What a repository's branch restrictions mean for a bot that lands by pushing."""

import re

from boards.bitbucket.people import login
from boards.http import Json

_WHERE = "under Repository settings → Branch restrictions"
_UNCHECKED = {
    "require_default_reviewer_approvals_to_merge": "approvals from default reviewers",
    "require_review_group_approvals_to_merge": "approvals from a review group",
    "require_tasks_to_be_completed": "no unresolved tasks",
    "require_all_comments_resolved": "no unresolved comments",
    "require_all_dependencies_merged": "merged dependencies",
}
"""The merge checks that the gate has no rule for. A push would go past them."""


def covering(restrictions: list[Json], branch: str) -> list[Json]:
    return [each for each in restrictions if _covers(each, branch)]


def approvals(restrictions: list[Json]) -> int:
    needed = (r.get("value") for r in restrictions if r["kind"] == "require_approvals_to_merge")
    return max(filter(None, needed), default=0)


def obstacle(restrictions: list[Json], branch: str, me: str) -> str:
    """Why the bot must not push to the branch. Empty if it may."""
    unchecked = []
    for each in restrictions:
        kind = each["kind"]
        # The API does not tell who is in a group.
        if kind in ("push", "restrict_merges") and me not in map(login, each.get("users") or ()):
            right = "write" if kind == "push" else "merge"
            return f"To let the bot merge, give it {right} access to {branch} by name, {_WHERE}."
        if kind in _UNCHECKED:
            unchecked.append(_UNCHECKED[kind])
        elif kind == "require_passing_builds_to_merge" and (each.get("value") or 0) > 1:
            unchecked.append(f"{each['value']} successful builds")
    if unchecked and any(each["kind"] == "enforce_merge_checks" for each in restrictions):
        return f"The bot's push would bypass the check for {unchecked[0]}, enforced {_WHERE}."
    return ""


def _covers(restriction: Json, branch: str) -> bool:
    if restriction["branch_match_kind"] == "branching_model":
        # A base branch is as good as always one of the model's two long-lived ones.
        kind = restriction["branch_type"]
        return kind in ("development", "production") or branch.startswith(f"{kind}/")
    pattern = re.escape(restriction["pattern"]).replace(r"\*", ".*")
    pattern = re.sub(r"\\\{(.*?)\\\}", lambda found: f"({found[1].replace(',', '|')})", pattern)
    return re.fullmatch(pattern, branch) is not None
