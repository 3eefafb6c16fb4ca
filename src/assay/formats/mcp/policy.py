"""Running one MCP test: start or borrow its server, take its steps, and judge how the server ends."""

import math
import re
import shlex
import time
from collections.abc import Callable, Mapping
from typing import Any

from assay import AssayError, BrokenTest, ExecutionPolicy, Status, TestCase, Verdict
from assay.compare.excerpts import excerpt
from assay.compare.line_diff import document_text
from assay.files.terminal import in_ci
from assay.formats.mcp import SHARED_SERVER
from assay.formats.mcp.expectations import SUBSET, Assertions, one_or_more
from assay.formats.mcp.http_expectations import check_http, check_refused_greeting, expects_refused_greeting
from assay.formats.mcp.instance import TRANSCRIPT, ServerInstance, SharedServer
from assay.formats.mcp.outcomes import ExpectationFailed
from assay.formats.mcp.snapshots import Snapshots, snapshot_file
from assay.formats.mcp.steps import McpStepRunner, Step, title_of
from assay.formats.mcp.symptoms import subject_of, symptom_of_failure, symptom_of_fault
from assay.formats.mcp.workbench import toolboxes_in
from assay.process.launch import describe_exit
from assay.protocols.mcp.container import container_obstacle
from assay.protocols.mcp.faults import McpFault
from assay.protocols.mcp.protocol import STATELESS_REVISIONS
from assay.protocols.mcp.rules.catalogue import explain
from assay.protocols.mcp.server import Server, ServerState

_PASS = Verdict(Status.PASS)
_STATUS_OF_FAULT = {"timeout": Status.TIMEOUT, "isolation": Status.BLOCKED}
# After any other fault, what a shared server holds or will say next is unknown.
_HARMLESS_FAULTS = ("output_schema", "pagination")
# A server that did not start, or cannot be reached, has given no answer that could be called wrong.
_NEVER_STARTED = ("startup", "http")
_STDERR_WAIT_S = 1.0
# A test that has used up its time must still be able to clean up.
_TEARDOWN_S = 5.0

_STEP_FAILURES = (ExpectationFailed, McpFault, AssayError)
_PLAIN_STEP_KEYS = ("verb", "subject", "line", "name", "timeout_s")


