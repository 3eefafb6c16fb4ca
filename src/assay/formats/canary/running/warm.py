"""Forking scripts from a Python that has already started, where they cannot tell it from a fresh one."""

import contextlib
import marshal
import os
import resource
import site
import socket
import sys
from collections.abc import Mapping, Sequence

from assay import AssayError, Fixture, FixtureContext, TestCase
from assay.formats.canary.constants import RUNTIME
from assay.formats.canary.running.staging import UNMASKED
from assay.process.capture import Log
from assay.process.launch import launch
from assay.process.supervisor import Child

OPT_OUT = "ASSAY_FRESH_PYTHON"

_STARTER = os.path.join(RUNTIME, "canary_pyt", "_warm.py")
_INERT = ("PATH", "PWD", "PYTHONPATH", UNMASKED)
_OF_HOSTS = ("ASSAY_HOSTS", "ASSAY_SRUN", "SLURM_", "OMPI_MCA_")
_ANSWER_S = 5.0
_LONGEST_REQUEST = 1 << 16
_LIMITS = [number for name, number in vars(resource).items() if name.startswith("RLIMIT_")]
_SITES = [*site.getsitepackages(), site.getusersitepackages()]


class _Unavailable(Exception):
    pass


class WarmPython(Fixture):
    """A worker's Python to fork scripts from. It starts with the first script that can use it."""

    def __init__(self, context: FixtureContext) -> None:
        self._processes = context.processes
        search_path = ":".join(filter(None, (RUNTIME, context.env.get("PYTHONPATH"))))
        self._env = {**context.env, "PYTHONPATH": search_path}
        self._usable = sys.platform == "linux" and _allows_forking(self._env)
        self._socket: socket.socket | None = None
        self._starter: Child | None = None
        self._inherited: object = None
        self._loaded: frozenset[str] = frozenset()
        self._shadowing: dict[tuple[str, int], bool] = {}

    def setup(self) -> "WarmPython":
        return self

    def teardown(self) -> None:
        if self._socket:
            self._socket.close()
        if self._starter:
            self._processes.finish(self._starter, _ANSWER_S, may_leave_processes=True)

    def run(self, case: TestCase, argv: Sequence[str], log: Log) -> Child | None:
        """Run `python ARGV` in the case's directory. None, with nothing run, if that takes a fresh process."""
        # A repeat is there to shake out chance, of which the hash seed is a part.
        if not self._usable or case.attempt > 1:
            return None
        variables = self._own_variables(case)
        if variables is None:
            return None
        directory = str(case.workspace.directory)
        # As bytes, since the script's locale may read names in another way than we do.
        encoded = {os.fsencode(name): os.fsencode(value) for name, value in variables.items()}
        request = marshal.dumps((os.fsencode(directory), list(map(os.fsencode, argv)), encoded))
        try:
            if self._socket is None:
                self._start()
            script = os.path.realpath(os.path.join(directory, argv[0]))
            if len(request) > _LONGEST_REQUEST or _inherited_state() != self._inherited:
                return None
            if self._shadows(directory) or self._shadows_remembered(os.path.dirname(script)) or not _is_utf8(script):
                return None
            child = case.processes.adopt(
                lambda streams: self._fork(request, streams), os.devnull, log, True, forked_by=self._starter
            )
        except (_Unavailable, AssayError, OSError):
            self._usable = False
            return None
        return case.processes.finish(child)

    def _own_variables(self, case: TestCase) -> dict[str, str] | None:
        """Those in which the case differs, unless one of them could act when a process starts."""
        own = {name: value for name, value in case.env.items() if self._env.get(name) != value}
        directory = str(case.workspace.directory)
        if ":" in directory or own.get("PYTHONPATH") != f"{directory}:{self._env['PYTHONPATH']}":
            return None
        inert = all(name.endswith(("_IDS", "_DEVICES")) or name.startswith(_OF_HOSTS) for name in own.keys() - _INERT)
        return own if inert and self._env.keys() <= case.env.keys() else None

    def _start(self) -> None:
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._socket.settimeout(_ANSWER_S)
        self._inherited = _inherited_state()
        with theirs:
            self._starter = self._processes.adopt(
                lambda streams: launch([sys.executable, _STARTER], self._env, "/", (theirs.fileno(), *streams[1:])),
                os.devnull,
                Log(),
                True,
            )
        greeting = self._socket.recv(_LONGEST_REQUEST)
        self._processes.refresh()
        # What Python prints as it starts belongs in each case's log.
        if not greeting or self._starter.stdout.size:
            raise _Unavailable
        self._loaded = frozenset([*marshal.loads(greeting), "sitecustomize", "usercustomize"])

    def _fork(self, request: bytes, streams: tuple[int, int, int]) -> int:
        assert self._socket
        socket.send_fds(self._socket, [request], streams)
        with contextlib.suppress(TimeoutError):
            self._socket.recv(1, socket.MSG_PEEK)
            return self._new_pid()
        # A script runs only once it has sent its id, so after this it has either started or never will.
        self._socket.shutdown(socket.SHUT_RD)
        return self._new_pid()

    def _new_pid(self) -> int:
        assert self._socket
        answer = self._socket.recv(32)
        if not answer:
            raise _Unavailable
        return int(answer)

    def _shadows(self, folder: str) -> bool:
        """Whether a fresh Python might import something in this folder in place of a module that ours has loaded."""
        return any(name.partition(".")[0] in self._loaded and not name.endswith(".pyt") for name in os.listdir(folder))

    def _shadows_remembered(self, folder: str) -> bool:
        key = folder, os.stat(folder).st_mtime_ns
        if key not in self._shadowing:
            self._shadowing[key] = self._shadows(folder)
        return self._shadowing[key]


def _allows_forking(env: Mapping[str, str]) -> bool:
    if env.get(OPT_OUT, "0") not in ("", "0") or env.get("LD_PRELOAD") or env.get("LD_AUDIT"):
        return False
    # A relative entry means something else in each case's directory.
    lists = filter(None, (env["PYTHONPATH"], env.get("LD_LIBRARY_PATH")))
    return all(os.path.isabs(folder) for listed in lists for folder in listed.split(":"))


def _is_utf8(path: str) -> bool:
    """Python refuses a script with other bytes in a comment, but `compile` does not."""
    try:
        with open(path, "rb") as file:
            file.read().decode()
    except (OSError, UnicodeDecodeError):
        return False
    return True


def _inherited_state() -> object:
    """What a new Python takes in as it starts, and a plugin or an earlier case may have changed."""
    mask = os.umask(0o077)
    os.umask(mask)
    limits = [resource.getrlimit(limit) for limit in _LIMITS]
    installed = [os.stat(folder).st_mtime_ns for folder in _SITES if os.path.isdir(folder)]
    return mask, os.nice(0), os.sched_getaffinity(0), os.geteuid(), limits, installed
