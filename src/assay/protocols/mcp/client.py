"""The client's side of a conversation with one server, in either era of the protocol."""

import base64
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from assay.protocols.mcp.connection import Reply, RpcConnection
from assay.protocols.mcp.faults import McpFault, result_fault
from assay.protocols.mcp.protocol import (
    BATCHING_REVISION,
    LIST_KEYS,
    META_PREFIX,
    METHOD_NOT_FOUND,
    QUESTIONS,
    STATELESS_REVISIONS,
    Json,
)
from assay.protocols.mcp.schemas import mismatch
from assay.protocols.mcp.transport import TimeLimit
from assay.version import __version__

__all__ = ["Answers", "Client", "Reply", "without_era_fields"]

KEPT_MESSAGES = 10_000
MAX_PAGES = 10_000
MAX_INPUT_ROUNDS = 32

_IDENTITY = {"name": "assay", "version": __version__}
_SERVER_INFO = f"{META_PREFIX}serverInfo"

_SUBJECT_KEYS = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}


@dataclass(slots=True)
class Answers:
    """What the client answers when the server asks: each turns params into a result, and declares its capability."""

    elicitation: Callable[[Json], Json] | None = None
    sampling: Callable[[Json], Json] | None = None
    roots: Callable[[Json], Json] | None = None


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
        self._calls = 0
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
            offer = {"protocolVersion": self.revision, "capabilities": self._capabilities(), "clientInfo": _IDENTITY}
            reply = self._request("initialize", offer, limit)
        result = reply.result
        if result is not None:
            self.capabilities = _object_at(result, "capabilities")
            self.instructions = _typed(result, "instructions", str)
            meta = _object_at(result, "_meta")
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
        limit = self._limit(timeout_s)
        if method == "tools/call" and params and isinstance(params.get("name"), str):
            return self._call(params, limit)
        return self._request(method, params, limit)

    def notify(self, method: str, params: Json | None = None) -> None:
        self._connection.notify(method, params, self._limit(None), self._headers(method, params))

    def list_all(self, method: str, *, timeout_s: float | None = None) -> list[Json]:
        return self._list(method, self._limit(timeout_s))

    def tools(self, *, timeout_s: float | None = None) -> list[Json]:
        self._connection.catch_up()
        if self._tools is None or self._tools_may_be_stale:
            return self.list_all("tools/list", timeout_s=timeout_s)
        return self._tools

    def call_tool(
        self, name: str, arguments: Json | None, *, timeout_s: float | None = None, progress: bool = False
    ) -> Reply:
        params: Json = {"name": name, "arguments": {} if arguments is None else arguments}
        if progress:
            self._calls += 1
            params["_meta"] = {"progressToken": self._calls}
        return self._call(params, self._limit(timeout_s))

    def wait(self, done: Callable[[], object], timeout_s: float | None) -> bool:
        return self._connection.serve(done, self._limit(timeout_s))

    def _limit(self, timeout_s: float | None) -> TimeLimit:
        return TimeLimit(self._connection.processes, timeout_s)

    def _call(self, params: Json, limit: TimeLimit) -> Reply:
        connection, name = self._connection, params["name"]
        is_routed = self._is_stateless and not connection.transport.is_stdio
        is_unknown = self._tools is None or name not in self._tools_by_name
        if is_unknown and (connection.checks.output_schema or is_routed):
            self._list("tools/list", limit, may_be_absent="tools" not in self.capabilities)
        tool = self._tools_by_name.get(name)
        reply = self._request("tools/call", params, limit, tool)
        # A stateless server announces changes to subscribers only.
        if self._is_stateless and _object_at(self.capabilities, "tools").get("listChanged"):
            self._tools_may_be_stale = True
        if tool and reply.result is not None and connection.checks.output_schema:
            _check_output(tool, reply.result)
        return reply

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
        if endless and self._connection.checks.pagination:
            raise McpFault("pagination", f"the pagination of {method} never ends: {endless}")
        if method == "tools/list":
            self._tools, self._tools_may_be_stale = items, False
            self._tools_by_name = {tool["name"]: tool for tool in items if isinstance(tool.get("name"), str)}
        return items

    def _request(self, method: str, params: Json | None, limit: TimeLimit, tool: Json | None = None) -> Reply:
        connection = self._connection
        subject = method
        if method == "tools/call" and params:
            subject += f" of {params.get('name')!r}"
        if self._is_stateless:
            params = self._with_meta(params or {})
        headers = self._headers(method, params, tool)
        retry = params
        for _ in range(MAX_INPUT_ROUNDS):
            self._subscription = None
            send = partial(connection.request, method, retry, limit=limit, headers=headers, subject=subject)
            try:
                if method == "subscriptions/listen":
                    return send(settled=lambda: self._subscription)
                reply = send()
            except McpFault as fault:
                if fault.kind == "timeout" and method not in ("initialize", "server/discover"):
                    connection.cancel_last(self._headers("notifications/cancelled", None))
                raise
            result = reply.result
            if result is None:
                return reply
            if not (self._is_stateless and result.get("resultType") == "input_required"):
                if problem := result_fault(method, result, is_stateless=self._is_stateless):
                    connection.reject(f"the result of {subject} is malformed: {problem}")
                return reply
            retry = {**(params or {}), **self._inputs(result, subject)}
        raise McpFault("reply", f"the server still asks for input to {subject} after {MAX_INPUT_ROUNDS} rounds")

    def _headers(self, method: str, params: Json | None, tool: Json | None = None) -> dict[str, str]:
        if self._is_stateless and not self._connection.transport.is_stdio:
            return routing_headers(method, params or {}, tool)
        return {}

    def _with_meta(self, params: Json) -> Json:
        meta = {
            f"{META_PREFIX}protocolVersion": self.revision,
            f"{META_PREFIX}clientCapabilities": self._capabilities(),
            f"{META_PREFIX}clientInfo": _IDENTITY,
            # Without it a server sends no log messages, as it would have in the earlier revisions.
            f"{META_PREFIX}logLevel": "debug",
        }
        return {**params, "_meta": meta | _object_at(params, "_meta")}

    def _capabilities(self) -> Json:
        declared: Json = {name: {} for name in QUESTIONS.values() if getattr(self.answers, name)}
        if "roots" in declared and not self._is_stateless:
            declared["roots"] = {"listChanged": True}
        return declared

    def _inputs(self, result: Json, subject: str) -> Json:
        """What to add to a request that the server has sent back for more input."""
        additions: Json = {}
        if result.get("requestState") is not None:
            additions["requestState"] = result["requestState"]
        for key, request in _object_at(result, "inputRequests").items():
            if not isinstance(request, dict) or not isinstance(request.get("method"), str):
                raise McpFault("reply", f"the result of {subject} is malformed: an input request has no method")
            answer = self._answer(request)
            if "error" in answer:
                asked = self._connection.transcript.quote(request["method"])
                raise McpFault("reply", f"{subject} asks for {asked}, a capability that the client did not declare")
            additions.setdefault("inputResponses", {})[key] = answer["result"]
        if not additions:
            raise McpFault("reply", f"the result of {subject} requires input but has no inputRequests or requestState")
        return additions

    def _receive_notification(self, message: Json) -> None:
        method, params = message["method"], _object_at(message, "params")
        if method == "notifications/tools/list_changed":
            self._tools = None
        elif method == "notifications/subscriptions/acknowledged":
            self._subscription = Reply(params, None)
        _keep(self.notifications, {"method": method, "params": params})

    def _answer(self, request: Json) -> Json:
        method, params = request["method"], _object_at(request, "params")
        _keep(self.server_requests, {"method": method, "params": params})
        if method == "ping":
            return {"result": {}}
        answerer = getattr(self.answers, QUESTIONS[method]) if method in QUESTIONS else None
        if answerer:
            return {"result": answerer(params)}
        return {"error": {"code": METHOD_NOT_FOUND, "message": f"the client does not offer {method}"}}


