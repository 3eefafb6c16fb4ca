"""Running with Canary plugins: a case as their hooks see it, and the policies that call their launchers."""

import contextlib
import copy
import json
import os
import string
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from assay import AssayError, BrokenTest, Result, Status, TestCase, TestSpec, Verdict, iso_time
from assay.files.paths import absolute
from assay.formats.canary.compat.classes import Spec
from assay.formats.canary.compat.namespace import canary_importable
from assay.formats.canary.declarations import CATEGORIES, OUTCOMES
from assay.formats.canary.running.judging import overrule
from assay.formats.canary.running.lockfile import canary_names, read_lock
from assay.formats.canary.running.policy import ScriptPolicy, show_command
from assay.formats.canary.running.staging import LOCK, write_own
from assay.formats.canary.running.vvt import VvtPolicy

with canary_importable():
    from canary._tools import Workspace

# A verdict depends on these, and they are settled before a hook gets the case.
_SETTLED = ("timeout", "xstatus", "mask", "environment", "parameters", "rcfiles", "modules", "assets", "returncode")


class Word(str):
    """Compares as text, and has a `name` like Canary's enumerations."""

    @property
    def name(self) -> str:
        return str(self)


class JobStatus(NamedTuple):
    category: Word
    outcome: Word
    reason: str | None
    code: int

    @property
    def name(self) -> str:
        return self.outcome.name

    def display_name(self, **style: Any) -> str:
        return f"{self.category} ({self.outcome})"

    def is_diffed(self) -> bool:
        return self.outcome == "DIFFED"

    def is_timeout(self) -> bool:
        return self.outcome == "TIMEOUT"

    def is_success(self) -> bool:
        return self.category == "PASS"

    def is_failure(self) -> bool:
        return self.category == "FAIL"

    def is_skipped(self) -> bool:
        return self.outcome == "SKIPPED"


class Timekeeper(NamedTuple):
    started: float
    finished: float

    @property
    def started_on(self) -> str:
        return iso_time(self.started)

    @property
    def finished_on(self) -> str:
        return iso_time(self.finished)

    def duration(self) -> float:
        return self.finished - self.started

    def running(self) -> float:
        return self.duration()


class FinishedJob(NamedTuple):
    """A case that has its result, which no plugin can change. What it lacks comes from its `spec`."""

    spec: Spec
    workspace: Workspace | None
    status: JobStatus
    timekeeper: Timekeeper
    measurements: dict[str, Any]
    output: str

    def __getattr__(self, name: str) -> Any:
        return getattr(self.spec, name)

    @property
    def job(self) -> "FinishedJob":
        """Newer plugins expect a link to the case, and older ones the case itself."""
        return self

    def read_output(self) -> str:
        log = self.workspace and self.workspace.joinpath(self.spec.stdout)
        return log.read_text(errors="replace") if log and log.exists() else self.output


def finished_job(spec: TestSpec, result: Result, root: str) -> FinishedJob:
    return FinishedJob(
        spec=canary_spec(spec, root),
        workspace=Workspace(absolute(result.directory, root)) if result.directory else None,
        status=_status(result.status, result.reason, result.exit_code),
        timekeeper=Timekeeper(result.started, result.started + result.duration_ms / 1000),
        measurements=dict(result.measurements),
        output=result.stdout,
    )


