"""A bubblewrap container: a read-only system, a private /tmp, its own pids and a loopback of its own.

Host files stay readable: this keeps tests apart, and is no security boundary.
"""

import contextlib
import functools
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass

from assay.files.writing import remove_tree
from assay.process.programs import install_command

# No --die-with-parent: it would kill a leaked child before the leak could be seen.
_MOUNTS = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp")
_NAMESPACES = ("--unshare-all", "--cap-drop", "ALL")

# Runs inside. A socket belongs for life to the network in which it was made, so one handed out reaches the server.
_BROKER_SCRIPT = """
import socket, sys
broker = socket.socket(socket.AF_UNIX)
broker.bind(sys.argv[1])
broker.listen(64)
while True:
    with broker.accept()[0] as link:
        family = link.recv(1)
        if not family:
            continue
        if not family[0]:
            break
        try:
            with socket.socket(family[0]) as inner:
                socket.send_fds(link, [family], [inner.fileno()])
        except OSError:
            pass
"""
_WITH_BROKER = '(cd "$3" && "$1" -I -S -c "$2" broker >/dev/null &); shift 3; exec "$@"'
_BROKER_TIMEOUT_S = 5.0


@dataclass(frozen=True, slots=True)
class Container:
    """The folders that a container gets. `readable` matters for paths under /tmp, which is otherwise hidden."""

    readable: Sequence[str] = ()
    writable: Sequence[str] = ()


@functools.cache
def container_obstacle() -> str | None:
    """Why no container can be made here, if so."""
    program = shutil.which("bwrap")
    if not program:
        return f"bubblewrap (bwrap) is not on PATH; it needs Linux and `{install_command('bubblewrap')}`"
    try:
        trial = subprocess.run(
            [program, *_MOUNTS, *_NAMESPACES, "/bin/sh", "-c", ":"],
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


class SocketBroker:
    """Hands out sockets that were made inside a container, and so reach its own loopback."""

    def __init__(self) -> None:
        # Not TMPDIR, which may be too long for a socket's path.
        self.folder = tempfile.mkdtemp(prefix="assay-broker-", dir="/tmp")

    def new_socket(self, family: int) -> socket.socket:
        with self._ask_for(family) as link:
            descriptors = socket.recv_fds(link, 1, 1)[1]
        if not descriptors:
            raise ConnectionError("the container gave no socket")
        os.set_inheritable(descriptors[0], False)
        return socket.socket(fileno=descriptors[0])

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._ask_for(0).close()
        remove_tree(self.folder)

    def _ask_for(self, family: int) -> socket.socket:
        link = socket.socket(socket.AF_UNIX)
        try:
            link.settimeout(_BROKER_TIMEOUT_S)
            link.connect(os.path.join(self.folder, "broker"))
            link.sendall(bytes([family]))
        except OSError:
            link.close()
            raise
        return link


def command_in_container(
    command: Sequence[str], container: Container, cwd: str, broker: SocketBroker | None
) -> list[str]:
    """The command that runs `command` in a container."""
    readable = [cwd, *container.readable, *(word for word in command if os.path.isabs(word))]
    writable = list(container.writable)
    if broker:
        python = os.path.realpath(sys.executable)
        readable += [python, sys.base_prefix]
        writable.append(broker.folder)
        command = ["/bin/sh", "-c", _WITH_BROKER, "sh", python, _BROKER_SCRIPT, broker.folder, *command]
    words = [shutil.which("bwrap") or "bwrap", *_MOUNTS]
    for path in _existing(readable):
        if path.startswith("/tmp/") or (path == "/tmp" and os.path.realpath(cwd) == "/tmp"):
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
