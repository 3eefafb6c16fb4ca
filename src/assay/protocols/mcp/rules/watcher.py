"""The watcher, which sees every message of a connection and applies the rules to the server's."""

from collections.abc import Callable

from assay.protocols.mcp.faults import Checks
from assay.protocols.mcp.protocol import HANDSHAKE_REVISIONS, LIST_KEYS, STATELESS_REVISIONS, Json
from assay.protocols.mcp.rules import envelopes, responses, results, tools
from assay.protocols.mcp.rules.announcements import ACKNOWLEDGED, CHANGES, Announcements
from assay.protocols.mcp.rules.catalogue import RULES
from assay.protocols.mcp.rules.conversation import Conversation, HttpResponse, SentRequest, is_id, member, objects_at
from assay.protocols.mcp.rules.listings import Listings
from assay.protocols.mcp.rules.message_shapes import shapes_of
from assay.protocols.mcp.rules.progress import Progress, judge_cancellation, judge_silence
from assay.protocols.mcp.rules.questions import Questions
from assay.protocols.mcp.rules.shapes import NO_NULL
from assay.protocols.mcp.rules.tasks import TASK_REVISION, Tasks

# These hold for a server that has sent replies, unless it is seen to break them.
_OF_ANY_REPLY = (
    "jsonrpc/valid-json",
    "jsonrpc/no-batch",
    "jsonrpc/reply-id",
    "jsonrpc/one-reply",
    "lifecycle/no-early-request",
    "input/no-requests",
    NO_NULL,
)


class Watcher(Conversation):
    """Follows one connection. It learns the revision, the capabilities and the open requests from the messages."""

    def __init__(self, checks: Checks, *, is_stdio: bool, quote: Callable[[object], str]) -> None:
        super().__init__(RULES, checks, is_stdio=is_stdio, quote=quote)
        self._listings = Listings(self)
        self._questions = Questions(self)
        self._announcements = Announcements(self)
        self._progress = Progress(self)
        self._tasks = Tasks(self, self._progress)

    def sent(self, message: Json) -> None:
        """The client is about to send this."""
        self.clock += 1
        method, params = message.get("method"), message.get("params")
        if type(method) is not str:
            return
        if not isinstance(params, dict):
            params = {}
        if is_id(message.get("id")):
            self._open(message["id"], SentRequest(method, params, self.clock))
        elif method == "notifications/initialized":
            self.is_initialized = True
        elif method == "notifications/cancelled" and is_id(params.get("requestId")):
            request = self.open.get(params["requestId"])
            if request:
                request.cancelled_at = self.clock

    def received(self, message: Json) -> None:
        """The server has sent this. A broken MUST is raised as an McpFault, unless findings are collected."""
        problem = envelopes.envelope_problem(message)
        if problem is not None:
            problem = f"the server sent a malformed message: {problem}: {self.quote(message)}"
        self.judge("jsonrpc/message", problem)
        if self.carrier and problem is None:
            responses.judge_carrier(self, self.carrier, message)
        method = message.get("method")
        if method is None:
            self._reply(message)
        elif problem is None:
            params = message.get("params", {})
            if params is None:
                self.judge(NO_NULL, f"the `params` of {self.quote(method)} are null, and must be left out instead")
            if "id" in message:
                self._questions.request(message["id"], method, params or {})
            else:
                self._notification(method, params or {})

    def arrived(self, exchange: HttpResponse) -> None:
        """An HTTP response has ended, or has an event. The next messages are those that it brought."""
        self.carrier = exchange
        responses.judge_head(self, exchange)

    def _open(self, request_id: str | int, request: SentRequest) -> None:
        self.open[request_id] = request
        self._progress.begin(request)
        if request.method == "subscriptions/listen":
            self._announcements.subscriptions[request_id] = request
        elif request.method == "logging/setLevel":
            self._announcements.log_level = None
        if self.server_capabilities is not None:
            return
        if request.method == "initialize":
            self._adopt(request.params.get("protocolVersion"), HANDSHAKE_REVISIONS)
            self.client_capabilities = request.params.get("capabilities") or {}
        else:
            self._adopt(request.meta("protocolVersion"), STATELESS_REVISIONS)

    def _adopt(self, revision: object, known: tuple[str, ...]) -> None:
        if revision in known:
            self.revision = str(revision)

    def _reply(self, message: Json) -> None:
        request = self.open.pop(message["id"], None) if is_id(message.get("id")) else None
        if request is None:
            return
        judge_silence(self, request, "a reply")
        self.read_up_to = max(self.read_up_to, request.sent_at)
        result, error = message.get("result"), message.get("error")
        if isinstance(error, dict):
            self._error(request, error)
        elif isinstance(result, dict):
            self._result(request, result)

    def _error(self, request: SentRequest, error: Json) -> None:
        self._progress.end(request)
        self._questions.error(error)
        envelopes.judge_error(self, error, request.subject)
        if request.method == "tools/call":
            self._tasks.refused(request)

    def _result(self, request: SentRequest, result: Json) -> None:
        method = request.method
        if method in ("initialize", "server/discover") and self.server_capabilities is None:
            self._greeted(method, result)
        has_tasks = self.revision == TASK_REVISION
        if has_tasks and method == "tools/call" and self._tasks.creates_task(request, result):
            return
        kind = results.result_type(self, request, result) if self.is_stateless else "complete"
        # An extension's result, such as a task, may leave the operation running.
        if kind in ("complete", "input_required"):
            self._progress.end(request)
        if kind == "input_required":
            self._questions.input_required(request, result)
        elif kind == "complete":
            if has_tasks and method == "tasks/result":
                request = self._tasks.result_given(request, result) or request
            self._final_result(request, result)

    def _greeted(self, method: str, result: Json) -> None:
        if method == "initialize":
            self._adopt(result.get("protocolVersion"), HANDSHAKE_REVISIONS)
        declared = member(result, "capabilities")
        self.server_capabilities = declared if isinstance(declared, dict) else {}
        for rule_id in _OF_ANY_REPLY:
            self.judge(rule_id, None)

    def _final_result(self, request: SentRequest, result: Json) -> None:
        method = request.method
        results.judge_result(self, request, result)
        if method == "tools/call":
            tools.judge_text_copy(self, request.subject, result)
        elif method in LIST_KEYS:
            self.judge("pagination/ends", None)
            self._listings.page(request, result)
            if method == "tools/list":
                for tool in objects_at(result, "tools"):
                    tools.judge_definition(self, tool)
        elif method == "logging/setLevel":
            self._announcements.log_level = request.params.get("level")
        elif method in ("tasks/get", "tasks/list", "tasks/cancel") and self.revision == TASK_REVISION:
            self._tasks.replied(request, result)

    def _notification(self, method: str, params: Json) -> None:
        shape = shapes_of(self.revision).notifications.get(method)
        if shape is None or not self.judge_shape("messages/notification", shape, params, method):
            return
        if method == "notifications/progress":
            self._progress.notified(params)
        elif method == "notifications/message":
            self._announcements.logged(params)
        elif method in CHANGES:
            self._announcements.changed(method, params)
        elif method == ACKNOWLEDGED:
            self._announcements.acknowledged(params)
        elif method == "notifications/cancelled":
            cancellable = self._announcements.subscriptions if self.is_stateless else self._questions.used_ids
            judge_cancellation(self, params, cancellable)
        elif method == "notifications/tasks/status":
            self._tasks.notified(params)
        elif method == "notifications/elicitation/complete":
            self._questions.completed(params)
