#!/bin/sh
# An agent that reads the commit which its step names, and wants a comment in the code.
set -eu

step=$(cat)
told() { printf '%s\n' "$step" | sed -n "s/^$1: //p" | head -n 1; }
code=$(git -C "$GITHUB_GIT/$(told Repository).git" show "$(told Commit):total.sh")

case $code in
  *'# Takes'*) verdict=pass findings= ;;
  *) verdict=changes findings='"total.sh does not say what it takes."' ;;
esac
clew run answer "{\"verdict\": \"$verdict\", \"findings\": [$findings], \"summary\": \"Read $(told Commit).\"}"
