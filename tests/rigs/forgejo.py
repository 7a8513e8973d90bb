"""A real Gitea, changed on the way into what Forgejo's source says that it would answer."""

import json
import re

from tests.rigs.proxy import reply


def as_forgejo(call):
    if call.path == "/api/v1/version":
        return reply(200, {"version": "15.0.6+gitea-1.22.0"})
    if call.path.endswith("/columns/new"):
        return reply(404)
    if call.method == "POST" and re.search(r"/projects/\d+$", call.path):
        call.target += "/columns/new"
    status, headers, content = call.forward()
    if call.path.endswith("/timeline") and status == 200:  # It records no move between columns.
        events = [event for event in json.loads(content) or () if event["type"] != "project_board"]
        return reply(200, events)
    if b'class="project-column"' in content:
        content = content.replace(b"project-column-title-text", b"project-column-title-label")
        content = content.replace(b"data-project-borad-writable", b"data-unused")
    return status, headers, content
