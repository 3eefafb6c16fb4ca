"""assay runs tests that treat a program as a black box.

The names here are the whole public API. Each is imported on first use, which keeps the command quick to start.
"""

from assay.version import __version__ as __version__

_EXPORTS = {
    "assay.api.history": ["Standing", "gc", "log", "status"],
    "assay.api.planning": ["collect", "lint"],
    "assay.api.reporting": ["load_report"],
    "assay.api.request": ["make_request"],
    "assay.api.run": ["run"],
    "assay.api.scaffolding": ["init", "new"],
    "assay.api.workspace": ["KnownCases", "Workspace"],
    "assay.cli.command": ["Command"],
    "assay.cli.run": ["run_as_command"],
    "assay.execute.case": ["Attachments", "ExecutionPolicy", "ExecutionSpace", "SubprocessExecutionPolicy", "TestCase"],
    "assay.execute.fixtures": ["Fixture", "FixtureContext"],
    "assay.execute.messages": ["Upstream"],
    "assay.execute.session": ["Session"],
    "assay.model.events": ["CaseFinished", "Event", "RunEnding", "RunFinished", "RunStarted", "Tick"],
    "assay.model.options": ["Option"],
    "assay.model.problems": ["AssayError", "BrokenTest", "Check", "Problem", "REGEX_ERRORS", "suggestion"],
    "assay.model.records": ["EMPTY", "FrozenDict", "Unstored", "freeze"],
    "assay.model.report": ["Report", "iso_time"],
    "assay.model.request": ["Argument", "Request", "Selection", "Target"],
    "assay.model.resources": ["NODES", "Share"],
    "assay.model.results": ["Difference", "Result", "Verdict", "fixture_id", "media_type"],
    "assay.model.secrets": ["Secrets", "named_arguments", "secrets_in"],
    "assay.model.specs": [
        "ALWAYS",
        "Artifact",
        "DEFAULT_TIMEOUT_S",
        "DependsOn",
        "FixtureSpec",
        "Group",
        "Link",
        "Need",
        "Plan",
        "ResolvedSpec",
        "Scope",
        "TestSpec",
        "UnresolvedSpec",
        "WHEN_GOOD",
    ],
    "assay.model.status": ["ExitStatus", "FAILED", "GOOD", "Status"],
    "assay.plan.collector": ["Collector"],
    "assay.plan.sources": ["Collection", "Folder", "Source"],
    "assay.plugins.formats": ["Format", "Key"],
    "assay.plugins.hooks": ["hookimpl"],
    "assay.plugins.formats": ["NewTest", "Scaffold"],
    "assay.report.console": ["Console"],
}

# Importing `typing` for this would slow `assay --version` down.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from assay.api.history import Standing as Standing, gc as gc, log as log, status as status
    from assay.api.planning import collect as collect, lint as lint
    from assay.api.reporting import load_report as load_report
    from assay.api.request import make_request as make_request
    from assay.api.run import run as run
    from assay.api.scaffolding import init as init, new as new
    from assay.api.workspace import KnownCases as KnownCases, Workspace as Workspace
    from assay.cli.command import Command as Command
    from assay.cli.run import run_as_command as run_as_command
    from assay.execute.case import (
        Attachments as Attachments,
        ExecutionPolicy as ExecutionPolicy,
        ExecutionSpace as ExecutionSpace,
        SubprocessExecutionPolicy as SubprocessExecutionPolicy,
        TestCase as TestCase,
    )
    from assay.execute.fixtures import Fixture as Fixture, FixtureContext as FixtureContext
    from assay.execute.messages import Upstream as Upstream
    from assay.execute.session import Session as Session
    from assay.model.events import (
        CaseFinished as CaseFinished,
        Event as Event,
        RunEnding as RunEnding,
        RunFinished as RunFinished,
        RunStarted as RunStarted,
        Tick as Tick,
    )
    from assay.model.options import Option as Option
    from assay.model.problems import (
        REGEX_ERRORS as REGEX_ERRORS,
        AssayError as AssayError,
        BrokenTest as BrokenTest,
        Check as Check,
        Problem as Problem,
        suggestion as suggestion,
    )
    from assay.model.records import EMPTY as EMPTY, FrozenDict as FrozenDict, Unstored as Unstored, freeze as freeze
    from assay.model.report import Report as Report, iso_time as iso_time
    from assay.model.request import Argument as Argument, Request as Request, Selection as Selection, Target as Target
    from assay.model.resources import NODES as NODES, Share as Share
    from assay.model.results import (
        Difference as Difference,
        Result as Result,
        Verdict as Verdict,
        fixture_id as fixture_id,
        media_type as media_type,
    )
    from assay.model.secrets import Secrets as Secrets, named_arguments as named_arguments, secrets_in as secrets_in
    from assay.model.specs import (
        ALWAYS as ALWAYS,
        DEFAULT_TIMEOUT_S as DEFAULT_TIMEOUT_S,
        WHEN_GOOD as WHEN_GOOD,
        Artifact as Artifact,
        DependsOn as DependsOn,
        FixtureSpec as FixtureSpec,
        Group as Group,
        Link as Link,
        Need as Need,
        Plan as Plan,
        ResolvedSpec as ResolvedSpec,
        Scope as Scope,
        TestSpec as TestSpec,
        UnresolvedSpec as UnresolvedSpec,
    )
    from assay.model.status import FAILED as FAILED, GOOD as GOOD, ExitStatus as ExitStatus, Status as Status
    from assay.plan.collector import Collector as Collector
    from assay.plan.sources import Collection as Collection, Folder as Folder, Source as Source
    from assay.plugins.formats import Format as Format, Key as Key, NewTest as NewTest, Scaffold as Scaffold
    from assay.plugins.hooks import hookimpl as hookimpl
    from assay.report.console import Console as Console
else:
    _MODULES = {name: module for module, names in _EXPORTS.items() for name in names}
    __all__ = sorted(_MODULES)

    def __getattr__(name):
        from importlib import import_module

        if name not in _MODULES:
            raise AttributeError(f"module 'assay' has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)

    def __dir__():
        return [*__all__, "__version__"]