class Job:
    """A case as a plugin sees it. What it lacks, such as `name`, `file` and `parameters`, comes from its `spec`."""

    def __init__(self, case: TestCase) -> None:
        self._case = case
        self.spec = canary_spec(case.spec, case.request.root)
        self.workspace = Workspace(case.workspace.directory or os.getcwd())
        self.timeout = case.timeout_s
        self.measurements = case.measurements
        self.cpu_ids = [share.id for share in case.resources if share.type == "cpus"]
        self.gpu_ids = [share.id for share in case.resources if share.type == "gpus"]
        self.cpus, self.gpus = len(self.cpu_ids), len(self.gpu_ids)
        self.variables = case.env
        self.resources: dict[str, list[dict[str, Any]]] = {}
        for share in case.resources:
            self.resources.setdefault(share.type, []).append({"id": share.id, "slots": share.slots, "node": share.node})
        self.runner: Callable[[Sequence[str]], int | None] | None = None
        """Set while a launcher runs."""
        # ctest's command is not the plugin's to wrap.
        names = (*_SETTLED, "command") if case.spec.format == "ctest" else _SETTLED
        self._settled = {name: copy.deepcopy(self._values_of(name)) for name in names}

    def _values_of(self, name: str) -> tuple[Any, Any]:
        return vars(self).get(name), getattr(self.spec, name, None)

    def refuse_late_edits(self) -> None:
        """Such an edit would have no effect, and the case could pass without the check that it stands for."""
        for name, values in self._settled.items():
            if self._values_of(name) != values:
                message = f"a Canary plugin changes the case's {name} in a way that assay cannot take over"
                remedy = "use case.add_variables or case.set_status, or edit the spec in canary_select_modifyitems"
                raise BrokenTest(message, self._case.spec.path, help=remedy)

    def __getattr__(self, name: str) -> Any:
        if name == "spec" or not hasattr(self.spec, name):
            raise AttributeError(f"assay gives a Canary plugin's case no {name!r}")
        return getattr(self.spec, name)

    @property
    def status(self) -> JobStatus:
        return _status(self._case.status, self._case.reason, self._case.exit_code)

    @property
    def dependencies(self) -> list[FinishedJob]:
        return [finished_job(spec, result, self._case.request.root) for spec, result in self._case.dependencies]

    def set_status(self, category: Any = None, outcome: Any = None, reason: str | None = None, code: int = -1) -> None:
        word = str(getattr(outcome or category, "name", outcome or category))
        overrule(self._case, word, reason or "a plugin said so")

    def add_measurement(self, name: str, value: Any, *, min: float | None = None, max: float | None = None) -> None:
        self._case.add_measurement(name, value, min=min, max=max)

    def add_variables(self, **variables: object) -> None:
        self._case.add_variables(**{name: str(value) for name, value in variables.items()})

    def set_runtime_env(self, env: dict[str, str]) -> None:
        env.update(self._case.env)

    def get_attribute(self, name: str, default: Any = None) -> Any:
        return read_lock(str(self.workspace.dir)).get("spec", {}).get("attributes", self.attributes).get(name, default)

    def set_attribute(self, name: str, value: Any) -> None:
        self.set_attributes(**{name: value})

    def set_attributes(self, **values: Any) -> None:
        self.spec.attributes.update(values)
        if lock := read_lock(str(self.workspace.dir)):
            lock["spec"]["attributes"].update(values)
            write_own(str(self.workspace.joinpath(LOCK)), json.dumps(lock).encode())

    def read_output(self) -> str:
        log = self.workspace.joinpath(self.spec.stdout)
        return log.read_text(errors="replace") if log.exists() else self._case.stdout

    def run_command(self, command: Sequence[str]) -> int | None:
        if self.runner is None:
            raise RuntimeError("a launcher runs only as the answer of canary_runtest_launcher")
        return self.runner(command)

    @contextlib.contextmanager
    def in_environment(self) -> Iterator[None]:
        """In Canary a plugin shares `os.environ` with its case. Here that lasts for one call."""
        saved, given = dict(os.environ), dict(self._case.env)
        os.environ.update(given)
        try:
            yield
        finally:
            self._case.env.update(os.environ.items() - (saved | given).items())
            os.environ.clear()
            os.environ.update(saved)


def _status(status: Status | None, reason: str, exit_code: int | None) -> JobStatus:
    code = -1 if exit_code is None else exit_code
    if status is None:
        return JobStatus(Word("NONE"), Word("NONE"), reason or None, code)
    return JobStatus(Word(CATEGORIES[status]), Word(OUTCOMES[status]), reason or None, code)