class McpPolicy(ExecutionPolicy):
    """Runs one test. The server is the test's own, or under `reuse: true` that of its file's fixture."""

    _instance: ServerInstance
    _assertions: Assertions

    def __init__(self, case: TestCase) -> None:
        self._case = case
        self._settings = case.spec.settings
        self._expect: Mapping[str, Any] = self._settings.get("expect", {})
        self._shared: SharedServer | None = case.fixtures.get(SHARED_SERVER)
        self._has_instance = self._stopped = self._broke_in_teardown = False
        self._phase = ""
        """`setup` or `teardown`, while its steps run."""
        self._later_failures: list[str] = []
        self._steps: McpStepRunner | None = None
        self._snapshots: Snapshots | None = None
        self._listed: list[str] | None = None
        self._fault: McpFault | None = None

    @property
    def _step(self) -> Step | None:
        return self._steps.step if self._steps else None

    def setup(self, case: TestCase) -> None:
        if in_ci():
            case.details["untimed"] = True
        shared = self._shared
        if reason := self._settings.get("skip"):
            verdict = Verdict(Status.SKIP, str(reason))
        elif shared and shared.obstacle:
            verdict = shared.obstacle
            if verdict.status is Status.BLOCKED:
                case.stopped_by = shared.stopped_by
        elif shared and shared.instance and shared.instance.connected:
            verdict = self._use(shared.instance)
        else:
            verdict = self._start(case)
        if shared and shared.lost_in and self._has_instance:
            case.warn(
                f"the shared server was started again after {shared.lost_in!r}, so what it held in memory is gone"
            )
        if verdict is not _PASS:
            case.set_status(verdict.status, verdict.reason)

    def execute(self, case: TestCase) -> Verdict:
        # A shared server's processes are its fixture's, which has no time limit of its own.
        processes = self._instance.processes
        processes.deadline = case.processes.deadline
        try:
            verdict = self._attempt(self._run_steps)
            if self._phase and verdict.status is Status.FAIL:
                # What the test is about has not been found wrong, so no known-failure line may excuse it.
                return Verdict(Status.ERROR, verdict.reason)
            return verdict
        finally:
            if self._shared:
                processes.deadline, processes.expired = math.inf, False

    def judge(self, case: TestCase, outcome: Verdict) -> Verdict:
        if outcome is not _PASS:
            return outcome
        faults = [] if self._shared else self._stop()
        if faults:
            return Verdict(Status.FAIL, self._with_location("\n".join(faults)))
        verdict = self._attempt(self._check_ending)
        if verdict is not _PASS:
            return verdict
        snapshots = self._snapshots
        if snapshots and snapshots.changed and case.status is None:
            snapshots.record(case.request.secrets)
            return Verdict(Status.PASS, f"updated {snapshots.file.shown}")
        return _PASS

    def teardown(self, case: TestCase) -> None:
        if not self._has_instance:
            return
        instance = self._instance
        try:
            if case.status is Status.TIMEOUT and not case.reason.startswith(case.spec.path):
                if self._fault:
                    case.reason += f": {self._fault.message}"
                case.reason = self._with_location(
                    case.reason, {"subject": subject_of(self._step), "message": case.reason}
                )
            for failure in self._later_failures:
                case.reason += f"\nalso: {failure}"
            goes_on = self._shared and self._keep_for_next_test(self._shared)
            if not goes_on:
                for fault in self._stop():
                    case.reason += f"\nalso: {fault}"
            self._report(case)
        finally:
            if not self._shared:
                instance.close()

    def _use(self, instance: ServerInstance) -> Verdict:
        self._instance, self._has_instance = instance, True
        self._assertions = Assertions(instance.variables, instance.folder)
        return _PASS

    def _start(self, case: TestCase) -> Verdict:
        shared = self._shared
        settings = shared.settings if shared else self._settings
        if settings.get("isolation") == "container" and container_obstacle():
            return Verdict(Status.BLOCKED, f"not run, since it asks for a container: {container_obstacle()}")
        if shared:
            self._use(shared.instance_for(case.spec.path))
        else:
            self._use(
                ServerInstance(settings, case.spec.path, request=case.request, env=case.env, processes=case.processes)
            )
        verdict = self._attempt(lambda: self._instance.start(case.target))
        refusal = self._instance.refusal
        if refusal and refusal.kind == "revision" and settings.get("protocol_optional"):
            server = self._instance.server
            # One of a test's cases makes sure that they are not all skipped.
            if server and settings["protocol"] in STATELESS_REVISIONS and not server.accepts_a_handshake():
                return Verdict(Status.FAIL, self._with_location(f"{refusal.message}, nor any earlier revision"))
            return Verdict(Status.SKIP, refusal.message)
        if refusal and expects_refused_greeting(self._settings, self._instance.server):
            return verdict
        if refusal and refusal.kind in _NEVER_STARTED and not _is_expected_refusal(self._settings, self._instance):
            return Verdict(Status.ERROR, self._with_location(refusal.message))
        return verdict

    def _attempt(self, work: Callable[[], None]) -> Verdict:
        try:
            try:
                work()
            except _STEP_FAILURES as failure:
                self._later_failures[:0] = getattr(failure, "__notes__", ())
                raise
        except ExpectationFailed as failure:
            self._case.differences = failure.differences
            return Verdict(Status.FAIL, self._with_location(str(failure), symptom_of_failure(self._step, failure)))
        except McpFault as fault:
            self._fault = fault
            reason = self._with_location(explain(fault), symptom_of_fault(self._step, fault))
            return Verdict(_STATUS_OF_FAULT.get(fault.kind, Status.FAIL), reason)
        except BrokenTest:
            raise
        except AssayError as error:
            raise BrokenTest(self._with_location(str(error))) from None
        return _PASS

    def _with_location(self, message: str, symptom: Mapping[str, str] | None = None) -> str:
        """The reason of a failure. Reports group it by `symptom`, or else by the message, wherever it happened."""
        self._case.details["symptom"] = {"message": message} if symptom is None else symptom
        spec, step = self._case.spec, self._step
        line = spec.line
        if step:
            line = step["line"]
            message = f"{title_of(step)}: {message}"
            if self._phase:
                message = f"{self._phase}: {message}"
        self._case.details["line"] = line
        return f"{spec.path}:{line}: {message}"

    def _run_steps(self) -> None:
        instance, settings = self._instance, self._settings
        if instance.refusal:
            _check_refusal(settings, instance, self._assertions)
            return
        if self._expect:
            _check_server_info(self._expect, instance, self._assertions)
        written = settings.get("steps") or self._opening_every_toolbox()
        every_step = (*settings.get("setup", ()), *written, *settings.get("teardown", ()))
        steps = McpStepRunner(instance, self._assertions, snapshots=self._snapshots_of_test, steps=every_step)
        self._steps = steps
        must_fail = settings.get("expected_behavior") == "error"
        try:
            if "setup" in settings:
                self._set_up(steps)
            for step in written:
                steps.run(step, open_may_fail=must_fail)
        except _STEP_FAILURES:
            if "teardown" in settings:
                self._tear_down(steps, has_failed=True)
            raise
        if "teardown" in settings:
            self._tear_down(steps, has_failed=False)
        steps.step = None
        if must_fail:
            complaint = "expected an error, but the server started and no toolbox failed to open"
            self._assertions.that(steps.open_error is not None, complaint)
            self._assertions.fits("error", settings["error_pattern"], steps.open_error or "")
        self._check_after_steps(steps)

    def _set_up(self, steps: McpStepRunner) -> None:
        self._phase = "setup"
        for step in self._settings["setup"]:
            steps.run(step)
        self._phase = ""
        self._forget_messages()

    def _tear_down(self, steps: McpStepRunner, *, has_failed: bool) -> None:
        """Try every teardown step. The test's first failure stays the one that is shown in full."""
        processes = self._instance.processes
        processes.deadline = max(processes.deadline, time.monotonic() + _TEARDOWN_S)
        shown = steps.step, steps.last_request
        first: Exception | None = None
        for step in self._settings["teardown"]:
            if not self._instance.client.connected:
                self._later_failures.append("the teardown could not be finished, since the server is gone")
                break
            try:
                steps.run(step)
            except _STEP_FAILURES as failure:
                if isinstance(failure, McpFault) and failure.kind not in _HARMLESS_FAULTS:
                    self._broke_in_teardown = True
                if has_failed or first:
                    at = steps.step or step
                    self._later_failures.append(f"line {at['line']}: teardown: {title_of(at)}: {failure}")
                else:
                    first, shown = failure, (steps.step, steps.last_request)
        steps.step, steps.last_request = shown
        if first:
            self._phase = "teardown"
            raise first

    def _forget_messages(self) -> None:
        """What a set-up or an earlier test has set off must not satisfy a test."""
        self._instance.client.notifications.clear()
        self._instance.script.forget_questions()

    def _opening_every_toolbox(self) -> list[Step]:
        names = toolboxes_in(self._settings.get("config_text") or "")
        return [{"verb": "open_toolbox", "subject": name, "line": self._case.spec.line} for name in names]

    def _check_after_steps(self, steps: McpStepRunner) -> None:
        instance, shared = self._instance, self._shared
        assert instance.server
        has_listed_tools = shared and shared.has_listed_tools
        if not has_listed_tools and "tools" in instance.client.capabilities:
            if shared:
                shared.has_listed_tools = True
            # Asking again shows a crash just after the last reply, which would else pass for an exit on end of input.
            may_have_left = "exit_code" in self._expect
            tools = instance.client.tools() if may_have_left else instance.client.list_all("tools/list")
            self._listed = [str(tool.get("name")) for tool in tools]
        instance.server.verify()
        steps.require_answered()
        # Answers that the whole file offers are not meant for each of its tests.
        optional = self._settings.get("client_from_file", ())
        complaints = [] if shared else instance.script.unused_answers(optional)
        if complaints:
            raise ExpectationFailed("\n".join(complaints))

    def _check_ending(self) -> None:
        instance, expect = self._instance, self._expect
        server = instance.server
        assert server
        if "exit_code" in expect:
            self._assertions.same("exit_code", expect["exit_code"], server.exit_code)
        if "stderr" in expect:
            self._assertions.contains("stderr", expect["stderr"], self._stderr_holding(expect["stderr"]))

    def _stderr_holding(self, written: Any) -> str:
        """This test's part of stderr. A server that is still running may write a moment after it has replied."""
        case, server = self._case, self._instance.server
        assert server
        parts = self._instance.variables.value(one_or_more(written))

        def has_come() -> bool:
            case.stderr += server.take_stderr()
            return all(part in case.stderr for part in parts)

        if not has_come() and self._instance.connected:
            self._instance.processes.wait(has_come, _STDERR_WAIT_S)
        return case.stderr

    def _snapshots_of_test(self) -> Snapshots:
        if not self._snapshots:
            spec, request = self._case.spec, self._case.request
            ending = f"@{spec.parameters.get('protocol')}"
            test = self._settings["test"]
            if spec.name.endswith(ending):
                test += ending
            self._snapshots = Snapshots(snapshot_file(spec.path, request.root), test, updating=request.update)
        return self._snapshots

    def _stop(self) -> list[str]:
        """Stop the server, and say what is wrong with how it ended, apart from what the test has failed for."""
        if self._stopped:
            return []
        self._stopped = True
        known = self._fault or self._instance.refusal
        faults = [fault for fault in self._instance.stop() if not (known and _repeats(fault, known))]
        if any(fault.kind == "cleanup" for fault in faults):
            self._case.details.pop("symptom", None)
            self._case.fail_cleanup("\n".join(fault.message for fault in faults))
            return []
        if faults and self._case.status is Status.SKIP:
            self._case.set_status(Status.FAIL, self._with_location(self._case.reason))
        return [explain(fault) for fault in faults]

    def _keep_for_next_test(self, shared: SharedServer) -> bool:
        """Whether the server is left running. If it has broken, the next test starts it again."""
        case, instance, test = self._case, self._instance, self._settings["test"]
        shared.stopped_by = case.spec.name
        if case.status is Status.CANCELLED:
            shared.obstacle = Verdict(Status.BLOCKED, f"not run: the shared server was interrupted in {test!r}")
            return True
        if case.status is Status.SKIP:
            shared.obstacle = Verdict(Status.SKIP, case.reason)
            return False
        if not instance.connected:
            shared.obstacle = Verdict(Status.BLOCKED, f"not run: the shared server did not start for {test!r}")
            return False
        is_broken = self._broke_in_teardown or (self._fault and self._fault.kind not in _HARMLESS_FAULTS)
        has_exited = instance.server and instance.server.exit_code is not None
        # The exit of a server whose test is good is left for the next test, or the teardown, to fail for.
        if is_broken or case.status is Status.TIMEOUT or (has_exited and case.status is not Status.PASS):
            shared.lost_in = test
            return False
        self._forget_messages()
        return True

    def _report(self, case: TestCase) -> None:
        instance, server = self._instance, self._instance.server
        case.add_measurement("assertions", self._assertions.count)
        if server is None:
            return
        if self._steps and (self._listed or not instance.called.issuperset(self._steps.called)):
            instance.called.update(self._steps.called)
            tools = {"server": instance.label, "called": list(self._steps.called)}
            if self._listed:
                tools["listed"] = self._listed
            case.details["tools"] = tools
        if server.watcher:
            for warning in server.watcher.take_warnings():
                case.warn(warning)
        case.exit_code = server.exit_code
        case.stderr += server.take_stderr()
        if case.status not in (Status.PASS, Status.SKIP):
            self._show_request(case, server)
            _explain_failure(case, server)

    def _show_request(self, case: TestCase, server: Server) -> None:
        if self._steps is None:
            case.set_input("command", shlex.join(server.launch.command))
        elif self._steps.last_request:
            method, params = self._steps.last_request
            title = "request" if self._step else "last request"
            case.set_input(f"{title} ({method})", document_text(params or {}))


