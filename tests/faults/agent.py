"""The model's script. It carries out every order that its conversation holds, and says which.

An order is a word in a person's text, such as `order-7-change`. Each result has a serial number
and names the orders behind it, so that a comment can be traced to what caused it.
"""

import itertools
import json
import re
import threading
from collections import defaultdict

from ops.demo.model import result, shell

EDITS = ("change", "show", "hold", "slip", "break")
"""`show` adds a screenshot and a note. `hold` waits for the person. CI fails on the last two, and
only a `slip` can be repaired. The other orders are `ask` and `explain`."""

# A full disk must not leave an empty file, which would take a second commit to fill.
_WRITE = """
[ -e {name} ] || {{ echo {serial} >/tmp/new && mv /tmp/new {name}; }}
git add -A; git diff --cached --quiet || git commit -qm 'Write {name}'
echo "{name} holds $(git show HEAD:{name})"
"""


def reported(text):
    """The serial number of the result that a comment shows, and what that covers."""
    found = re.search(r"Result (\d+) covers ([\w -]*)\.", text)
    return (int(found[1]), set(found[2].split())) if found else (None, set())


class Agent:
    def __init__(self):
        self._serials = itertools.count(1)
        self.committed = defaultdict(set)
        """By file: each content that the agent saw in a commit of its own."""
        self.holding, self.released = set(), defaultdict(threading.Event)

    def __call__(self, request):
        serial, said = next(self._serials), json.dumps(request.body["messages"])
        orders = {int(n): verb for n, verb in re.findall(r"order-(\d+)-([a-z]+)", said)}
        if "You were addressed in this thread" in request.prompt:  # Not the card's own session.
            orders = {n: verb for n, verb in orders.items() if verb == "explain"} or {0: "explain"}
        edits = {n: verb for n, verb in orders.items() if verb in EDITS}
        repairing = "CI failed on your pull request" in request.prompt
        wanted = [f"file-{n}" for n in edits] + [f"repair-{n}" for n in edits if repairing]
        covers = [str(n) for n in orders] + [name for name in wanted if "repair" in name]
        message = f"Result {serial} covers {' '.join(covers)}."

        if orders[max(orders)] == "ask" or (repairing and "break" in edits.values()):
            return result("question", "Which way?", message, recommendation="This way.")
        if not edits:
            return result("answer", "Answer", message) if request.step else shell("sleep 0.5")
        last = request.outputs[-1] if request.step else ""
        seen = dict(re.findall(r"^(\S+) holds (\d+)", last, re.MULTILINE))
        for name, content in seen.items():
            self.committed[name].add(content)
        if not seen.keys() >= set(wanted):
            writes = (_WRITE.format(name=name, serial=serial) for name in wanted)
            extras = (_extra(n, verb, repairing) for n, verb in edits.items())
            return shell("\n".join((*extras, *writes, "sleep 0.5")))
        for n in (n for n, verb in edits.items() if verb == "hold"):
            self.holding.add(n)
            self.released[n].wait(600)
        notes = ["It is blue."] if "show" in edits.values() else []
        return result("pull_request", "Do as ordered", message, notes=notes)


def _extra(n, verb, repairing):
    if verb == "show":
        return f"echo picture {n} >~/screenshots/shot.png"
    if verb in ("slip", "break"):
        return f"rm -f broken-{n}" if repairing else f"touch broken-{n}"
    return ""
