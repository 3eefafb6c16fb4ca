"""The docdb format's hooks. Every run loads this module, so the rest is imported on use."""

from __future__ import annotations

import dataclasses
import os
from typing import TYPE_CHECKING

from assay.formats.docdb.source import SERVER, STAGE, SUITE, DocdbFile
from assay.model.problems import AssayError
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
    return {DocdbFile.format: {"uri": table.text("uri")}}


@hookimpl
def assay_collectstart(collector: Collector) -> None:
    if collector.request.update and collector.request.extra.get("use_uri_database"):
        reason = "--update needs a scratch database: only a random name can be told from data in a reply"
        raise AssayError(reason, help="leave --use-uri-database out")
    collector.add_format(DocdbFile.for_one_walk(collector.request.extra.get("docdb_dir")))


@hookimpl
def assay_collect_modifyitems(collector: Collector) -> None:
    alone = "docdb_dir" in collector.request.extra
    collector.sources = [
        source
        for source in collector.sources
        if (not source.is_sound_fixture() if isinstance(source, DocdbFile) else not alone)
    ]


@hookimpl
def assay_sessionstart(session: Session) -> None:
    if any(spec.format == DocdbFile.format for spec in session.plan.specs):
        extra = {"seed": int.from_bytes(os.urandom(3)), **session.request.extra}
        session.request = dataclasses.replace(session.request, extra=extra)
        session.report.seed = extra["seed"]


@hookimpl
def assay_fixture(spec: FixtureSpec, context: FixtureContext) -> Fixture | None:
    if spec.kind == SERVER.kind:
        from assay.formats.docdb.addresses import FallbackServer

        return FallbackServer(context)
    if spec.kind == STAGE.kind:
        from assay.formats.docdb.stage import Stage

        return Stage(context)
    if spec.kind == SUITE:
        from assay.formats.docdb.policy import SuiteRun

        return SuiteRun(spec.settings, context)
    return None


@hookimpl
def assay_runtest_execution_policy(case: TestCase) -> ExecutionPolicy | None:
    if case.spec.format != DocdbFile.format:
        return None
    from assay.formats.docdb.policy import RequestPolicy

    return RequestPolicy(case)


@hookimpl
def assay_scaffold() -> Scaffold:
    from assay.formats.docdb.scaffold import SCAFFOLD

    return SCAFFOLD


@hookimpl
def assay_doctor() -> list[Check]:
    from assay.formats.docdb.doctor import checks

    return checks()
