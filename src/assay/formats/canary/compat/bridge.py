"""One assay plugin that calls the hooks of all Canary plugins."""

from __future__ import annotations

import fnmatch
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import pluggy

from assay import (
    AssayError,
    BrokenTest,
    Collector,
    ExecutionPolicy,
    Format,
    Problem,
    Request,
    ResolvedSpec,
    Session,
    TestCase,
    hookimpl,
    suggestion,
)
from assay.files.exceptions import as_error, plugin_errors
from assay.files.paths import from_here
from assay.formats.canary.compat import hooks
from assay.formats.canary.compat.collecting import FORMAT, CanaryCollector
from assay.formats.canary.compat.commands import plugin_commands
from assay.formats.canary.compat.configuration import Config, Parser
from assay.formats.canary.compat.namespace import canary_importable
from assay.formats.canary.compat.resources import modify_pool
from assay.formats.canary.compat.running import GeneratedPolicy, Job, LaunchedPolicy, LaunchedVvtPolicy
from assay.formats.canary.compat.selecting import Selector, select
from assay.formats.canary.compat.sessions import CanarySession, Workspace, adopt_variables
from assay.formats.canary.constants import CANARY_FORMATS
from assay.formats.canary.options import REBASELINE

_NAME = "Canary plugins"
_CALLED = [name for name in dir(hooks) if name.startswith("canary_")]
_POLICIES = {"pyt": LaunchedPolicy, "vvt": LaunchedVvtPolicy, FORMAT: GeneratedPolicy}
_INSTEAD = {
    "canary_runtests": "use --cluster to run cases elsewhere, or canary_runtests_start and canary_runtests_finish",
    "canary_runtest": "use canary_runtest_launcher, or canary_runteststart and canary_runtest_finish",
    "canary_cmdline_parse": "use canary_addoption and canary_cmdline_modifyargs",
    **{
        f"canary_resource_pool_{question}": "describe the pool in canary_resource_pool_fill"
        for question in ("count", "count_per_node", "types")
    },
}


