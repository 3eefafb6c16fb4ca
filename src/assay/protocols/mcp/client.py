"""The client's side of a conversation with one server, in either era of the protocol."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from assay.protocols.mcp.caller import Caller
from assay.protocols.mcp.calls import Call, Flow, Reply, run_flow, together
from assay.protocols.mcp.connection import RpcConnection, SentRequest
from assay.protocols.mcp.faults import McpFault
from assay.protocols.mcp.protocol import (
    BATCHING_REVISION,
    LIST_KEYS,
    META_PREFIX,
    METHOD_NOT_FOUND,
    QUESTIONS,
    STATELESS_REVISIONS,
    Json,
    object_at,
)
from assay.protocols.mcp.routing import routing_headers
from assay.protocols.mcp.rules.tools import judge_output
from assay.protocols.mcp.tasks import EXTENSION, RELATED_TASK
from assay.protocols.mcp.transport import TimeLimit
from assay.version import __version__

__all__ = ["Answers", "Client", "Refusal", "Reply", "without_era_fields"]

KEPT_MESSAGES = 10_000
MAX_PAGES = 10_000
MAX_INPUT_ROUNDS = 32
_CANCEL_WAIT_S = 1.0

_IDENTITY = {"name": "assay", "version": __version__}
_SERVER_INFO = f"{META_PREFIX}serverInfo"


class Refusal(Exception):
    """Raised by one of the `Answers`, with the JSON-RPC error to send in place of a result."""


@dataclass(slots=True)
class Answers:
    """What the client answers when the server asks: each turns params into a result, and declares its capability."""

    elicitation: Callable[[Json], Json] | None = None
    sampling: Callable[[Json], Json] | None = None
    roots: Callable[[Json], Json] | None = None
    capabilities: Json = field(default_factory=dict)
    """Declared as they are, each in place of what the answers imply for its key."""


class Client:
    """An MCP client: the requests that a test can make, on one connection."""

    def __init__(self, connection: RpcConnection, revision: str, answers: Answers) -> None:
        self.revision = revision
        self.answers = answers
        self.server_info: Json | None = None
        self.capabilities: Json = {}
        self.instructions: str | None = None
        self.notifications: list[Json] = []
        """The oldest are dropped past KEPT_MESSAGES, as in `server_requests`."""
        self.server_requests: list[Json] = []
        self._connection = connection
        self._is_stateless = revision in STATELESS_REVISIONS
        self._tools: list[Json] | None = None
        self._tools_by_name: dict[str, Json] = {}
        self._tools_may_be_stale = False
        self._caller = Caller(self, connection, is_stateless=self._is_stateless)
        self._subscription: Reply | None = None
        connection.on_notification = self._receive_notification
        connection.on_request = self._answer

    @property
    def connected(self) -> bool:
        return not (self._connection.is_closed or self._connection.has_crashed)

    def greet(self, limit: TimeLimit) -> Reply:
        """The first request. Afterwards `revision` is the one that a handshake has agreed on."""
        if self._is_stateless:
            self._connection.transport.agree(self.revision)
            reply = self._request("server/discover", None, limit)
        else:
            offer = {
                "protocolVersion": self.revision,
                "capabilities": self.declared_capabilities(),
                "clientInfo": _IDENTITY,
            }
            reply = self._request("initialize", offer, limit)
        result = reply.result
        if result is not None:
            self.capabilities = object_at(result, "capabilities")
            self.instructions = _typed(result, "instructions", str)
            meta = object_at(result, "_meta")
            self.server_info = _typed(result, "serverInfo", dict) or _typed(meta, _SERVER_INFO, dict)
            if not self._is_stateless:
                self.revision = _typed(result, "protocolVersion", str) or self.revision
        return reply

    def begin(self, limit: TimeLimit) -> None:
        """Complete a handshake that `greet` began."""
        connection = self._connection
        if not self._is_stateless:
            connection.allows_batches = self.revision == BATCHING_REVISION
            connection.transport.agree(self.revision)
            connection.notify("notifications/initialized", None, limit, {})
            connection.transport.listen(limit)

    def request(self, method: str, params: Json | None = None, *, timeout_s: float | None = None) -> Reply:
        call = Call(method, params, timeout_s)
        self.perform([call])
        assert call.reply
        return call.reply

    def perform(self, calls: Sequence[Call]) -> None:
        """Make these calls, all at once, and fill in what came of each."""
        # Tools are looked up first, so that no listing comes between the calls or counts toward their time.
        flows = []
        for call in calls:
            limit = self._limit(call.timeout_s)
            flows.append(self._caller.make(call, limit, self.tool_of(call, limit)))
        run_flow(flows[0] if len(flows) == 1 else together(flows), self._connection.serve)

    def notify(self, method: str, params: Json | None = None) -> None:
        self._connection.notify(method, params, self._limit(None), self.headers_for(method, params))

    def list_all(self, method: str, *, timeout_s: float | None = None) -> list[Json]:
        return self._list(method, self._limit(timeout_s))

    def tools(self, *, timeout_s: float | None = None) -> list[Json]:
        self._connection.catch_up()
        if self._tools is None or self._tools_may_be_stale:
            return self.list_all("tools/list", timeout_s=timeout_s)
        return self._tools

    def call_tool(self, name: str, arguments: Json | None, *, timeout_s: float | None = None) -> Reply:
        params = {"name": name, "arguments": {} if arguments is None else arguments}
        return self.request("tools/call", params, timeout_s=timeout_s)

    def wait(self, done: Callable[[], object], timeout_s: float | None) -> bool:
        return self._connection.serve(done, self._limit(timeout_s))

    def _limit(self, timeout_s: float | None) -> TimeLimit:
        return TimeLimit(self._connection.processes, timeout_s)

    def tool_of(self, call: Call, limit: TimeLimit, *, afresh: bool = False) -> Json | None:
        """The definition of the tool that is called, where that is needed or known."""
        name = call.params.get("name") if call.params else None
        if call.method != "tools/call" or not isinstance(name, str):
            return None
        if afresh or self._tools is None or name not in self._tools_by_name:
            is_routed = self._is_stateless and not self._connection.transport.is_stdio
            if self._connection.checks.output_schema or is_routed or call.task is not None:
                self._list("tools/list", limit, may_be_absent="tools" not in self.capabilities)
        # A stateless server announces changes to subscribers only.
        if self._is_stateless and object_at(self.capabilities, "tools").get("listChanged"):
            self._tools_may_be_stale = True
        return self._tools_by_name.get(name)

    def check_output(self, tool: Json, result: Json) -> None:
        if self._connection.checks.output_schema:
            judge_output(self._connection.watcher, tool, result)

    def may_become_task(self, params: Json | None) -> bool:
        if not self._is_stateless:
            return params is not None and "task" in params
        meta = object_at(params or {}, "_meta")
        declared = object_at(meta, f"{META_PREFIX}clientCapabilities") or self.answers.capabilities
        return EXTENSION in object_at(declared, "extensions")

    def _list(self, method: str, limit: TimeLimit, *, may_be_absent: bool = False) -> list[Json]:
        quote = self._connection.transcript.quote
        items: list[Json] = []
        pages: list[list[Json]] = []
        cursors: set[str] = set()
        cursor: str | None = None
        endless = None
        while not endless:
            params = None if cursor is None else {"cursor": cursor}
            result, error = self._request(method, params, limit)
            if result is None:
                if may_be_absent:
                    break
                raise McpFault("reply", f"the server answered {method} with an error: {quote(error)}")
            listed = _typed(result, LIST_KEYS[method], list) or []
            page = [item for item in listed if isinstance(item, dict)]
            cursor = _typed(result, "nextCursor", str)
            is_repeat = bool(page and pages and page in (pages[0], pages[-1]))
            if not is_repeat:
                items += page
            pages.append(page)
            # Before 2026-07-28 hosts took an empty cursor for the end.
            if cursor is None or (not cursor and not self._is_stateless):
                break
            if cursor in cursors:
                endless = f"the cursor {quote(cursor)} repeats"
            elif is_repeat:
                endless = "a new cursor gave the same page again"
            elif len(pages) >= MAX_PAGES:
                endless = f"there is still a nextCursor after {MAX_PAGES:,} pages"
            cursors.add(cursor)
        if endless and self._connection.watcher.is_on("pagination/ends"):
            raise McpFault("pagination", f"the pagination of {method} never ends: {endless}")
        if method == "tools/list":
            self._tools, self._tools_may_be_stale = items, False
            self._tools_by_name = {tool["name"]: tool for tool in items if isinstance(tool.get("name"), str)}
        return items

    def _request(self, method: str, params: Json | None, limit: TimeLimit) -> Reply:
        return run_flow(self.exchange(method, params, limit), self._connection.serve)

    def start(self, method: str, params: Json | None, limit: TimeLimit, tool: Json | None) -> SentRequest:
        subject = method
        if method == "tools/call" and params:
            subject += f" of {params.get('name')!r}"
        if self._is_stateless:
            params = self._with_meta(params or {})
        headers = self.headers_for(method, params, tool)
        return self._connection.start(method, params, limit=limit, headers=headers, subject=subject)

    def give_up(self, sent: SentRequest) -> None:
        with contextlib.suppress(McpFault):
            headers = self.headers_for("notifications/cancelled", None)
            self._connection.cancel(sent, "timed out", self._limit(_CANCEL_WAIT_S), headers)

    def exchange(self, method: str, params: Json | None, limit: TimeLimit, tool: Json | None = None) -> Flow[Reply]:
        """A request, sent again for as long as the server asks for more input."""
        connection = self._connection
        retry = params
        for _ in range(MAX_INPUT_ROUNDS):
            sent = self.start(method, retry, limit, tool)
            subject = sent.subject
            try:
                if method == "subscriptions/listen":
                    self._subscription = None
                    return (yield from connection.reply_to(sent, limit, lambda: self._subscription))
                reply = yield from connection.reply_to(sent, limit)
            except McpFault:
                if method not in ("initialize", "server/discover"):
                    self.give_up(sent)
                raise
            result = reply.result
            if result is None:
                return reply
            if not (self._is_stateless and result.get("resultType") == "input_required"):
                return reply
            retry = {**(params or {}), **self.inputs_for(result, subject)}
        raise McpFault("reply", f"the server still asks for input to {subject} after {MAX_INPUT_ROUNDS} rounds")

    def headers_for(self, method: str, params: Json | None, tool: Json | None = None) -> dict[str, str]:
        if self._is_stateless and not self._connection.transport.is_stdio:
            return routing_headers(method, params or {}, tool)
        return {}

    def _with_meta(self, params: Json) -> Json:
        meta = {
            f"{META_PREFIX}protocolVersion": self.revision,
            f"{META_PREFIX}clientCapabilities": self.declared_capabilities(),
            f"{META_PREFIX}clientInfo": _IDENTITY,
            # Without it a server sends no log messages, as it would have in the earlier revisions.
            f"{META_PREFIX}logLevel": "debug",
        }
        return {**params, "_meta": meta | object_at(params, "_meta")}

    def declared_capabilities(self) -> Json:
        declared: Json = {name: {} for name in QUESTIONS.values() if getattr(self.answers, name)}
        if "roots" in declared and not self._is_stateless:
            declared["roots"] = {"listChanged": True}
        return declared | self.answers.capabilities

    def inputs_for(self, result: Json, subject: str) -> Json:
        """What to add to a request that the server has sent back for more input."""
        additions: Json = {}
        if result.get("requestState") is not None:
            additions["requestState"] = result["requestState"]
        for key, request in object_at(result, "inputRequests").items():
            if not isinstance(request, dict) or not isinstance(request.get("method"), str):
                problem = f"the result of {subject} is malformed: an input request has no method"
                raise McpFault("reply", problem, "input/result")
            answer = self._answer(request)
            if "error" in answer:
                asked = self._connection.transcript.quote(request["method"])
                if answer["error"].get("code") == METHOD_NOT_FOUND:
                    problem = f"{subject} asks for {asked}, a capability that the client did not declare"
                    raise McpFault("reply", problem, "input/declared")
                refusal = "which the client refuses, and in this revision that ends the call"
                raise McpFault("reply", f"{subject} asks for {asked}, {refusal}")
            additions.setdefault("inputResponses", {})[key] = answer["result"]
        if not additions:
            problem = f"the result of {subject} requires input but has no inputRequests or requestState"
            raise McpFault("reply", problem, "input/result")
        return additions

    def _receive_notification(self, message: Json) -> None:
        method, params = message["method"], object_at(message, "params")
        if method == "notifications/tools/list_changed":
            self._tools = None
        elif method == "notifications/subscriptions/acknowledged":
            self._subscription = Reply(params, None)
        elif method == "notifications/progress":
            self._caller.note_progress(params)
        _keep(self.notifications, {"method": method, "params": params})

    def _answer(self, request: Json) -> Json:
        method, params = request["method"], object_at(request, "params")
        _keep(self.server_requests, {"method": method, "params": params})
        if method == "ping":
            return {"result": {}}
        answerer = getattr(self.answers, QUESTIONS[method]) if method in QUESTIONS else None
        if answerer:
            try:
                result = answerer(params)
            except Refusal as refusal:
                return {"error": refusal.args[0]}
            if task := object_at(params, "_meta").get(RELATED_TASK):
                result = {**result, "_meta": {RELATED_TASK: task} | object_at(result, "_meta")}
            return {"result": result}
        return {"error": {"code": METHOD_NOT_FOUND, "message": f"the client does not offer {method}"}}


def without_era_fields(result: Json) -> Json:
    """A result as it would be in any revision."""
    plain = {key: value for key, value in result.items() if key not in ("resultType", "ttlMs", "cacheScope")}
    meta = object_at(plain, "_meta")
    if _SERVER_INFO in meta:
        plain["_meta"] = {key: value for key, value in meta.items() if key != _SERVER_INFO}
        if not plain["_meta"]:
            del plain["_meta"]
    return plain


def _typed(members: Json, key: str, kind: type) -> Any:
    """A member, unless it has the wrong type, which can happen with the `replies` check off."""
    value = members.get(key)
    return value if isinstance(value, kind) else None


def _keep(messages: list[Json], message: Json) -> None:
    if len(messages) >= KEPT_MESSAGES:
        del messages[: KEPT_MESSAGES // 10]
    messages.append(message)
