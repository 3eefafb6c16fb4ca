"""Running a `.pyt` or `.vvt` script in its case's directory, and judging its exit code."""

import contextlib
import json
import os
import re
import sys
import time
from collections.abc import Iterator, Mapping, Sequence

from assay import EMPTY, GOOD, AssayError, BrokenTest, ExecutionPolicy, Problem, Status, TestCase, Verdict
from assay.files.paths import absolute
from assay.files.text import read_python
from assay.files.writing import NotRecorded, is_full
from assay.formats.canary import baselines, staging
from assay.formats.canary.conditions import OUTCOMES
from assay.formats.canary.environment import add_own_variables, adopt_environment, script_of
from assay.formats.canary.lockfile import read_lock, unmask_lock, write_lock
from assay.formats.canary.options import ANALYZE, COPY_ALL, REBASELINE, SCRIPT_ARGUMENTS
from assay.formats.canary.scripts import RUNTIME, WARM_PYTHON
from assay.formats.canary.vacuous import python_fault
from assay.formats.canary.verdicts import overrule
from assay.process.capture import FileLog
from assay.process.interrupts import STOPPED_EXIT_CODES
from assay.process.launch import describe_exit
from assay.process.supervisor import Child

DIFF_CODE = 64
# However short its case's limit, a teardown gets this long.
_TEARDOWN_S = 30.0
_WRITE_IT = "have the script write it, or give the baseline a condition"
_VARIABLES_FILE = "env.json"
ANALYSIS_ONLY = "--execute-analysis-sections"


class ScriptPolicy(ExecutionPolicy):
    """One instance for each case. A subclass may override the attributes below, `prepare`, `command` and `fault`."""

    log_name = "canary-out.txt"
    skip_codes: tuple[int, ...] = (80,)
    own_files: tuple[str, ...] = ()
    """What `prepare` writes."""

    _log: FileLog | None = None
    _variables: dict[str, str] | None = None
    _baseline_digests: Mapping[str, str | None] = EMPTY
    _is_set_up = False

    def prepare(self, case: TestCase) -> None:
        """Write what the script needs besides its assets. Called after staging, and again before a rebaseline."""

    def command(self, case: TestCase) -> list[str]:
        """What starts the script, in the case's directory. Its `arguments` are added to this."""
        if function := case.spec.settings.get("function"):
            return function_command(absolute(case.spec.path, case.request.root), function)
        if script := case.spec.settings.get("script"):
            return (
                [sys.executable, script]
                if script.endswith(".py") and not os.access(script, os.X_OK)
                else [f"./{script}"]
            )
        name = os.path.basename(case.spec.path)
        return [sys.executable, name if not name.startswith("-") else f"./{name}"]

    def fault(self, case: TestCase) -> Problem | None:
        """Why running the script itself proves nothing."""
        source = read_python(script_of(case), case.spec.path)
        may_be_blank = "placeholder" in case.spec.settings
        return python_fault(source, case.spec.path, may_be_blank=may_be_blank, arguments=tuple(self.arguments(case)))

    def runs_own_script(self, case: TestCase) -> bool:
        return "function" not in case.spec.settings and not case.spec.settings.get("script")

    def arguments(self, case: TestCase) -> list[str]:
        if "function" in case.spec.settings:
            return []
        flag = [case.spec.settings["flag"]] if case.spec.settings.get("flag") else []
        return [
            *flag,
            *case.request.option(SCRIPT_ARGUMENTS),
            *([ANALYSIS_ONLY] if case.request.option(ANALYZE) else []),
        ]

    def setup(self, case: TestCase) -> None:
        settings, directory = case.spec.settings, str(case.workspace.directory)
        if case.request.option(REBASELINE):
            if not settings.get("baselines"):
                case.set_status(Status.SKIP, "it declares no baseline")
            elif not case.workspace.reused:
                case.set_status(Status.SKIP, "it has not run, so there is nothing to take a baseline from")
            return
        if settings.get("stage") and (verdict := _after_bad_stage(directory, settings["stage"])):
            self._variables = {}
            case.set_status(verdict.status, verdict.reason)
            return
        with _inexcusable():
            self._stage(case, afresh=case.attempt > 1)

    def _stage(self, case: TestCase, *, afresh: bool) -> None:
        settings, request, directory = case.spec.settings, case.request, str(case.workspace.directory)
        later_stage = bool(settings.get("stage"))
        if afresh and not later_stage and not case.workspace.reused:
            staging.clear(directory)
        self._is_set_up = False
        self._variables = self._variables or {}
        self._open_log(case, append=later_stage)
        self._baseline_digests = baselines.digests(case)
        names = self._stage_files(case, keep=later_stage or bool(request.option(ANALYZE)))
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

    def _stage_files(self, case: TestCase, *, keep: bool) -> list[str]:
        """The names that they were given."""
        script = ("link", case.spec.path, os.path.basename(case.spec.path))
        files = [file for file in (script, *case.spec.settings.get("assets", ())) if file[0] != "sources"]
        for action, path, name in files:
            if name in (staging.LOCK, self.log_name, *self.own_files):
                message = f"cannot {action} it into the case's directory, where assay writes its own {name}"
                raise AssayError(message, path, help="stage it under another name, or narrow the glob")
            if case.request.option(COPY_ALL):
                action = "copy"
            staging.stage(action, path, name, case.request.root, str(case.workspace.directory), keep=keep)
        return [name for _, _, name in files]

    def execute(self, case: TestCase) -> Verdict:
        if case.request.option(REBASELINE):
            adopt_environment(case)
            add_own_variables(case)
            self._open_log(case, append=True)
            lock = read_lock(str(case.workspace.directory))
            self._baseline_digests = baselines.digests(case) | lock.get("baseline_digests", {})
            unmask_lock(case, lock)
            updated, missing = self._apply_baselines(case)
            if missing:
                raise NotRecorded(_summary(updated, missing), case.spec.path, help=_WRITE_IT)
            return Verdict(Status.PASS, _summary(updated, missing) or "its baselines are up to date")
        verdict = self._run_script(case)
        exited = case.exit_code is not None and case.exit_code >= 0 and not case.processes.expired
        if not (case.request.update and exited and case.exit_code not in (*self.skip_codes, *STOPPED_EXIT_CODES)):
            return verdict
        updated, missing = self._apply_baselines(case)
        if updated:
            self._tear_down(case)
            with _inexcusable():
                self._stage(case, afresh=True)
            case.processes.deadline = time.monotonic() + case.timeout_s
            verdict = self._run_script(case)
        notes = [_summary(updated, missing), verdict.reason]
        if missing and verdict.status is Status.PASS:
            raise NotRecorded(notes[0], case.spec.path, help=_WRITE_IT)
        return Verdict(verdict.status, "; ".join(filter(None, notes)))

    def teardown(self, case: TestCase) -> None:
        was_set_up = self._is_set_up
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
        status = case.status or Status.ERROR
        case.details.setdefault("outcome", "BROKEN" if status is Status.ERROR and not was_set_up else OUTCOMES[status])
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
        warm = case.fixtures.get(WARM_PYTHON.kind)
        is_plain = argv[:2] == [sys.executable, os.path.basename(case.spec.path)]
        child = warm.run(case, argv[1:], self._log) if warm and is_plain else None
        return (child or self._run(case, argv)).exit_code

    def _run_script(self, case: TestCase) -> Verdict:
        with _inexcusable():
            case.exit_code = code = self.launch(case)
        if code is None:
            return Verdict(Status.ERROR, "it could not be ended")
        expected = case.spec.settings.get("expect_exit")
        if self.runs_own_script(case) and code in (0, 1):
            fault = self.fault(case)
            if fault and (code == 0 or re.match(r"(Syntax|Indentation|Tab)Error", fault.message)):
                raise BrokenTest(fault.message, fault.path, fault.line, help=fault.help)
        lack = _what_is_missing(code, self._log.text()) if self._log and code not in (0, expected) else None
        if lack:
            raise BrokenTest(f"it could not be tried: {lack}", case.spec.path, help="install it, or correct its name")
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

    def _apply_baselines(self, case: TestCase) -> tuple[list[str], list[str]]:
        """What was updated, and what the case did not write."""
        updated, missing = [], []
        declared = case.spec.settings.get("baselines", ())
        if declared and is_full(str(case.workspace.directory)):
            reason = "the disk is full, so what the case wrote may be cut short: no baseline is recorded"
            raise NotRecorded(reason, case.spec.path, help="make room, and run it again")
        for source, destination, flag in declared:
            if flag:
                self.prepare(case)
                child = self._run(case, [*self.command(case), flag], case.timeout_s)
                if child.timed_out or child.exit_code:
                    ended = "ran out of time" if child.timed_out else describe_exit(child.exit_code or 0)
                    raise NotRecorded(f"with {flag} it {ended}", case.spec.path)
                updated.append(f"its baselines with {flag}")
            elif not os.path.isfile(made := os.path.join(str(case.workspace.directory), source)):
                missing.append(source)
            elif baselines.record_baseline(case, made, destination, self._baseline_digests[destination]):
                updated.append(destination)
        return updated, missing


