"""One assay plugin that calls the hooks of all Canary plugins."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import pluggy

from assay import AssayError, BrokenTest, Collector, ExecutionPolicy, Problem, Session, TestCase, hookimpl
from assay.files.exceptions import as_error
from assay.files.paths import from_here
from assay.formats.canary.compat import hooks
from assay.formats.canary.compat.collecting import FORMAT, CanaryCollector
from assay.formats.canary.compat.namespace import canary_importable
from assay.formats.canary.compat.running import GeneratedPolicy, Job, LaunchedPolicy, LaunchedVvtPolicy
from assay.formats.canary.constants import CANARY_FORMATS
from assay.formats.canary.options import REBASELINE

_NAME = "Canary plugins"
_CALLED = [name for name in dir(hooks) if name.startswith("canary_")]
_POLICIES = {"pyt": LaunchedPolicy, "vvt": LaunchedVvtPolicy, FORMAT: GeneratedPolicy}


def load(manager: pluggy.PluginManager, name: str, importer: Callable[[], object]) -> object:
    with canary_importable():
        plugin = importer()
    bridge = manager.get_plugin(_NAME)
    if bridge is None:
        bridge = Bridge()
        # Ahead of every user's plugin, so that those are asked before it.
        manager.register(bridge, _NAME)
    bridge.add(plugin, name)
    return plugin


class Bridge:
    def __init__(self) -> None:
        self._plugins = pluggy.PluginManager("canary")
        self._plugins.add_hookspecs(hooks)
        self._hook = self._plugins.hook
        self._warnings: list[Problem] = []
        self._collector: CanaryCollector | None = None
        self._job: Job | None = None

    def add(self, plugin: object, name: str) -> None:
        found = False
        for attribute, function in inspect.getmembers(plugin, inspect.isroutine):
            marks = self._plugins.parse_hookimpl_opts(plugin, attribute)
            if marks is None and attribute in _CALLED:
                raise AssayError(f"plugin {name!r}: {attribute} would never be called", help="mark it @canary.hookimpl")
            if marks is None:
                continue
            found = True
            hook = marks.get("specname") or attribute
            if hook not in _CALLED:
                self._warnings.append(_never_called(hook, name, function))
        if found and not self._plugins.is_registered(plugin):
            try:
                self._plugins.register(plugin, name)
            except pluggy.PluginValidationError as error:
                raise AssayError(" ".join(str(error).split())) from None

    @hookimpl
    def assay_collectstart(self, collector: Collector) -> None:
        if not self._plugins.get_plugins():
            return
        collector.warnings += self._warnings
        self._warnings = []
        self._collector = CanaryCollector(collector, self._hook.canary_testcase_generator)
        with canary_importable():
            self._hook.canary_collectstart(collector=self._collector)

    @hookimpl
    def assay_collect_modifyitems(self) -> None:
        with canary_importable():
            self._hook.canary_collect_modifyitems(collector=self._collector)

    @hookimpl
    def assay_sessionstart(self, session: Session) -> None:
        # A plan from the cache has had no walk to report them.
        for warning in self._warnings:
            session.warn(warning)

    @hookimpl
    def assay_runtest_execution_policy(self, case: TestCase) -> ExecutionPolicy | None:
        kind = case.spec.format
        if kind not in CANARY_FORMATS or not self._plugins.get_plugins():
            self._job = None
            return None
        self._job = job = Job(case)
        policy = _POLICIES[kind](case, job) if kind in _POLICIES else None
        with canary_importable():
            launcher = self._hook.canary_runtest_launcher(case=job)
            if launcher is None:
                launcher = self._hook.canary_runtest_execution_policy(case=job)
        if policy:
            policy.launcher = launcher
        elif launcher is not None:
            remedy = f"have the plugin return None for {case.spec.path}"
            raise AssayError(f"a Canary plugin's launcher cannot run a {kind} case", help=remedy)
        return policy

    @hookimpl
    def assay_runteststart(self, case: TestCase) -> None:
        if case.status is not None or case.request.option(REBASELINE):
            # It will not run, so there is nothing to start or to finish.
            self._job = None
        self._call(self._hook.canary_runteststart)

    @hookimpl
    def assay_runtest_finish(self, case: TestCase) -> None:
        try:
            self._call(self._hook.canary_runtest_finish)
        except Exception as error:
            # The hook may have been the test's judge.
            raise BrokenTest(*as_error(error, "canary_runtest_finish failed").args) from None

    def _call(self, hook: pluggy.HookCaller) -> None:
        if self._job is not None and hook.get_hookimpls():
            with canary_importable(), self._job.in_environment(), self._job.workspace.enter():
                hook(case=self._job)


def _never_called(hook: str, plugin: str, function: Any) -> Problem:
    code = getattr(function, "__code__", None)
    return Problem(
        f"plugin {plugin!r}: assay never calls {hook}",
        code and from_here(code.co_filename),
        code and code.co_firstlineno,
        help=f"of Canary's hooks it calls only {', '.join(_CALLED)}",
    )
