"""Running a `.pyt` or `.vvt` script in its case's directory, and recording its baselines."""

import contextlib
import filecmp
import json
import os
import re
import shlex
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType

from assay import GOOD, AssayError, BrokenTest, ExecutionPolicy, Problem, Status, TestCase, Verdict
from assay.files.paths import absolute
from assay.files.text import read_python
from assay.files.writing import NotRecorded, is_full
from assay.formats.canary.constants import RUNTIME, WARM_PYTHON
from assay.formats.canary.declarations import OUTCOMES
from assay.formats.canary.options import ANALYZE, REBASELINE, SCRIPT_ARGUMENTS
from assay.formats.canary.running import staging
from assay.formats.canary.running.baselines import BaselineBackup, baseline_digests, claiming, record_baseline
from assay.formats.canary.running.conditional_tests import requiring_a_test
from assay.formats.canary.running.judging import judge_exit, overrule, what_is_missing
from assay.formats.canary.running.lockfile import read_lock, take_measurements, unmask_lock, write_lock
from assay.formats.canary.running.staging import add_own_variables, adopt_environment, script_of
from assay.formats.canary.running.vacuous import python_fault
from assay.process.capture import FileLog
from assay.process.interrupts import STOPPED_EXIT_CODES
from assay.process.launch import describe_exit
from assay.process.supervisor import Child

# However short its case's limit, a teardown gets this long.
_TEARDOWN_S = 30.0
_WRITE_IT = "have the script write it, or give the baseline a condition"
_VARIABLES_FILE = "env.json"
ANALYSIS_ONLY = "--execute-analysis-sections"


