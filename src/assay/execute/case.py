"""One execution of one spec, inside a worker."""

from __future__ import annotations

import dataclasses
import json
import os
import resource
import time
from collections.abc import Callable, Mapping, Sequence
from hashlib import blake2b
from typing import TYPE_CHECKING, Any, ClassVar, Literal, final

from assay.execute.messages import Batch, Upstream
from assay.files.exceptions import as_error
from assay.files.paths import relative
from assay.files.text import read_bytes
from assay.files.writing import remove_tree, write_atomically
from assay.model.problems import AssayError, BrokenTest
from assay.model.records import freeze
from assay.model.results import MAX_IMAGE_BYTES, Difference, Evidence, Result, Verdict, media_type
from assay.model.specs import TestSpec
from assay.model.status import FAILED, GOOD, Status
from assay.process.capture import shorten
from assay.process.interrupts import Cancelled, Overrun
from assay.process.launch import describe_exit
from assay.process.processes import SETTLE_S, Processes
from assay.process.supervisor import RSS_UNIT, Child

if TYPE_CHECKING:
    from assay.execute.environment import Environment

# Output kept of a good case. A bad one keeps all that was captured.
GOOD_LOG_CHARACTERS = 4096


def _gpu_variables(env: Mapping[str, str], backend: str) -> list[str]:
    amd = ["HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"]
    return ["CUDA_VISIBLE_DEVICES", *(amd if backend == "amd" or any(name in env for name in amd) else ())]


class Timekeeper:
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


