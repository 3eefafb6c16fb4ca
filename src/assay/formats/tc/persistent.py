"""The long-lived runner: one process for many scenarios, trading one JSON object a line."""

import contextlib
import json
import time
from typing import Any, Self

from assay import AssayError, BrokenTest, Fixture, FixtureContext, PendingRecording, Problem, TestCase
from assay.files.json_text import dump_json
from assay.files.text import MAX_FILE_BYTES
from assay.formats.tc.exits import exit_error
from assay.formats.tc.hooks import exported_by_hooks
from assay.formats.tc.replies import LONGEST_MESSAGE, Answer, read_json_answer, unwrap
from assay.formats.tc.runner import runner_command, suite_variables, with_project_variables
from assay.formats.tc.scenario import Recording
from assay.formats.tc.settings import settings_of
from assay.process.capture import Lines
from assay.process.launch import describe_exit
from assay.process.processes import cpu_so_far, peak_memory_so_far
from assay.process.supervisor import Child

# In the details of a fixture's error, the engine's key for the cases whose passes it takes back.
_VOIDS = "voids"
_KILL_AFTER_S = 1.0
_KEPT_OF_A_REPLY = 65536
# How long a runner must outlive a reply for that to be recorded.
_CRASH_WATCH_S = 0.2
# Asking for the peak costs more than a quick scenario, and memory cannot grow much in less work than this.
_PEAK_EVERY_CPU_S = 0.002
_ONE_REPLY = "print exactly one line for each request, and everything else to stderr"


