"""The CTest format's hooks. Every run loads this module, so the rest is imported on use."""

from __future__ import annotations

from typing import TYPE_CHECKING

from assay.formats.ctest.source import SERVICES, BuildTree
from assay.plugins.hooks import hookimpl

if TYPE_CHECKING:
    from assay.execute.case import TestCase
    from assay.execute.fixtures import Fixture, FixtureContext
    from assay.execute.policy import ExecutionPolicy
    from assay.files.toml import Table
    from assay.model.problems import Check
    from assay.model.specs import FixtureSpec
    from assay.plan.collector import Collector
    from assay.plugins.templates import Scaffold


@hookimpl
def assay_target_settings(table: Table) -> dict[str, dict[str, object]]:
    return {BuildTree.format: {}}


@hookimpl
def assay_collectstart(collector: Collector) -> None:
    collector.add_format(BuildTree)


@hookimpl
def assay_fixture(spec: FixtureSpec, context: FixtureContext) -> Fixture | None:
    if spec.kind != SERVICES:
        return None
    from assay.formats.ctest.policy import Services

    return Services(context)


@hookimpl
def assay_runtest_execution_policy(case: TestCase) -> ExecutionPolicy | None:
    if case.spec.format != BuildTree.format:
        return None
    from assay.formats.ctest.policy import CTestPolicy

    return CTestPolicy()


@hookimpl
def assay_scaffold() -> Scaffold:
    from assay.formats.ctest.scaffold import SCAFFOLD

    return SCAFFOLD


@hookimpl
def assay_doctor() -> list[Check]:
    from assay.formats.ctest.doctor import check_ctest

    return [check_ctest()]


@hookimpl
def assay_written_files() -> list[str]:
    # ctest's logs, which a test that runs ctest would write.
    return ["*/Testing/Temporary/*"]
