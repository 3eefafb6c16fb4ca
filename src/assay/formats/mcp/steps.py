"""Carrying out a test's steps against a connected server."""

import contextlib
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from assay import AssayError
from assay.compare.excerpts import excerpt
from assay.compare.matcher import compare, matches
from assay.formats.mcp.answers import METHODS
from assay.formats.mcp.expectations import SUBSET, Assertions, expects_error, rules_of
from assay.formats.mcp.instance import ServerInstance
from assay.formats.mcp.outcomes import ExpectationFailed, StepOutcome
from assay.formats.mcp.snapshots import Snapshots
from assay.formats.mcp.workbench import IDENTIFIER, name_of
from assay.protocols.mcp.client import without_era_fields
from assay.protocols.mcp.protocol import LIST_KEYS, LIST_SUBJECTS

Step = Mapping[str, Any]
Messages = list[dict[str, Any]]

_LIST_METHODS = {subject: method for method, subject in LIST_SUBJECTS.items()}
# A wait ends this long before the test's limit, so that the failure can say what did not come.
_MARGIN_S = 0.05
_ONLY_WAIT = ("notification", "asked")


def title_of(step: Step) -> str:
    """A step's name, or its verb and subject as they are written, so it is the same in every run."""
    subject = step["subject"]
    if isinstance(subject, dict):
        subject = name_of(subject)
    return str(step.get("name") or f"{step['verb']} {subject}")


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
        self._wants_progress = any(step["subject"] == "notifications/progress" for step in steps)

    def run(self, step: Step, *, open_may_fail: bool = False) -> None:
        expect = step.get("expect", {})
        if step["verb"] not in _ONLY_WAIT:
            self.last_request = None
        outcome = self._perform(step, self._subject(step), self._own_limit(step))
        self.require_answered()
        if outcome is None:
            return
        if open_may_fail and step["verb"] == "open_toolbox" and outcome.failed:
            self.open_error = self.open_error or outcome.message
            if not (expect or "save" in step):
                return
        try:
            self._check(step, expect, outcome)
        except Exception:
            # The failure shows the reply, and what was to be saved from it may be a secret.
            with contextlib.suppress(ExpectationFailed):
                self._save(step, outcome)
            raise
        self._save(step, outcome)

    def _check(self, step: Step, expect: Mapping[str, Any], outcome: StepOutcome) -> None:
        self._assertions.check(expect, outcome)
        if expect.get("snapshot"):
            self._assertions.count += 1
            actual = without_era_fields(outcome.result) if outcome.error is None else {"error": outcome.error}
            self._snapshots().check(title_of(step), actual, rules_of(expect), self._instance.folders())

    def _save(self, step: Step, outcome: StepOutcome) -> None:
        for name, path in step.get("save", {}).items():
            self._variables.save(name, path, outcome.at(path))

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
        """Do what the step says. None if there is no reply to judge."""
        client, verb = self._client, step["verb"]
        match verb:
            case "call":
                return self._call(subject, self._mapping(step, "args"), timeout_s)
            case "read":
                return self._request("resources/read", {"uri": subject}, timeout_s)
            case "prompt":
                prompt = {"name": subject, "arguments": self._mapping(step, "args")}
                return self._request("prompts/get", prompt, timeout_s)
            case "list":
                return self._list(subject, timeout_s, expects_error(step.get("expect", {})))
            case "request":
                params = self._params(step)
                if subject == "tools/call" and params:
                    self.called[str(params.get("name"))] = None
                return self._request(subject, params, timeout_s)
            case "open_toolbox":
                self.called[verb] = None
                self.last_request = verb, subject
                return self._instance.workbench.open(subject, timeout_s)
            case "use_tool":
                return self._call(verb, {"tool": subject, "arguments": self._mapping(step, "args")}, timeout_s)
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

    def _call(self, tool: str, arguments: Any, timeout_s: float | None) -> StepOutcome:
        self.called[tool] = None
        self.last_request = "tools/call", {"name": tool, "arguments": arguments}
        reply = self._client.call_tool(tool, arguments, timeout_s=timeout_s, progress=self._wants_progress)
        return StepOutcome(*reply)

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
