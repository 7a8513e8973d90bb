"""The board API of Gitea 28, as its description gives it, over a real board of an older Gitea."""

import json
import re
import threading
from urllib.parse import parse_qs, urlsplit

from tests.rigs.proxy import reply

ROUTE = re.compile(r"/api/v1/(?:repos/[^/]+/[^/]+|orgs/[^/]+)/projects(?:/(\d+))?(.*)")


class RestBoard:
    def __init__(self, bot):
        self._bot, self._lock = bot, threading.Lock()

    def __call__(self, call):
        if call.path == "/user/login":
            return reply(403)  # With the API, the worker has no reason to sign in.
        if found := ROUTE.fullmatch(call.path):
            with self._lock:
                return self._serve(call, *found.groups())
        return None

    def _serve(self, call, project, rest):
        bot = self._bot
        own = bot.board.rpartition("/")[2]
        if project is None:
            return _page(call, [{"id": int(own)}])
        if project != own:
            return reply(404, {"message": "not found"})
        columns = bot.columns()
        if rest == "/columns":
            listed = enumerate(columns.items())
            return _page(
                call, [{"id": int(c[0]), "title": t, "default": n == 0} for n, (t, c) in listed]
            )
        cards = dict(columns.values())
        if found := re.fullmatch(r"/columns/(\d+)/issues", rest):
            paths = (f"/repos{link}" for link in cards[found[1]].values())
            return _page(call, [bot.person.call("GET", path) for path in paths])
        if found := re.fullmatch(r"/columns/\d+/issues/(\d+)", rest):
            form = {"issue_ids": found[1], "id": own}
            bot.person.browse("POST", f"/{bot.repo}/issues/projects", data=form)
            return reply(201)
        if found := re.fullmatch(r"/issues/(\d+)/move", rest):
            column = json.loads(call.body)["column_id"]
            body = {"issues": [{"issueID": int(found[1]), "sorting": 1000}]}
            bot.person.browse("POST", f"{bot.board}/{column}/move", json=body)
            return reply(204)
        return reply(404)


def _page(call, items):
    query = parse_qs(urlsplit(call.target).query)
    page, limit = int(query.get("page", [1])[0]), int(query.get("limit", [30])[0])
    return reply(200, items[(page - 1) * limit : page * limit], x_total_count=len(items))
