"""Canary's hooks around a run, and the finished cases that they and its reporters get."""

import contextlib
import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import assay
from assay import AssayError, Problem, Report, Result, RunEnding, Session, TestSpec
from assay.files.exceptions import plugin_errors
from assay.formats.canary.compat.namespace import canary_importable
from assay.formats.canary.compat.running import FinishedJob, canary_spec, finished_job
from assay.formats.canary.compat.selecting import PlannedJob, snapshot
from assay.formats.canary.constants import CANARY_FORMATS

# In `case.shared`: the variables that the hooks set before the run. The workers were forked before that.
SHARED_VARIABLES = "variables of Canary plugins"


class CanarySession:
    """Canary's session, and its runner too."""

    def __init__(self, session: Session, hook: Any, config: Any) -> None:
        self._session, self._hook, self._config = session, hook, config
        self.name = self.session = session.report.run_id
        self.root = self.prefix = Path(session.plan.root)
        self.started_on = datetime.fromtimestamp(session.report.started)
        self.finished_on = datetime.min
        self.returncode = -1
        self.jobs: list[Any] = []

    @property
    def cases(self) -> list[Any]:
        return self.jobs

    def add_measurement(self, name: str, value: Any) -> None:
        self._session.note(f"{name}: {value}")

    def start(self) -> None:
        plan = self._session.plan
        specs = [canary_spec(spec, plan.root) for spec in plan.specs if spec.format in CANARY_FORMATS]
        self.jobs = [PlannedJob(spec) for spec in specs]
        before, variables = [snapshot(spec) for spec in specs], dict(os.environ)
        with canary_importable():
            self._hook.canary_sessionstart(session=self)
            self._hook.canary_runtests_start(runner=self)
        if [snapshot(job.spec) for job in self.jobs] != before:
            remedy = "do that in canary_select_modifyitems"
            raise AssayError("a Canary plugin changes the cases as the session starts, which is too late", help=remedy)
        changed = {name: None for name in variables if name not in os.environ} | dict(
            os.environ.items() - variables.items()
        )
        self._session.request.secrets.learn(os.environ)
        self._session.share(SHARED_VARIABLES, changed)
        self._session.subscribe(self._listen)

    def _listen(self, event: object) -> None:
        if not isinstance(event, RunEnding):
            return
        try:
            with plugin_errors("a Canary plugin failed as the session ended"), canary_importable():
                self._finish(event.report)
        except AssayError as error:
            self._session.error(error.problem)

    def _finish(self, report: Report) -> None:
        self.jobs = _finished_jobs(self._session.plan.specs, report.results, report.root)
        self.finished_on = datetime.now()
        self.returncode = ours = int(report.exit_code)
        with contextlib.ExitStack() as stack:
            # It is where a plugin cleans up.
            stack.callback(self._hook.canary_finish, config=self._config)
            self._hook.canary_runtests_finish(runner=self)
            self._hook.canary_runtests_report(runner=self)
            self._hook.canary_sessionfinish(session=self)
        # A plugin may fail a good run, but not excuse a bad one.
        if self.returncode and not ours:
            self._session.error(Problem(f"a Canary plugin set the session's return code to {self.returncode}"))


def adopt_variables(env: dict[str, str], shared: Mapping[str, Any]) -> None:
    """In a worker. A value that a case or its target gives stays."""
    for name, value in shared.get(SHARED_VARIABLES, {}).items():
        if env.get(name) != os.environ.get(name):
            continue
        if value is None:
            env.pop(name, None)
        else:
            env[name] = value


class Workspace:
    """`canary.Workspace`, for a plugin's commands and reporters."""

    def __init__(self, root: str) -> None:
        self.root = Path(root)

    @classmethod
    def load(cls, start: str | Path | None = None) -> "Workspace":
        return cls(assay.make_request(*filter(None, [start])).root)

    def load_jobs(self) -> list[FinishedJob]:
        """The latest result of each case that has one."""
        plan = assay.collect(self.root)
        return _finished_jobs(plan.specs, assay.status(self.root).results, plan.root)


def _finished_jobs(specs: Sequence[TestSpec], results: Iterable[Result], root: str) -> list[FinishedJob]:
    by_id = {spec.id: spec for spec in specs if spec.format in CANARY_FORMATS}
    return [finished_job(by_id[result.id], result, root) for result in results if result.id in by_id]
