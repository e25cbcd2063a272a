#!/bin/sh
# An agent that knows only what its step tells it. With STUBBORN set, it never finds the fault.
set -eu

step=$(cat)
printf '%s\n' "$step"
told() { printf '%s\n' "$step" | sed -n "s/^$1: //p" | head -n 1; }
repository=$(told Repository) issue=$(told Issue) base=$(told Base) branch=$(told Branch)
github() {
  curl -fsS -X "$1" "$GITHUB_API/repos/$repository/$2" -H "Authorization: Bearer $GITHUB_TOKEN" -d "$3"
}

case $step in
  *'No round is left. The CI failed'*)
    github POST "issues/$issue/comments" '{"body": "Not fixed: the CI fails."}'
    github PATCH "pulls/$(cat .git/pull)" '{"state": "closed"}'
    exec clew run answer '{"summary": "Not fixed: the CI fails."}'
    ;;
  *'The CI failed on commit'*) [ -n "${STUBBORN:-}" ] || echo 'echo $(($1 + $2))' >total.sh ;;
  *'- total.sh does not say what it takes.'*) echo '# Takes the goods and the shipping.' >>total.sh ;;
  *'A person returned commit '*': Name the unit.'*) echo '# In cents.' >>total.sh ;;
  *'Clone the repository'*)
    git clone -q --branch "$base" "$GITHUB_GIT/$repository.git" .
    echo 'echo $(($1 - $2))' >total.sh
    ;;
  *) exit 1 ;;
esac

git commit -qa --allow-empty -m "Add the shipping to the total"
git push -q origin "HEAD:refs/heads/$branch"
[ -f .git/pull ] ||
  github POST pulls "{\"head\": \"$branch\", \"base\": \"$base\", \"title\": \"Fixes #$issue\"}" |
  jq .number >.git/pull
clew run answer "{\"status\": \"pushed\", \"commit\": \"$(git rev-parse HEAD)\", \"summary\": \"Adds the shipping.\"}"
