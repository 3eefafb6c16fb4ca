"""One execution of one spec inside a worker: the case, the policy that runs it, its folders and its evidence."""

from __future__ import annotations

import dataclasses
import glob
import json
import os
import resource
import shlex
import tempfile
import time
from collections.abc import Callable, Sequence
from hashlib import blake2b
from typing import Any, ClassVar, Literal, Protocol, final

from assay.execute.artifacts import artifact_paths, attached_files
from assay.execute.gpus import select_gpus
from assay.execute.hosts import tell_hosts
from assay.execute.messages import AWAITS_RECORDING, Batch, Upstream
from assay.execute.pending import PendingRecording
from assay.execute.pinning import pin
from assay.execute.worker_context import WorkerContext
from assay.files import writing
from assay.files.exceptions import as_error
from assay.files.paths import relative
from assay.files.text import read_bytes
from assay.model.measurements import bounds_for, checked_bounds, narrowed, violations
from assay.model.problems import AssayError, BrokenTest
from assay.model.records import freeze
from assay.model.results import (
    MAX_IMAGE_BYTES,
    NOT_REUSABLE,
    Difference,
    Evidence,
    Result,
    Verdict,
    media_type,
)
from assay.model.specs import Artifact, TestSpec
from assay.model.status import FAILED, GOOD, Status
from assay.process.capture import shorten
from assay.process.interrupts import Cancelled, Overrun
from assay.process.launch import describe_exit
from assay.process.processes import SETTLE_S, Processes, Starter
from assay.process.supervisor import RSS_UNIT, Child

# Output kept of a good case. A bad one keeps all that was captured.
GOOD_LOG_CHARACTERS = 4096
MAX_INPUT_CHARACTERS = 32 << 10
_LEAKS_NAMED = 5

MAX_TEXT_CHARACTERS = 1 << 20
# The content of a PNG, JPEG, GIF or WebP file, or its path.
Image = bytes | str | os.PathLike[str]


class CaseService(Protocol):
    """`case.service`: what a policy may know of the server that is being looked after, and tell of it."""

    is_ours: bool
    generation: int
    alone: bool

    @property
    def is_in_doubt(self) -> bool: ...

    def report_working(self, *, probed: bool = False) -> None: ...

    def report_silent(self, obstacle: str) -> None: ...

    def recover(self, spec: TestSpec, *, thorough: bool) -> list[str] | None: ...


