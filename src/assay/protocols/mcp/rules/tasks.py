"""Rules for the tasks of 2025-11-25. Later they are an extension, which the specification leaves to its own text."""

from dataclasses import dataclass
from functools import partial

from assay.protocols.mcp.protocol import META_PREFIX, Json
from assay.protocols.mcp.rules.conversation import Conversation, SentRequest, member, objects_at
from assay.protocols.mcp.rules.message_shapes import shapes_of
from assay.protocols.mcp.rules.progress import Progress
from assay.protocols.mcp.rules.rule import must, should

TASK_REVISION = "2025-11-25"
_PAGE = "basic/utilities/tasks"
_must, _should = partial(must, revisions=(TASK_REVISION,)), partial(should, revisions=(TASK_REVISION,))
RULES = (
    _must(
        id="tasks/shape", summary="A task has an id, a status, a `ttl` and its two timestamps.", section=f"{_PAGE}#task"
    ),
    _must(
        id="tasks/timestamps",
        summary="A task's timestamps are ISO 8601.",
        section=f"{_PAGE}#ttl-and-resource-management",
    ),
    _must(
        id="tasks/declared",
        summary="It creates a task only if it declares tasks for tool calls.",
        section=f"{_PAGE}#task-support-and-handling",
    ),
    _must(
        id="tasks/created",
        summary="A tool that supports tasks answers a request for one with a task.",
        section=f"{_PAGE}#result-retrieval",
    ),
    _must(
        id="tasks/required",
        summary="A tool that requires a task answers a plain call with a JSON-RPC error.",
        section=f"{_PAGE}#tool-level-negotiation",
    ),
    _should(
        id="tasks/forbidden",
        summary="A tool that does not support tasks refuses a request for one.",
        section=f"{_PAGE}#tool-level-negotiation",
    ),
    _must(id="tasks/id-unique", summary="Each task has an id of its own.", section=f"{_PAGE}#task-id-requirements"),
    _must(
        id="tasks/final-status",
        summary="A task that has ended, or has given its result, keeps a final status.",
        section=f"{_PAGE}#task-status-lifecycle",
    ),
    _must(
        id="tasks/cancel",
        summary="`tasks/cancel` leaves a task cancelled, and is refused for one that has ended.",
        section=f"{_PAGE}#task-cancellation",
    ),
    _must(
        id="tasks/related-result",
        summary="The result of `tasks/result` names its task in `_meta`.",
        section=f"{_PAGE}#related-task-metadata",
    ),
    _should(
        id="tasks/no-related-status",
        summary="A task's status does not name the task again in `_meta`.",
        section=f"{_PAGE}#related-task-metadata",
    ),
)

_FINAL = ("completed", "failed", "cancelled")
_RELATED = f"{META_PREFIX}related-task"


@dataclass(slots=True)
class _Task:
    request: SentRequest
    ended_at: int | None = None
    """By the conversation's clock."""
    final_status: str | None = None


class Tasks:
    """Follows each task that the server creates."""

    def __init__(self, talk: Conversation, progress: Progress) -> None:
        self._talk = talk
        self._progress = progress
        self._tasks: dict[str, _Task] = {}

    def creates_task(self, request: SentRequest, result: Json) -> bool:
        """Whether the result of a tool call is a task. Either way it is judged by what the tool supports."""
        talk, subject = self._talk, request.subject
        support = member(talk.tools.get(str(request.params.get("name"))), "execution", "taskSupport")
        if "task" not in request.params:
            if support == "required" and talk.may_offer("tasks", "requests", "tools", "call"):
                talk.judge("tasks/required", f"{subject} requires a task, so a plain call must get the error -32601")
            return False
        is_task, is_declared = "task" in result, talk.may_offer("tasks", "requests", "tools", "call")
        if is_declared and not result.get("isError"):
            if support in ("optional", "required"):
                talk.require("tasks/created", is_task, f"{subject} supports tasks, but answered without one")
            elif str(request.params.get("name")) in talk.tools:
                talk.judge("tasks/forbidden", f"{subject} does not support tasks, and should get the error -32601")
        if is_task:
            problem = f"{subject} created a task, but the server does not declare `tasks.requests.tools.call`"
            talk.require("tasks/declared", is_declared, problem)
            if talk.judge_shape("tasks/shape", shapes_of(talk.revision).created_task, result, f"the task of {subject}"):
                self._add(request, result["task"])
        return is_task

    def refused(self, request: SentRequest) -> None:
        """A tool call got a JSON-RPC error."""
        support = member(self._talk.tools.get(str(request.params.get("name"))), "execution", "taskSupport")
        if "task" not in request.params and support == "required":
            self._talk.judge("tasks/required", None)
        elif "task" in request.params and support in (None, "forbidden"):
            self._talk.judge("tasks/forbidden", None)

    def result_given(self, request: SentRequest, result: Json) -> SentRequest | None:
        """Judge the result of `tasks/result`, and give the call whose result it is."""
        task_id = str(request.params.get("taskId"))
        is_named = member(result, "_meta", _RELATED, "taskId") == task_id
        problem = f"the result of tasks/result does not name its task as {_RELATED} in its `_meta`"
        self._talk.require("tasks/related-result", is_named, problem)
        task = self._tasks.get(task_id)
        if task is None:
            return None
        self._end(task)
        return task.request

    def replied(self, request: SentRequest, result: Json) -> None:
        """Judge the result of `tasks/get`, `tasks/list` or `tasks/cancel`."""
        if request.method == "tasks/cancel":
            task = self._tasks.get(str(request.params.get("taskId")))
            had_ended = task and task.ended_at is not None and task.ended_at < request.sent_at
            self._talk.require("tasks/cancel", not had_ended, "the server cancelled a task that had already ended")
            problem = f"tasks/cancel left the task {self._talk.quote(result.get('status'))}"
            self._talk.require("tasks/cancel", result.get("status") == "cancelled", problem)
        self._judge_meta(request.method, result)
        for state in objects_at(result, "tasks") if request.method == "tasks/list" else [result]:
            self._judge_status(state, asked_at=request.sent_at)

    def notified(self, params: Json) -> None:
        self._judge_meta("notifications/tasks/status", params)
        self._judge_status(params, asked_at=0)

    def _add(self, request: SentRequest, state: Json) -> None:
        task_id = state["taskId"]
        is_new = task_id not in self._tasks
        self._tasks[task_id] = _Task(request)
        self._talk.require("tasks/id-unique", is_new, f"two tasks have the id {self._talk.quote(task_id)}")
        self._judge_status(state, asked_at=0)

    def _end(self, task: _Task) -> None:
        if task.ended_at is None:
            task.ended_at = self._talk.clock
            self._progress.end(task.request)

    def _judge_meta(self, method: str, body: Json) -> None:
        is_named = member(body, "_meta", _RELATED) is not None
        self._talk.require("tasks/no-related-status", not is_named, f"{method} should not have {_RELATED} in `_meta`")

    def _judge_status(self, state: Json, asked_at: int) -> None:
        task, status = self._tasks.get(str(state.get("taskId"))), state.get("status")
        if task is None:
            return
        if task.ended_at is not None:
            # What was asked before the end was known may tell of an earlier moment.
            is_kept = asked_at <= task.ended_at
            if status in _FINAL:
                is_kept = task.final_status in (None, status)
            problem = f"a task that had {task.final_status or 'given its result'} is now {self._talk.quote(status)}"
            self._talk.require("tasks/final-status", is_kept, problem)
        if status in _FINAL:
            task.final_status = status
            self._end(task)
