# shellcheck shell=bash
# `in_namespace COMMAND...` runs it with no network but a loopback of its own. It needs Linux and PYTHON.

in_namespace() {
  local options=(--net)
  # Root needs no user namespace, and in one it could not run PostgreSQL as another user.
  is_root || options+=(--map-current-user --keep-caps)
  unshare "${options[@]}" "$PYTHON" -c 'import fcntl, os, signal, socket, struct, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS, IFF_UP
signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the command would too
os.execvp(sys.argv[1], sys.argv[1:])' "$@"
}
