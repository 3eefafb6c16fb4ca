"""The mcp format's hooks. Every run loads this module, so the rest is imported on use."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from assay.formats.mcp.source import SHARED_SERVER, SNAPSHOT_SUFFIX, McpFile
from assay.plugins.hooks import hookimpl

if TYPE_CHECKING:
    from assay.execute.case import TestCase
    from assay.execute.fixtures import Fixture, FixtureContext
    from assay.execute.policy import ExecutionPolicy
    from assay.execute.session import Session
    from assay.files.toml import Table
    from assay.model.problems import Check
    from assay.model.specs import FixtureSpec
    from assay.plan.collector import Collector
    from assay.plugins.templates import Scaffold


@hookimpl
def assay_target_settings(table: Table) -> dict[str, dict[str, object]]:
    return {McpFile.format: {"server": table.texts("server")}}


@hookimpl
def assay_collectstart(collector: Collector) -> None:
    collector.add_format(McpFile)


@hookimpl
def assay_sessionstart(session: Session) -> None:
    if any(spec.format == McpFile.format for spec in session.plan.specs):
        from assay.files.terminal import in_ci
        from assay.formats.mcp.coverage import watch

        if in_ci():
            session.report.untimed |= {McpFile.format}
        watch(session)


@hookimpl
def assay_fixture(spec: FixtureSpec, context: FixtureContext) -> Fixture | None:
    if spec.kind != SHARED_SERVER:
        return None
    from assay.formats.mcp.shared_server import SharedServer

    return SharedServer(spec.settings, context)


@hookimpl
def assay_runtest_execution_policy(case: TestCase) -> ExecutionPolicy | None:
    return _policy()(case) if case.spec.format == McpFile.format else None


@cache
def _policy() -> Callable[[TestCase], ExecutionPolicy]:
    from assay.formats.mcp.policy import McpPolicy

    return McpPolicy


@hookimpl
def assay_scaffold() -> Scaffold:
    from assay.formats.mcp.scaffold import SCAFFOLD

    return SCAFFOLD


@hookimpl
def assay_doctor() -> list[Check]:
    from assay.formats.mcp.doctor import checks

    return checks()


@hookimpl
def assay_written_files() -> list[str]:
    return [f"*{SNAPSHOT_SUFFIX}*"]