@final
class TestCase:
    """Call `setup`, `run` and `teardown` in that order. None of them raises: what goes wrong becomes `status`."""

    __test__: ClassVar[bool] = False

    def __init__(
        self,
        spec: TestSpec,
        batch: Batch,
        fixtures: dict[str, Any],
        digest: str,
        environment: Environment,
        *,
        may_update: bool,
    ) -> None:
        request = environment.request
        if not may_update and request.update:
            request = dataclasses.replace(request, update=False)
        self.spec = spec
        self.request = request
        self.target = request.target(batch.target)
        self.attempt = batch.attempt
        self.shared = environment.shared
        self.timeout_s = request.limit_for(spec)
        self.resources = batch.shares
        self.dependencies: list[Upstream] = [batch.upstream[d.id] for d in spec.dependencies if d.id in batch.upstream]
        self.fixtures = fixtures
        """Each fixture's value, by its kind."""
        self.env = environment.variables(spec, self.target)
        if gpus := [share.id for share in batch.shares if share.type == "gpus"]:
            self.env.update(dict.fromkeys(_gpu_variables(self.env, request.gpu_backend), ",".join(dict.fromkeys(gpus))))
        earlier = batch.in_place.get(spec.id)
        self.workspace = ExecutionSpace(
            request.root, earlier or environment.directory(spec, batch.target), bool(earlier)
        )
        self.processes = Processes(environment.supervisor)
        self.execution_policy: ExecutionPolicy | None = None
        self.before_judging: Callable[[TestSpec], None] | None = None
        self.timekeeper = Timekeeper()
        self.status: Status | None = None
        self.reason = ""
        self.measurements: dict[str, Any] = {}
        self.details: dict[str, Any] = {}
        self.differences: Sequence[Difference] = ()
        self.evidence = Attachments(request.root, environment.evidence_folder)
        self.exit_code: int | None = None
        self.stdout = ""
        self.stderr = ""
        self._environment = environment
        self._warnings: list[str] = []
        self._digest = digest
        self._ready = self._stopped = self._inexcusable = self._untried = False

    def set_status(self, status: Status | str, reason: str = "") -> None:
        """Overrule the verdict. A case that the runner had to stop stays as it is."""
        if not self._stopped:
            self.status, self.reason = status if type(status) is Status else Status(status), reason

    def fail_cleanup(self, reason: str) -> None:
        """An `error` that stands whatever the verdict was, and that no retry or known failure excuses."""
        if self.status is not None and self.status not in GOOD and self.reason:
            reason += f"\nbefore that, {self.status}: {self.reason}"
        self.status, self.reason = Status.ERROR, reason
        self._stopped = self._inexcusable = True

    def add_measurement(self, name: str, value: Any) -> None:
        self.measurements[name] = freeze(value)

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

    def setup(self) -> None:
        self._ready = self._guarded("set-up failed", self._set_up, cancellable=True)
        self._untried |= not self._ready or self.status in FAILED

    def run(self) -> None:
        if not self._ready:
            return
        self._learn_secrets()
        if self.status is None:
            self._guarded("running it failed", self._execute, cancellable=True)
        if self._environment.has_finish_hooks and self.status is not Status.CANCELLED:
            self._untried |= not self._guarded("assay_runtest_finish failed", self._finish, cancellable=False)

    def teardown(self) -> None:
        if policy := self.execution_policy:
            self._untried |= not self._guarded("teardown failed", lambda: policy.teardown(self), cancellable=False)
        self._learn_secrets()
        self.processes.close()
        if leaks := self.processes.leaks():
            more = f" and {len(leaks) - 5} more" if len(leaks) > 5 else ""
            self.warn(f"leaked: left {', '.join(leaks[:5])}{more} running in the background; assay ended it")
        os.fchdir(self._environment.home)
        self.workspace.close()
        self.timekeeper.stop()

    def _learn_secrets(self) -> None:
        """Policies and plugins may write to `env` directly."""
        self._environment.learn_secrets(self.env)

    def _set_up(self) -> None:
        self.workspace.enter()
        policy = self._environment.plugins.hook.assay_runtest_execution_policy(case=self)
        policy = policy or SubprocessExecutionPolicy(self.spec.command)
        if not isinstance(policy, ExecutionPolicy):
            raise TypeError(f"an execution policy must be an assay.ExecutionPolicy, not {policy!r}")
        self.execution_policy = policy
        policy.setup(self)
        if self._environment.has_start_hooks:
            self._environment.plugins.hook.assay_runteststart(case=self)

    def _execute(self) -> None:
        policy, processes = self.execution_policy, self.processes
        assert policy
        processes.deadline = time.monotonic() + self.timeout_s
        try:
            outcome = policy.execute(self)
            # A policy may have swallowed the interrupt, and a case that was stopped never passes.
            self._environment.supervisor.interrupts.check()
            late = processes.expired or time.monotonic() > processes.deadline + processes.tidying_s + SETTLE_S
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
        self._environment.plugins.hook.assay_runtest_finish(case=self)

    def _timeout_reason(self) -> str:
        return f"timed out after {self.timeout_s * 1000:.0f} ms"

    def _stop(self, status: Status, reason: str) -> None:
        self.set_status(status, reason)
        self._stopped = True

    def _guarded(self, context: str, step: Callable[[], None], *, cancellable: bool) -> bool:
        try:
            with self._environment.supervisor.interrupts(cancellable=cancellable):
                step()
        except Cancelled:
            self._stop(Status.CANCELLED, "stopped before it finished")
        except Overrun:
            self._untried = True
            self._stop(Status.TIMEOUT, f"{self._timeout_reason()}, in assay's worker: a slow pattern or plugin?")
        except BaseException as error:
            self._inexcusable |= isinstance(error, BrokenTest)
            # Only an AssayError speaks of the target. Anything else is a fault in a plugin, or in assay.
            self._untried |= not isinstance(error, AssayError)
            message = str(as_error(error, context))
            if self.status is None or self.status in GOOD or self.status is Status.SKIP:
                self.set_status(Status.ERROR, message)
            else:
                self.warn(message)
        else:
            return True
        return False

    def result(self) -> Result:
        """Raises TypeError for what a plugin set that the coordinator could not store or report."""
        if not (isinstance(self.stdout, str) and isinstance(self.stderr, str)):
            raise TypeError("stdout and stderr must be text")
        if not isinstance(self.exit_code, int | None):
            raise TypeError("exit_code must be a whole number")
        if self.differences and not all(isinstance(difference, Difference) for difference in self.differences):
            raise TypeError("each difference must be an assay.Difference")
        spec, clock, directory = self.spec, self.timekeeper, self.workspace.directory
        status = self.status or Status.ERROR
        cpu_s, peak = self.processes.usage()
        # A case that started no process did its work in the worker.
        peak = max(peak, clock.peak_memory_bytes) or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * RSS_UNIT
        brief = status in GOOD
        return Result(
            spec.id,
            spec.name,
            spec.format,
            spec.suite,
            self.target.name if self.target else None,
            status,
            shorten(str(self.reason), GOOD_LOG_CHARACTERS) if self.status else "it ended without a verdict",
            self.attempt,
            clock.started,
            round(clock.duration_s * 1e6) / 1000,
            round((cpu_s + clock.cpu_s) * 1e6) / 1000,
            peak,
            self.exit_code,
            tuple(self.differences),
            shorten(self.stdout, GOOD_LOG_CHARACTERS) if brief else self.stdout,
            shorten(self.stderr, GOOD_LOG_CHARACTERS) if brief else self.stderr,
            tuple(self._warnings),
            freeze(self.measurements),
            freeze(self.details),
            directory and relative(directory, self.request.root),
            self._digest,
            self._environment.worker,
            evidence=tuple(self.evidence.items),
            inexcusable=self._inexcusable,
            untried=self._untried,
        )


