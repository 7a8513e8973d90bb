"""The demo's project, its card, and the script that stands in for the model."""

import re

from ops.demo.ci import WORKFLOW
from ops.demo.model import Reply, Request, result, shell

FILES = {
    **WORKFLOW,
    "README.md": "# Shop\n\n`sh total.sh 1200 350` prints the total of a basket, in cents.\n",
    "AGENTS.md": "Write POSIX shell. Test each change in test.sh, and run `sh test.sh`.\n",
    "total.sh": """\
total=0
for price in "$@"; do total=$((total + price)); done
shipping=490
echo $((total + shipping))
""",
    "test.sh": """\
check() {
  expected=$1; shift
  got=$(sh total.sh "$@")
  [ "$got" = "$expected" ] || { echo "FAIL: total of $* is $got, not $expected"; exit 1; }
  echo "ok: total of $* is $got"
}
check 2040 1200 350
""",
}

TITLE = "Free shipping for large orders"
BODY = "Large orders should ship for free. We have not settled what counts as large, so ask first."
ANSWER = "Let's say from 50.00 on."
REVIEW = "Please give that number a name, and test the boundary."
SPARE_CARDS = {
    "Refuse prices that are not numbers": "`sh total.sh abc` should fail with a clear message.",
    "No shipping for an empty basket": "`sh total.sh` should print 0.",
}

_BUILD = """
sed -i 's/^shipping=490$/&\\n[ "$total" -lt 5000 ] || shipping=0/' total.sh
echo 'check 6000 6000' >>test.sh
sh test.sh && git commit -qam 'Ship orders of 50.00 or more for free'
"""
_REWORK = """
sed -i 's/-lt 5000/-lt "$FREE_SHIPPING_FROM"/; 1i FREE_SHIPPING_FROM=5000' total.sh
printf 'check 5000 5000\\ncheck 5489 4999\\n' >>test.sh
sh test.sh && git commit -qam 'Name the threshold and test its boundary'
"""
_ANY_OTHER = """
git branch --show-current >>"notes-$(git branch --show-current | tr / -).txt"
git add -A && git commit -qm 'Leave a note'
"""


def script(request: Request) -> Reply:
    prompt, working = request.prompt, request.step == 0
    if REVIEW in prompt and len(request.prompts) > 1:
        change = "Named it FREE_SHIPPING_FROM, and tested 49.99 and 50.00."
        replies = [
            {"id": id, "change": change} for id in re.findall(r'<message id="(\w+)"', prompt)
        ]
        done = result("pull_request", TITLE, "The tests pass.", replies=replies)
        return shell(_REWORK) if working else done
    if ANSWER in prompt and len(request.prompts) > 1:
        summary = "Orders of 50.00 or more now ship for free. `sh test.sh` passes."
        return shell(_BUILD) if working else result("pull_request", TITLE, summary)
    if BODY in prompt and ANSWER not in prompt:
        return result(
            "question",
            TITLE,
            "From what total on should shipping be free?",
            options=["From 50.00", "From 100.00"],
            recommendation="From 50.00, which is about ten times the shipping cost.",
        )
    excuse = "The demo's model is a script, so it only left a note. `--live` uses the real one."
    return shell(_ANY_OTHER) if working else result("pull_request", "Leave a note", excuse)
