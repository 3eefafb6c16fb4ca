"""For each watched rule, a script for `scripted_server.py` that breaks just that rule, and a test that shows it."""

NEW = "2026-07-28"
META = "io.modelcontextprotocol/"
OBJECT = {"type": "object"}
EVERYTHING = {name: {} for name in ("tools", "resources", "prompts", "completions", "logging")}
DONE = {"result": {}}
CALL = {"call": "t"}
FAILING_CALL = CALL | {"expect": {"rpc_error": True}}
TRACKED = {"request": "tools/call", "params": {"name": "t", "_meta": {"progressToken": "p"}}}
LISTEN = {"request": "subscriptions/listen", "params": {"notifications": {"toolsListChanged": True}}}
PING = {"request": "ping"}


def case(*steps, protocol="2025-11-25", client=None, http=False, **script):
    test = {"steps": list(steps or [CALL]), "protocol": protocol} | ({"client": client} if client else {})
    return {"test": test, "script": script, "http": http}


def calling(*messages, steps=(), **more):
    """A call, for which the server sends these messages."""
    return case(*steps, on={"tools/call": [list(messages)]}, **more)


def giving(method, result, **more):
    step = CALL if method == "tools/call" else {"request": method}
    return case(step, on={method: [[{"result": result}]]}, **{"capabilities": EVERYTHING} | more)


def block(**fields):
    return giving("tools/call", {"content": [fields]})


def error(code, **more):
    return calling({"error": {"code": code, "message": "no"}}, steps=[FAILING_CALL], protocol=NEW, **more)


def told(method, /, **params):
    return {"method": f"notifications/{method}", "params": params}


def progress(value, token="p"):
    return told("progress", progressToken=token, progress=value)


def property_of(schema, **more):
    return case(tool={"inputSchema": OBJECT | {"properties": {"a": schema}}}, **more)


def structured(schema, value):
    result = {"structuredContent": {"a": value}, "content": [{"type": "text", "text": value}]}
    return giving("tools/call", result, tool={"outputSchema": OBJECT | {"properties": {"a": schema}}})


def elicit(declared, **params):
    client = {"elicitation": "decline", "capabilities": {"elicitation": declared}}
    return calling({"id": 1, "method": "elicitation/create", "params": params}, DONE, client=client)


def sample(**params):
    request = {"id": 1, "method": "sampling/createMessage", "params": {"messages": [], "maxTokens": 1} | params}
    return calling(request, DONE, client={"sampling": "yes"})


def needing_input(method, **fields):
    turns = [[{"result": {"resultType": "input_required", **fields}}], [DONE]]
    return case(CALL, protocol=NEW, on={method: turns})


def listening(*messages):
    return case(LISTEN, CALL, protocol=NEW, on={"subscriptions/listen": [list(messages)]})


def on_subscription(method, /, **params):
    # The request after `server/discover` has the id 2.
    return told(method, _meta={f"{META}subscriptionId": 2}, **params)


def task(status="working", **more):
    moment = "2026-01-01T00:00:00Z"
    return {"taskId": "a", "status": status, "createdAt": moment, "lastUpdatedAt": moment, "ttl": None} | more


AS_TASK = {"request": "tools/call", "params": {"name": "t", "task": {}}}
WITH_TASKS = {"tools": {}, "tasks": {"requests": {"tools": {"call": {}}}}}
ACKNOWLEDGED = on_subscription("subscriptions/acknowledged", notifications={})
FORM = {"requestedSchema": OBJECT | {"properties": {}}}
LINK = {"mode": "url", "message": "m", "elicitationId": "e"}


def tasked(*steps, support="optional", created=None, capabilities=WITH_TASKS, on=None):
    on = {"tools/call": [[{"result": {"task": task()} if created is None else created}]]} | (on or {})
    return case(*steps or [AS_TASK], tool={"execution": {"taskSupport": support}}, capabilities=capabilities, on=on)


def after_task(method, *results):
    step = {"request": method, "params": {"taskId": "a"}}
    return tasked(AS_TASK, *[step] * len(results), on={method: [[{"result": result}] for result in results]})


def paged(*pages, **more):
    first, second = ({"result": page} for page in pages)
    first["result"]["nextCursor"] = "next"
    return case(on={"tools/list": [[first], [second], [first], [second]]}, **more)


