"""A bubblewrap container: a read-only system, a private /tmp, its own pids and a loopback of its own.

Host files stay readable: this keeps tests apart, and is no security boundary.
"""

import contextlib
import functools
import os
import shutil
import socket
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from assay.files.writing import remove_tree
from assay.process.programs import install_command

# No --die-with-parent: it would kill a leaked child before the leak could be seen.
_WALLS = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp")
_NAMESPACES = ("--unshare-all", "--cap-drop", "ALL")

# Runs inside. A socket belongs for life to the network in which it was made, so one handed out reaches the server.
_DOORMAN = """
import socket, sys
door = socket.socket(socket.AF_UNIX)
door.bind(sys.argv[1])
door.listen(64)
while True:
    with door.accept()[0] as guest:
        family = guest.recv(1)
        if not family:
            continue
        if not family[0]:
            break
        try:
            with socket.socket(family[0]) as inner:
                socket.send_fds(guest, [family], [inner.fileno()])
        except OSError:
            pass
"""
_WITH_DOORMAN = '(cd "$3" && "$1" -I -S -c "$2" door >/dev/null &); shift 3; exec "$@"'
_DOOR_S = 5.0


@dataclass(frozen=True, slots=True)
class Container:
    """`readable` matters for paths under /tmp, which is otherwise hidden."""

    readable: Sequence[str] = ()
    writable: Sequence[str] = ()


@functools.cache
def container_obstacle() -> str | None:
    """Why no container can be made here, if so."""
    import subprocess

    if not (program := shutil.which("bwrap")):
        return f"bubblewrap (bwrap) is not on PATH; it needs Linux and `{install_command('bubblewrap')}`"
    try:
        trial = subprocess.run(
            [program, *_WALLS, *_NAMESPACES, "/bin/sh", "-c", ":"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=20,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"bubblewrap cannot be run: {error}"
    if trial.returncode:
        reason = trial.stderr.decode(errors="replace").strip() or f"exit status {trial.returncode}"
        return f"bubblewrap cannot make a container here: {reason}"
    return None


class Door:
    """The way from outside to a container's own loopback."""

    def __init__(self) -> None:
        import tempfile

        # Not TMPDIR, which may be too long for a socket's path.
        self.folder = tempfile.mkdtemp(prefix="assay-door-", dir="/tmp")

    def new_socket(self, family: int) -> socket.socket:
        with self._knock(family) as guest:
            descriptors = socket.recv_fds(guest, 1, 1)[1]
        if not descriptors:
            raise ConnectionError("the container gave no socket")
        os.set_inheritable(descriptors[0], False)
        return socket.socket(fileno=descriptors[0])

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._knock(0).close()
        remove_tree(self.folder)

    def _knock(self, family: int) -> socket.socket:
        guest = socket.socket(socket.AF_UNIX)
        try:
            guest.settimeout(_DOOR_S)
            guest.connect(os.path.join(self.folder, "door"))
            guest.sendall(bytes([family]))
        except OSError:
            guest.close()
            raise
        return guest


def contained(command: Sequence[str], container: Container, cwd: str, door: Door | None) -> list[str]:
    """The command that runs `command` in a container."""
    readable = [cwd, *container.readable, *(word for word in command if os.path.isabs(word))]
    writable = list(container.writable)
    if door:
        python = os.path.realpath(sys.executable)
        readable += [python, sys.base_prefix]
        writable.append(door.folder)
        command = ["/bin/sh", "-c", _WITH_DOORMAN, "sh", python, _DOORMAN, door.folder, *command]
    words = [shutil.which("bwrap") or "bwrap", *_WALLS]
    for path in _existing(readable):
        if path.startswith("/tmp/") or (path == "/tmp" == os.path.realpath(cwd)):
            words += ["--ro-bind", path, path]
    for path in _existing(writable):
        words += ["--bind", path, path]
    return [*words, "--chdir", os.path.realpath(cwd), *_NAMESPACES, "--", *command]


def _existing(paths: Sequence[str]) -> list[str]:
    """Outer folders first. A link under /tmp is hidden with it, so its place is filled as well as its target's."""
    found = {os.path.realpath(path) for path in paths if os.path.exists(path)}
    for path in sorted(map(os.path.abspath, paths)):
        is_shown = any(path == other or path.startswith(other + "/") for other in found)
        if path.startswith("/tmp/") and os.path.exists(path) and not is_shown:
            found.add(path)
    return sorted(found)
