"""The desktop format's hooks. Every run loads this module, so the rest is imported on use."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from assay.formats.desktop.source import DESKTOP, DesktopFile
from assay.model.secrets import named_arguments, secrets_in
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
def assay_config_tables() -> dict[str, Callable[[str], object]]:
    return {"desktop": _check_settings}


def _check_settings(root: str) -> None:
    from assay.formats.desktop.settings import read_settings

    # A program that calls the API twice may have changed the file in between.
    read_settings.cache_clear()
    read_settings(root)


@hookimpl
def assay_secrets(root: str, tables: Sequence[str], extra: Mapping[str, Any]) -> list[str]:
    if "desktop" not in tables and not extra.keys() & {"model", "model_url"}:
        return []
    from assay.formats.desktop.settings import read_settings

    settings = read_settings(root)
    chosen = settings.model.with_flags(extra)
    variables = (settings.model.key_variable, chosen.variable if chosen.name else None)
    keys = [os.environ.get(variable, "") for variable in variables if variable]
    apps = [[app.env, named_arguments(app.command)] for app in settings.apps.values()]
    return list(secrets_in({"api key": keys, "url": settings.model.url, "apps": apps}))


@hookimpl
def assay_target_settings(table: Table) -> dict[str, dict[str, object]]:
    from assay.formats.desktop.target_keys import read_target_keys

    return {DesktopFile.format: read_target_keys(table)}


@hookimpl
def assay_collectstart(collector: Collector) -> None:
    collector.add_format(DesktopFile)


@hookimpl
def assay_sessionstart(session: Session) -> None:
    if any(spec.format == DesktopFile.format for spec in session.plan.specs):
        from assay.formats.desktop.evidence.batch import watch

        watch(session)


@hookimpl
def assay_fixture(spec: FixtureSpec, context: FixtureContext) -> Fixture | None:
    if spec.kind != DESKTOP.kind:
        return None
    from assay.formats.desktop.workplace import Workplace

    return Workplace(context)


@hookimpl
def assay_runtest_execution_policy(case: TestCase) -> ExecutionPolicy | None:
    if case.spec.format != DesktopFile.format:
        return None
    from assay.formats.desktop.policy import ScenarioPolicy

    return ScenarioPolicy(case)


@hookimpl
def assay_doctor() -> list[Check]:
    from assay.formats.desktop.doctor import checks

    return checks()


@hookimpl
def assay_scaffold() -> Scaffold:
    from assay.formats.desktop.scaffold import SCAFFOLD

    return SCAFFOLD


@hookimpl
def assay_written_files() -> list[str]:
    # The folder of results may have any name, but a run's own is always its time.
    return ["*/[0-9][0-9][0-9][0-9]-??-??T??-??-??*/*", "*/results/latest", ".latest-*"]
