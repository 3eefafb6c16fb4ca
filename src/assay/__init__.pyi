# The whole public API. A name that is listed here keeps working in every later release.

from .api.fuzz import fuzz as fuzz
from .api.history import Standing as Standing, gc as gc, log as log, status as status
from .api.planning import collect as collect, lint as lint
from .api.reporting import load_report as load_report
from .api.request import make_request as make_request
from .api.run import run as run
from .api.scaffolding import init as init, new as new
from .api.workspace import KnownCases as KnownCases, Workspace as Workspace
from .cli.command import Command as Command
from .cli.fuzz import fuzz_as_command as fuzz_as_command
from .cli.run import run_as_command as run_as_command
from .compare.line_diff import unified_diff as unified_diff
from .execute.case import (
    Attachments as Attachments,
    ExecutionPolicy as ExecutionPolicy,
    ExecutionSpace as ExecutionSpace,
    SubprocessExecutionPolicy as SubprocessExecutionPolicy,
    TestCase as TestCase,
)
from .execute.fixtures import Fixture as Fixture, FixtureContext as FixtureContext
from .execute.messages import Upstream as Upstream
from .execute.pending import PendingRecording as PendingRecording
from .execute.session import Session as Session
from .files.text import read_bytes as read_bytes
from .model.events import (
    CaseFinished as CaseFinished,
    Event as Event,
    RunEnding as RunEnding,
    RunFinished as RunFinished,
    RunStarted as RunStarted,
    Tick as Tick,
)
from .model.options import Option as Option
from .model.problems import (
    REGEX_ERRORS as REGEX_ERRORS,
    AssayError as AssayError,
    BrokenTest as BrokenTest,
    Check as Check,
    Problem as Problem,
    suggestion as suggestion,
)
from .model.records import FrozenDict as FrozenDict, Unstored as Unstored, freeze as freeze
from .model.report import Report as Report, iso_time as iso_time
from .model.request import Argument as Argument, Request as Request, Selection as Selection, Target as Target
from .model.resources import NODES as NODES, Share as Share
from .model.results import (
    Difference as Difference,
    Result as Result,
    Verdict as Verdict,
    fixture_id as fixture_id,
    media_type as media_type,
)
from .model.secrets import Secrets as Secrets, named_arguments as named_arguments, secrets_in as secrets_in
from .model.specs import (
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
    Quota as Quota,
    ResolvedSpec as ResolvedSpec,
    Scope as Scope,
    TestSpec as TestSpec,
    UnresolvedSpec as UnresolvedSpec,
)
from .model.status import FAILED as FAILED, GOOD as GOOD, ExitStatus as ExitStatus, Status as Status
from .plan.collector import Collector as Collector
from .plan.sources import Collection as Collection, Folder as Folder, Source as Source
from .plugins.formats import Format as Format, Key as Key, NewTest as NewTest, Scaffold as Scaffold
from .plugins.hooks import hookimpl as hookimpl
from .process.capture import Log as Log
from .process.crashes import reports_a_crash as reports_a_crash
from .process.launch import describe_exit as describe_exit
from .process.supervisor import Child as Child
from .report.console import Console as Console
from .search.interface import (
    Answer as Answer,
    Fault as Fault,
    Finding as Finding,
    Fuzzer as Fuzzer,
    NotCompared as NotCompared,
    Subject as Subject,
)
from .search.outcome import FuzzReport as FuzzReport
from .version import __version__ as __version__
