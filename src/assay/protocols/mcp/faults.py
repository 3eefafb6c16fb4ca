"""What a server can do wrong: the faults, the switches that tolerate them, and the shapes of well-formed messages."""

import base64
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from assay.protocols.mcp.protocol import LIST_KEYS, Json

_Fields = Mapping[str, type]
_TYPE_NAMES = {str: "a string", dict: "an object", list: "an array", bool: "true or false", int: "an integer"}
_ITEM_FIELDS: dict[str, _Fields] = {
    "tools": {"name": str, "inputSchema": dict},
    "resources": {"uri": str, "name": str},
    "resourceTemplates": {"uriTemplate": str, "name": str},
    "prompts": {"name": str},
}
_OPTIONAL_ITEM_FIELDS = {"description": str, "title": str, "annotations": dict, "outputSchema": dict, "arguments": list}
_BLOCK_FIELDS: dict[str, _Fields] = {
    "text": {"text": str},
    "image": {"data": str, "mimeType": str},
    "audio": {"data": str, "mimeType": str},
    "resource": {"resource": dict},
    "resource_link": {"uri": str, "name": str},
}


class McpFault(Exception):
    """Something that a server did wrong, which `message` names in plain words.

    `kind` is one of startup, crash, timeout, stdout, reply, pagination, output_schema, revision, http, eof, leak,
    cleanup and isolation. `rule` is the id of the broken rule, where the kind does not tell it.
    """

    def __init__(self, kind: str, message: str, rule: str | None = None) -> None:
        super().__init__(kind, message)
        self.rule = rule
        self.kind = kind
        self.message = message

    def __str__(self) -> str:
        return self.message


class HttpHead(NamedTuple):
    """The status and headers of an HTTP response. Names are in lower case, and repeated values are joined."""

    status: int
    headers: Mapping[str, str]


class HttpRefusal(McpFault):
    """An HTTP status other than success. `error` is the JSON-RPC error for the request, if the body is one."""

    def __init__(
        self, head: HttpHead, message: str, *, subject: str, body: str = "", error: Json | None = None
    ) -> None:
        super().__init__("http", message)
        self.head = head
        self.status = head.status
        self.subject = subject
        """The method that was refused."""
        self.body = body
        self.error = error


class Checks(NamedTuple):
    """Which of the automatic checks are on."""

    stdout: bool = True
    eof: bool = True
    leaks: bool = True
    output_schema: bool = True
    pagination: bool = True
    replies: bool = True
    off: frozenset[str] = frozenset()
    """The ids of single rules that are switched off."""
    collects: bool = False
    """Whether the conversation goes on after a broken MUST, which is then only among the watcher's findings."""


def envelope_fault(message: Json) -> str | None:
    """The first way in which a message is not JSON-RPC, if any."""
    if message.get("jsonrpc") != "2.0":
        return 'it lacks "jsonrpc": "2.0"'
    if "method" in message:
        if "id" in message and type(message["id"]) not in (str, int):
            return "a request's id must be a string or an integer"
        return _fields_fault(message, "", {"method": str}, {"params": dict})
    if "result" in message and "error" in message:
        return "it has both a result and an error"
    if "result" in message:
        return _fields_fault(message, "", {"result": dict})
    if "error" in message:
        return _fields_fault(message["error"], "error", {"code": int, "message": str})
    return "it has neither a result nor an error"


def result_fault(method: str, result: Json, *, is_stateless: bool) -> str | None:
    """The first way in which a result lacks the shape that the protocol requires, if any."""
    if is_stateless and type(result.get("resultType")) is not str:
        return _fields_fault(result, "", {"resultType": str})
    if method == "tools/call":
        # Since 2026-07-28 structured content may be any JSON value.
        optional = {"isError": bool} if is_stateless else {"isError": bool, "structuredContent": dict}
        return _fields_fault(result, "", {}, optional) or _first_item_fault(result, "content", _block_fault)
    if key := LIST_KEYS.get(method):
        item_fault = partial(_fields_fault, required=_ITEM_FIELDS[key], optional=_OPTIONAL_ITEM_FIELDS)
        return _fields_fault(result, "", {}, {"nextCursor": str}) or _first_item_fault(result, key, item_fault)
    if method == "resources/read":
        return _first_item_fault(result, "contents", _resource_fault)
    if method == "prompts/get":
        return _first_item_fault(result, "messages", _prompt_message_fault)
    if method == "initialize":
        required = {"protocolVersion": str, "capabilities": dict, "serverInfo": dict}
        if fault := _fields_fault(result, "", required, {"instructions": str}):
            return fault
        return _fields_fault(result["serverInfo"], "serverInfo", {"name": str, "version": str})
    if method == "server/discover":
        return _fields_fault(result, "", {"supportedVersions": list, "capabilities": dict}, {"instructions": str})
    return None


def _fields_fault(value: object, place: str, required: _Fields, optional: _Fields | None = None) -> str | None:
    if not isinstance(value, dict):
        return f"`{place}` must be an object"
    prefix = f"{place}." if place else ""
    for key, kind in required.items():
        if key not in value:
            return f"`{prefix}{key}` is missing"
        if type(value[key]) is not kind:
            return f"`{prefix}{key}` must be {_TYPE_NAMES[kind]}"
    for key, kind in (optional or {}).items():
        # Many serialisers write an absent field as null.
        if value.get(key) is not None and type(value[key]) is not kind:
            return f"`{prefix}{key}` must be {_TYPE_NAMES[kind]}"
    return None


def _first_item_fault(result: Json, key: str, check: Callable[[Any, str], str | None]) -> str | None:
    if type(result.get(key)) is not list:
        return _fields_fault(result, "", {key: list})
    for index, item in enumerate(result[key]):
        if fault := check(item, f"{key}[{index}]"):
            return fault
    return None


def _block_fault(block: Any, place: str) -> str | None:
    if fault := _fields_fault(block, place, {"type": str}):
        return fault
    kind = block["type"]
    if kind not in _BLOCK_FIELDS:
        return f"`{place}.type` must be one of {', '.join(_BLOCK_FIELDS)}"
    if fault := _fields_fault(block, place, _BLOCK_FIELDS[kind]):
        return fault
    if kind == "resource":
        return _resource_fault(block["resource"], f"{place}.resource")
    return _base64_fault(block["data"], f"{place}.data") if kind in ("image", "audio") else None


def _resource_fault(contents: Any, place: str) -> str | None:
    if fault := _fields_fault(contents, place, {"uri": str}, {"text": str, "blob": str, "mimeType": str}):
        return fault
    if contents.get("blob") is not None:
        return _base64_fault(contents["blob"], f"{place}.blob")
    return f"`{place}` has neither `text` nor `blob`" if contents.get("text") is None else None


def _prompt_message_fault(message: Any, place: str) -> str | None:
    if fault := _fields_fault(message, place, {"role": str, "content": dict}):
        return fault
    if message["role"] not in ("user", "assistant"):
        return f"`{place}.role` must be user or assistant"
    return _block_fault(message["content"], f"{place}.content")


def _base64_fault(text: str, place: str) -> str | None:
    try:
        base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        return f"`{place}` is not base64"
    return None