def _repeats(fault: McpFault, known: McpFault) -> bool:
    return fault.kind == known.kind or (fault.kind, known.kind) == ("crash", "startup")


def _explain_failure(case: TestCase, server: Server) -> None:
    """Add how the server ended, what it printed and what went over the wire."""
    if server.exit_code is not None:
        ending = describe_exit(server.exit_code)
        if ending not in case.reason:
            when = " when it was stopped" if server.state is ServerState.STOPPED else ""
            case.reason += f"\nthe server {ending}{when}"
    if server.launch.url:
        case.stdout = server.stdout()
    if transcript := server.transcript.text():
        case.details["excerpt"] = {"title": TRANSCRIPT, "text": transcript}
        case.evidence.add_text(TRANSCRIPT, transcript)


def _check_server_info(expect: Mapping[str, Any], instance: ServerInstance, assertions: Assertions) -> None:
    client = instance.client
    instructions = client.instructions or ""
    if "startup_error" in expect:
        assertions.that(False, "expected an error at start-up, but the server started")
    if "http" in expect:
        assert instance.server
        check_http(expect["http"], instance.server.greeting_head, assertions)
    if "instructions" in expect:
        assertions.contains("instructions", expect["instructions"], instructions)
    for name in instance.variables.value(one_or_more(expect.get("toolboxes", ()))):
        # As a whole word: `test` is not listed just because `test-tools` is.
        listed = re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", instructions)
        assertions.that(listed, f"the instructions do not list the toolbox {excerpt(name)}: {excerpt(instructions)}")
    if "server_info" in expect:
        assertions.same("server_info", expect["server_info"], client.server_info, SUBSET)
    if "capabilities" in expect:
        assertions.same("capabilities", expect["capabilities"], client.capabilities, SUBSET)


