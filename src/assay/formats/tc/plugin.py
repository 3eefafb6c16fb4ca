"""The tc format's hooks."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from assay.formats.tc.hooks import GLOBAL_FIXTURE, SUITE_FIXTURE, GlobalHooks, SuiteHooks
from assay.formats.tc.settings import boolean, convert, one_of, whole_number
from assay.formats.tc.source import PERSISTENT_RUNNER, TcSuite
from assay.plugins.hooks import hookimpl

if TYPE_CHECKING:
    from assay.execute.case import TestCase
    from assay.execute.fixtures import Fixture, FixtureContext
    from assay.execute.policy import ExecutionPolicy
    from assay.execute.session import Session
    from assay.files.toml import Table
    from assay.model.problems import Check
    from assay.model.results import Result
    from assay.model.specs import FixtureSpec, TestSpec
    from assay.plan.collector import Collector
    from assay.plugins.templates import Scaffold

# Each variable, the option that it sets, and how its text becomes the option's value. Later ones win.
_RUN_VARIABLES: tuple[tuple[str, str, Callable[[str], Any]], ...] = (
    ("TC_PARALLEL_DEFAULT", "jobs", whole_number),
    ("TC_FAIL_FAST", "fail_fast", boolean),
    ("TC_OUTPUT_FORMAT", "output", one_of("human", "json", "jsonl")),
    ("TC_FANCY_OUTPUT", "live", boolean),
    ("TC_NO_ANIMATION", "animate", lambda text: not boolean(text)),
    ("TC_NO_COLOR", "color", lambda text: False if boolean(text) else None),
    ("TC_LOG_LEVEL", "verbosity", lambda text: {"0": 1, "3": -1}.get(one_of("0", "1", "2", "3")(text))),
    ("TC_VERBOSE", "verbosity", lambda text: 1 if boolean(text) else None),
    ("TC_DEBUG", "verbosity", lambda text: 1 if boolean(text) else None),
)


@hookimpl
def assay_option_defaults() -> Mapping[str, Any]:
    return {
        option: value
        for name, option, read in _RUN_VARIABLES
        if (text := os.environ.get(name, "").strip()) and (value := convert(name, text, read, None)) is not None
    }


@hookimpl
def assay_target_settings(table: Table) -> dict[str, dict[str, object]]:
    runner = table.texts("runner")
    if "runner" in table.names() and not (runner and runner[0].strip()):
        raise table.error("runner", "is blank", "give a command, or remove the key to test each suite's `run`")
    return {TcSuite.format: {"runner": runner}}


@hookimpl
def assay_collectstart(collector: Collector) -> None:
    collector.add_format(TcSuite)


@hookimpl
def assay_stored_results(root: str, specs: Sequence[TestSpec], target: str | None) -> Sequence[Result]:
    from assay.formats.tc.result_files import read_results

    suites = itertools.groupby((spec for spec in specs if spec.format == TcSuite.format), lambda spec: spec.suite)
    return [result for _, own in suites for result in read_results(list(own), root, target)]


@hookimpl
def assay_sessionstart(session: Session) -> None:
    if any(suite.format == TcSuite.format for suite in session.plan.suites):
        from assay.formats.tc.recording import ResultRecorder

        session.subscribe(ResultRecorder(session.plan.root, session.warn))


@hookimpl
def assay_fixture(spec: FixtureSpec, context: FixtureContext) -> Fixture | None:
    if spec.kind == SUITE_FIXTURE:
        return SuiteHooks(spec.settings, context)
    if spec.kind == GLOBAL_FIXTURE:
        return GlobalHooks(spec.settings, context)
    if spec.kind == PERSISTENT_RUNNER:
        from assay.formats.tc.persistent import PersistentRunner

        return PersistentRunner(spec.settings, context)
    return None


@hookimpl
def assay_runtest_execution_policy(case: TestCase) -> ExecutionPolicy | None:
    return _policy()(case) if case.spec.format == TcSuite.format else None


@cache
def _policy() -> Callable[[TestCase], ExecutionPolicy]:
    from assay.formats.tc.policy import ScenarioPolicy

    return ScenarioPolicy


@hookimpl
def assay_scaffold() -> Scaffold:
    from assay.formats.tc.templates import SCAFFOLD

    return SCAFFOLD


@hookimpl
def assay_doctor() -> list[Check]:
    from assay.model.problems import Check
    from assay.process.programs import check_program

    return [Check(TcSuite.format, "can run"), check_program(TcSuite.format, "bash", "config.sh and tc-env")]


@hookimpl
def assay_written_files() -> list[str]:
    from glob import escape

    from assay.formats.tc.recording import log_file

    chosen = filter(None, (os.environ.get("TC_RESULT_FILE"), log_file()))
    return [".tc-result*", "tc-result*", "tc-env", ".tc-env", *(f"{escape(name)}*" for name in chosen)]
