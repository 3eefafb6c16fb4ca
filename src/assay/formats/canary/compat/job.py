"""A case as Canary's run hooks and launchers see it."""

import contextlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from assay import Status, TestCase, TestSpec
from assay.files.paths import absolute
from assay.formats.canary.compat.namespace import canary_importable
from assay.formats.canary.compat.specs import Spec
from assay.formats.canary.conditions import CATEGORIES, OUTCOMES
from assay.formats.canary.lockfile import read_lock
from assay.formats.canary.staging import LOCK, write_own
from assay.formats.canary.verdicts import overrule

with canary_importable():
    from canary._workspace import Workspace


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

    def is_success(self) -> bool:
        return self.category == "PASS"

    def is_failure(self) -> bool:
        return self.category == "FAIL"

    def is_skipped(self) -> bool:
        return self.outcome == "SKIPPED"


class Finished(NamedTuple):
    """A case that another depends on."""

    name: str
    spec: Spec
    workspace: Workspace | None
    status: JobStatus

    @property
    def job(self) -> "Finished":
        """Newer plugins expect a link to the case, and older ones the case itself."""
        return self


class Job:
    """What it lacks itself, such as `name`, `file` and `parameters`, comes from its `spec`."""

    def __init__(self, case: TestCase) -> None:
        self._case = case
        self.spec = _spec(case.spec, case.request.root)
        self.workspace = Workspace(case.workspace.directory or os.getcwd())
        self.timeout = case.timeout_s
        self.measurements = case.measurements
        self.cpu_ids = [share.id for share in case.resources if share.type == "cpus"]
        self.gpu_ids = [share.id for share in case.resources if share.type == "gpus"]
        self.cpus, self.gpus = len(self.cpu_ids), len(self.gpu_ids)
        self.runner: Callable[[Sequence[str]], int | None] | None = None
        """Set while a launcher runs."""

    def __getattr__(self, name: str) -> Any:
        if name == "spec" or not hasattr(self.spec, name):
            raise AttributeError(f"assay gives a Canary plugin's case no {name!r}")
        return getattr(self.spec, name)

    @property
    def status(self) -> JobStatus:
        return _status(self._case.status, self._case.reason, self._case.exit_code)

    @property
    def dependencies(self) -> list[Finished]:
        root, finished = self._case.request.root, []
        for upstream, result in self._case.dependencies:
            spec = _spec(upstream, root)
            workspace = Workspace(absolute(result.directory, root)) if result.directory else None
            finished.append(
                Finished(spec.name, spec, workspace, _status(result.status, result.reason, result.exit_code))
            )
        return finished

    def set_status(self, category: Any = None, outcome: Any = None, reason: str | None = None, code: int = -1) -> None:
        word = str(getattr(outcome or category, "name", outcome or category))
        overrule(self._case, word, reason or "a plugin said so")

    def add_measurement(self, name: str, value: Any) -> None:
        self._case.add_measurement(name, value)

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
    category, outcome = (CATEGORIES[status], OUTCOMES[status]) if status else ("NONE", "NONE")
    return JobStatus(Word(category), Word(outcome), reason or None, -1 if exit_code is None else exit_code)


def _spec(spec: TestSpec, root: str) -> Spec:
    file = absolute(spec.path, root)
    below = spec.aliases[2] if len(spec.aliases) == 3 else spec.path
    parameters, settings = json.loads(json.dumps([spec.parameters, spec.settings]))
    return _StoredSpec(
        Path(file.removesuffix(below) or "/"),
        Path(below),
        id=spec.id,
        family=settings.get("family") or os.path.basename(spec.name),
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
