"""What a server can do wrong, and the switches that tolerate it."""

import base64
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from assay.protocols.mcp.protocol import LIST_KEYS, Json


class McpFault(Exception):
    """`kind` is one of startup, crash, timeout, stdout, reply, pagination, output_schema, revision, http, eof,
    leak, cleanup and isolation. `message` names the fault in plain words.
    """

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(kind, message)
        self.kind = kind
        self.message = message

    def __str__(self) -> str:
        return self.message


class HttpRefusal(McpFault):
    """An HTTP status other than success."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__("http", message)
        self.status = status


class Checks(NamedTuple):
    stdout: bool = True
    eof: bool = True
    leaks: bool = True
    output_schema: bool = True
    pagination: bool = True
    replies: bool = True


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


def envelope_fault(message: Json) -> str | None:
    if message.get("jsonrpc") != "2.0":
        return 'it lacks "jsonrpc": "2.0"'
    if "method" in message:
        if "id" in message and type(message["id"]) not in (str, int):
            return "a request's id must be a string or an integer"
        return _fields(message, "", {"method": str}, {"params": dict})
    if ("result" in message) == ("error" in message):
        return "it has both a result and an error" if "result" in message else "it has neither a result nor an error"
    if "result" in message:
        return None if type(message["result"]) is dict else _fields(message, "", {"result": dict})
    return _fields(message["error"], "error", {"code": int, "message": str})


def result_fault(method: str, result: Json, *, is_stateless: bool) -> str | None:
    if is_stateless and (fault := _fields(result, "", {"resultType": str})):
        return fault
    if method == "tools/call":
        # Since 2026-07-28 structured content may be any JSON value.
        optional = {"isError": bool} if is_stateless else {"isError": bool, "structuredContent": dict}
        return _fields(result, "", {}, optional) or _each(result, "content", _block)
    if key := LIST_KEYS.get(method):
        return _fields(result, "", {}, {"nextCursor": str}) or _each(
            result, key, lambda item, place: _fields(item, place, _ITEM_FIELDS[key], _OPTIONAL_ITEM_FIELDS)
        )
    if method == "resources/read":
        return _each(result, "contents", _resource)
    if method == "prompts/get":
        return _each(result, "messages", _prompt_message)
    if method == "initialize":
        required = {"protocolVersion": str, "capabilities": dict, "serverInfo": dict}
        return _fields(result, "", required, {"instructions": str}) or _fields(
            result["serverInfo"], "serverInfo", {"name": str, "version": str}
        )
    if method == "server/discover":
        return _fields(result, "", {"supportedVersions": list, "capabilities": dict}, {"instructions": str})
    return None


def _fields(value: object, place: str, required: _Fields, optional: _Fields | None = None) -> str | None:
    if not isinstance(value, dict):
        return f"`{place}` must be an object"
    prefix = place and f"{place}."
    for key, kind in required.items():
        if type(value.get(key)) is not kind:
            return f"`{prefix}{key}` " + (f"must be {_TYPE_NAMES[kind]}" if key in value else "is missing")
    for key, kind in (optional or {}).items():
        # Many serialisers write an absent field as null.
        if value.get(key) is not None and type(value[key]) is not kind:
            return f"`{prefix}{key}` must be {_TYPE_NAMES[kind]}"
    return None


def _each(result: Json, key: str, check: Callable[[Any, str], str | None]) -> str | None:
    if type(result.get(key)) is not list:
        return _fields(result, "", {key: list})
    for index, item in enumerate(result[key]):
        if fault := check(item, f"{key}[{index}]"):
            return fault
    return None


def _block(block: Any, place: str) -> str | None:
    if type(block) is dict and block.get("type") == "text" and type(block.get("text")) is str:
        return None
    if fault := _fields(block, place, {"type": str}):
        return fault
    kind = block["type"]
    if kind not in _BLOCK_FIELDS:
        return f"`{place}.type` must be one of {', '.join(_BLOCK_FIELDS)}"
    if fault := _fields(block, place, _BLOCK_FIELDS[kind]):
        return fault
    if kind == "resource":
        return _resource(block["resource"], f"{place}.resource")
    return _base64(block["data"], f"{place}.data") if kind in ("image", "audio") else None


def _resource(contents: Any, place: str) -> str | None:
    if fault := _fields(contents, place, {"uri": str}, {"text": str, "blob": str, "mimeType": str}):
        return fault
    if contents.get("blob") is not None:
        return _base64(contents["blob"], f"{place}.blob")
    return f"`{place}` has neither `text` nor `blob`" if contents.get("text") is None else None


def _prompt_message(message: Any, place: str) -> str | None:
    if fault := _fields(message, place, {"role": str, "content": dict}):
        return fault
    if message["role"] not in ("user", "assistant"):
        return f"`{place}.role` must be user or assistant"
    return _block(message["content"], f"{place}.content")


def _base64(text: str, place: str) -> str | None:
    try:
        base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        return f"`{place}` is not base64"
    return None
