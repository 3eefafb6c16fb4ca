"""Carrying out a test's steps against a connected server."""

import contextlib
import math
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

from assay import AssayError
from assay.compare.excerpts import excerpt
from assay.compare.matcher import compare, matches
from assay.files.terminal import plural
from assay.formats.mcp.answers import METHODS
from assay.formats.mcp.expectations import SUBSET, Assertions, expects_error, rules_of
from assay.formats.mcp.http_expectations import check_http, outcome_of_refusal
from assay.formats.mcp.instance import ServerInstance
from assay.formats.mcp.outcomes import ExpectationFailed, StepOutcome
from assay.formats.mcp.snapshots import Snapshots
from assay.formats.mcp.workbench import IDENTIFIER, name_of
from assay.protocols.mcp.calls import Call, Cancel
from assay.protocols.mcp.client import without_era_fields
from assay.protocols.mcp.faults import HttpRefusal, McpFault
from assay.protocols.mcp.protocol import LIST_KEYS, LIST_SUBJECTS

Step = Mapping[str, Any]
Messages = list[dict[str, Any]]

_LIST_METHODS = {subject: method for method, subject in LIST_SUBJECTS.items()}
# A wait ends this long before the test's limit, so that the failure can say what did not come.
_MARGIN_S = 0.05
_LISTED_FAILURES = 20
_ONE_CALL = ("call", "read", "prompt", "request")
_ONLY_WAIT = ("notification", "asked")


def title_of(step: Step) -> str:
    """A step's name, or its verb and subject as they are written, so it is the same in every run."""
    subject = step["subject"]
    if isinstance(subject, dict):
        subject = name_of(subject)
    title = str(step.get("name") or f"{step['verb']} {subject}")
    return f"{title}, row {step['row']}" if "row" in step else title