class ExecutionPolicy:
    """Plain synchronous code. Raise AssayError for bad input; any exception makes the case an `error`."""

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
            raise AssayError(f"{type(self).__name__}.execute() returned {outcome!r}, not a Verdict or an exit code")
        return Verdict(Status.FAIL, describe_exit(outcome)) if outcome else Verdict(Status.PASS)

    def teardown(self, case: TestCase) -> None:
        """Always called once `setup` has been, even if that failed or the run was interrupted."""


class SubprocessExecutionPolicy(ExecutionPolicy):
    """Runs one command, in the case's directory if it has one."""

    def __init__(self, command: Sequence[str]) -> None:
        self.command = command

    def execute(self, case: TestCase) -> Any:
        if not self.command:
            raise AssayError(f"no plugin runs cases of the format {case.spec.format!r}, and this one has no command")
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

    def scratch(self) -> str:
        """A new, empty folder."""
        import tempfile

        self._scratch.append(tempfile.mkdtemp(prefix="assay-"))
        return self._scratch[-1]

    def close(self) -> None:
        while self._scratch:
            remove_tree(self._scratch.pop())


MAX_TEXT_CHARACTERS = 1 << 20

# The content of a PNG, JPEG, GIF or WebP file, or its path.
Image = bytes | str | os.PathLike[str]


class Attachments:
    """`case.evidence`. Images are copied into the workspace, each distinct one once."""

    __slots__ = ("_folder", "_root", "items")

    def __init__(self, root: str, folder: str) -> None:
        self.items: list[Evidence] = []
        self._root = root
        self._folder = folder

    def add_text(self, title: str, text: str) -> None:
        self.items.append(Evidence(str(title), "text", shorten(str(text), MAX_TEXT_CHARACTERS)))

    def add_json(self, title: str, value: Any) -> None:
        text = json.dumps(value, indent=2, ensure_ascii=False)
        if len(text) > MAX_TEXT_CHARACTERS:
            self.add_text(title, text)
        else:
            self.items.append(Evidence(str(title), "json", text))

    def add_image(self, title: str, image: Image, *, caption: str = "") -> None:
        self._add_images(title, "image", caption, image)

    def add_pair(self, title: str, before: Image, after: Image, *, caption: str = "") -> None:
        """Two images of one scene, which the HTML report lays over each other with a slider."""
        self._add_images(title, "pair", caption, before, after)

    def _add_images(self, title: str, kind: Literal["image", "pair"], caption: str, *images: Image) -> None:
        paths = tuple(self._keep(title, image) for image in images)
        self.items.append(Evidence(str(title), kind, shorten(str(caption), MAX_TEXT_CHARACTERS), paths))

    def _keep(self, title: str, image: Image) -> str:
        data = image if isinstance(image, bytes) else read_bytes(os.fspath(image), os.fspath(image), MAX_IMAGE_BYTES)
        kind = media_type(data)
        if kind is None or len(data) > MAX_IMAGE_BYTES:
            raise AssayError(f"the evidence {title!r} is not a PNG, JPEG, GIF or WebP image of at most 32 MiB")
        path = f"{self._folder}/{blake2b(data, digest_size=12).hexdigest()}.{kind.partition('/')[2]}"
        if not os.path.exists(path):
            os.makedirs(self._folder, exist_ok=True)
            write_atomically(path, data, durable=False)
        return relative(path, self._root)