class ScriptPolicy(ExecutionPolicy):
    """Stages, runs and judges one case. A subclass may override the attributes, `prepare`, `command` and `fault`."""

    log_name = "canary-out.txt"
    skip_codes: tuple[int, ...] = (80,)
    own_files: tuple[str, ...] = ()
    """What `prepare` writes."""

    _log: FileLog | None = None
    _variables: dict[str, str] | None = None
    _baseline_digests: Mapping[str, str | None] = MappingProxyType({})
    _is_set_up = False

    def prepare(self, case: TestCase) -> None:
        """Write what the script needs besides its assets. Called after staging, and again before a rebaseline."""

    def command(self, case: TestCase) -> list[str]:
        """What starts the script, in the case's directory. Its `arguments` are added to this."""
        if function := case.spec.settings.get("function"):
            return function_command(absolute(case.spec.path, case.request.root), function)
        if script := case.spec.settings.get("script"):
            if script.endswith(".py") and not os.access(script, os.X_OK):
                return [sys.executable, script]
            return [f"./{script}"]
        name = os.path.basename(case.spec.path)
        if name.startswith("-"):
            name = f"./{name}"
        return [sys.executable, name]

    def baseline_command(self, case: TestCase, flag: str) -> list[str]:
        return [*self.command(case), flag]

    def source(self, case: TestCase) -> bytes | str:
        return read_python(script_of(case), case.spec.path)

    def fault(self, case: TestCase) -> Problem | None:
        """Why running the script itself proves nothing."""
        return python_fault(self.source(case), case.spec.path, may_be_blank="placeholder" in case.spec.settings)

    def runs_own_script(self, case: TestCase) -> bool:
        return "function" not in case.spec.settings and not case.spec.settings.get("script")

    def arguments(self, case: TestCase) -> list[str]:
        if "function" in case.spec.settings:
            return []
        arguments = list(case.request.option(SCRIPT_ARGUMENTS))
        if flag := case.spec.settings.get("flag"):
            arguments.insert(0, flag)
        if case.request.option(ANALYZE):
            arguments.append(ANALYSIS_ONLY)
        return arguments

    def setup(self, case: TestCase) -> None:
        settings = case.spec.settings
        if case.request.option(REBASELINE):
            # It only copies what an earlier run left, so it measures nothing.
            case.bounds.clear()
            if not settings.get("baselines"):
                case.set_status(Status.SKIP, "it declares no baseline")
            elif not case.workspace.reused:
                case.set_status(Status.SKIP, "it has not run, so there is nothing to take a baseline from")
            return
        verdict = _after_bad_stage(case, settings["stage"]) if settings.get("stage") else None
        if verdict:
            self._variables = {}
            case.set_status(verdict.status, verdict.reason)
            return
        with _inexcusable():
            self._stage(case, afresh=case.attempt > 1)

    def _stage(self, case: TestCase, *, afresh: bool) -> None:
        settings = case.spec.settings
        request = case.request
        directory = str(case.workspace.directory)
        later_stage = bool(settings.get("stage"))
        if afresh and not later_stage and not case.workspace.reused:
            staging.clear(directory)
        self._is_set_up = False
        self._variables = self._variables or {}
        self._open_log(case, append=later_stage)
        self._baseline_digests = baseline_digests(case)
        reserved = (staging.LOCK, self.log_name, *self.own_files)
        names = staging.stage_files(case, reserved=reserved, keep=later_stage or request.option(ANALYZE))
        if not self._variables:
            adopt_environment(case)
            self._variables = add_own_variables(case)
        # Nothing of ours reads this file, so an input of that name has the place.
        if _VARIABLES_FILE not in names and not later_stage:
            variables = json.dumps(request.secrets.hide_in_data(self._variables))
            staging.write_own(os.path.join(directory, _VARIABLES_FILE), variables.encode())
        write_lock(case, self.log_name, self._variables, self._baseline_digests)
        self.prepare(case)
        if "setup" in settings:
            self._call(case, settings["setup"])
        self._is_set_up = True

    def execute(self, case: TestCase) -> Verdict:
        if case.request.option(REBASELINE):
            return self._rebaseline(case)
        verdict = self._run_script(case)
        if case.request.update and self._ran_to_its_end(case):
            return self._update(case, verdict)
        return verdict

    def _ran_to_its_end(self, case: TestCase) -> bool:
        if case.exit_code is None or case.exit_code < 0 or case.processes.expired:
            return False
        return case.exit_code not in (*self.skip_codes, *STOPPED_EXIT_CODES)

    def _rebaseline(self, case: TestCase) -> Verdict:
        """Record baselines from what the last run left."""
        adopt_environment(case)
        add_own_variables(case)
        self._open_log(case, append=True)
        lock = read_lock(str(case.workspace.directory))
        self._baseline_digests = baseline_digests(case) | lock.get("baseline_digests", {})
        unmask_lock(case, lock)
        updated, missing, settled = self._apply_baselines(case)
        if missing:
            raise NotRecorded(_summary(updated, missing), case.spec.path, help=_WRITE_IT)
        if settled:
            reason = "; ".join(filter(None, [_summary(updated, missing), *settled]))
            raise NotRecorded(reason, case.spec.path, help="rebaseline one of the cases, or give each its own baseline")
        return Verdict(Status.PASS, _summary(updated, missing) or "its baselines are up to date")

    def _update(self, case: TestCase, verdict: Verdict) -> Verdict:
        """Record baselines from this run. If one changed, run again for the true verdict."""
        with contextlib.closing(BaselineBackup(case)) as backup:
            updated, missing, settled = self._apply_baselines(case, backup)
            if updated or baseline_digests(case) != self._baseline_digests:
                self._tear_down(case)
                with _inexcusable():
                    self._stage(case, afresh=True)
                case.processes.deadline = time.monotonic() + case.timeout_s
                verdict = self._run_script(case)
            if verdict.status in GOOD or verdict.status is Status.DIFF:
                backup.discard()
            put_back = backup.destinations
        updated = [name for name in updated if name not in put_back]
        settled += [f"{name} is left as it was, since the case fails with a new one too" for name in put_back]
        notes = [_summary(updated, missing), *settled, verdict.reason]
        if missing and verdict.status is Status.PASS:
            raise NotRecorded(notes[0], case.spec.path, help=_WRITE_IT)
        return Verdict(verdict.status, "; ".join(filter(None, notes)))

    def teardown(self, case: TestCase) -> None:
        was_set_up = self._is_set_up
        of_plugins = set(case.measurements)
        # Before its teardown function too, which may delete the lock.
        if self._variables is not None:
            take_measurements(case, of_plugins)
        try:
            self._tear_down(case)
        except AssayError as error:
            if case.status in GOOD or case.status is Status.SKIP:
                # The function may have been the test's judge.
                case.fail_cleanup(str(error))
            else:
                case.warn(str(error))
        finally:
            if log := self._log:
                log.close()
                case.stdout = log.text() + case.stdout
                if log.incomplete:
                    case.warn(f"{self.log_name} is cut short: {log.incomplete}")
        if was_set_up and "teardown" in case.spec.settings:
            take_measurements(case, of_plugins)
        # Now, since later stages and dependent cases read the verdict in the lock.
        case.check_bounds()
        status = case.status or Status.ERROR
        is_broken = status is Status.ERROR and not was_set_up
        case.details.setdefault("outcome", "BROKEN" if is_broken else OUTCOMES[status])
        if self._variables is not None and os.path.isdir(str(case.workspace.directory)):
            write_lock(case, self.log_name, self._variables, self._baseline_digests)

    def _tear_down(self, case: TestCase) -> None:
        if self._is_set_up and "teardown" in case.spec.settings:
            self._is_set_up = False
            with _inexcusable():
                self._call(case, case.spec.settings["teardown"], _TEARDOWN_S)

    def _open_log(self, case: TestCase, *, append: bool) -> None:
        path = os.path.join(str(case.workspace.directory), self.log_name)
        if self._log:
            self._log.close()
        if not append and os.path.lexists(path):
            os.unlink(path)
        self._log = FileLog(path, case.request.secrets)

    def _run(self, case: TestCase, argv: Sequence[str], timeout_s: float | None = None) -> Child:
        directory = case.workspace.directory
        return case.processes.run(
            argv, env=case.env, cwd=directory, stdout=self._log, merge_stderr=True, timeout_s=timeout_s
        )

    def launch(self, case: TestCase) -> int | None:
        argv = [*self.command(case), *self.arguments(case)]
        show_command(case, argv)
        warm = case.fixtures.get(WARM_PYTHON.kind)
        is_plain = argv[:2] == [sys.executable, os.path.basename(case.spec.path)]
        child = None
        if warm and is_plain:
            child = warm.run(case, argv[1:], self._log)
        if child is None:
            child = self._run(case, argv)
        return child.exit_code

    def _run_script(self, case: TestCase) -> Verdict:
        with _inexcusable(), contextlib.ExitStack() as checks:
            if self.runs_own_script(case) and not (case.request.option(ANALYZE) or self.fault(case)):
                checks.enter_context(requiring_a_test(case, self.source(case), self.skip_codes[0]))
            case.exit_code = code = self.launch(case)
        if code is None:
            return Verdict(Status.ERROR, "it could not be ended")
        expected = case.spec.settings.get("expect_exit")
        if self.runs_own_script(case) and code in (0, 1):
            fault = self.fault(case)
            if fault and (code == 0 or re.match(r"(Syntax|Indentation|Tab)Error", fault.message)):
                raise BrokenTest(fault.message, fault.path, fault.line, help=fault.help)
        if self._log and code not in (0, expected):
            lack = what_is_missing(code, self._log.text())
            if lack:
                remedy = "install it, or correct its name"
                raise BrokenTest(f"it could not be tried: {lack}", case.spec.path, help=remedy)
        return judge_exit(code, expected, self.skip_codes)

    def _call(self, case: TestCase, function: str, at_least_s: float = 0) -> None:
        """Call a function of the script, in a process of its own. What it starts may live as long as the case."""
        answer = os.path.join(case.workspace.scratch(), "answer")
        limit = max(case.timeout_s, at_least_s)
        child = case.processes.run(
            [*function_command(absolute(case.spec.path, case.request.root), function), answer],
            env=case.env,
            cwd=case.workspace.directory,
            stdout=self._log,
            merge_stderr=True,
            timeout_s=limit,
            may_leave_processes=True,
        )
        if child.timed_out:
            raise AssayError(f"{function}() was still running after {limit:g} s", case.spec.path)
        if not os.path.exists(answer):
            raise AssayError(f"{function}() {describe_exit(child.exit_code or 0)} before its end", case.spec.path)
        with open(answer) as file:
            said = json.load(file)
        if verdict := said["verdict"]:
            overrule(case, verdict[0], verdict[1] or f"{function}() said so")
        if "error" in said:
            raise AssayError(f"{function}() raised {said['error']}", case.spec.path, said["line"])
        case.add_variables(**said["variables"])
        case.request.secrets.learn(said["variables"])

    def _apply_baselines(
        self, case: TestCase, backup: BaselineBackup | None = None
    ) -> tuple[list[str], list[str], list[str]]:
        """Record each baseline. Returns what was updated, what the case did not write, and what others have settled."""
        updated, missing, settled = [], [], []
        declared = case.spec.settings.get("baselines", ())
        if declared and is_full(str(case.workspace.directory)):
            reason = "the disk is full, so what the case wrote may be cut short: no baseline is recorded"
            raise NotRecorded(reason, case.spec.path, help="make room, and run it again")
        for source, destination, flag in declared:
            if flag:
                self.prepare(case)
                child = self._run(case, self.baseline_command(case, flag), case.timeout_s)
                if child.timed_out or child.exit_code:
                    ended = "ran out of time" if child.timed_out else describe_exit(child.exit_code or 0)
                    raise NotRecorded(f"with {flag} it {ended}", case.spec.path)
                updated.append(f"its baselines with {flag}")
                continue
            made = os.path.join(str(case.workspace.directory), source)
            if not os.path.isfile(made):
                missing.append(source)
                continue
            with claiming(case, destination) as first:
                if first is None:
                    if record_baseline(case, made, destination, self._baseline_digests[destination], backup):
                        updated.append(destination)
                elif not filecmp.cmp(made, absolute(destination, case.request.root), shallow=False):
                    settled.append(f"{destination} keeps the result of {first}, which differs from this one")
        return updated, missing, settled


