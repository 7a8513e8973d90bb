"""Moving a card, which Jira allows only along its workflow's transitions."""

import re

from boards.columns import column_key
from boards.http import Json
from boards.jira.api import Api
from boards.jira.issues import Change, Issue, Issues
from boards.jira.layout import Layout, Options
from policies.cards import Column
from policies.errors import Refused, Unavailable

_RESOLUTIONS = ("done", "fixed", "resolved")
_ABANDONED = re.compile(r"won.?t|cancel|reject|declin|duplicate|invalid|obsolete|abandon", re.I)


def moves_of(issue: Issue, layout: Layout) -> list[Change]:
    """A change of status within one of the worker's columns is no move."""
    moves = []
    for change in issue.changes("status"):
        before, after = (layout.column(change.item[end]) for end in ("from", "to"))
        if before is not after or after is Column.OTHER:
            moves.append(change)
    return moves


class Mover:
    def __init__(self, api: Api, issues: Issues, options: Options) -> None:
        self._api, self._issues, self._options = api, issues, options
        self.via = [column_key(name) for name in options.via]

    async def move(self, key: str, to: Column) -> None:
        layout, seen = await self._issues.layout(), self._issues.sightings.get(key)
        status = (await self._issues.read(key)).fields["status"]
        if seen and seen.status != status["id"]:  # On the next try, the precondition sees it.
            raise Unavailable(f"Someone has just moved {key}.")
        via = self.via
        while layout.column(status["id"]) is not to:
            via = [name for name in via if name != column_key(status["name"])]
            transition = await self.route(key, status, to, via)
            await self._take(key, transition)
            status = (await self._issues.read(key)).fields["status"]
            if status["id"] != transition["to"]["id"] and layout.column(status["id"]) is not to:
                raise Refused(
                    f"Jira accepted the transition {transition['name']!r}, but {key} is in "
                    f"{status['name']!r}. Check what the workflow and its automation do there."
                )

    def is_on_the_way(self, issue: Issue) -> bool:
        return column_key(issue.fields["status"]["name"]) in self.via

    async def route(self, key: str, status: Json, to: Column, via: list[str]) -> Json:
        """By the status that it leads to. A transition's own name can be anything."""
        layout, name = await self._issues.layout(), self._options.columns[to]
        path = f"{self._api.issue(key)}/transitions"
        offered = (await self._api.get(path, expand="transitions.fields"))["transitions"]
        targets = layout.statuses[to]
        direct = [
            each
            for each in offered
            if each["to"]["id"] in targets
            and (len(targets) == 1 or not _ABANDONED.search(each["to"]["name"]))
        ]
        direct.sort(
            key=lambda each: (
                column_key(each["to"]["name"]) != column_key(name),
                targets.index(each["to"]["id"]),
                len(required_fields(each)),
            )
        )
        detours = [
            each for step in via for each in offered if column_key(each["to"]["name"]) == step
        ]
        if not (direct or detours):
            reachable = ", ".join(sorted({repr(each["to"]["name"]) for each in offered}))
            raise Refused(
                f"The workflow gives the bot no transition for {key} from {status['name']!r} to "
                f"the column {name!r}; it may go to {reachable or 'no status at all'}. "
                "Move the card by hand, add the transition, or name a route in board.via."
            )
        return dict((direct or detours)[0])

    async def _take(self, key: str, transition: Json) -> None:
        body: Json = {"transition": {"id": transition["id"]}}
        # A resolution is refused where the transition's screen lacks the field.
        choices = transition.get("fields", {}).get("resolution", {}).get("allowedValues", ())
        solved = next((each for each in choices if each["name"].lower() in _RESOLUTIONS), None)
        if solved and transition["to"]["statusCategory"]["key"] == "done":
            body["fields"] = {"resolution": {"id": solved["id"]}}
        try:
            await self._api.write("POST", f"{self._api.issue(key)}/transitions", body)
        except Refused as error:
            given = body.get("fields", ())
            needed = [name for id, name in required_fields(transition).items() if id not in given]
            fix = f"Fill in {', '.join(needed)}" if needed else "Meet that condition"
            raise Refused(
                f"{key} cannot move to {transition['to']['name']!r}. {error} "
                f"{fix}, or move the card by hand."
            ) from None


def required_fields(transition: Json) -> dict[str, str]:
    """The names of the fields that its screen asks for, by id."""
    return {
        id: field["name"]
        for id, field in transition.get("fields", {}).items()
        if field["required"] and not field.get("hasDefaultValue")
    }
