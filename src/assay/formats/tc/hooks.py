"""Running the hooks of a suite and of the folders above it, with the variables that they pass on through `tc-env`."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from assay import AssayError, Fixture, FixtureContext, Problem
from assay.files.paths import absolute, relative
from assay.files.writing import remove_tree, try_lock, version_of
from assay.formats.tc.discovery import GLOBAL_FOLDER, GLOBAL_HOOKS
from assay.formats.tc.hook_search import ALL_HOOKS, GLOBAL_FIXTURE, SUITE_FIXTURE, TC_ENV
from assay.formats.tc.runner import suite_variables, with_project_variables
from assay.formats.tc.scenario import ON_DEMAND
from assay.formats.tc.settings import from_variables, project_settings, settings_of
from assay.process.capture import shorten
from assay.process.launch import describe_exit, why_not_runnable
from assay.process.shell import source_file

_SILENT_WAIT_S = 1.0
_MOST_QUOTED_CHARACTERS = 2000


def exported_by_hooks(fixtures: Mapping[str, Any]) -> Mapping[str, str]:
    """The variables that a case's hooks have passed on so far."""
    if SUITE_FIXTURE in fixtures:
        suite_hooks: Hooks = fixtures[SUITE_FIXTURE]
        return suite_hooks.exported
    exported: Mapping[str, str] = fixtures.get(GLOBAL_FIXTURE, {})
    return exported


@contextlib.contextmanager
def _turn_at(path: str, context: FixtureContext) -> Iterator[None]:
    """Keeps other runs from the hooks that go with a file or folder. Waiting for them can be interrupted."""

    def is_ours() -> bool:
        return try_lock(descriptor)

    descriptor = os.open(path, os.O_RDONLY)
    try:
        if not context.processes.wait(is_ours, _SILENT_WAIT_S):
            shown = relative(os.path.dirname(path), context.request.root)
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
        scripts: Sequence[str],
        cwd: str,
        timeout_s: float,
        fixed: Mapping[str, str],
        templates: Sequence[tuple[str, str]],
    ) -> None:
        """`scripts` are the hooks' paths, outermost first. `templates` are those of `[tc.env]`."""
        self._context = context
        self._scripts = scripts
        self._templates = templates
        self._cwd = cwd
        self._timeout_s = timeout_s
        self._fixed = fixed
        self._inherited: dict[str, str] = dict(context.fixtures.get(GLOBAL_FIXTURE, {}))
        self.begin()

    def begin(self) -> None:
        """From now on, a `tc-env` that is already there counts as another run's."""
        self._found = {name: version_of(f"{self._cwd}/{name}") for name in TC_ENV}
        self._lasting = self._inherited
        self.exported = self._inherited
        """What `tc-env` has exported so far."""

    def named(self, name: str) -> list[str]:
        return [path for path in self._scripts if path.endswith(f"/{name}.sh")]

    def run(self, path: str, variables: Mapping[str, str], output: Any, cwd: str | None = None) -> None:
        """Raises AssayError if the hook fails. What it prints then goes to `output.stdout` and `.stderr`."""
        name = os.path.basename(path).removesuffix(".sh")
        shown = relative(path, self._context.request.root)
        if problem := why_not_runnable(path, shown):
            raise AssayError(problem.message, shown, problem.line, help=problem.help)
        variables = {**self._fixed, **variables, "TC_HOOK_TYPE": name}
        is_last = name.endswith(("teardown", "after_all"))
        # What an earlier run left in the file must not keep a set-up, which may rewrite it, from running.
        # By the global teardown another run may have rewritten it, so that hook gets what was read before.
        if name not in ("global_teardown", "after_all") or len(self._scripts) == 1:
            self._source(variables, cwd, forgiving=is_last or name.endswith(("setup", "before_all")))
        env = {**self._context.env, **self.exported, **variables}
        child = self._context.processes.run(
            [path],
            env=with_project_variables(env, self._templates, self._context.target, self.exported),
            cwd=cwd or self._cwd,
            timeout_s=self._timeout_s,
            may_leave_processes=True,
        )
        if child.timed_out or child.exit_code:
            output.stdout += child.stdout.text()
            output.stderr += child.stderr.text()
            if child.timed_out:
                remedy = "hook_timeout, or TC_HOOK_TIMEOUT, sets the limit"
                raise AssayError(f"timed out after {self._timeout_s:g} s", shown, help=remedy)
            raise AssayError(describe_exit(child.exit_code or 0), shown)
        if not is_last:
            self._source(variables, cwd, forgiving=False)

    def run_or_warn(
        self, path: str, variables: Mapping[str, str], warn: Callable[[Problem], None], cwd: str | None = None
    ) -> None:
        output = _Output()
        try:
            self.run(path, variables, output, cwd)
        except AssayError as error:
            printed = "\n".join(filter(None, (output.stdout.strip(), output.stderr.strip())))
            said = shorten(self._context.request.secrets.hide(printed), _MOST_QUOTED_CHARACTERS)
            problem = error.problem
            if said:
                problem = dataclasses.replace(problem, message=f"{problem.message}: {said}")
            warn(problem)

    def take_turn(self) -> contextlib.AbstractContextManager[None]:
        # Not the suite's folder, which is locked to write the results.
        own = next(filter(os.path.exists, (f"{self._cwd}/{name}" for name in ("data", ".tc-config", "run"))))
        return _turn_at(own, self._context)

    def set_up(self) -> None:
        for path in self.named("setup"):
            self.run(path, {}, self._context)

    def tear_down(self) -> None:
        for path in self.named("teardown"):
            self.run_or_warn(path, {}, self._context.warn)
        self._context.processes.close()

    def end_scenario(self) -> None:
        """Forgets what was passed on in the scenario's temporary folder."""
        self.exported = self._lasting

    def _source(self, variables: Mapping[str, str], temporary_folder: str | None, *, forgiving: bool) -> None:
        try:
            self.exported = self._lasting = self._read(self._cwd, self._inherited, variables)
            if temporary_folder:
                self.exported = self._read(temporary_folder, self._lasting, variables)
        except AssayError:
            if not forgiving:
                raise

    def _read(self, folder: str, earlier: Mapping[str, str], variables: Mapping[str, str]) -> dict[str, str]:
        """`earlier`, with what the folder's `tc-env` exports."""
        context = self._context
        # Each reading starts afresh, so that a stale value is gone once the file no longer sets it.
        exported = dict(earlier)
        for name in TC_ENV:
            path = f"{folder}/{name}"
            if not os.path.isfile(path):
                continue
            env = {**context.env, **exported, **variables}
            found = source_file(
                context.processes,
                path,
                relative(path, context.request.root),
                env=with_project_variables(env, self._templates, context.target, exported),
                cwd=folder,
                timeout_s=self._timeout_s,
            ).exported
            # Unless a hook of this run wrote it, the file may be one that another target's run left.
            if version_of(path) == self._found[name]:
                chosen = {*context.request.variables, *(context.target.env if context.target else ())}
                found = {variable: value for variable, value in found.items() if variable not in chosen}
            exported |= found
        context.request.secrets.learn(exported)
        return exported