@final
class TestCase:
    """A spec, as it is being run.

    Call `setup`, `run` and `teardown` in that order. None of them raises: what goes wrong becomes `status`.
    """

    __test__: ClassVar[bool] = False

    def __init__(
        self,
        spec: TestSpec,
        batch: Batch,
        fixtures: dict[str, Any],
        digest: str,
        worker: WorkerContext,
        *,
        may_update: bool,
        starter: Starter | None,
    ) -> None:
        request = worker.request
        if not may_update and request.update:
            request = dataclasses.replace(request, update=False)
        self.spec = spec
        self.request = request
        self.target = request.target(batch.target)
        self.attempt = batch.attempt
        """The number of this attempt, which grows with each retry."""
        self.shared = worker.shared
        self.run_directory = worker.run_directory
        """The folder that all cases of this run share."""
        self.timeout_s = request.limit_for(spec)
        self.resources = batch.shares
        """The slots of CPUs, GPUs and other resources that the case holds."""
        self.dependencies: list[Upstream] = [batch.upstream[d.id] for d in spec.dependencies if d.id in batch.upstream]
        self.fixtures = fixtures
        """Each fixture's value, by its kind."""
        self.env = worker.variables(spec, self.target)
        """The environment for the programs that the case starts."""
        gpu_ids = dict.fromkeys(share.id for share in batch.shares if share.type == "gpus")
        select_gpus(self.env, list(gpu_ids), request.gpu_backend)
        tell_hosts(self.env, batch.shares)
        if earlier_directory := batch.earlier_directories.get(spec.id):
            self.workspace = ExecutionSpace(request.root, earlier_directory, reused=True)
        else:
            self.workspace = ExecutionSpace(request.root, worker.directory(spec, batch.target))
        self.processes = Processes(worker.supervisor, starter)
        """Starts programs, and ends them with the case."""
        self.execution_policy: ExecutionPolicy | None = None
        self.before_judging: Callable[[TestSpec], None] | None = None
        self.timekeeper = Timekeeper()
        self.status: Status | None = None
        self.reason = ""
        self.measurements: dict[str, Any] = {}
        self.bounds = bounds_for(spec.name, request.bounds)
        """By measurement, the least and the greatest value with which the case may pass."""
        self.details: dict[str, Any] = {}
        self.differences: Sequence[Difference] = ()
        self.evidence = Attachments(request.root, worker.evidence_folder)
        self.exit_code: int | None = None
        self.stdout = ""
        self.stderr = ""
        self.stopped_by = ""
        """For a case that a policy blocks: the name of the case that is to blame."""
        self.findings: dict[str, str] = {}
        """By name, what the target got wrong in a set-up that cases share. Each is one failure of the run.

        An empty text says that the target got it right, which matters if it is listed as a known failure.
        """
        self.service: CaseService | None = None
        self.other: TestCase | None = None
        """In a search with two targets, the same case on the second."""
        self._input = ("", "")
        self._artifacts = list(spec.artifacts)
        self._tags: list[str] = []
        self._worker = worker
        self._warnings: list[str] = []
        self._digest = digest
        self._ready = False
        self._stopped = False
        self._inexcusable = False
        self._untried = False
        self._cpus_before_pinning: set[int] = set()

    def set_status(self, status: Status | str, reason: str = "") -> None:
        """Overrule the verdict. A case that the runner had to stop stays as it is."""
        if not self._stopped:
            self.status = Status(status)
            self.reason = reason

    def attach(self, path: str | os.PathLike[str]) -> None:
        """Send this file or folder to a dashboard with the result, as the spec's artifacts are."""
        absolute = os.path.join(self.workspace.directory or self.request.root, path)
        self._artifacts.append(Artifact(glob.escape(absolute)))

    def add_tags(self, *tags: str) -> None:
        """Give the result tags beside the spec's. They come too late to select the case by."""
        self._tags += (self.request.secrets.hide(str(tag)) for tag in tags)

    def fail_cleanup(self, reason: str) -> None:
        """An `error` that stands whatever the verdict was, and that no retry or known failure excuses."""
        if self.status is not None and self.status not in GOOD and self.reason:
            reason += f"\nbefore that, {self.status}: {self.reason}"
        self.status = Status.ERROR
        self.reason = reason
        self._stopped = True
        self._inexcusable = True

    def record_later(self) -> PendingRecording:
        """Under `--update`, hold back the case's pass until a fixture has written its recording and said so."""
        token = self.details.setdefault(AWAITS_RECORDING, os.urandom(8).hex())
        return PendingRecording(token, self.spec.id, self._worker.send)

    def forbid_reuse(self) -> None:
        """Have `--only` run the case again whatever its result."""
        self._digest = NOT_REUSABLE

    def add_measurement(self, name: str, value: Any, *, min: float | None = None, max: float | None = None) -> None:
        """Record a value. The case fails unless the last one under this name is within every bound given for it."""
        self.measurements[name] = freeze(value)
        if min is not None or max is not None:
            bounds = checked_bounds(min, max)
            self.bounds[name] = narrowed(self.bounds.get(name, bounds), bounds)

    def check_bounds(self) -> None:
        """Fail a good case whose measurements are out of bounds. It is done after the teardown in any event."""
        if not self.bounds:
            return
        self.details["bounds"] = self.bounds
        if self.status not in GOOD:
            return
        found = list(violations(self.measurements, self.bounds))
        if self.status is not Status.PASS:
            # A case that is expected to fail need not get as far as measuring.
            found = [difference for difference in found if difference.actual is not None]
        if found:
            self.differences = found
            self.set_status(Status.FAIL, "; ".join(f"{difference.path} {difference.kind}" for difference in found))

    def set_input(self, title: str, text: str) -> None:
        """Say what the program was asked: its input, request or command. Reports show it beside a failure."""
        self._input = title, text

    def add_variables(self, **variables: str) -> None:
        self.env.update(variables)
        self.request.secrets.learn(variables)

    def add_usage(self, cpu_s: float, peak_memory_bytes: int) -> None:
        """Count work that a fixture's process did for this case."""
        clock = self.timekeeper
        clock.cpu_s += cpu_s
        clock.peak_memory_bytes = max(clock.peak_memory_bytes, peak_memory_bytes)

    def warn(self, message: str) -> None:
        self._warnings.append(str(message))

    def keep_output(self, child: Child) -> None:
        """Take a process's exit code and output as the case's."""
        self.exit_code = child.exit_code
        self.stdout += child.stdout.text()
        if child.stderr is not child.stdout:
            self.stderr += child.stderr.text()

    def record(self, path: str, content: bytes, *, replacing: bytes | None) -> None:
        """Under `--update`, rewrite a file that the case is judged by. `path` is absolute, or from the project root.

        `replacing` is what the file held when the case read it, or None if there was none. Raises BrokenTest, and
        leaves the file alone, if it has been saved since, or if the new content holds a secret.
        """
        if not self.request.update:
            raise BrokenTest("not recorded: this case is not being updated", path, help="check `case.request.update`")
        edit = writing.replacing(replacing, content)
        writing.record(os.path.join(self.request.root, path), edit, self.request.secrets)

    def setup(self) -> None:
        self._ready = self._guarded("set-up failed", self._set_up, cancellable=True)
        if not self._ready or self.status in FAILED:
            self._untried = True

    def run(self) -> None:
        if not self._ready:
            return
        self._learn_secrets()
        if self.status is None:
            self._guarded("running it failed", self._execute, cancellable=True)
        if self._worker.has_finish_hooks and self.status is not Status.CANCELLED:
            self._run_closing_step("assay_runtest_finish failed", self._finish)

    def teardown(self) -> None:
        if policy := self.execution_policy:
            self._run_closing_step("teardown failed", lambda: policy.teardown(self))
        self.check_bounds()
        self._learn_secrets()
        self.processes.close()
        self._warn_of_leaks()
        os.fchdir(self._worker.home)
        if self._cpus_before_pinning:
            os.sched_setaffinity(0, self._cpus_before_pinning)
        self.workspace.close()
        self.timekeeper.stop()

    def _run_closing_step(self, context: str, step: Callable[[], None]) -> None:
        if not self._guarded(context, step, cancellable=False):
            self._untried = True

    def _warn_of_leaks(self) -> None:
        leaks = self.processes.leaks()
        if not leaks:
            return
        named = ", ".join(leaks[:_LEAKS_NAMED])
        if len(leaks) > _LEAKS_NAMED:
            named += f" and {len(leaks) - _LEAKS_NAMED} more"
        self.warn(f"leaked: left {named} running in the background; assay ended it")

    def _learn_secrets(self) -> None:
        """Policies and plugins may write to `env` directly."""
        self._worker.learn_secrets(self.env)

    def _set_up(self) -> None:
        self.workspace.enter()
        if self.request.pin_cpus:
            self._cpus_before_pinning = pin(self.resources, self.env)
        policy = self._worker.plugins.hook.assay_runtest_execution_policy(case=self)
        policy = policy or SubprocessExecutionPolicy(self.spec.command)
        if not isinstance(policy, ExecutionPolicy):
            raise TypeError(f"an execution policy must be an assay.ExecutionPolicy, not {policy!r}")
        self.execution_policy = policy
        policy.setup(self)
        if self._worker.has_start_hooks:
            self._worker.plugins.hook.assay_runteststart(case=self)

    def _execute(self) -> None:
        policy, processes = self.execution_policy, self.processes
        assert policy
        processes.deadline = time.monotonic() + self.timeout_s
        try:
            outcome = policy.execute(self)
            # A policy may have swallowed the interrupt, and a case that was stopped never passes.
            self._worker.supervisor.interrupts.check()
            late = processes.expired or time.monotonic() > processes.deadline + processes.cleanup_s + SETTLE_S
        except Exception:
            if not processes.expired:
                raise
            late = True
        finally:
            processes.deadline = float("inf")
        if late:
            self._stop(Status.TIMEOUT, self._timeout_reason())
        else:
            if self.before_judging:
                self.before_judging(self.spec)
            verdict = policy.judge(self, outcome)
            if not isinstance(verdict, Verdict):
                raise TypeError(f"judge() returned {verdict!r}, not a Verdict")
            self.set_status(verdict.status, verdict.reason)

    def _finish(self) -> None:
        self._worker.plugins.hook.assay_runtest_finish(case=self)

    def _timeout_reason(self) -> str:
        return f"timed out after {self.timeout_s * 1000:.0f} ms"

    def _stop(self, status: Status, reason: str) -> None:
        self.set_status(status, reason)
        self._stopped = True

    def _guarded(self, context: str, step: Callable[[], None], *, cancellable: bool) -> bool:
        """Run a step. If it raises, that becomes the case's status, and this gives False."""
        try:
            with self._worker.supervisor.interrupts(cancellable=cancellable):
                step()
        except Cancelled:
            self._stop(Status.CANCELLED, "stopped before it finished")
        except Overrun:
            self._untried = True
            self._stop(Status.TIMEOUT, f"{self._timeout_reason()}, in assay's worker: a slow pattern or plugin?")
        except BaseException as error:
            if isinstance(error, BrokenTest):
                self._inexcusable = True
            # Only an AssayError speaks of the target. Anything else is a fault in a plugin, or in assay.
            if not isinstance(error, AssayError):
                self._untried = True
            message = str(as_error(error, context))
            if self.status is None or self.status in GOOD or self.status is Status.SKIP:
                self.set_status(Status.ERROR, message)
            else:
                self.warn(message)
        else:
            return True
        return False

    def result(self) -> Result:
        """How the case ended. Raises TypeError for what a plugin set that could not be stored or reported."""
        self._check_types()
        status = self.status or Status.ERROR
        reason = str(self.reason) if self.status else "it ended without a verdict"
        stdout, stderr = self.stdout, self.stderr
        if status in GOOD:
            stdout = shorten(stdout, GOOD_LOG_CHARACTERS)
            stderr = shorten(stderr, GOOD_LOG_CHARACTERS)
        input_title, input_text = self._input if status in FAILED or status is Status.BLOCKED else ("", "")
        directory = self.workspace.directory
        cpu_s, peak_memory_bytes = self._usage()
        result = Result.of(
            self.spec,
            target=self.target.name if self.target else None,
            status=status,
            reason=shorten(reason, GOOD_LOG_CHARACTERS),
            attempt=self.attempt,
            started=self.timekeeper.started,
            duration_ms=round(self.timekeeper.duration_s * 1000, 3),
            cpu_ms=round(cpu_s * 1000, 3),
            peak_memory_bytes=peak_memory_bytes,
            exit_code=self.exit_code,
            differences=tuple(self.differences),
            stdout=stdout,
            stderr=stderr,
            warnings=tuple(self._warnings),
            measurements=freeze(self.measurements),
            details=freeze(self.details),
            directory=relative(directory, self.request.root) if directory else None,
            digest=self._digest,
            worker=self._worker.number,
            evidence=tuple(self.evidence.items),
            inexcusable=self._inexcusable,
            untried=self._untried,
            input_title=str(input_title),
            input=shorten(str(input_text), MAX_INPUT_CHARACTERS),
            stopped_by=str(self.stopped_by),
        )
        if self._tags:
            result = dataclasses.replace(result, tags=tuple(dict.fromkeys([*result.tags, *self._tags])))
        if not self._artifacts:
            return result
        paths = artifact_paths(self._artifacts, result, directory)
        attached = attached_files(paths, self.request.root, self.request.secrets)
        return dataclasses.replace(result, attached=tuple(attached))

    def _check_types(self) -> None:
        if not (isinstance(self.stdout, str) and isinstance(self.stderr, str)):
            raise TypeError("stdout and stderr must be text")
        if not isinstance(self.exit_code, int | None):
            raise TypeError("exit_code must be a whole number")
        if self.differences and not all(isinstance(difference, Difference) for difference in self.differences):
            raise TypeError("each difference must be an assay.Difference")

    def _usage(self) -> tuple[float, int]:
        """CPU seconds and peak memory."""
        cpu_s, peak = self.processes.usage()
        peak = max(peak, self.timekeeper.peak_memory_bytes)
        if not peak:
            # A case that started no process did its work in the worker.
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * RSS_UNIT
        return cpu_s + self.timekeeper.cpu_s, peak


