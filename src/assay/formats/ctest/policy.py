"""Running one test, and judging it as ctest does."""

import contextlib
import os
import shlex
import signal
import time
from collections.abc import Mapping, Sequence
from typing import Any

from assay import AssayError, BrokenTest, ExecutionPolicy, Fixture, FixtureContext, Status, TestCase, Verdict
from assay.files.paths import absolute
from assay.formats.ctest.environment import group_variables, modified_environment
from assay.formats.ctest.listing import CTest
from assay.formats.ctest.measurements import read_measurements
from assay.formats.ctest.output import OutputLog, compile_pattern
from assay.formats.ctest.trees import SERVICES
from assay.process.launch import describe_exit, launch
from assay.process.processes import Processes
from assay.process.supervisor import Child
from assay.process.tree import OWNER_VARIABLE

LOG = "canary-out.txt"
_PATTERN_LISTS = ("PASS_REGULAR_EXPRESSION", "FAIL_REGULAR_EXPRESSION", "SKIP_REGULAR_EXPRESSION")
_DEVICE_VARIABLES = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")

# What a set-up test leaves running may never close its output.
_SERVICE_OUTPUT_S = 1.0


class SetupProcesses(Fixture):
    """Owns what set-up tests leave running, such as a server, until the run ends."""

    def __init__(self, context: FixtureContext) -> None:
        self._processes = context.processes

    def setup(self) -> Processes:
        return self._processes


class CTestPolicy(ExecutionPolicy):
    _output: OutputLog | None = None

    def setup(self, case: TestCase) -> None:
        if case.request.unstored:
            # Stored results must stay as they are, and running the test would overwrite the log of its own.
            case.set_status(Status.SKIP, "it declares no baseline")
            return
        settings = case.spec.settings
        if not settings["available"]:
            which = f"in the configuration {settings['config']}" if settings["config"] else "without a configuration"
            raise BrokenTest(f"not available {which}", help="name one that it has, as in --ctest-config Debug")
        if settings.get("lacks_resource_file"):
            remedy = "run the test that makes that file first, and give the file to --ctest-resource-spec-file"
            raise BrokenTest("its RESOURCE_GROUPS need the GENERATED_RESOURCE_SPEC_FILE", help=remedy)
        self._folder = absolute(settings["folder"], case.request.root)
        for name in settings.get("REQUIRED_FILES", ()):
            if not os.path.exists(os.path.join(self._folder, name)):
                raise BrokenTest(f"the required file {name} does not exist", help="build it, or correct REQUIRED_FILES")
        for name in _PATTERN_LISTS:
            for pattern in settings.get(name, ()):
                compile_pattern(pattern)
        self._command = case.spec.command or _late_command(case)
        case.env = _environment(case)
        case.request.secrets.learn(case.env)
        case.set_input("command", _command_text(case, self._command))

    def execute(self, case: TestCase) -> Any:
        self._output = output = OutputLog(LOG, case.request.secrets)
        services: Processes | None = case.fixtures.get(SERVICES)
        owner = services or case.processes
        mark = owner.new_mark(long_lived=services is not None)
        env = {**case.env, OWNER_VARIABLE: mark} if mark else case.env
        try:
            child = owner.adopt(
                lambda ends: launch(self._command, env, self._folder, ends), os.devnull, output, True, mark
            )
        except AssayError as error:
            raise BrokenTest(*error.args) from None
        try:
            if _wait(case, child, output):
                if any(name.endswith("_REGULAR_EXPRESSION") for name in case.spec.settings):
                    _wait_for_late_output(case, services, child, output)
                owner.finish(child, 0, may_leave_processes=bool(services))
            else:
                _send_timeout_signal(case, child)
        finally:
            if child.exit_code is None:
                owner.end(child)
            output.end_last_line()
            case.keep_output(child)
        if services:
            case.add_usage(child.cpu_s, child.peak_memory_bytes)
        if output.problem:
            raise AssayError(f"it {output.problem}")
        read_measurements(case, output, self._folder)
        return child.exit_code

    def judge(self, case: TestCase, outcome: Any) -> Verdict:
        assert self._output
        return _verdict(case.spec.settings, outcome, self._output)

    def teardown(self, case: TestCase) -> None:
        if self._output:
            self._output.close()


def _command_text(case: TestCase, command: Sequence[str]) -> str:
    """The command as a failure shows it, to be typed in the project's root."""
    # Secrets are hidden first, since quoting may change how one is spelt.
    words = map(case.request.secrets.hide, command)
    return f"cd {shlex.quote(case.spec.settings['folder'])} && {shlex.join(words)}"


