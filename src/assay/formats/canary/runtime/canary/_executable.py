"""Running a program from a test."""

import contextlib
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import Any

TIMED_OUT = 101


class ProcessError(Exception):
    pass


class Result:
    def __init__(self, cmd: str, returncode: int, out: str | None, err: str | None) -> None:
        self.cmd = cmd
        self.returncode = returncode
        self.out = self.stdout = out
        self.err = self.stderr = err

    def get_output(self) -> str:
        return (self.out or "").strip()

    def get_error(self) -> str:
        return (self.err or "").strip()


class Executable:
    def __init__(self, cmd: str | os.PathLike[str]) -> None:
        program, *self.default_args = shlex.split(cmd) if isinstance(cmd, str) else [os.fspath(cmd)]
        found = program if os.path.isfile(program) and os.access(program, os.X_OK) else shutil.which(program)
        if found is None:
            raise FileNotFoundError(f"{program!r} is not an executable file, and is not on PATH")
        self.path = os.path.abspath(found)
        self.name = os.path.basename(found)
        self.default_env: dict[str, str] = {}
        self.returncode = -1

    @property
    def command(self) -> str:
        return shlex.join([self.path, *self.default_args])

    def add_default_args(self, *args: object) -> None:
        self.default_args += map(str, args)

    def add_default_env(self, **variables: str) -> None:
        self.default_env.update(variables)

    def __call__(
        self,
        *args: object,
        stdout: Any = None,
        stderr: Any = None,
        output: Any = None,
        error: Any = None,
        env: Mapping[str, str] | None = None,
        expected_returncode: int | Sequence[int] = 0,
        fail_on_error: bool = True,
        timeout: float | None = -1,
        verbose: bool = False,
    ) -> Result:
        """A stream is a path, an open file, or the type `str` to capture it."""
        argv = [self.path, *self.default_args, *map(str, args)]
        shown = shlex.join(argv)
        if verbose:
            print(f"$ {shown}")
        sys.stdout.flush()
        if stdout is None:
            stdout = output
        if stderr is None:
            stderr = error
        with contextlib.ExitStack() as files:
            out = _stream(stdout, files)
            err = out if stderr is not None and stderr == stdout else _stream(stderr, files)
            variables = {**(os.environ if env is None else {}), **self.default_env, **(env or {})}
            try:
                limit = timeout if timeout and timeout > 0 else None
                done = subprocess.run(argv, stdout=out, stderr=err, env=variables, timeout=limit, check=False)
                result = Result(shown, done.returncode, _text(done.stdout), _text(done.stderr))
                expected = [expected_returncode] if isinstance(expected_returncode, int) else expected_returncode
                complaint = "" if done.returncode in expected else f"exited with status {done.returncode}"
            except subprocess.TimeoutExpired as late:
                result = Result(shown, TIMED_OUT, _text(late.stdout), _text(late.stderr))
                complaint = f"was still running after {timeout} s"
        self.returncode = result.returncode
        if complaint and fail_on_error:
            raise ProcessError(f"{shown} {complaint}\n{result.get_error()}".strip())
        return result


def _stream(given: Any, files: contextlib.ExitStack) -> Any:
    if given is str:
        return subprocess.PIPE
    if isinstance(given, str | os.PathLike):
        return files.enter_context(open(given, "wb"))
    if hasattr(given, "flush"):
        given.flush()
    return given


def _text(data: bytes | None) -> str | None:
    return None if data is None else data.decode(errors="replace")