BROKEN = {
    "jsonrpc/message": calling({"jsonrpc": "1.0", **DONE}),
    "jsonrpc/valid-json": calling('{"jsonrpc": "2.0", "id": <id>, "result": {"content": [], "n": NaN}}'),
    "jsonrpc/no-batch": calling('[{"jsonrpc": "2.0", "id": <id>, "result": {"content": []}}]'),
    "jsonrpc/reply-id": calling({"id": 99, "result": {}}),
    "jsonrpc/one-reply": calling(DONE, DONE),
    "jsonrpc/request-id": calling({"id": 1, "method": "ping"}, {"id": 1, "method": "ping"}, DONE),
    "messages/no-null": giving("tools/call", {"isError": None}),
    "messages/notification": calling(told("message", level="loud", data=1), DONE),
    "messages/request": sample(maxTokens="many"),
    "messages/result": giving("ping", {"_meta": 1}),
    "errors/data": error(-32021),
    "errors/reserved-code": error(-32002),
    "errors/own-code": error(-32000),
    "meta/key-format": giving("tools/call", {"_meta": {"_private": 1}}),
    "meta/traceparent": calling(told("message", level="info", data=1, _meta={"traceparent": "1"}), DONE, protocol=NEW),
    "content/uri": block(type="resource_link", name="n", uri="file:///a b"),
    "content/base64": block(type="image", mimeType="image/png", data="data:image/png;base64,YQ=="),
    "content/mime-type": block(type="image", mimeType="png", data="YQ=="),
    "stdio/only-messages": calling("working on it", DONE),
    "pagination/ends": giving("tools/list", {"nextCursor": "same"}) | {"test": case()["test"]},
    "http/accepted": case(http=True, accepted=200),
    "http/content-type": case(http=True, plain="text/plain"),
    "http/reply": calling(http=True),
    "http/get-stream": case(http=True, get=404),
    "http/no-reply-on-get": case(http=True, get=200, listened=[{"jsonrpc": "2.0", "id": 1, "result": {}}]),
    "http/session-id": case(http=True, headers={"Mcp-Session-Id": "a b"}),
    "http/error-status": error(-32020, http=True),
    "http/own-stream": case(
        LISTEN,
        CALL,
        protocol=NEW,
        http=True,
        on={"subscriptions/listen": [[ACKNOWLEDGED]], "tools/call": [[on_subscription("tools/list_changed"), DONE]]},
    ),
    "http/no-buffering": case(protocol=NEW, http=True, headers={"X-Accel-Buffering": "yes"}),
    "lifecycle/initialize-result": case(on={"initialize": [[{"result": {"serverInfo": {"name": "n"}}}]]}),
    "lifecycle/discover-result": case(protocol=NEW, on={"server/discover": [[{"result": {"instructions": 1}}]]}),
    "lifecycle/no-early-request": case(
        client={"roots": []}, on={"initialize": [[{"id": 1, "method": "roots/list"}, DONE]]}
    ),
    "tools/list-result": case(tool={"annotations": {"readOnlyHint": "true"}}),
    "tools/call-result": giving(
        "tools/call", {"content": [{"type": "audio", "data": "", "mimeType": "a/b"}]}, protocol="2024-11-05"
    ),
    "resources/list-result": giving("resources/list", {"resources": [{"uri": "a:b"}]}),
    "resources/templates-result": giving("resources/templates/list", {"resourceTemplates": [{"name": "n"}]}),
    "resources/uri-template": giving(
        "resources/templates/list", {"resourceTemplates": [{"name": "n", "uriTemplate": "a://{b"}]}
    ),
    "resources/read-result": giving("resources/read", {"contents": [{"uri": "a:b"}]}),
    "resources/uri-unique": giving("resources/list", {"resources": [{"uri": "a:b", "name": n} for n in "xy"]}),
    "prompts/list-result": giving("prompts/list", {"prompts": [{"name": "p", "arguments": [{}]}]}),
    "prompts/get-result": giving(
        "prompts/get", {"messages": [{"role": "system", "content": {"type": "text", "text": ""}}]}
    ),
    "prompts/embedded-mime-type": giving(
        "prompts/get",
        {"messages": [{"role": "user", "content": {"type": "resource", "resource": {"uri": "a:b", "text": ""}}}]},
    ),
    "prompts/name-unique": giving("prompts/list", {"prompts": [{"name": "p"}] * 2}),
    "completion/result": giving("completion/complete", {"completion": {"values": ["v"] * 101}}),
    "capabilities/declared": case(capabilities={}),
    "capabilities/embedded-resources": calling(
        {"result": {"content": [{"type": "resource", "resource": {"uri": "a:b", "text": ""}}]}}
    ),
    "capabilities/negotiated": calling(told("tools/list_changed"), DONE),
    "capabilities/respected": calling(told("tools/list_changed"), DONE, protocol="2025-03-26"),
    "results/type": giving("tools/call", {"resultType": "final"}, protocol=NEW),
    "results/server-info": giving("tools/call", {"_meta": "<absent>"}, protocol=NEW),
    "cache/hints": giving("tools/list", {"ttlMs": -1}, protocol=NEW),
    "cache/same-scope": paged({}, {"tools": [], "cacheScope": "private"}, protocol=NEW),
    "tools/name-unique": paged({}, {"tools": [{"name": name, "inputSchema": OBJECT} for name in "tu"]}),
    "tools/name-format": case(tool={"name": "a tool"}),
    "tools/input-schema-object": case(tool={"inputSchema": {"type": "string"}}),
    "tools/input-schema-valid": property_of({"type": "text"}),
    "tools/output-schema-object": case({"list": "tools"}, tool={"outputSchema": {"type": "array"}}),
    "tools/output-schema-valid": case({"list": "tools"}, tool={"outputSchema": OBJECT | {"$ref": "#/$defs/gone"}}),
    "tools/schema-patterns": property_of({"pattern": "(?P<python>a)"}),
    "tools/header-annotation": property_of({"type": "number", "x-mcp-header": "A"}, protocol=NEW),
    "tools/structured-content": structured({"pattern": r"^\d+$"}, "12\n"),
    "tools/structured-formats": structured({"format": "date-time"}, "2026-01-01T10:00:00"),
    "tools/structured-as-text": giving("tools/call", {"structuredContent": {"a": 1, "b": 2}}),
    "progress/token": calling(progress(1, "other"), DONE, steps=[TRACKED]),
    "progress/increases": calling(progress(1), progress(1), DONE, steps=[TRACKED]),
    "progress/stops": calling(DONE, progress(1), steps=[TRACKED]),
    "cancellation/own-request": calling(told("cancelled", requestId=3), DONE),
    "cancellation/only-subscriptions": calling(told("cancelled", requestId=3), DONE, protocol=NEW),
    "cancellation/silence": case(
        CALL | {"cancel": True}, PING, on={"tools/call": [[]], "ping": [[DONE, {"id": 3, "result": {"content": []}}]]}
    ),
    "logging/declared": calling(told("message", level="info", data=1), DONE, capabilities={"tools": {}}),
    "logging/level": calling(
        told("message", level="info", data=1),
        DONE,
        steps=[{"request": "logging/setLevel", "params": {"level": "error"}}, CALL],
    ),
    "logging/requested": calling(
        told("message", level="info", data=1),
        DONE,
        steps=[{"request": "tools/call", "params": {"name": "t", "_meta": {f"{META}logLevel": "error"}}}],
        protocol=NEW,
    ),
    "subscriptions/id": listening(told("subscriptions/acknowledged", notifications={})),
    "subscriptions/acknowledged-first": listening(on_subscription("tools/list_changed"), ACKNOWLEDGED),
    "subscriptions/requested": listening(ACKNOWLEDGED, on_subscription("prompts/list_changed")),
    "input/no-requests": calling({"id": 1, "method": "ping"}, DONE, protocol=NEW),
    "input/result": needing_input("tools/call", requestState=1),
    "input/supported-request": needing_input("tools/list", requestState="s"),
    "input/declared": needing_input("tools/call", inputRequests={"k": {"method": "roots/list"}}),
    "elicitation/mode-declared": elicit({}, **LINK, url="https://example.com"),
    "elicitation/https": elicit({"url": {}}, **LINK, url="http://example.com"),
    "elicitation/no-link-in-form": elicit({}, **FORM, message="See https://example.com"),
    "elicitation/complete-id": calling(told("elicitation/complete", elicitationId="e"), DONE),
    "sampling/tools-declared": sample(tools=[{"name": "t", "inputSchema": OBJECT}]),
    "sampling/context-declared": sample(includeContext="allServers"),
    "sampling/tool-results": sample(
        messages=[{"role": "assistant", "content": {"type": "tool_use", "id": "u", "name": "t", "input": {}}}]
    ),
    "tasks/shape": tasked(created={"task": task(ttl="long")}),
    "tasks/timestamps": tasked(created={"task": task(createdAt="today")}),
    "tasks/declared": tasked(capabilities={"tools": {}}),
    "tasks/created": tasked(created={}),
    "tasks/required": tasked({"request": "tools/call", "params": {"name": "t"}}, support="required", created={}),
    "tasks/forbidden": tasked(support="forbidden"),
    "tasks/id-unique": tasked(AS_TASK, AS_TASK),
    "tasks/final-status": after_task("tasks/get", task("completed"), task("working")),
    "tasks/cancel": after_task("tasks/cancel", task("working")),
    "tasks/related-result": after_task("tasks/result", {"content": []}),
    "tasks/no-related-status": after_task("tasks/get", task(_meta={f"{META}related-task": {"taskId": "a"}})),
}

# Each is a change to the tool.
REFUSED_BY_HOSTS = {
    "host/tool-name": {"name": "notes.get"},
    "host/top-level-combinator": {"inputSchema": OBJECT | {"anyOf": [OBJECT]}},
    "host/array-items": {"inputSchema": OBJECT | {"properties": {"a": {"type": "array"}}}},
    "host/required-properties": {"inputSchema": OBJECT | {"required": ["a"]}},
    "host/external-ref": {"inputSchema": OBJECT | {"properties": {"a": {"$ref": "https://example.com/a.json"}}}},
    "host/output-dialect": {"outputSchema": OBJECT | {"$schema": "http://json-schema.org/draft-07/schema#"}},
    "host/icon-scheme": {"icons": [{"src": "file:///icon.png"}]},
}