def show_command(case: TestCase, argv: Sequence[str]) -> None:
    """Have a failure show the command, and the parameters, which reach the script through files."""
    secrets = case.request.secrets
    words = ["python" if word == sys.executable else secrets.hide(word) for word in argv]
    lines = [shlex.join(words)]
    if parameters := secrets.hide_in_data(case.spec.parameters):
        lines.append("# with " + ", ".join(f"{name}={value}" for name, value in parameters.items()))
    case.set_input("command", "\n".join(lines))


def function_command(file: str, function: str) -> list[str]:
    return [sys.executable, os.path.join(RUNTIME, "canary_pyt", "_call.py"), file, function]


@contextlib.contextmanager
def _inexcusable() -> Iterator[None]:
    """What goes wrong here keeps the test from being tried."""
    try:
        yield
    except AssayError as error:
        raise BrokenTest(*error.args) from None


def _summary(updated: Sequence[str], missing: Sequence[str]) -> str:
    parts = []
    if updated:
        parts.append(f"updated {', '.join(updated)}")
    if missing:
        parts.append(f"not recorded: the case did not write {', '.join(missing)}")
    return "; ".join(parts)


def _after_bad_stage(case: TestCase, stage: int) -> Verdict | None:
    """The verdict of a stage that must not run. The lock in the shared directory is that of the stage before."""
    lock = read_lock(str(case.workspace.directory))
    status = {}
    if lock and lock["spec"].get("stage") == stage - 1:
        status = lock.get("status", {})
    if status.get("category") == "PASS" or status.get("outcome") == "DIFFED":
        return None
    if status.get("outcome") == "SKIPPED":
        return Verdict(Status.SKIP, "an earlier stage was skipped")
    if status:
        case.stopped_by = lock["spec"].get("fullname", "")
    return Verdict(Status.BLOCKED, "not run: an earlier stage did not pass")
