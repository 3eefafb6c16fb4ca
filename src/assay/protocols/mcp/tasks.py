"""Following a task to its result: as part of the protocol in 2025-11-25, and as an extension since 2026-07-28."""

from collections.abc import Callable

from assay.process.processes import Processes
from assay.protocols.mcp.calls import Call, CallFailed, Flow, Reply, earlier
from assay.protocols.mcp.faults import McpFault
from assay.protocols.mcp.protocol import META_PREFIX, Json
from assay.protocols.mcp.transport import TimeLimit

EXTENSION = f"{META_PREFIX}tasks"
RELATED_TASK = f"{META_PREFIX}related-task"

_ENDED = ("completed", "failed", "cancelled")
_DEFAULT_POLL_MS = 100
_SHORTEST_POLL_MS = 10


def task_in(result: Json, *, is_stateless: bool) -> Json | None:
    """The task that a result announces, if it does."""
    if is_stateless:
        return result if result.get("resultType") == "task" else None
    task = result.get("task")
    return task if isinstance(task, dict) else None


def require_task_support(capabilities: Json, tool: Json | None, *, is_stateless: bool) -> None:
    """A client must not ask for a task that the server has not offered."""
    path = ("extensions", EXTENSION) if is_stateless else ("tasks", "requests", "tools", "call")
    if _at(capabilities, *path) is None:
        raise CallFailed(f"the server runs no tools as tasks: its capabilities lack {'.'.join(path)}")
    if not is_stateless and _at(tool, "execution", "taskSupport") not in ("optional", "required"):
        raise CallFailed("the tool does not run as a task: its execution.taskSupport is not optional or required")


def _at(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


class TaskFollower:
    """Follows the task that `call` has become, and keeps `call.task_state` up to date."""

    def __init__(
        self,
        call: Call,
        state: Json,
        *,
        ask: Callable[[str, Json], Flow[Reply]],
        answer: Callable[[Json], Json],
        processes: Processes,
        limit: TimeLimit,
        is_stateless: bool,
    ) -> None:
        if not isinstance(state.get("taskId"), str):
            raise CallFailed("the server made a task without a taskId")
        self._call = call
        self._state = call.task_state = state
        self._id = {"taskId": state["taskId"]}
        self._ask = ask
        self._answer = answer
        self._processes = processes
        self._limit = limit
        self._is_stateless = is_stateless
        self._answered: set[str] = set()

    def result(self) -> Flow[Reply]:
        if self._is_stateless:
            yield from self._poll_until(_ENDED)
            reply = self._inline_result()
        else:
            # The server's questions come while `tasks/result` is open.
            yield from self._poll_until((*_ENDED, "input_required"))
            reply = yield from self._ask("tasks/result", self._id)
            if self._status not in _ENDED:
                yield from self._refresh()
        if self._status != "completed" and reply.result is not None and not reply.result.get("isError"):
            raise CallFailed(f"the task's status is {self._status}, but its result is a success")
        return reply

    def cancel(self) -> Flow[None]:
        result = yield from self._require("tasks/cancel", self._id)
        if self._is_stateless:
            # The extension only acknowledges the wish.
            yield from self._poll_until(_ENDED)
        else:
            self._state = self._call.task_state = result
        if self._status != "cancelled":
            raise CallFailed(f"the task was cancelled, but its status is {self._status}")

    @property
    def _status(self) -> object:
        return self._state.get("status")

    def _require(self, method: str, params: Json) -> Flow[Json]:
        result, error = yield from self._ask(method, params)
        if result is None:
            raise CallFailed(f"the server answered {method} with an error: {_at(error, 'message')!r}")
        return result

    def _refresh(self) -> Flow[None]:
        self._state = self._call.task_state = yield from self._require("tasks/get", self._id)

    def _poll_until(self, statuses: tuple[str, ...]) -> Flow[None]:
        yield from self._refresh()
        while self._status not in statuses:
            if self._status == "input_required" and not self._call.cancel:
                yield from self._give_input()
            interval_ms = self._state.get("pollIntervalMs" if self._is_stateless else "pollInterval")
            if not isinstance(interval_ms, int | float):
                interval_ms = _DEFAULT_POLL_MS
            pause = TimeLimit(self._processes, min(max(interval_ms, _SHORTEST_POLL_MS), 1e9) / 1000)
            yield lambda: False, earlier(pause, self._limit)
            if self._limit.has_passed():
                raise McpFault("timeout", f"the task did not end {self._limit.phrase}: its status is {self._status}")
            yield from self._refresh()

    def _give_input(self) -> Flow[None]:
        requests = self._state.get("inputRequests")
        if not isinstance(requests, dict):
            raise CallFailed("the task requires input but has no inputRequests")
        # A question stays in the task until the server has taken its answer in.
        new = {key: request for key, request in requests.items() if key not in self._answered}
        if new:
            self._answered.update(new)
            yield from self._require("tasks/update", self._id | self._answer({"inputRequests": new}))

    def _inline_result(self) -> Reply:
        result, error = self._state.get("result"), self._state.get("error")
        if self._status == "failed" and isinstance(error, dict):
            return Reply(None, error)
        if self._status == "completed" and isinstance(result, dict):
            return Reply(result, None)
        raise CallFailed(f"the task ended as {self._status}, without its result or error")
