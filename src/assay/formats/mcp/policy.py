"""Running one MCP test: start or borrow its server, take its steps, and judge how the server ends."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from assay import EMPTY, AssayError, BrokenTest, ExecutionPolicy, Status, TestCase, Verdict
from assay.formats.mcp.expectations import Assertions
from assay.formats.mcp.explaining import explain_failure
from assay.formats.mcp.instance import Instance
from assay.formats.mcp.outcomes import Unmet
from assay.formats.mcp.shared_server import SharedServer
from assay.formats.mcp.snapshots import Snapshots, snapshot_file
from assay.formats.mcp.source import SHARED_SERVER
from assay.formats.mcp.startup import check_introduction, check_refusal, is_expected_refusal
from assay.formats.mcp.steps import Step, Steps, title_of
from assay.formats.mcp.workbench import toolboxes_in
from assay.protocols.mcp.faults import McpFault
from assay.protocols.mcp.protocol import STATELESS_REVISIONS

_PASS = Verdict(Status.PASS)
_STATUS_OF_FAULT = {"timeout": Status.TIMEOUT, "isolation": Status.BLOCKED}
# After any other fault, what a shared server holds or will say next is unknown.
_HARMLESS_FAULTS = ("output_schema", "pagination")
# A server that did not start, or cannot be reached, has given no answer that could be called wrong.
_NEVER_STARTED = ("startup", "http")
_STDERR_WAIT_S = 1.0


class McpPolicy(ExecutionPolicy):
    _instance: Instance
    _assertions: Assertions

    def __init__(self, case: TestCase) -> None:
        self._case = case
        self._settings = case.spec.settings
        self._expect: Mapping[str, Any] = self._settings.get("expect", EMPTY)
        self._shared: SharedServer | None = case.fixtures.get(SHARED_SERVER)
        self._has_instance = self._stopped = False
        self._step: Step | None = None
        self._steps: Steps | None = None
        self._snapshots: Snapshots | None = None
        self._listed: list[str] | None = None
        self._fault: McpFault | None = None

    def setup(self, case: TestCase) -> None:
        shared = self._shared
        if reason := self._settings.get("skip"):
            verdict = Verdict(Status.SKIP, str(reason))
        elif shared and shared.obstacle:
            verdict = shared.obstacle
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
            return self._attempt(self._converse)
        finally:
            if self._shared:
                processes.deadline, processes.expired = math.inf, False

    def judge(self, case: TestCase, outcome: Verdict) -> Verdict:
        if outcome is not _PASS:
            return outcome
        if not self._shared and (faults := self._stop()):
            return Verdict(Status.FAIL, self._placed("\n".join(faults)))
        if self._expect and (verdict := self._attempt(self._check_ending)) is not _PASS:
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
                case.reason = self._placed(f"{case.reason}: {self._fault.message}" if self._fault else case.reason)
            goes_on = self._shared and self._hand_on(self._shared)
            if not goes_on and (faults := self._stop()):
                case.reason += "".join(f"\nalso: {fault}" for fault in faults)
            self._report(case)
        finally:
            if not self._shared:
                instance.close()

    def _use(self, instance: Instance) -> Verdict:
        self._instance, self._has_instance = instance, True
        self._assertions = Assertions(instance.variables, instance.folder)
        return _PASS

    def _start(self, case: TestCase) -> Verdict:
        shared = self._shared
        settings = shared.settings if shared else self._settings
        if settings.get("isolation") == "container":
            from assay.protocols.mcp.container import container_obstacle

            if obstacle := container_obstacle():
                return Verdict(Status.BLOCKED, f"not run, since it asks for a container: {obstacle}")
        if shared:
            self._use(shared.instance_for(case.spec.path))
        else:
            self._use(Instance(settings, case.spec.path, case.request, case.env, case.processes))
        verdict = self._attempt(lambda: self._instance.start(case.target))
        refusal = self._instance.refusal
        if refusal and refusal.kind == "revision" and settings.get("protocol_optional"):
            server = self._instance.server
            # One of a test's cases makes sure that they are not all skipped.
            if server and settings["protocol"] in STATELESS_REVISIONS and not server.accepts_a_handshake():
                return Verdict(Status.FAIL, self._placed(f"{refusal.message}, nor any earlier revision"))
            return Verdict(Status.SKIP, refusal.message)
        if refusal and refusal.kind in _NEVER_STARTED and not is_expected_refusal(self._settings, self._instance):
            return Verdict(Status.ERROR, self._placed(refusal.message))
        return verdict

    def _attempt(self, work: Callable[[], None]) -> Verdict:
        try:
            work()
        except Unmet as unmet:
            self._case.differences = unmet.differences
            return Verdict(Status.FAIL, self._placed(str(unmet)))
        except McpFault as fault:
            self._fault = fault
            return Verdict(_STATUS_OF_FAULT.get(fault.kind, Status.FAIL), self._placed(fault.message))
        except BrokenTest:
            raise
        except AssayError as error:
            raise BrokenTest(self._placed(str(error))) from None
        return _PASS

    def _placed(self, message: str) -> str:
        spec, step = self._case.spec, self._step
        line = self._case.details["line"] = step["line"] if step else spec.line
        return f"{spec.path}:{line}: {f'{title_of(step)}: ' if step else ''}{message}"

    def _converse(self) -> None:
        instance, settings = self._instance, self._settings
        if instance.refusal:
            check_refusal(settings, instance, self._assertions)
            return
        if self._expect:
            check_introduction(self._expect, instance, self._assertions)
        written = settings.get("steps") or self._opening_every_toolbox()
        steps = self._steps = Steps(instance, self._assertions, self._snapshots_of_test, written)
        must_fail = settings.get("expected_behavior") == "error"
        for self._step in written:
            steps.run(self._step, open_may_fail=must_fail)
        self._step = None
        if must_fail:
            complaint = "expected an error, but the server started and no toolbox failed to open"
            self._assertions.that(steps.open_error is not None, complaint)
            self._assertions.fits("error", settings["error_pattern"], steps.open_error or "")
        self._finish_conversation(steps)

    def _opening_every_toolbox(self) -> list[Step]:
        names = toolboxes_in(self._settings.get("config_text") or "")
        return [{"verb": "open_toolbox", "subject": name, "line": self._case.spec.line} for name in names]

    def _finish_conversation(self, steps: Steps) -> None:
        instance, shared = self._instance, self._shared
        assert instance.server
        if not (shared and shared.has_listed_tools) and "tools" in instance.client.capabilities:
            if shared:
                shared.has_listed_tools = True
            # Asking again shows a crash just after the last reply, which would else pass for an exit on end of input.
            may_have_left = "exit_code" in self._expect
            tools = instance.client.tools() if may_have_left else instance.client.list_all("tools/list")
            self._listed = [str(tool.get("name")) for tool in tools]
        instance.server.verify()
        steps.require_answered()
        # Answers that the whole file offers are not meant for each of its tests.
        if not shared and (complaints := instance.script.left_over(self._settings.get("client_from_file", ()))):
            raise Unmet("\n".join(complaints))

    def _check_ending(self) -> None:
        instance, expect = self._instance, self._expect
        server = instance.server
        assert server
        if "exit_code" in expect:
            self._assertions.same("exit_code", expect["exit_code"], server.exit_code)
        if "stderr" in expect:
            self._assertions.contains("stderr", expect["stderr"], self._stderr_holding(expect["stderr"]))

    def _stderr_holding(self, written: Any) -> str:
        """This test's part of it. A server that is still running may write a moment after it has replied."""
        case, server = self._case, self._instance.server
        assert server
        parts = self._instance.variables.value([written] if isinstance(written, str) else written)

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
            test = self._settings["test"] + (ending if spec.name.endswith(ending) else "")
            self._snapshots = Snapshots(snapshot_file(spec.path, request.root), test, updating=request.update)
        return self._snapshots

    def _stop(self) -> list[str]:
        """What is wrong with how the server ended, apart from what the test has failed for already."""
        if self._stopped:
            return []
        self._stopped = True
        known = self._fault or self._instance.refusal
        faults = [fault for fault in self._instance.stop() if not (known and _repeats(fault, known))]
        if any(fault.kind == "cleanup" for fault in faults):
            self._case.fail_cleanup("\n".join(fault.message for fault in faults))
            return []
        if faults and self._case.status is Status.SKIP:
            self._case.set_status(Status.FAIL, self._placed(self._case.reason))
        return [fault.message for fault in faults]

    def _hand_on(self, shared: SharedServer) -> bool:
        """Whether the server is left running. If it has broken, the next test starts it again."""
        case, instance, test = self._case, self._instance, self._settings["test"]
        if case.status is Status.CANCELLED:
            shared.obstacle = Verdict(Status.BLOCKED, f"not run: the shared server was interrupted in {test!r}")
            return True
        if case.status is Status.SKIP:
            shared.obstacle = Verdict(Status.SKIP, case.reason)
            return False
        if not instance.connected:
            shared.obstacle = Verdict(Status.BLOCKED, f"not run: the shared server did not start for {test!r}")
            return False
        is_broken = self._fault and self._fault.kind not in _HARMLESS_FAULTS
        has_exited = instance.server and instance.server.exit_code is not None
        # The exit of a server whose test is good is left for the next test, or the teardown, to fail for.
        if is_broken or case.status is Status.TIMEOUT or (has_exited and case.status is not Status.PASS):
            shared.lost_in = test
            return False
        # What one test has set off must not satisfy the next. Roots are asked for once, at the start.
        instance.client.notifications.clear()
        if asked := instance.script.asked:
            asked[:] = [request for request in asked if request["method"] == "roots/list"][-1:]
        return True

    def _report(self, case: TestCase) -> None:
        instance, server = self._instance, self._instance.server
        case.add_measurement("assertions", self._assertions.count)
        if server is None:
            return
        if self._steps and (self._listed or not instance.called.issuperset(self._steps.called)):
            instance.called.update(self._steps.called)
            tools = {"server": instance.label, "called": list(self._steps.called)}
            case.details["tools"] = tools | ({"listed": self._listed} if self._listed else {})
        case.exit_code = server.exit_code
        case.stderr += server.take_stderr()
        if case.status not in (Status.PASS, Status.SKIP):
            explain_failure(case, server)


def _repeats(fault: McpFault, known: McpFault) -> bool:
    return fault.kind == known.kind or (fault.kind, known.kind) == ("crash", "startup")
