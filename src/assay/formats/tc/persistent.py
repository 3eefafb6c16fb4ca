"""The long-lived runner: one process for many scenarios, trading one JSON object a line."""

import contextlib
import json
import time
from json.encoder import encode_basestring_ascii as _quote

from assay import AssayError, BrokenTest, Fixture, FixtureContext, Problem, TestCase
from assay.files.text import MAX_FILE_BYTES
from assay.formats.tc.hooks import GLOBAL_FIXTURE, SUITE_FIXTURE
from assay.formats.tc.replies import Answer, read_output, unwrap
from assay.formats.tc.result_files import IN_DOUBT
from assay.formats.tc.scenario import exit_error, runner_command, settings_of, suite_variables
from assay.process.capture import Lines
from assay.process.launch import describe_exit
from assay.process.processes import cpu_so_far, peak_memory_so_far
from assay.process.supervisor import Child

_KILL_AFTER_S = 1.0
# Asking for the peak costs more than a quick scenario, and memory cannot grow much in less work than this.
_PEAK_EVERY_CPU_S = 0.002
_ONE_REPLY = "print exactly one line for each request, and everything else to stderr"


class PersistentRunner(Fixture):
    """Started by the first scenario that needs it, and again after any that leaves it in doubt."""

    def __init__(self, context: FixtureContext) -> None:
        frozen = context.settings
        self._frozen = frozen
        self._context = context
        self._processes = context.processes
        self._child: Child | None = None
        self._cpu_s = self._peak_at_cpu_s = 0.0
        self._peak_bytes = 0
        self._asked: list[str] = []
        """The scenarios that the present process was given."""
        self._replies = 0
        self._in_doubt: list[str] = []
        self._late_crash: str | None = None

    def setup(self) -> "PersistentRunner":
        return self

    def ask(self, case: TestCase, scenario: str, input_file: str) -> Answer | None:
        """None if no reply came within the case's time limit."""
        deadline = time.monotonic() + case.timeout_s
        child = self._running(case)
        self._asked.append(scenario)
        try:
            request = f'{{"command": "test", "scenario": {_quote(scenario)}, "input_file": {_quote(input_file)}}}\n'
            self._processes.write(child, request.encode(), case.timeout_s)
            line: bytes | None = b""
            while line is not None and not line.strip():
                line = self._processes.read_line(child, max(deadline - time.monotonic(), 0))
            if line is None:
                self._fail_unless_late(child, case)
                self._discard()
                return None
            case.stdout = line[:65536].decode(errors="replace")
            reply = read_output(line, "the runner's reply")
            self._replies += _is_a_reply(reply.values[0])
            self.confirm_reply(0)
        except BaseException:
            self._discard()
            raise
        finally:
            self._count_usage(case, child)
            case.stderr += child.stderr.take()
        try:
            return unwrap(reply, scenario, unique_keys=not settings_of(self._frozen).compares_text)
        except AssayError:
            # Unless it plainly reported an error, its next line may be the real reply to this request.
            if not (isinstance(reply.values[0], dict) and reply.values[0].get("status") == "error"):
                self._discard()
            raise

    def _count_usage(self, case: TestCase, child: Child) -> None:
        cpu_s = cpu_so_far(child)
        if not 0 <= cpu_s - self._peak_at_cpu_s < _PEAK_EVERY_CPU_S or not self._peak_bytes:
            self._peak_bytes, self._peak_at_cpu_s = peak_memory_so_far(child), cpu_s
        case.add_usage(max(cpu_s - self._cpu_s, 0), self._peak_bytes)
        self._cpu_s = cpu_s

    def confirm_reply(self, within_s: float) -> None:
        """Raises AssayError if the runner goes on to crash, or to print more, which puts its reply in doubt."""
        child = self._child
        if child is None:
            return
        if within_s:
            self._processes.wait(lambda: child.exit_code is not None, within_s)
        self._refuse_stray_output(child)
        if child.exit_code:
            self._discard()
            raise AssayError(f"the runner {describe_exit(child.exit_code)} after replying")

    def _running(self, case: TestCase) -> Child:
        if child := self._child:
            self._refuse_stray_output(child)
            if child.exit_code is None:
                return child
            if child.exit_code:
                self._late_crash = f"the runner {describe_exit(child.exit_code)} after replying to {self._asked[-1]}"
            self._discard()
        context = self._context
        hooks = context.fixtures.get(SUITE_FIXTURE)
        exported = hooks.exported if hooks else context.fixtures.get(GLOBAL_FIXTURE, {})
        root = context.request.root
        self._cpu_s, self._peak_bytes = 0.0, 0
        self._asked, self._replies = [], 0
        command = runner_command(self._frozen, root, context.target)
        env = {**context.env, **exported, **suite_variables(self._frozen, root)}
        try:
            self._child = self._processes.start(command, env=env, stdout=Lines(MAX_FILE_BYTES))
        except AssayError as error:
            raise BrokenTest(*error.args) from None
        return self._child

    def _refuse_stray_output(self, child: Child) -> None:
        # A line too many would be taken for the next scenario's reply.
        self._processes.refresh()
        if stray := child.stdout.size and child.stdout.text().strip():
            self._discard()
            raise AssayError(f"the runner printed {stray[:120]!r}, which answers no request", help=_ONE_REPLY)

    def _fail_unless_late(self, child: Child, case: TestCase) -> None:
        case.stdout = child.stdout.text()
        if child.stdout.problem:
            raise AssayError(f"the runner {child.stdout.problem}")
        if child.exit_code is not None:
            case.exit_code = child.exit_code
            remedy = "with runner=persistent it reads requests from stdin, and answers each with one line"
            raise exit_error(child.exit_code, " without replying", remedy)

    def _discard(self, grace_s: float = 2.0) -> None:
        if self._child:
            self._processes.end(self._child, grace_s)
            # Replies name no request. With one too many, any scenario may have been given another's.
            if self._replies + _count_replies(self._child.stdout.text()) > len(self._asked):
                self._in_doubt += self._asked
            self._child = None

    def teardown(self) -> None:
        if self._child:
            self._shut_down(self._child)
        if self._in_doubt:
            self._context.details[IN_DOUBT] = self._in_doubt
            names = ", ".join(self._in_doubt[:10]) + (" and more" if len(self._in_doubt) > 10 else "")
            raise AssayError(f"the runner had a reply left over, so the verdicts on {names} are void", help=_ONE_REPLY)
        if self._late_crash:
            raise AssayError(self._late_crash, help="a crash puts the reply before it in doubt")

    def _shut_down(self, child: Child) -> None:
        processes = self._processes
        limit_s = settings_of(self._frozen).shutdown_timeout
        processes.write(child, b'{"command": "shutdown"}\n', limit_s)
        processes.close_stdin(child)
        exited = processes.wait(lambda: child.exit_code is not None, limit_s)
        last_words = child.stdout.text()
        self._discard(_KILL_AFTER_S)
        if not exited and "shutdown" not in last_words:
            message = f"the runner did not shut down within {limit_s:g} s, and was ended"
            self._context.warn(Problem(message, f"{self._frozen['suite']}/run"))
        elif exited and child.exit_code:
            self._context.stderr = child.stderr.text()
            self._late_crash = f"the runner {describe_exit(child.exit_code)} after its last reply"
        self._context.stdout = last_words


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
    return value.get("status") in ("fail", "error") or (value.get("status") == "pass" and "output" in value)
