# shellcheck shell=bash
# Basics for every script. Scripts run in the repository's root, and keep to bash 3.2 for macOS.

say() { printf 'dev: %s\n' "$*" >&2; }

die() {
  say "$@"
  exit 1
}

on_path() { command -v "$1" >/dev/null 2>&1; }

is_root() { [ "$(id -u)" -eq 0 ]; }

# Cargo's settings can move the build folder, so ask it.
target_dir() {
  cargo metadata --no-deps --format-version 1 | sed 's/.*"target_directory":"\([^"]*\)".*/\1/'
}

# Installs the locked packages of a folder, unless they are there. Their own scripts are not run.
install_npm() {
  local wanted
  wanted=$(cksum <"$1/package-lock.json")
  [ "$(cat "$1/node_modules/.installed" 2>/dev/null)" != "$wanted" ] || return 0
  say "Installing the npm packages of $1."
  (cd "$1" && npm ci --ignore-scripts --no-audit --no-fund)
  echo "$wanted" >"$1/node_modules/.installed"
}