class PersistentRunner(Fixture):
    """A suite's runner. It is started by the first scenario that needs it, and again after any that leaves it in doubt.

    A reply that does not name its scenario may be an earlier request's, if the runner gave one too many. That shows
    only when the process ends and its replies are counted. So such a pass may be voided then, and --update writes
    nothing before then.
    """

    def __init__(self, context: FixtureContext) -> None:
        self._context = context
        self._settings = settings_of(context.settings)
        self._processes = context.processes
        self._child: Child | None = None
        self._cpu_s = 0.0
        self._peak_at_cpu_s = 0.0
        self._peak_bytes = 0
        self._asked: list[str] = []
        """The scenarios that the present process was given."""
        self._replies = 0
        self._unnamed: dict[str, str] = {}
        """By its case's id, each scenario whose reply from the present process did not name it."""
        self._unwritten: dict[str, tuple[Recording, PendingRecording]] = {}
        self._voids: dict[str, str] = {}
        """By a case's id, why its pass does not stand."""
        self._errors: list[AssayError] = []

    def setup(self) -> Self:
        return self

    def ask(
        self, case: TestCase, scenario: str, input_file: str, input_text: str, timeout_s: float, *, needs_json: bool
    ) -> Answer | None:
        """The runner's answer, or None if none came in time."""
        deadline = time.monotonic() + timeout_s
        child = self._running()
        self._asked.append(scenario)
        request = json.dumps({"command": "test", "scenario": scenario, "input_file": input_file})
        try:
            self._processes.write(child, f"{request}\n".encode(), timeout_s)
            line = self._next_line(child, deadline)
        except BaseException:
            self._end()
            raise
        finally:
            self._count_usage(case, child)
            case.stderr += child.stderr.take()
        if line is None:
            try:
                self._fail_unless_late(child, case, input_text)
            finally:
                self._end()
            return None
        case.stdout = line[:_KEPT_OF_A_REPLY].decode(errors="replace")
        return self._answer_in(line, case, scenario, needs_json)

    def _next_line(self, child: Child, deadline: float) -> bytes | None:
        while True:
            line = self._processes.read_line(child, max(deadline - time.monotonic(), 0))
            if line is None or line.strip():
                return line

    def _answer_in(self, line: bytes, case: TestCase, scenario: str, needs_json: bool) -> Answer:
        fields: Any = None
        try:
            reply = read_json_answer(line, "the runner's reply")
            fields = reply.values[0]
            self._replies += _is_a_reply(fields)
            self._refuse_crash_or_stray_output()
            answer = unwrap(reply, scenario, unique_keys=not self._settings.compares_text)
            if answer.not_json and needs_json and not (answer.exit_code or answer.skipped):
                raise answer.not_json
        except AssayError:
            if isinstance(fields, dict) and fields.get("status") == "error":
                # The reply itself names its scenario, which would make each such error a cause of its own.
                case.stdout = _rest_of_error(fields)
            else:
                # Its next line may be the real reply to this request.
                self._shut_down()
            raise
        if "scenario" not in fields:
            self._unnamed[case.spec.id] = scenario
        return answer

    def record_once_sure(self, case: TestCase, recording: Recording) -> None:
        """Write the recording when the last reply is known to be this case's, and to be sound."""
        child = self._child
        if case.spec.id in self._unnamed:
            self._unwritten[case.spec.id] = recording, case.record_later()
            return
        if child:
            self._processes.wait(lambda: child.exit_code is not None, _CRASH_WATCH_S)
        self._refuse_crash_or_stray_output()
        recording.write()

    def _count_usage(self, case: TestCase, child: Child) -> None:
        cpu_s = cpu_so_far(child)
        is_recent = 0 <= cpu_s - self._peak_at_cpu_s < _PEAK_EVERY_CPU_S
        if not (self._peak_bytes and is_recent):
            self._peak_bytes = peak_memory_so_far(child)
            self._peak_at_cpu_s = cpu_s
        case.add_usage(max(cpu_s - self._cpu_s, 0), self._peak_bytes)
        self._cpu_s = cpu_s

    def _refuse_crash_or_stray_output(self) -> None:
        """Either puts the last reply in doubt."""
        child = self._child
        if child is None:
            return
        self._refuse_stray_output(child)
        if child.exit_code:
            self._end()
            raise AssayError(f"the runner {describe_exit(child.exit_code)} after replying")

    def _refuse_stray_output(self, child: Child) -> None:
        # A line too many would be taken for the next scenario's reply.
        self._processes.refresh()
        if not child.stdout.size:
            return
        if stray := child.stdout.text().strip():
            self._shut_down()
            raise AssayError(f"the runner printed {stray[:120]!r}, which answers no request", help=_ONE_REPLY)

    def _running(self) -> Child:
        if child := self._child:
            self._refuse_stray_output(child)
            if child.exit_code is None:
                return child
            if child.exit_code:
                self._note_crash(child.exit_code, f"after replying to {self._asked[-1]}")
            self._end(has_finished=not child.exit_code)
        context = self._context
        root = context.request.root
        self._cpu_s = 0.0
        self._peak_bytes = 0
        command = runner_command(context.settings, root, context.target)
        exported = exported_by_hooks(context.fixtures)
        env = {**context.env, **exported, **suite_variables(context.settings, root)}
        env = with_project_variables(env, self._settings.variables, context.target, exported)
        try:
            self._child = self._processes.start(command, env=env, stdout=Lines(MAX_FILE_BYTES))
        except AssayError as error:
            raise BrokenTest(*error.args) from None
        return self._child

    def _fail_unless_late(self, child: Child, case: TestCase, input_text: str) -> None:
        case.stdout = child.stdout.text()
        if child.stdout.problem:
            raise AssayError(f"the runner {child.stdout.problem}")
        if child.exit_code is not None:
            case.exit_code = child.exit_code
            remedy = "with runner=persistent it reads requests from stdin, and answers each with one line"
            raise exit_error(child.exit_code, case.stderr, input_text, when=" without replying", remedy=remedy)

    def _note_crash(self, exit_code: int, when: str) -> None:
        message = f"the runner {describe_exit(exit_code)} {when}"
        self._errors.append(AssayError(message, help="a crash puts the reply before it in doubt"))

    def teardown(self) -> None:
        self._shut_down()
        if self._voids:
            self._context.details[_VOIDS] = self._voids
        if self._errors:
            raise self._errors[0]

    @property
    def pid(self) -> int | None:
        return self._child.pid if self._child else None

    @property
    def is_in_doubt(self) -> bool:
        """Whether `finish` has an error to raise, such as a crash between two requests."""
        return bool(self._errors)

    def finish(self) -> list[str]:
        """Shut the runner down, and give what it left running. Raises AssayError if its replies are in doubt."""
        child = self._child
        self._shut_down(look_for_leaks=True)
        errors, self._errors = self._errors, []
        if errors:
            raise errors[0]
        return list(child.left_behind) if child else []

    def _shut_down(self, *, look_for_leaks: bool = False) -> None:
        """Let the runner say all that it has to say, so that its replies can be counted."""
        child = self._child
        if child is None:
            return
        limit_s = self._settings.shutdown_timeout
        self._processes.write(child, b'{"command": "shutdown"}\n', limit_s)
        self._processes.close_stdin(child)
        exited = self._processes.wait(lambda: child.exit_code is not None, limit_s)
        if exited and look_for_leaks:
            self._processes.finish(child)
        last_words = child.stdout.text()
        self._context.stdout = last_words
        if not exited and "shutdown" not in last_words:
            message = f"the runner did not shut down within {limit_s:g} s, and was ended"
            self._context.warn(Problem(message, f"{self._context.settings['suite']}/run"))
        elif child.exit_code:
            self._context.stderr = child.stderr.text()
            self._note_crash(child.exit_code, "after its last reply")
        self._end(has_finished=not child.exit_code)

    def _end(self, *, has_finished: bool = False) -> None:
        """End the process, and settle what rests on its replies. One that has not finished may have held some back."""
        child = self._child
        if child is None:
            return
        self._child = None
        self._processes.end(child, _KILL_AFTER_S)
        replies = self._replies + _count_replies(child.stdout.text())
        if replies > len(self._asked):
            self._void_unnamed()
        else:
            self._write_recordings(has_finished)
        self._asked = []
        self._replies = 0
        self._unnamed = {}
        self._unwritten = {}

    def _void_unnamed(self) -> None:
        message = "the runner had a reply left over"
        for case_id in self._unnamed:
            self._voids[case_id] = f"{message}, so this scenario may have been given another's"
        for case_id, (_, pending) in self._unwritten.items():
            pending.failed(self._voids[case_id])
        if scenarios := list(self._unnamed.values()):
            more = " and more" if len(scenarios) > 10 else ""
            message += f", so the verdicts on {', '.join(scenarios[:10])}{more} are void"
        self._errors.append(AssayError(message, help=_ONE_REPLY))

    def _write_recordings(self, has_finished: bool) -> None:
        for case_id, (recording, pending) in self._unwritten.items():
            try:
                if not has_finished:
                    message = (
                        f"{self._unnamed[case_id]} is not recorded: the runner failed before its replies were counted"
                    )
                    raise AssayError(message, help="put `scenario` in each reply, or update this scenario alone")
                recording.write()
            except AssayError as error:
                pending.failed(str(error))
            else:
                if not recording.is_queued:
                    pending.written()


def _rest_of_error(fields: dict[str, Any]) -> str:
    """What a reply with the status `error` holds that the case's reason does not."""
    parts = [fields.get("output", "")]
    if len(str(fields.get("error"))) > LONGEST_MESSAGE:
        parts.append(fields["error"])
    texts = [part if isinstance(part, str) else dump_json(part) for part in parts]
    return "\n".join(filter(None, texts))[:_KEPT_OF_A_REPLY]


def _count_replies(text: str) -> int:
    count = 0
    for line in text.splitlines():
        with contextlib.suppress(ValueError, RecursionError):
            count += _is_a_reply(json.loads(line))
    return count


def _is_a_reply(value: object) -> bool:
    if not isinstance(value, dict):
        return False
    # A bare "pass" is how some runners acknowledge the shutdown.
    if value.get("status") == "pass":
        return "output" in value or bool(value.get("exit_code"))
    return value.get("status") in ("fail", "error", "skip")
