"""Suite hooks and global hooks, with the variables that they pass on through `tc-env`."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from assay import AssayError, Fixture, FixtureContext, Problem
from assay.files.paths import absolute, relative, wrong_name
from assay.files.text import read_bytes
from assay.files.writing import try_lock
from assay.formats.tc.discovery import GLOBAL_FOLDER, misnamed_among
from assay.formats.tc.scenario import settings_of, suite_variables
from assay.formats.tc.settings import from_variables
from assay.process.capture import shorten
from assay.process.launch import describe_exit, why_not_runnable
from assay.process.shell import source_file

SUITE_HOOKS = ("setup", "before_each", "after_each", "teardown")
SUITE_FIXTURE = "tc-hooks"
GLOBAL_FIXTURE = "tc-global-hooks"
TC_ENV = ("tc-env", ".tc-env")

_SILENT_WAIT_S = 1.0
_MOST_QUOTED_CHARACTERS = 2000


def global_hook_folders(suite: str, base: str) -> list[str]:
    """The folders above a suite that have global hooks, outermost first, wherever assay was called from.

    Above `base`, the search ends at the top of the checkout or project, and before a stranger's folder.
    """
    folders = [suite]
    owners = os.stat(suite).st_uid, os.geteuid()
    while folders[-1] not in (base, "/"):
        folders.append(os.path.dirname(folders[-1]))
    while folders[-1] != "/" and not any(os.path.lexists(f"{folders[-1]}/{top}") for top in (".git", "assay.toml")):
        parent = os.path.dirname(folders[-1])
        about = os.stat(parent)
        if about.st_uid not in owners or about.st_mode & stat.S_ISVTX:
            break
        folders.append(parent)
    return [folder for folder in reversed(folders) if os.path.isdir(f"{folder}/{GLOBAL_FOLDER}")]


def present(folder: str, shown: str, names: Sequence[str]) -> list[str]:
    """Those of the hooks that a folder has. One that is misnamed, or cannot be executed, is an error."""
    files = os.listdir(folder)
    for name, meant in misnamed_among(files, [f"{name}.sh" for name in names]):
        raise wrong_name(os.path.normpath(f"{shown}/{name}"), meant)
    found = [name for name in names if f"{name}.sh" in files]
    for name in found:
        path = f"{folder}/{name}.sh"
        if os.access(path, os.X_OK):
            continue
        where = os.path.normpath(f"{shown}/{name}.sh")
        if problem := why_not_runnable(path, where):
            raise AssayError(problem.message, where, help=problem.help)
    return found


def users_own_env(folder: str, setup: str) -> list[str]:
    """The folder's `tc-env` files, unless the set-up hook speaks of them, and so is what writes them."""
    paths = [f"{folder}/{name}" for name in TC_ENV if os.path.isfile(f"{folder}/{name}")]
    with contextlib.suppress(AssayError):
        if paths and b"tc-env" in read_bytes(setup, setup):
            return []
    return paths


def exported_by_hooks(fixtures: Mapping[str, Any]) -> Mapping[str, str]:
    """The variables that a case's hooks have passed on so far."""
    if SUITE_FIXTURE in fixtures:
        suite_hooks: Hooks = fixtures[SUITE_FIXTURE]
        return suite_hooks.exported
    exported: Mapping[str, str] = fixtures.get(GLOBAL_FIXTURE, {})
    return exported


def _version(path: str) -> tuple[int, int, int] | None:
    try:
        about = os.stat(path)
    except OSError:
        return None
    return about.st_ino, about.st_size, about.st_ctime_ns


@contextlib.contextmanager
def _folder_lock(folder: str, context: FixtureContext) -> Iterator[None]:
    """Keeps other runs from the hooks that go with a folder. Waiting for them can be interrupted."""

    def is_ours() -> bool:
        return try_lock(descriptor)

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if not context.processes.wait(is_ours, _SILENT_WAIT_S):
            shown = relative(os.path.dirname(folder), context.request.root)
            context.warn(Problem("waits for another run, which is using its hooks", shown))
            while not context.processes.wait(is_ours, _SILENT_WAIT_S):
                pass
        yield
    finally:
        os.close(descriptor)