def _late_command(case: TestCase) -> Sequence[str]:
    """The command of a test whose executable did not exist yet when the tree was read."""
    settings = case.spec.settings
    top = os.path.dirname(absolute(case.spec.suite, case.request.root))
    if command := CTest(top, settings["config"], case.processes).command_of(settings["number"], settings["family"]):
        return command
    raise BrokenTest("ctest cannot find its executable", help="build it; `ctest -N` shows where ctest looks")


def _environment(case: TestCase) -> dict[str, str]:
    settings = case.spec.settings
    # A test takes the ids in its groups for device numbers, which would shift if the other devices were hidden.
    own = {**os.environ, **case.spec.env, **(case.target.env if case.target else {})}
    env = {name: value for name, value in case.env.items() if name not in _DEVICE_VARIABLES}
    env |= {name: own[name] for name in _DEVICE_VARIABLES if name in own}
    env.setdefault("CTEST_INTERACTIVE_DEBUG_MODE", "1")
    if settings["config"] and "CMAKE_CONFIG_TYPE" not in case.spec.env:
        env["CMAKE_CONFIG_TYPE"] = settings["config"]
    env = modified_environment(env)
    env.pop("CTEST_RESOURCE_GROUP_COUNT", None)
    return env | group_variables(settings["groups"], case.resources)


def _wait(case: TestCase, child: Child, output: OutputLog) -> bool:
    """Wait until the test exits. False at its time limit, which TIMEOUT_AFTER_MATCH may set anew."""
    processes = case.processes
    after_match = case.spec.settings.get("TIMEOUT_AFTER_MATCH")
    searched, next_search = 0, 0.0

    def over() -> bool:
        return child.exit_code is not None or bool(output.problem)

    def worth_a_search() -> bool:
        return output.written > searched and time.monotonic() >= next_search

    while after_match and not over():
        if not processes.wait(lambda: over() or worth_a_search()):
            return False
        searched, began = output.written, time.monotonic()
        if output.first_found(after_match["regex"]) is not None:
            case.timeout_s = after_match["timeout"] * case.request.timeouts.get("multiplier", 1)
            processes.deadline = time.monotonic() + case.timeout_s
            break
        # Each search reads all the output, so searching gets a fifth of the time at most.
        next_search = began + 5 * (time.monotonic() - began)
    return processes.wait(over)


def _wait_for_late_output(case: TestCase, services: Processes | None, child: Child, output: OutputLog) -> None:
    """Wait for what the test's background processes print, which ctest judges too."""
    if services is None:
        case.processes.wait(lambda: case.processes.output_has_ended(child) or output.problem)
        return
    began = time.monotonic()
    services.wait(lambda: services.output_has_ended(child) or output.problem, _SERVICE_OUTPUT_S)
    case.processes.deadline += time.monotonic() - began


def _send_timeout_signal(case: TestCase, child: Child) -> None:
    settings = case.spec.settings
    if name := settings.get("TIMEOUT_SIGNAL_NAME"):
        with contextlib.suppress(ProcessLookupError):
            os.kill(child.pid, signal.Signals[name])
        # The engine takes a wait far past the deadline for an endless loop.
        grace_s = float(settings.get("TIMEOUT_SIGNAL_GRACE_PERIOD", 1))
        case.processes.deadline += grace_s
        case.processes.wait(lambda: child.exit_code is not None)


def _verdict(settings: Mapping[str, Any], code: int, output: OutputLog) -> Verdict:
    if code < 0:
        return Verdict(Status.FAIL, describe_exit(code))
    if code == settings.get("SKIP_RETURN_CODE"):
        return Verdict(Status.SKIP, f"{describe_exit(code)}, its SKIP_RETURN_CODE")
    found = output.first_found(settings.get("SKIP_REGULAR_EXPRESSION", ()))
    if found is not None:
        return Verdict(Status.SKIP, f"its output matches SKIP_REGULAR_EXPRESSION {found!r}")
    failure = _failure(settings, code, output)
    if settings.get("WILL_FAIL"):
        failure = None if failure else "it succeeded, but has WILL_FAIL"
    if failure:
        return Verdict(Status.FAIL, failure)
    return Verdict(Status.PASS)


def _failure(settings: Mapping[str, Any], code: int, output: OutputLog) -> str | None:
    found = output.first_found(settings.get("FAIL_REGULAR_EXPRESSION", ()))
    if found is not None:
        return f"its output matches FAIL_REGULAR_EXPRESSION {found!r}"
    required = settings.get("PASS_REGULAR_EXPRESSION")
    if required and output.first_found(required) is None:
        return f"its output does not match PASS_REGULAR_EXPRESSION {' or '.join(map(repr, required))}"
    if code and not required:
        return describe_exit(code)
    return None
