#!/bin/sh
# cardcrew's pre-push hook. While the merge queue is busy, a direct push to the base branch would
# throw away the CI runs that are under way. To push all the same, give a reason:
#
#     CARDCREW_OVERRIDE="production is down" git push
url=$2
while read -r _ _ ref _; do
  branch=${ref#refs/heads/}
  [ "$branch" != "$ref" ] || continue
  # A forge that does not answer must never stand in the way of a fix.
  busy=$(git -c http.lowSpeedLimit=1 -c http.lowSpeedTime=10 \
    ls-remote -- "$url" "refs/cardcrew/busy/$branch" 2>/dev/null </dev/null)
  [ -n "$busy" ] || continue
  if [ -z "$(printf %s "${CARDCREW_OVERRIDE-}" | tr -d '[:space:]')" ]; then
    echo "The merge queue of $branch is busy. Open a pull request and label it priority/urgent," >&2
    echo "or give a reason, which raises an alert: CARDCREW_OVERRIDE='why' git push" >&2
    exit 1
  fi
  note=$(printf '%s\n' "$CARDCREW_OVERRIDE" | git commit-tree "$(git mktree </dev/null)") &&
    git push --quiet --no-verify -- "$url" "+$note:refs/cardcrew/override" </dev/null ||
    echo "The reason could not be recorded. Pushing all the same." >&2
done
exit 0