class ExecutionPolicy:
    """How a case is run and judged. Behaviour varies here, never by subclassing TestCase.

    It is plain synchronous code. Raise AssayError for bad input; any exception makes the case an `error`.
    """

    def __init__(self, case: TestCase | None = None) -> None:
        """A format's `policy` is called with the case, so a subclass may take it here."""

    def setup(self, case: TestCase) -> None:
        """Stage what the case needs."""

    def execute(self, case: TestCase) -> Any:
        """Do the work that the case's time limit is for. What it returns goes to `judge`."""
        raise TypeError(f"{type(self).__name__} must define execute()")

    def judge(self, case: TestCase, outcome: Any) -> Verdict:
        """By default `execute` returns a verdict, or an exit code of which only 0 passes."""
        if isinstance(outcome, Verdict):
            return outcome
        if type(outcome) is not int:
            raise AssayError(f"{type(self).__name__}.execute() returned {outcome!r}, not a Verdict or an exit status")
        if outcome == 0:
            return Verdict(Status.PASS)
        return Verdict(Status.FAIL, describe_exit(outcome))

    def teardown(self, case: TestCase) -> None:
        """Always called once `setup` has been, even if that failed or the run was interrupted."""


class SubprocessExecutionPolicy(ExecutionPolicy):
    """Runs one command, in the case's directory if it has one."""

    def __init__(self, command: Sequence[str]) -> None:
        self.command = command

    def execute(self, case: TestCase) -> Any:
        if not self.command:
            raise AssayError(f"no plugin runs cases of the format {case.spec.format!r}, and this one has no command")
        case.set_input("command", shlex.join(self.command))
        child = case.processes.run(self.command, env=case.env)
        case.keep_output(child)
        return child.exit_code


