#!/usr/bin/env bash
# Stands in for the two git hooks that only pass a push on to the Gitea server, which does all the
# checking and recording. Gitea's own start its whole binary for that, at 0.15 s of CPU each time.
# `settings`, beside this file, sets `port`, `token` and the array `gitea`.
[[ $GITEA_INTERNAL_PUSH == true ]] && exit 0
. "${0%/*}/settings"
hook=${0##*/} lines= old= new= refs=
while read -r before after ref; do
  lines+="$before $after $ref"$'\n' old+=",\"$before\"" new+=",\"$after\"" refs+=",\"${ref//\"/\\\"}\""
done
[[ $refs == *\"refs/pull/* ]] && exit 1 # All that its third hook, `update`, does.
body="{\"OldCommitIDs\":[${old#,}],\"NewCommitIDs\":[${new#,}],\"RefFullNames\":[${refs#,}],
\"UserID\":${GITEA_PUSHER_ID:-0},\"UserName\":\"$GITEA_PUSHER_NAME\",
\"PullRequestID\":${GITEA_PR_ID:-0},\"PushTrigger\":\"$GITEA_PUSH_TRIGGER\",
\"GitObjectDirectory\":\"$GIT_OBJECT_DIRECTORY\",\"GitQuarantinePath\":\"$GIT_QUARANTINE_PATH\",
\"GitAlternativeObjectDirectories\":\"$GIT_ALTERNATE_OBJECT_DIRECTORIES\"}"

LC_ALL=C
exec 3<>"/dev/tcp/127.0.0.1/$port" || exit 1
printf '%s\r\n' "POST /api/internal/hook/$hook/$GITEA_REPO_USER_NAME/$GITEA_REPO_NAME HTTP/1.0" \
  "X-Gitea-Internal-Auth: Bearer $token" "Content-Type: application/json" \
  "Content-Length: ${#body}" "" >&3
printf %s "$body" >&3
read -r _ status _ <&3

[[ $status == 200 ]] || printf %s "$lines" | "${gitea[@]}" hook "$hook" # For its own words.
