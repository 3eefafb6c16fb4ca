"""Everything that `assay` exports. A name that is listed here keeps working in every later release."""

from assay.api.history import Standing, gc, log, status
from assay.api.planning import collect, lint
from assay.api.reporting import load_report
from assay.api.running import run
from assay.api.scaffolding import init, new
from assay.execute.case import TestCase
from assay.execute.fixtures import Fixture, FixtureContext
from assay.execute.policy import ExecutionPolicy, SubprocessExecutionPolicy
from assay.execute.space import ExecutionSpace
from assay.model.events import CaseFinished, RunFinished, RunStarted
from assay.model.problems import AssayError, Check, Problem
from assay.model.report import Report
from assay.model.results import Difference, Result, Verdict
from assay.model.specs import (
    DependsOn,
    FixtureSpec,
    Group,
    Link,
    Need,
    Plan,
    ResolvedSpec,
    Scope,
    TestSpec,
    UnresolvedSpec,
)
from assay.model.status import Status
from assay.plan.sources import Source
from assay.plugins.hooks import hookimpl

__all__ = [
    "AssayError",
    "CaseFinished",
    "Check",
    "DependsOn",
    "Difference",
    "ExecutionPolicy",
    "ExecutionSpace",
    "Fixture",
    "FixtureContext",
    "FixtureSpec",
    "Group",
    "Link",
    "Need",
    "Plan",
    "Problem",
    "Report",
    "ResolvedSpec",
    "Result",
    "RunFinished",
    "RunStarted",
    "Scope",
    "Source",
    "Standing",
    "Status",
    "SubprocessExecutionPolicy",
    "TestCase",
    "TestSpec",
    "UnresolvedSpec",
    "Verdict",
    "collect",
    "gc",
    "hookimpl",
    "init",
    "lint",
    "load_report",
    "log",
    "new",
    "run",
    "status",
]