def canary_spec(spec: TestSpec, root: str) -> Spec:
    names = canary_names(spec, root)
    parameters, settings = json.loads(json.dumps([spec.parameters, spec.settings]))
    return _StoredSpec(
        Path(names.file_root),
        Path(names.file_path),
        id=spec.id,
        family=names.family,
        stdout=settings.get("log") or ("execute.log" if spec.format == "vvt" else Spec.stdout),
        parameters=parameters,
        meta_parameters=settings.get("fixed"),
        attributes=settings.get("attributes"),
        keywords=list(spec.tags),
        exclusive=spec.exclusive,
        timeout=spec.timeout_s,
        xstatus=settings.get("expect_exit", 0),
        owners=list(spec.owners),
        environment=dict(spec.env),
        command=list(spec.command),
    ).named(spec.name)


class _StoredSpec(Spec):
    """Its name is the case's own, which may spell a value in another way."""

    def named(self, fullname: str) -> Spec:
        self._fullname = fullname
        return self

    @property
    def fullname(self) -> str:
        return self._fullname

    @property
    def name(self) -> str:
        return self._fullname.removeprefix(f"{self.file_path.parent}/")


class LaunchedPolicy(ScriptPolicy):
    """Stages and judges as for any script. Only the launch is the plugin's, if it gave a launcher."""

    def __init__(self, case: TestCase, job: Job) -> None:
        self._job = job
        self.launcher: Any = None
        # Plugins wrap and edit this.
        job.spec.command = [*self.command(case), *self.arguments(case)]
        self._own_command = list(job.spec.command)

    def runs_own_script(self, case: TestCase) -> bool:
        # A plugin's command may be a runner that finds the script's functions.
        return self.launcher is None and self._job.spec.command == self._own_command and super().runs_own_script(case)

    def launch(self, case: TestCase) -> int | None:
        job, launcher = self._job, self.launcher
        job.runner = lambda command: self._run_command(case, command)
        if launcher is None:
            return job.run_command(job.spec.command)
        with canary_importable(), job.in_environment():
            code = launcher.run(job) if hasattr(launcher, "run") else launcher.execute(job)
        if type(code) is not int:
            raise AssayError(f"{type(launcher).__name__} returned {code!r}, not an exit status", case.spec.path)
        # A launcher that starts its own process writes to the log file itself.
        if self._log and not self._log.size:
            case.stdout = job.read_output()[-65536:]
        return code

    def judge(self, case: TestCase, outcome: Any) -> Verdict:
        return Verdict(case.status, case.reason) if case.status else super().judge(case, outcome)

    def _run_command(self, case: TestCase, command: Sequence[str]) -> int | None:
        if not command or isinstance(command, str):
            remedy = "give its spec a list as `command`, or answer canary_runtest_launcher"
            raise AssayError(f"its command is {command!r}, so there is nothing to run", case.spec.path, help=remedy)
        argv = [str(word) for word in command]
        show_command(case, argv)
        return self._run(case, argv).exit_code


class LaunchedVvtPolicy(LaunchedPolicy, VvtPolicy):
    pass


class GeneratedPolicy(LaunchedPolicy):
    def setup(self, case: TestCase) -> None:
        self.log_name = os.path.basename(self._job.spec.stdout)
        for name, text in case.spec.env.items():
            # A target's value wins, and stays as it is.
            if case.env[name] == text:
                for key, ids in (("cpu_ids", self._job.cpu_ids), ("gpu_ids", self._job.gpu_ids)):
                    text = text.replace(f"%({key})s", ",".join(ids))
                case.env[name] = string.Template(text).safe_substitute(os.environ)
        for name in case.spec.settings["unset"]:
            case.env.pop(name, None)
        super().setup(case)

    def runs_own_script(self, case: TestCase) -> bool:
        return False

    def command(self, case: TestCase) -> list[str]:
        return list(case.spec.command)

    def arguments(self, case: TestCase) -> list[str]:
        return []