class ExecutionSpace:
    """A case's own directory, which outlives the run, and scratch folders, which do not outlive the case."""

    __slots__ = ("_scratch", "directory", "reused", "root")

    def __init__(self, root: str, directory: str | None, reused: bool = False) -> None:
        self.root = root
        """The project root."""
        self.directory = directory
        """Absolute. None if the spec asks for none."""
        self.reused = reused
        """The directory is that of an earlier run, as that run left it."""
        self._scratch: list[str] = []

    def enter(self) -> None:
        if self.directory is not None:
            os.makedirs(self.directory, exist_ok=True)
            os.chdir(self.directory)

    def scratch(self, prefix: str = "assay-") -> str:
        """A new, empty folder, whose name begins with `prefix`."""
        self._scratch.append(tempfile.mkdtemp(prefix=prefix))
        return self._scratch[-1]

    def close(self) -> None:
        while self._scratch:
            writing.remove_tree(self._scratch.pop())


class Attachments:
    """`case.evidence`. Images are copied into the workspace, each distinct one once."""

    __slots__ = ("_folder", "_root", "items")

    def __init__(self, root: str, folder: str) -> None:
        self.items: list[Evidence] = []
        self._root = root
        self._folder = folder

    def add_text(self, title: str, text: str, *, failed: bool = False) -> None:
        """`failed`, here and below, marks what shows the failure. The HTML report opens that."""
        text = shorten(str(text), MAX_TEXT_CHARACTERS)
        self.items.append(Evidence(str(title), "text", text, failed=bool(failed)))

    def add_json(self, title: str, value: Any, *, failed: bool = False) -> None:
        text = json.dumps(value, indent=2, ensure_ascii=False)
        if len(text) > MAX_TEXT_CHARACTERS:
            self.add_text(title, text, failed=failed)
        else:
            self.items.append(Evidence(str(title), "json", text, failed=bool(failed)))

    def add_image(self, title: str, image: Image, *, caption: str = "", failed: bool = False) -> None:
        self._add_images(title, "image", caption, image, failed=failed)

    def add_pair(self, title: str, before: Image, after: Image, *, caption: str = "", failed: bool = False) -> None:
        """Two images of one scene, which the HTML report lays over each other with a slider."""
        self._add_images(title, "pair", caption, before, after, failed=failed)

    def _add_images(
        self, title: str, kind: Literal["image", "pair"], caption: str, *images: Image, failed: bool
    ) -> None:
        paths = tuple(self._keep(title, image) for image in images)
        caption = shorten(str(caption), MAX_TEXT_CHARACTERS)
        self.items.append(Evidence(str(title), kind, caption, paths, failed=bool(failed)))

    def _keep(self, title: str, image: Image) -> str:
        if isinstance(image, bytes):
            data = image
        else:
            source = os.fspath(image)
            data = read_bytes(source, source, MAX_IMAGE_BYTES)
        kind = media_type(data)
        if kind is None or len(data) > MAX_IMAGE_BYTES:
            raise AssayError(f"the evidence {title!r} is not a PNG, JPEG, GIF or WebP image of at most 32 MiB")
        digest = blake2b(data, digest_size=12).hexdigest()
        extension = kind.removeprefix("image/")
        path = f"{self._folder}/{digest}.{extension}"
        if not os.path.exists(path):
            os.makedirs(self._folder, exist_ok=True)
            writing.write_atomically(path, data, durable=False)
        return relative(path, self._root)


class Timekeeper:
    """When a case started, and the time and memory that it used outside its own processes."""

    __slots__ = ("_cpu_start", "_start", "cpu_s", "duration_s", "peak_memory_bytes", "started")

    def __init__(self) -> None:
        self.started = time.time()
        self.duration_s = 0.0
        self.cpu_s = 0.0
        """Spent in the worker itself, and in fixtures' processes."""
        self.peak_memory_bytes = 0
        """Of fixtures' processes."""
        self._start = time.monotonic()
        self._cpu_start = time.process_time()

    def stop(self) -> None:
        self.duration_s = time.monotonic() - self._start
        self.cpu_s += time.process_time() - self._cpu_start