def without_era_fields(result: Json) -> Json:
    """A result as it would be in any revision."""
    plain = {key: value for key, value in result.items() if key not in ("resultType", "ttlMs", "cacheScope")}
    meta = _object_at(plain, "_meta")
    if _SERVER_INFO in meta:
        plain["_meta"] = {key: value for key, value in meta.items() if key != _SERVER_INFO}
        if not plain["_meta"]:
            del plain["_meta"]
    return plain


def _check_output(tool: Json, result: Json) -> None:
    name, schema = tool["name"], tool.get("outputSchema")
    if schema is None or result.get("isError") is True:
        return
    if "structuredContent" not in result:
        raise McpFault("output_schema", f"tool {name!r} has an outputSchema but returned no structuredContent")
    if difference := mismatch(schema, result["structuredContent"]):
        message = f"the structuredContent of tool {name!r} does not fit its outputSchema: {difference}"
        raise McpFault("output_schema", message)


def _object_at(members: Json, key: str) -> Json:
    return _typed(members, key, dict) or {}


def _typed(members: Json, key: str, kind: type) -> Any:
    """A member, unless it has the wrong type, which can happen with the `replies` check off."""
    value = members.get(key)
    return value if isinstance(value, kind) else None


def _keep(messages: list[Json], message: Json) -> None:
    if len(messages) >= KEPT_MESSAGES:
        del messages[: KEPT_MESSAGES // 10]
    messages.append(message)


def routing_headers(method: str, params: Json, tool: Json | None) -> dict[str, str]:
    """The HTTP headers in which a stateless request repeats parts of its body, for gateways to route by."""
    headers = {"Mcp-Method": _header_text(method)}
    subject = params.get(_SUBJECT_KEYS.get(method, ""))
    if isinstance(subject, str):
        headers["Mcp-Name"] = _header_text(subject)
    if tool:
        headers.update(_marked_arguments(tool.get("inputSchema"), params.get("arguments")))
    return headers


def _marked_arguments(schema: object, value: object) -> Iterator[tuple[str, str]]:
    if not isinstance(schema, dict):
        return
    name = schema.get("x-mcp-header")
    if isinstance(name, str) and isinstance(value, str | int | float):
        text = value if isinstance(value, str) else json.dumps(value)
        yield f"Mcp-Param-{name}", _header_text(text)
    if isinstance(value, dict):
        for key, inner in _object_at(schema, "properties").items():
            yield from _marked_arguments(inner, value.get(key))


def _header_text(text: str) -> str:
    if text.isascii() and text.isprintable() and text == text.strip() and not text.startswith("=?base64?"):
        return text
    return f"=?base64?{base64.b64encode(text.encode(errors='replace')).decode()}?="
