"""Ending a server's process as a host would, and seeing what it does wrong on the way."""

import contextlib
import signal
import time
from typing import TYPE_CHECKING

from assay.process import tree
from assay.process.processes import Processes
from assay.process.servers import poll
from assay.process.supervisor import Child
from assay.protocols.mcp.faults import McpFault

if TYPE_CHECKING:
    import psutil

EXIT_TIMEOUT_S = 5.0
TERM_S = 5.0
# A child that is itself a server needs a moment to see its own end of input.
LEAK_S = 2.0
_UNCHECKED_EOF_S = 0.5

_CONTAINER = "bwrap"
# These stand between us and the server, and may not pass a signal on.
_LAUNCHERS = {_CONTAINER, "sh", "bash", "dash", "zsh", "npm", "npx", "pnpm", "yarn", "uv", "uvx", "make", "go"}


def shut_down(
    processes: Processes, child: Child, *, reads_stdin: bool, eof: bool, leaks: bool, timeout_s: float
) -> list[McpFault]:
    """End a server's process as a host would, and all that it started. `eof` and `leaks` say what to check."""
    faults = []
    # A stdio server has had its own time before it gets the signal.
    term_s = TERM_S if reads_stdin and eof else timeout_s
    try:
        processes.close_stdin(child)
        if reads_stdin:
            wait_s = timeout_s if eof else _UNCHECKED_EOF_S
            has_exited = processes.wait(lambda: child.exit_code is not None, wait_s)
            if eof and not has_exited:
                message = (
                    f"the server did not exit on end of input: it still ran {timeout_s:g} s after its stdin closed"
                )
                faults.append(McpFault("eof", message))
        if child.exit_code is None and not _terminate(processes, child, term_s):
            processes.end(child, 0)
            faults.append(McpFault("cleanup", f"the server ignored SIGTERM for {term_s:g} s and needed SIGKILL"))
            return faults
        names = _leaked(processes, child) if leaks else []
        if names:
            faults.append(McpFault("leak", f"the server leaked a child process, which outlived it: {', '.join(names)}"))
    finally:
        began = time.monotonic()
        processes.end(child, TERM_S)
    if time.monotonic() - began >= TERM_S:
        outcome = "survived SIGKILL" if processes.has_survivors(child) else "needed SIGKILL"
        faults.append(McpFault("cleanup", f"a child of the server ignored SIGTERM for {TERM_S:g} s and {outcome}"))
    return faults


def _terminate(processes: Processes, child: Child, timeout_s: float) -> bool:
    """Signal the server alone: signalling its group would end its children for it, and hide a leak."""
    import psutil

    chain: list[psutil.Process] = []
    with contextlib.suppress(psutil.Error):
        chain.append(psutil.Process(child.pid))
    targets = []
    for process in chain:
        with contextlib.suppress(psutil.Error):
            name = process.name().partition(" ")[0]
            if name != _CONTAINER:
                targets.append(process)
            if name in _LAUNCHERS:
                chain.extend(process.children())
    tree.send(targets, signal.SIGTERM)
    return poll(processes, lambda: child.exit_code is not None and not any(map(_is_alive, targets)), timeout_s)


def _is_alive(process: "psutil.Process") -> bool:
    import psutil

    with contextlib.suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _leaked(processes: Processes, child: Child) -> list[str]:
    if poll(processes, lambda: not processes.has_survivors(child), LEAK_S):
        return []
    processes.finish(child, 0)
    # Taken away from the child, or the same leak would be reported a second time by whoever owns `processes`.
    names, child.left_behind = child.left_behind, []
    return [name for name in names if not name.startswith(f"{_CONTAINER} (")]