class _Output:
    stdout = stderr = ""


class SuiteHooks(Fixture):
    """A suite's `setup.sh` and `teardown.sh`.

    Runs take turns with a suite that has hooks, since they would share its `tc-env` and all that it sets up.
    """

    def __init__(self, context: FixtureContext) -> None:
        settings = context.settings
        root = context.request.root
        folder = absolute(settings["suite"], root)
        scripts = [absolute(path, root) for path in settings.get("inherited_hooks", ())]
        scripts += [f"{folder}/{name}.sh" for name in settings["hooks"]]
        self._hooks = Hooks(
            context,
            scripts=scripts,
            cwd=folder,
            timeout_s=settings_of(settings).hook_timeout,
            fixed=suite_variables(settings, root),
            templates=settings_of(settings).variables,
        )
        self._is_on_demand = ON_DEMAND in settings
        self._turn = contextlib.ExitStack()
        self._has_begun = False
        self._is_waiting = False

    def _begin(self) -> None:
        self._is_waiting = True
        self._turn.enter_context(self._hooks.take_turn())
        self._is_waiting = False
        self._has_begun = True
        self._hooks.begin()

    def setup(self) -> Hooks:
        if not self._is_on_demand:
            self._begin()
            self._hooks.set_up()
        return self._hooks

    def teardown(self) -> None:
        # While it waits, what is set up is the other run's.
        if self._is_waiting or self._is_on_demand:
            return
        with self._turn:
            if not self._has_begun:
                self._begin()
            self._hooks.tear_down()


class GlobalHooks(Fixture):
    """The hooks in a `.tc/hooks` folder, or the `before_all.sh` and `after_all.sh` that suites inherit from a folder.

    Whole runs take turns with them. The two targets of a search do so only to write and read `tc-env`.
    """

    def __init__(self, context: FixtureContext) -> None:
        self._context = context
        self._is_inherited = "folder" in context.settings
        self._first, self._last = ALL_HOOKS if self._is_inherited else GLOBAL_HOOKS
        self._hooks: Hooks | None = None
        self._shared_folder: str | None = None

    def setup(self) -> dict[str, str]:
        context = self._context
        test_root = absolute(context.settings["test_root"], context.request.root)
        folder, scripts_folder = test_root, f"{test_root}/{GLOBAL_FOLDER}"
        passed_on = {}
        if self._is_inherited:
            folder = scripts_folder = absolute(context.settings["folder"], context.request.root)
            if "TC_SHARED_DIR" not in context.fixtures.get(GLOBAL_FIXTURE, {}):
                self._shared_folder = passed_on["TC_SHARED_DIR"] = tempfile.mkdtemp(prefix="assay-")
        scripts = [f"{scripts_folder}/{name}.sh" for name in context.settings["hooks"]]
        settings = from_variables(context.env, None, project_settings(context.request))
        with _turn_at(scripts_folder, context):
            self._hooks = Hooks(
                context,
                scripts=scripts,
                cwd=folder,
                timeout_s=settings.hook_timeout,
                fixed={"TC_ROOT": test_root, "TC_GLOBAL_HOOK": "true", **passed_on},
                templates=settings.variables,
            )
            for path in self._hooks.named(self._first):
                self._hooks.run(path, {}, context)
        return self._hooks.exported | passed_on

    def teardown(self) -> None:
        try:
            if self._hooks:
                for path in self._hooks.named(self._last):
                    self._hooks.run_or_warn(path, {}, self._context.warn)
        finally:
            if self._shared_folder:
                remove_tree(self._shared_folder)