def _is_expected_refusal(settings: Mapping[str, Any], instance: ServerInstance) -> bool:
    """Only a server that exited by itself has refused to start: a hang or a typo has not."""
    is_expected = "startup_error" in settings.get("expect", {}) or settings.get("expected_behavior") == "error"
    return is_expected and instance.exited_at_start


def _check_refusal(settings: Mapping[str, Any], instance: ServerInstance, assertions: Assertions) -> None:
    """Judge a server that did not come up."""
    fault, server, expect = instance.refusal, instance.server, settings.get("expect", {})
    assert fault
    if server and expects_refused_greeting(settings, server):
        check_refused_greeting(settings, server, assertions)
        return
    if not (server and _is_expected_refusal(settings, instance)):
        raise fault
    if "startup_error" in expect:
        assertions.contains("stderr", expect["startup_error"], server.stderr())
    else:
        assertions.fits("stderr", settings["error_pattern"], server.stderr())
    # Hosts and scripts go by the exit status, so a complaint alone is no refusal.
    code = server.exit_code or 0
    if "exit_code" not in expect and code <= 0:
        raise ExpectationFailed(
            f"expected a refusal to start, with an exit status above 0, but the server {describe_exit(code)}"
        )
    unchecked = [f"`{key}`" for key in expect if key not in ("startup_error", "exit_code", "stderr")]
    if any(step["verb"] != "open_toolbox" or step.keys() - _PLAIN_STEP_KEYS for step in settings.get("steps", ())):
        unchecked.append("its steps")
    if unchecked:
        raise ExpectationFailed(
            f"the server failed to start, as expected, so {' and '.join(unchecked)} could not be checked"
        )
