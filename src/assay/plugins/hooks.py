"""Every hook. A plugin implements the ones it needs, and takes only the arguments it needs."""

# A specification's body is its docstring.
# mypy: disable-error-code="empty-body"

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from assay.execute.case import ExecutionPolicy, TestCase
    from assay.execute.fixtures import Fixture, FixtureContext
    from assay.execute.session import Session
    from assay.model.problems import Check
    from assay.model.request import Request
    from assay.model.results import Result
    from assay.model.specs import FixtureSpec, ResolvedSpec, TestSpec
    from assay.plan.collector import Collector

hookspec = pluggy.HookspecMarker("assay")
hookimpl = pluggy.HookimplMarker("assay")


@hookspec
def assay_formats() -> Sequence[Any]:
    """The `assay.Format`s that this plugin adds."""


@hookspec
def assay_option_defaults() -> Mapping[str, Any]:
    """Defaults for the options of `assay run`, by their Python names. The command line wins over them."""


@hookspec
def assay_modify_options(options: dict[str, Any], root: str) -> None:
    """Before the request is made: edit the options that are set, by their Python names."""


@hookspec
def assay_modify_pool(pool: dict[str, dict[str, dict[str, int]]], options: Mapping[str, Any]) -> None:
    """Edit `pool[node][type][id]`, which is a number of slots. The user's own counts are applied afterwards."""


@hookspec
def assay_collectstart(collector: Collector) -> None:
    """Before the walk: `collector.add_format(cls)`, `collector.add_skip_dirs(names)`."""


@hookspec
def assay_collect_modifyitems(collector: Collector) -> None:
    """After the walk, before any file is read: edit `collector.sources`."""


@hookspec
def assay_resolvestart(specs: Sequence[ResolvedSpec], request: Request) -> None:
    """Before dependencies are linked: give a spec's `draft` new `depends_on`. May be called again, with more."""


@hookspec
def assay_resolve_modifyitems(specs: Sequence[ResolvedSpec]) -> None:
    """After dependencies are linked, before freezing: edit a spec's `draft`, or set its `mask`."""


@hookspec
def assay_stored_results(root: str, specs: Sequence[TestSpec], target: str | None) -> Sequence[Result]:
    """What a format's own result files say of these cases. It counts where it is newer than the workspace."""


@hookspec
def assay_sessionstart(session: Session) -> None:
    """In the coordinator, before any case runs: `session.subscribe(listener)`."""


@hookspec(firstresult=True)
def assay_fixture(spec: FixtureSpec, context: FixtureContext) -> Fixture | None:
    """In a worker: the fixture for `spec.kind`, or None if it is not this plugin's."""


@hookspec(firstresult=True)
def assay_runtest_execution_policy(case: TestCase) -> ExecutionPolicy | None:
    """In a worker: how to run this case. Without an answer its `command` is run, and must exit 0."""


@hookspec
def assay_runteststart(case: TestCase) -> None:
    """In a worker, after set-up. An exception makes the case an `error`, and it does not run."""


@hookspec
def assay_runtest_finish(case: TestCase) -> None:
    """In a worker, after the verdict, unless set-up failed. An exception makes a good case an `error`."""


@hookspec
def assay_doctor() -> Sequence[Check]:
    """For `assay doctor`: whether a format can run on this machine, and how to get what it lacks."""


@hookspec
def assay_written_files() -> Sequence[str]:
    """Globs for what a format writes among the tests, which `--watch` passes over: names, or absolute paths."""