def function_command(file: str, function: str) -> list[str]:
    return [sys.executable, os.path.join(RUNTIME, "canary_pyt", "_call.py"), file, function]


def judge_exit(code: int, expected: int | None, skip_codes: Sequence[int] = (80,)) -> Verdict:
    """`expected` is what `xfail` or `xdiff` asks for: -1 is any code but 0."""
    ended = describe_exit(code)
    if expected is None:
        if code == 0:
            return Verdict(Status.PASS)
        return Verdict(Status.SKIP if code in skip_codes else Status.DIFF if code == DIFF_CODE else Status.FAIL, ended)
    if expected < 0 and code in STOPPED_EXIT_CODES:
        return Verdict(Status.FAIL, f"{ended}: it was stopped, which is not the failure expected")
    if code == expected or (expected < 0 and code):
        return Verdict(Status.XDIFF if expected == DIFF_CODE else Status.XFAIL, f"{ended}, as expected")
    wish = "fail" if expected < 0 else "diff" if expected == DIFF_CODE else f"exit with status {expected}"
    return Verdict(Status.FAIL, f"was expected to {wish}, but {ended}")


def _what_is_missing(code: int, output: str) -> str | None:
    """The script's last words, if they say that it lacks a module or a program."""
    *before, last = output.rstrip().rsplit("\n", 4)
    if code == 1 and re.match(r"ModuleNotFoundError: |FileNotFoundError: .* is not on PATH$", last):
        return last
    # These functions of `subprocess` and `os` start a program.
    was_starting = any(line.endswith((", in _execute_child", ", in _execvpe")) for line in before)
    if code == 1 and was_starting and last.startswith(("FileNotFoundError: ", "PermissionError: ")):
        return last
    if code == 127:
        return last or "a program was not found"
    return None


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


def _after_bad_stage(directory: str, stage: int) -> Verdict | None:
    """The lock in the shared directory is that of the stage before."""
    lock = read_lock(directory)
    status = lock.get("status", {}) if lock and lock["spec"].get("stage") == stage - 1 else {}
    if status.get("category") == "PASS":
        return None
    if status.get("outcome") == "SKIPPED":
        return Verdict(Status.SKIP, "an earlier stage was skipped")
    return Verdict(Status.BLOCKED, "not run: an earlier stage did not pass")
