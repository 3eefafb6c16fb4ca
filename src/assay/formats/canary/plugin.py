"""The hooks of the `.pyt` and `.vvt` formats. Every run loads this, so it imports the rest on use."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from assay.formats.canary import conf, directories
from assay.formats.canary.compat import discovery
from assay.formats.canary.pyt.source import PytFile
from assay.formats.canary.scripts import WARM_PYTHON
from assay.formats.canary.vvt.source import VvtSource
from assay.model.specs import Link
from assay.plugins.hooks import hookimpl

if TYPE_CHECKING:
    import pluggy

    from assay.execute.case import TestCase
    from assay.execute.fixtures import Fixture, FixtureContext
    from assay.execute.policy import ExecutionPolicy
    from assay.files.toml import Table
    from assay.model.problems import Check
    from assay.model.specs import FixtureSpec, ResolvedSpec
    from assay.plan.collector import Collector
    from assay.plugins.templates import Scaffold


@hookimpl
def assay_more_plugins() -> list[str]:
    return discovery.plugin_names()


@hookimpl
def assay_load_plugin(manager: pluggy.PluginManager, name: str, importer: Callable[[], object]) -> object:
    from assay.formats.canary.compat.bridge import load

    return load(manager, name, importer)


@hookimpl
def assay_target_settings(table: Table) -> dict[str, dict[str, object]]:
    return {"pyt": {}, "vvt": {}}


@hookimpl
def assay_collectstart(collector: Collector) -> None:
    collector.add_skip_dirs([".canary", ".canary.*"])
    collector.add_format(conf.ConfFile)
    collector.add_format(PytFile)
    collector.add_format(VvtSource)


@hookimpl
def assay_collect_modifyitems(collector: Collector) -> None:
    conf.add_those_above(collector)


@hookimpl
def assay_resolvestart(specs: Sequence[ResolvedSpec]) -> None:
    conf.govern(specs)
    directories.shorten_long_names(specs)
    directories.keep_clear_of_assets(specs)


@hookimpl
def assay_resolve_modifyitems(specs: Sequence[ResolvedSpec]) -> None:
    """A blank `.pyt` file that another script depends on is there to be named, and claims to check nothing."""
    for spec in specs:
        if spec.suite.format == "pyt" and spec.draft.settings.get("blank"):
            links = (link for other in spec.downstream for wanted, link in other.upstream if wanted is spec)
            if any(link.link is Link.NEEDS for link in links):
                spec.draft.settings = {**spec.draft.settings, "placeholder": True}


@hookimpl
def assay_runtest_execution_policy(case: TestCase) -> ExecutionPolicy | None:
    if case.spec.format == "pyt":
        from assay.formats.canary.policy import ScriptPolicy

        return ScriptPolicy()
    if case.spec.format == "vvt":
        from assay.formats.canary.vvt.policy import VvtPolicy

        return VvtPolicy()
    return None


@hookimpl
def assay_fixture(spec: FixtureSpec, context: FixtureContext) -> Fixture | None:
    if spec.kind != WARM_PYTHON.kind:
        return None
    from assay.formats.canary.warm import WarmPython

    return WarmPython(context)


@hookimpl
def assay_scaffold() -> list[Scaffold]:
    from assay.formats.canary.scaffold import PYT, VVT

    return [PYT, VVT]


@hookimpl
def assay_doctor() -> list[Check]:
    from assay.model.problems import Check
    from assay.process.programs import check_program

    return [
        Check("pyt, vvt", "can run, with this Python"),
        check_program("pyt, vvt", "bash", "sourced files and environment modules"),
    ]
