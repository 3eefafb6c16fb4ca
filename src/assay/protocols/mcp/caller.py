"""Carrying a call through: its progress, its task, and the moment at which it is cancelled."""

import time
from functools import partial
from typing import Any, Protocol

from assay.protocols.mcp.calls import Call, CallFailed, Condition, Flow, Reply, earlier
from assay.protocols.mcp.connection import RpcConnection, SentRequest
from assay.protocols.mcp.faults import McpFault
from assay.protocols.mcp.protocol import HEADER_MISMATCH, META_PREFIX, Json, object_at
from assay.protocols.mcp.tasks import EXTENSION, TaskFollower, require_task_support, task_in
from assay.protocols.mcp.transport import TimeLimit

MAX_PROGRESS = 100_000


class Requests(Protocol):
    """What a call needs of the client."""

    capabilities: Json

    def start(self, method: str, params: Json | None, limit: TimeLimit, tool: Json | None) -> SentRequest: ...
    def exchange(self, method: str, params: Json | None, limit: TimeLimit, tool: Json | None = None) -> Flow[Reply]: ...
    def give_up(self, sent: SentRequest) -> None: ...
    def headers_for(self, method: str, params: Json | None) -> dict[str, str]: ...
    def inputs_for(self, result: Json, subject: str) -> Json: ...
    def declared_capabilities(self) -> Json: ...
    def may_become_task(self, params: Json | None) -> bool: ...
    def tool_of(self, call: Call, limit: TimeLimit, *, afresh: bool = False) -> Json | None: ...
    def check_output(self, tool: Json, result: Json) -> None: ...


class Caller:
    """Makes a client's calls, out of the requests that the client sends."""

    def __init__(self, client: Requests, connection: RpcConnection, *, is_stateless: bool) -> None:
        self._client = client
        self._connection = connection
        self._is_stateless = is_stateless
        self._last_token = 0
        self._by_token: dict[str | int, Call] = {}

    def make(self, call: Call, limit: TimeLimit, tool: Json | None) -> Flow[None]:
        """Fill in what comes of a call. `tool` is the definition of the tool that it calls, if that is known."""
        params, token = call.params, None
        if call.wants_progress:
            params, token = self._with_progress_token(params or {})
            self._by_token[token] = call
        began = time.monotonic()
        is_final = True
        try:
            if call.task is not None:
                params = self._asking_for_task(params or {}, call.task, tool)
            elif call.cancel:
                yield from self._send_and_cancel(call, params, limit, tool)
                return
            reply = yield from self._client.exchange(call.method, params, limit, tool)
            if tool and reply.error and reply.error.get("code") == HEADER_MISMATCH and self._is_stateless:
                # The tool may mark other arguments for headers than it did when it was listed.
                listed, tool = tool, self._client.tool_of(call, limit, afresh=True)
                if tool != listed:
                    reply = yield from self._client.exchange(call.method, params, limit, tool)
            task = None
            if reply.result is not None and self._client.may_become_task(params):
                task = task_in(reply.result, is_stateless=self._is_stateless)
            if task is not None and call.follows_task:
                call.reply = yield from self._follow(call, task, limit)
            elif call.task is not None and (reply.error is None or call.cancel):
                raise CallFailed(f"the server made no task of it: {self._quote(reply)}")
            else:
                call.reply, is_final = reply, task is None
        except CallFailed as failure:
            call.failure = str(failure)
        finally:
            call.took_s = time.monotonic() - began
            if token is not None:
                self._by_token.pop(token, None)
        if tool and is_final and call.reply and call.reply.result is not None:
            self._client.check_output(tool, call.reply.result)

    def note_progress(self, params: Json) -> None:
        token: Any = params.get("progressToken")
        if type(token) not in (str, int) or token not in self._by_token:
            return
        call = self._by_token[token]
        if len(call.progress) < MAX_PROGRESS:
            call.progress.append(params)
        else:
            call.has_all_progress = False

    def _quote(self, reply: Reply) -> str:
        return self._connection.transcript.quote(reply.error or reply.result)

    def _with_progress_token(self, params: Json) -> tuple[Json, str | int]:
        meta = object_at(params, "_meta")
        if type(meta.get("progressToken")) in (str, int):
            return params, meta["progressToken"]
        self._last_token += 1
        return {**params, "_meta": {**meta, "progressToken": self._last_token}}, self._last_token

    def _asking_for_task(self, params: Json, options: Json, tool: Json | None) -> Json:
        require_task_support(self._client.capabilities, tool, is_stateless=self._is_stateless)
        if not self._is_stateless:
            return {**params, "task": options}
        # The server decides, and may do so only for a request that declares the extension.
        return self._declaring_tasks(params)

    def _declaring_tasks(self, params: Json) -> Json:
        declared = self._client.declared_capabilities()
        declared["extensions"] = {EXTENSION: {}} | object_at(declared, "extensions")
        return {**params, "_meta": object_at(params, "_meta") | {f"{META_PREFIX}clientCapabilities": declared}}

    def _follow(self, call: Call, task: Json, limit: TimeLimit) -> Flow[Reply | None]:
        def ask(method: str, params: Json) -> Flow[Reply]:
            if self._is_stateless:
                params = self._declaring_tasks(params)
            return self._client.exchange(method, params, limit)

        follower = TaskFollower(
            call,
            task,
            ask=ask,
            answer=partial(self._client.inputs_for, subject="the task"),
            processes=self._connection.processes,
            limit=limit,
            is_stateless=self._is_stateless,
        )
        if not call.cancel:
            return (yield from follower.result())
        yield from self._moment_to_cancel(call, limit, lambda: False)
        yield from follower.cancel()
        return None

    def _send_and_cancel(self, call: Call, params: Json | None, limit: TimeLimit, tool: Json | None) -> Flow[None]:
        sent = self._client.start(call.method, params, limit, tool)
        try:
            yield from self._moment_to_cancel(call, limit, lambda: sent.reply)
        except McpFault:
            self._connection.overdue.add(sent.number)
            self._client.give_up(sent)
            raise
        finally:
            self._connection.abandon(sent)
        if sent.reply:
            raise CallFailed(f"the server answered before it could be cancelled: {self._quote(sent.reply)}")
        headers = self._client.headers_for("notifications/cancelled", None)
        self._connection.cancel(sent, "cancelled by the test", limit, headers)

    def _moment_to_cancel(self, call: Call, limit: TimeLimit, is_answered: Condition) -> Flow[None]:
        assert call.cancel
        if call.cancel.at_progress:
            yield lambda: call.progress or is_answered(), limit
            if not (call.progress or is_answered()):
                raise McpFault("timeout", f"the server sent no progress {limit.phrase}")
        elif call.cancel.after_s:
            moment = TimeLimit(self._connection.processes, call.cancel.after_s)
            yield is_answered, earlier(moment, limit)
            if not is_answered() and limit.end < moment.end:
                raise McpFault("timeout", f"the moment to cancel did not come {limit.phrase}")