class Hooks:
    """Runs the hooks of one folder. What they start lives until the fixture ends."""

    def __init__(
        self,
        context: FixtureContext,
        *,
        names: Sequence[str],
        scripts: str,
        cwd: str,
        timeout_s: float,
        fixed: Mapping[str, str],
    ) -> None:
        self._context = context
        self._names = names
        self._scripts = scripts
        self._cwd = cwd
        self._timeout_s = timeout_s
        self._fixed = fixed
        self._found = {name: _version(f"{cwd}/{name}") for name in TC_ENV}
        self.exported: dict[str, str] = dict(context.fixtures.get(GLOBAL_FIXTURE, {}))
        """What `tc-env` has exported so far."""

    def run(self, name: str, variables: Mapping[str, str], output: Any) -> None:
        """Raises AssayError if the hook fails. What it prints then goes to `output.stdout` and `.stderr`."""
        if name not in self._names:
            return
        path = f"{self._scripts}/{name}.sh"
        shown = relative(path, self._context.request.root)
        if problem := why_not_runnable(path, shown):
            raise AssayError(problem.message, shown, problem.line, help=problem.help)
        variables = {**self._fixed, **variables, "TC_HOOK_TYPE": name}
        # What an earlier run left in the file must not keep a set-up, which may rewrite it, from running.
        # By the global teardown another run may have rewritten it, so that hook gets what was read before.
        if name != "global_teardown" or "global_setup" not in self._names:
            self._source(variables, forgiving=name.endswith(("setup", "teardown")))
        child = self._context.processes.run(
            [path],
            env={**self._context.env, **self.exported, **variables},
            cwd=self._cwd,
            timeout_s=self._timeout_s,
            may_leave_processes=True,
        )
        if child.timed_out or child.exit_code:
            output.stdout += child.stdout.text()
            output.stderr += child.stderr.text()
            if child.timed_out:
                raise AssayError(f"timed out after {self._timeout_s:g} s", shown, help="TC_HOOK_TIMEOUT sets the limit")
            raise AssayError(describe_exit(child.exit_code or 0), shown)
        if not name.endswith("teardown"):
            self._source(variables, forgiving=False)

    def run_or_warn(self, name: str, variables: Mapping[str, str], warn: Callable[[Problem], None]) -> None:
        output = _Output()
        try:
            self.run(name, variables, output)
        except AssayError as error:
            printed = "\n".join(filter(None, (output.stdout.strip(), output.stderr.strip())))
            said = shorten(self._context.request.secrets.hide(printed), _MOST_QUOTED_CHARACTERS)
            problem = error.problem
            if said:
                problem = dataclasses.replace(problem, message=f"{problem.message}: {said}")
            warn(problem)

    def _source(self, variables: Mapping[str, str], *, forgiving: bool) -> None:
        context = self._context
        base = {**context.env, **context.fixtures.get(GLOBAL_FIXTURE, {})}
        # Each reading starts afresh, so that a stale value is gone once the file no longer sets it.
        exported = dict(context.fixtures.get(GLOBAL_FIXTURE, {}))
        for name in TC_ENV:
            path = f"{self._cwd}/{name}"
            if not os.path.isfile(path):
                continue
            try:
                found = source_file(
                    context.processes,
                    path,
                    relative(path, context.request.root),
                    env={**base, **exported, **variables},
                    cwd=self._cwd,
                    timeout_s=self._timeout_s,
                ).exported
            except AssayError:
                if not forgiving:
                    raise
                return
            # Unless a hook of this run wrote it, the file may be one that another target's run left.
            if context.target and _version(path) == self._found[name]:
                found = {variable: value for variable, value in found.items() if variable not in context.target.env}
            exported |= found
        context.request.secrets.learn(exported)
        self.exported = exported


class _Output:
    stdout = stderr = ""


class SuiteHooks(Fixture):
    """A suite's `setup.sh` and `teardown.sh`.

    Runs take turns with a suite that has hooks, since they would share its `tc-env` and all that it sets up.
    """

    def __init__(self, context: FixtureContext) -> None:
        settings = context.settings
        self._settings = settings
        self._context = context
        self._turn = contextlib.ExitStack()
        self._hooks: Hooks | None = None
        self._is_waiting = False

    def _begin(self) -> Hooks:
        settings = self._settings
        root = self._context.request.root
        folder = absolute(settings["suite"], root)
        self._is_waiting = True
        # Not the suite's folder, which is locked to write the results.
        self._turn.enter_context(_folder_lock(f"{folder}/data", self._context))
        self._is_waiting = False
        timeout_s = settings_of(settings).hook_timeout
        self._hooks = Hooks(
            self._context,
            names=settings["hooks"],
            scripts=folder,
            cwd=folder,
            timeout_s=timeout_s,
            fixed=suite_variables(settings, root),
        )
        return self._hooks

    def setup(self) -> Hooks:
        hooks = self._begin()
        hooks.run("setup", {}, self._context)
        return hooks

    def teardown(self) -> None:
        if self._is_waiting:
            # What is set up is the other run's.
            return
        with self._turn:
            hooks = self._hooks or self._begin()
            hooks.run_or_warn("teardown", {}, self._context.warn)
            self._context.processes.close()


class GlobalHooks(Fixture):
    """The hooks in a `.tc/hooks` folder.

    Runs take turns only to write and read `tc-env`: two that each held one folder's hooks could wait for ever.
    """

    def __init__(self, context: FixtureContext) -> None:
        settings = context.settings
        self._names = settings["hooks"]
        self._folder = absolute(settings["test_root"], context.request.root)
        self._context = context
        self._hooks: Hooks | None = None

    def setup(self) -> dict[str, str]:
        folder, scripts = self._folder, f"{self._folder}/{GLOBAL_FOLDER}"
        timeout_s = from_variables(self._context.env, None).hook_timeout
        fixed = {"TC_ROOT": folder, "TC_GLOBAL_HOOK": "true"}
        with _folder_lock(scripts, self._context):
            self._hooks = Hooks(
                self._context, names=self._names, scripts=scripts, cwd=folder, timeout_s=timeout_s, fixed=fixed
            )
            self._hooks.run("global_setup", {}, self._context)
        return self._hooks.exported

    def teardown(self) -> None:
        if self._hooks:
            self._hooks.run_or_warn("global_teardown", {}, self._context.warn)