class McpStepRunner:
    """Carries out the steps of one test, one at a time."""

    def __init__(
        self,
        instance: ServerInstance,
        assertions: Assertions,
        *,
        snapshots: Callable[[], Snapshots],
        steps: Sequence[Step],
    ) -> None:
        self.step: Step | None = None
        """The step, row or parallel call at hand."""
        self.called: dict[str, None] = {}
        self.last_request: tuple[str, Any] | None = None
        """The method and the params of the latest step that sent any."""
        self.open_error: str | None = None
        """The first failure to open a toolbox, where the test as a whole expects an error."""
        self._instance = instance
        self._client = instance.client
        self._variables = instance.variables
        self._assertions = assertions
        self._snapshots = snapshots
        self._wants_progress = "notifications/progress" in map(itemgetter("subject"), steps)

    def run(self, step: Step, *, open_may_fail: bool = False) -> None:
        self.step = step
        if "rows" in step:
            self._try_all([(row, partial(self.run, row)) for row in step["rows"]])
            return
        if "members" in step:
            self._run_together(step)
            return
        if step["verb"] not in _ONLY_WAIT:
            self.last_request = None
        began = time.monotonic()
        outcome = self._poll(step) if "poll_s" in step else self._try(step)
        if outcome is None:
            return
        if open_may_fail and step["verb"] == "open_toolbox" and outcome.failed:
            self.open_error = self.open_error or outcome.message
            if not (step.get("expect") or "save" in step):
                return
        took_s = time.monotonic() - began
        if outcome.call and "poll_s" not in step:
            took_s = outcome.call.took_s
        self._judge(step, outcome, took_s)

    def _try(self, step: Step) -> StepOutcome | None:
        """Do what the step says, once. None if there is no reply to judge."""
        call = self._call_of(step) if step["verb"] in _ONE_CALL else None
        try:
            if call:
                self._client.perform([call])
                self.require_answered()
                return self._outcome_of(call)
            outcome = self._perform(step, self._subject(step), self._own_limit(step))
        except HttpRefusal as refusal:
            method = self.last_request[0] if self.last_request else ""
            outcome = outcome_of_refusal(refusal, method, step.get("expect", {}))
            outcome.call = call
        self.require_answered()
        return outcome

    def _try_all(self, parts: Sequence[tuple[Step, Callable[[], None]]]) -> None:
        """Go through the rows of a table, or the replies to parallel calls. The first failure names the others."""
        failures = []
        try:
            for step, work in parts:
                self.step = step
                try:
                    work()
                except ExpectationFailed as failure:
                    failures.append((step, self.last_request, failure))
        except (McpFault, AssayError) as trouble:
            self._note_failures(trouble, failures)
            raise
        if failures:
            self.step, self.last_request, first = failures[0]
            self._note_failures(first, failures[1:])
            raise first

    @staticmethod
    def _note_failures(shown: Exception, others: Sequence[tuple[Step, Any, ExpectationFailed]]) -> None:
        for step, _, failure in others[:_LISTED_FAILURES]:
            shown.add_note(f"line {step['line']}: {title_of(step)}: {failure}")
        if len(others) > _LISTED_FAILURES:
            shown.add_note(f"{len(others) - _LISTED_FAILURES} more")

    def _run_together(self, step: Step) -> None:
        calls = []
        for member in step["members"]:
            self.step = member
            calls.append(self._call_of(member))
        self.step = step
        self.last_request = "in parallel", [{"method": call.method, "params": call.params} for call in calls]
        self._client.perform(calls)
        self.require_answered()
        all_requests = self.last_request

        def judge(member: Step, call: Call) -> None:
            self.last_request = call.method, call.params
            if outcome := self._outcome_of(call):
                self._judge(member, outcome, call.took_s)

        pairs = zip(step["members"], calls, strict=True)
        self._try_all([(member, partial(judge, member, call)) for member, call in pairs])
        self.step, self.last_request = step, all_requests
        if "within_s" in step:
            self._check_time(step["within_s"], max(call.took_s for call in calls))

    def _poll(self, step: Step) -> StepOutcome:
        """Repeat a step until its expectations hold, and give that outcome."""
        deadline = self._instance.processes.deadline - _MARGIN_S
        end = min(time.monotonic() + step.get("timeout_s", math.inf), deadline)
        counted, tries = self._assertions.count, 0
        while True:
            began = time.monotonic()
            tries += 1
            outcome = self._try(step)
            assert outcome
            ended = time.monotonic()
            try:
                # Nothing is saved yet, or the next try could be compared with this one.
                self._hide_secrets(step, outcome)
                self._check_reply(step.get("expect", {}), outcome)
                for source in step.get("save", {}).values():
                    self._part(source, outcome)
            except ExpectationFailed as failure:
                # A try that ran into the test's limit would be a timeout, which says nothing of the answers.
                next_try = ended + step["poll_s"]
                if next_try >= end or next_try + 2 * (ended - began) + _MARGIN_S >= deadline:
                    failure.add_note(f"it was tried {plural(tries, 'time')}, and never held")
                    raise
                self._assertions.count = counted
                self._client.wait(lambda: False, step["poll_s"])
                continue
            self._assertions.count = counted
            if ended > end:
                raise ExpectationFailed("it held only after its time had run out")
            return outcome

    def _judge(self, step: Step, outcome: StepOutcome, took_s: float) -> None:
        expect = step.get("expect", {})
        self._variables.hide_issued_secrets(outcome.documents())
        try:
            self._check(step, expect, outcome)
            if "within_s" in step:
                self._check_time(step["within_s"], took_s)
        except Exception:
            # The failure shows the reply, which may hold a secret; and a teardown needs what the step has made.
            with contextlib.suppress(ExpectationFailed):
                self._save(step, outcome)
            raise
        if "save" in step:
            self._save(step, outcome)

    def _check_time(self, limit_s: float, took_s: float) -> None:
        complaint = f"is slower than {limit_s:g} s"
        self._assertions.that(took_s <= limit_s, f"{complaint}: it took {took_s:.3f} s", symptom=complaint)

    def _check_reply(self, expect: Mapping[str, Any], outcome: StepOutcome) -> None:
        if "http" in expect:
            assert self._instance.server
            check_http(expect["http"], self._instance.server.latest_head(), self._assertions)
        self._assertions.check(expect, outcome)

    def _check(self, step: Step, expect: Mapping[str, Any], outcome: StepOutcome) -> None:
        self._check_reply(expect, outcome)
        if expect.get("snapshot"):
            self._assertions.count += 1
            actual = without_era_fields(outcome.result) if outcome.error is None else {"error": outcome.error}
            self._snapshots().check(title_of(step), actual, rules_of(expect), self._instance.folders())

    def _save(self, step: Step, outcome: StepOutcome) -> None:
        try:
            for name, source in step.get("save", {}).items():
                self._variables.save(name, *self._part(source, outcome))
        except ExpectationFailed:
            self._hide_secrets(step, outcome)
            raise

    def _hide_secrets(self, step: Step, outcome: StepOutcome) -> None:
        self._variables.hide_issued_secrets(outcome.documents())
        for name, source in step.get("save", {}).items():
            with contextlib.suppress(ExpectationFailed):
                self._variables.hide_if_secret(name, *self._part(source, outcome))

    def _part(self, source: Any, outcome: StepOutcome) -> tuple[str, Any]:
        """The path that an entry of `save` reads, and the value that it keeps."""
        if isinstance(source, str):
            return source, outcome.at(source)
        path = source.get("from", "text")
        return path, outcome.part_at(path, self._variables.regex(source["matches"]))

    def _subject(self, step: Step) -> Any:
        # A name is text, whatever type a saved value has.
        written = step["subject"]
        return self._variables.text(written) if isinstance(written, str) else self._variables.value(written)

    def require_answered(self) -> None:
        if complaint := self._instance.script.take_requests(self._client.server_requests):
            raise ExpectationFailed(complaint)

    def _own_limit(self, step: Step) -> float | None:
        """The step's own time limit, unless the test's comes first."""
        limit_s: float | None = step.get("timeout_s")
        if limit_s and time.monotonic() + limit_s < self._instance.processes.deadline:
            return limit_s
        return None

    def _perform(self, step: Step, subject: Any, timeout_s: float | None) -> StepOutcome | None:
        """Carry out a step that is not one call."""
        client, verb = self._client, step["verb"]
        match verb:
            case "list":
                return self._list(subject, timeout_s, expects_error(step.get("expect", {})))
            case "open_toolbox":
                self.called[verb] = None
                self.last_request = verb, subject
                return self._instance.workbench.open(subject, timeout_s)
            case "use_tool":
                arguments = {"tool": subject, "arguments": self._mapping(step, "args")}
                self.called[verb] = None
                call = Call("tools/call", {"name": verb, "arguments": arguments}, timeout_s, self._wants_progress)
                self.last_request = call.method, call.params
                client.perform([call])
                return self._outcome_of(call)
            case "notification":
                return self._await_message(step, subject, lambda: client.notifications)
            case "asked":
                return self._await_message(step, METHODS[subject], self._asked)
            case "notify":
                self.last_request = subject, self._params(step)
                client.notify(*self.last_request)
            case "tool":
                self._has_tool(subject, step.get("expect", {}), timeout_s)
            case "tool_exists" | "expected_schema":
                self._assertions.count += 1
                self.last_request = "the definition of a tool", subject
                definition = self._instance.workbench.definition(subject, timeout_s)
                self._fits({key: part for key, part in step["subject"].items() if key not in IDENTIFIER}, definition)
            case _:
                raise AssayError(f"no step is called `{verb}`")
        return None

    def _params(self, step: Step) -> Any:
        return self._mapping(step, "params") if "params" in step else None

    def _mapping(self, step: Step, key: str) -> Any:
        value = self._variables.value(step.get(key, {}))
        if not isinstance(value, dict):
            raise AssayError(f"`{key}` must be a mapping, and {step[key]} is not")
        return value

    def _call_of(self, step: Step) -> Call:
        verb, subject = step["verb"], self._subject(step)
        if verb == "call" and "cancel" in step:
            # Its reply is dropped, so a misspelt name would go unnoticed.
            self._has_tool(subject, {}, self._own_limit(step))
        match verb:
            case "call":
                method, params = "tools/call", {"name": subject, "arguments": self._mapping(step, "args")}
            case "prompt":
                method, params = "prompts/get", {"name": subject, "arguments": self._mapping(step, "args")}
            case "read":
                method, params = "resources/read", {"uri": subject}
            case _:
                method, params = subject, self._params(step)
        if method == "tools/call" and params:
            self.called[str(params.get("name"))] = None
        self.last_request = method, params
        call = Call(method, params, self._own_limit(step), follows_task=verb == "call")
        call.wants_progress = (self._wants_progress and verb == "call") or "progress" in step.get("expect", ())
        if "task" in step:
            call.task = {} if step["task"] is True else dict(step["task"])
        if "cancel" in step:
            call.cancel = Cancel(**step["cancel"])
            call.wants_progress |= call.cancel.at_progress
        return call

    def _outcome_of(self, call: Call) -> StepOutcome | None:
        if call.failure or call.reply is None:
            failure = call.failure or ""
            self._assertions.that(not failure, failure, symptom=failure.partition(": ")[0])
            return None
        outcome = StepOutcome(*call.reply)
        outcome.call = call
        return outcome

    def _request(self, method: str, params: Any, timeout_s: float | None) -> StepOutcome:
        self.last_request = method, params
        return StepOutcome(*self._client.request(method, params, timeout_s=timeout_s))

    def _list(self, kind: str, timeout_s: float | None, may_be_refused: bool) -> StepOutcome:
        method = _LIST_METHODS[kind]
        if may_be_refused:
            return self._request(method, None, timeout_s)
        self.last_request = method, None
        items = self._client.list_all(method, timeout_s=timeout_s)
        return StepOutcome({LIST_KEYS[method]: items}, items=items)

    def _has_tool(self, name: str, expect: Mapping[str, Any], timeout_s: float | None) -> None:
        self.last_request = "tools/list", None
        tools = {tool.get("name"): tool for tool in self._client.tools(timeout_s=timeout_s)}
        complaint = "there is no such tool"
        self._assertions.that(name in tools, f"{complaint}; the server has {excerpt(list(tools))}", symptom=complaint)
        self._fits(expect, tools[name])

    def _fits(self, written: Mapping[str, Any], definition: dict[str, Any]) -> None:
        for key, part in written.items():
            # Null says that the tool has none, and an absent field must not pass for `<any>`.
            if part is not None and key not in definition:
                self._assertions.that(False, f"the tool has no {key}")
            self._assertions.same(key, part, definition.get(key), SUBSET)

    def _asked(self) -> Messages:
        self.require_answered()
        return self._instance.script.asked

    def _await_message(self, step: Step, method: str, arrived: Callable[[], Messages]) -> StepOutcome | None:
        """Claims the first such message, so that a second step needs a second one. Its params are the outcome."""
        wanted = self._variables.expected(step.get("params", {}))
        self._assertions.count += 1

        def position() -> int | None:
            for index, message in enumerate(arrived()):
                if message["method"] == method and matches(wanted, message.get("params") or {}, SUBSET):
                    return index
            return None

        left_s = self._instance.processes.deadline - time.monotonic() - _MARGIN_S
        wait_s = min(step.get("timeout_s", left_s), left_s)
        self._client.wait(lambda: position() is not None, max(wait_s, 0))
        index = position()
        if index is not None:
            params = arrived().pop(index).get("params") or {}
            return StepOutcome(params) if "expect" in step or "save" in step else None
        others = [message for message in arrived() if message["method"] == method]
        if others:
            differences = compare({"params": wanted}, {"params": others[-1].get("params") or {}}, SUBSET).differences
            raise ExpectationFailed(f"the server sent {method}, but with other params", differences)
        raise ExpectationFailed(f"the server sent no {method} in time")