def load(manager: pluggy.PluginManager, name: str, importer: Callable[[], object]) -> object:
    with canary_importable():
        import canary

        vars(canary)["Workspace"] = Workspace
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
        self._parser = Parser()
        self._config: Config | None = None
        """It stays None unless a plugin is Canary's."""
        self._request: Request
        self._collector: CanaryCollector | None = None
        self._job: Job | None = None

    def add(self, plugin: object, name: str) -> None:
        found = False
        for attribute, _ in inspect.getmembers(plugin, inspect.isroutine):
            if self._plugins.parse_hookimpl_opts(plugin, attribute) is not None:
                found = True
            elif attribute in _CALLED:
                raise AssayError(f"plugin {name!r}: {attribute} would never be called", help="mark it @canary.hookimpl")
        if found and not self._plugins.is_registered(plugin):
            try:
                self._plugins.register(plugin, name)
            except pluggy.PluginValidationError as error:
                raise AssayError(" ".join(str(error).split())) from None

    def _check_hooks(self) -> None:
        """Refuse each hook that nothing would call, unless it only shows things."""
        self._warnings = []
        for name, caller in vars(self._hook).items():
            for implementation in () if caller.has_spec() else caller.get_hookimpls():
                code = getattr(implementation.function, "__code__", None)
                file, line = (from_here(code.co_filename), code.co_firstlineno) if code else (None, None)
                message = f"plugin {implementation.plugin_name!r}: assay never calls {name}"
                if not any(fnmatch.fnmatchcase(name, pattern) for pattern in hooks.HARMLESS):
                    remedy = _INSTEAD.get(name) or suggestion(name, _CALLED, "remove the hook, or the plugin")
                    raise AssayError(f"{message}, so verdicts could be wrong", file, line, help=remedy)
                self._warnings.append(Problem(message, file, line, help="no verdict depends on it"))

    @hookimpl
    def assay_formats(self) -> list[Format]:
        """Called once, when all plugins are loaded."""
        if not self._plugins.get_plugins():
            return []
        with canary_importable():
            self._hook.canary_addhooks(pluginmanager=self._plugins)
            self._hook.canary_addoption(parser=self._parser)
            commands = plugin_commands(self._hook, self._parser)
        return [Format(name="canary-plugins", sources=[], options=self._parser.options(), commands=commands)]

    @hookimpl
    def assay_modify_options(self, options: dict[str, Any]) -> None:
        if self._plugins.get_plugins():
            self._configure(options).write_back(options)

    def _configure(self, options: dict[str, Any]) -> Config:
        self._config = config = Config(self._plugins, self._parser, options)
        with canary_importable():
            self._hook.canary_addconfig(config=config)
            self._hook.canary_cmdline_modifyargs(parser=self._parser, args=config.options)
            self._hook.canary_configure(config=config)
        # Only now, since those hooks may register more plugins.
        self._check_hooks()
        return config

    @hookimpl
    def assay_modify_pool(self, pool: dict[str, Any], options: dict[str, Any]) -> None:
        if self._config:
            with canary_importable():
                modify_pool(self._config, pool, options)

    @hookimpl
    def assay_collectstart(self, collector: Collector) -> None:
        if not self._config:
            return
        collector.warnings += self._warnings
        self._warnings = []
        self._request = collector.request
        self._collector = CanaryCollector(collector, self._generator_for)
        with canary_importable():
            self._hook.canary_collectstart(collector=self._collector)

    def _generator_for(self, root: str, path: str) -> object:
        generator = self._hook.canary_testcase_generator(root=root, path=path)
        return self._hook.canary_generator(root=root, path=path) if generator is None else generator

    @hookimpl
    def assay_collect_modifyitems(self) -> None:
        if self._config:
            with canary_importable():
                self._hook.canary_collect_modifyitems(collector=self._collector)
                self._hook.canary_collect_report(collector=self._collector)
                self._hook.canary_generatestart(generator=Selector([], self._request))

    @hookimpl
    def assay_resolve_modifyitems(self, specs: Sequence[ResolvedSpec]) -> None:
        if self._config:
            with canary_importable():
                select(self._hook, specs, self._request)

    @hookimpl
    def assay_sessionstart(self, session: Session) -> None:
        # A plan from the cache has had no walk to report them.
        for warning in self._warnings:
            session.warn(warning)
        if self._config and not session.request.option(REBASELINE):
            CanarySession(session, self._hook, self._config).start()

    @hookimpl
    def assay_runtest_execution_policy(self, case: TestCase) -> ExecutionPolicy | None:
        kind = case.spec.format
        if kind not in CANARY_FORMATS or not self._plugins.get_plugins():
            self._job = None
            return None
        if not self._config:
            # A cluster's worker has loaded the plugins anew.
            with plugin_errors("a Canary plugin could not be configured"):
                self._configure(dict(case.request.extra))
        adopt_variables(case.env, case.shared)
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
        if case.status is None and case.request.option(REBASELINE):
            self._call(self._hook.canary_runtest_rebaseline)
        if case.status is not None or case.request.option(REBASELINE):
            # It will not run, so there is nothing to start or to finish.
            self._job = None
        self._call(self._hook.canary_runteststart)
        if self._job:
            self._job.refuse_late_edits()

    @hookimpl
    def assay_runtest_finish(self, case: TestCase) -> None:
        try:
            self._call(self._hook.canary_runtest_finish)
        except Exception as error:
            # The hook may have been the test's judge.
            raise BrokenTest(*as_error(error, "canary_runtest_finish failed").args) from None
        if self._job:
            self._job.refuse_late_edits()
        self._add_for_dashboards(case)

    def _add_for_dashboards(self, case: TestCase) -> None:
        """Now, since a report may be written later and without the plugins."""
        case.add_tags(*self._call(self._hook.canary_cdash_labels) or ())
        if label := self._call(self._hook.canary_cdash_subproject_label):
            case.add_tags(label)
        for measurements in self._call(self._hook.canary_cdash_named_measurements) or ():
            for name, value in measurements.items():
                # One that the case has may be held to bounds.
                if name not in case.measurements:
                    case.add_measurement(name, value)
        for paths in self._call(self._hook.canary_cdash_artifacts) or ():
            for path in paths:
                case.attach(path)

    def _call(self, hook: pluggy.HookCaller) -> Any:
        if self._job is None or not hook.get_hookimpls():
            return None
        with canary_importable(), self._job.in_environment(), self._job.workspace.enter():
            return hook(case=self._job)
