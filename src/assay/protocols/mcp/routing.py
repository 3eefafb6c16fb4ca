"""The HTTP headers that repeat parts of a stateless request."""

import base64
import json
from collections.abc import Iterator

from assay.process.http_client import is_header_name
from assay.protocols.mcp.protocol import Json, object_at

_SUBJECT_KEYS = {
    "tools/call": "name",
    "prompts/get": "name",
    "resources/read": "uri",
    **dict.fromkeys(("tasks/get", "tasks/update", "tasks/cancel"), "taskId"),
}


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
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(name, str) and is_header_name(name) and isinstance(value, str | int | float):
        text = value if isinstance(value, str) else json.dumps(value)
        yield f"Mcp-Param-{name}", _header_text(text)
    if isinstance(value, dict):
        for key, inner in object_at(schema, "properties").items():
            yield from _marked_arguments(inner, value.get(key))


def _header_text(text: str) -> str:
    if text.isascii() and text.isprintable() and text == text.strip() and not text.startswith("=?base64?"):
        return text
    return f"=?base64?{base64.b64encode(text.encode(errors='replace')).decode()}?="
