"""The client of a tool server, assay's own or a target's, and the screen as such a server shows it."""

import base64
import json
import sys
import time
from collections.abc import Mapping
from typing import Any

from assay import AssayError, Target
from assay.formats.desktop.frames import Box, Frame, Monitor, enclosing
from assay.process.launch import last_line
from assay.process.processes import Processes
from assay.process.programs import resolve_command
from assay.protocols.mcp.client import Client, Reply
from assay.protocols.mcp.faults import Checks, McpFault
from assay.protocols.mcp.rules.catalogue import RULES
from assay.protocols.mcp.server import Launch, Server

START_S = 60.0
# -P: a file of the project must not be imported in place of a module.
_OWN_SERVER = (sys.executable, "-P", "-m", "assay.formats.desktop.x11.toolbox")
# The server is the means here, not the subject.
_NEEDED = ("jsonrpc/", "tools/list-result", "tools/call-result", "content/base64", "pagination/ends")
_UNNEEDED = frozenset(rule_id for rule_id in RULES if not rule_id.startswith(_NEEDED)) | {"jsonrpc/request-id"}
_LENIENT = Checks(stdout=False, eof=False, leaks=False, output_schema=False, off=_UNNEEDED)

_WHOLE = {"action": "capture", "target": "all_monitors"}


class ToolFault(Exception):
    """The tool server has crashed, hung or sent what cannot be used, so nothing is known of the desktop."""


class ToolServer:
    """An MCP connection to a tool server. It starts when it is needed, and again after a fault."""

    def __init__(self, launch: Launch, processes: Processes) -> None:
        self.schemas: dict[str, Any] = {}
        self.name = ""
        self._launch = launch
        self._processes = processes
        self._server: Server | None = None
        self._client: Client | None = None

    def connect(self) -> Client:
        if self._client and self._client.connected:
            return self._client
        self.stop()
        self._server = Server(self._launch, self._processes, _LENIENT)
        try:
            client = self._server.connect()
            tools = client.tools(timeout_s=START_S)
        except McpFault as fault:
            raise self._fault(fault) from None
        self.schemas = {}
        for tool in tools:
            name, schema = tool.get("name"), tool.get("inputSchema")
            if isinstance(name, str):
                self.schemas[name] = schema if isinstance(schema, dict) else {}
        self.name = str((client.server_info or {}).get("name", ""))
        self._client = client
        return client

    def call(self, tool: str, arguments: Mapping[str, Any], timeout_s: float) -> dict[str, Any]:
        client = self.connect()
        # A server that is left in the middle of a call may still be typing, so it is not used again.
        self._client = None
        try:
            reply = client.call_tool(tool, dict(arguments), timeout_s=timeout_s)
        except McpFault as fault:
            raise self._fault(fault) from None
        self._client = client
        return _tool_reply(reply)

    def stop(self) -> None:
        server, self._server, self._client = self._server, None, None
        if server:
            server.stop()

    def _fault(self, fault: McpFault) -> ToolFault:
        message = f"tool server: {fault.message}"
        said = last_line(self._server.stderr()) if self._server else ""
        if said:
            message += f" (it last said: {said})"
        return ToolFault(message)


def launch_for(target: Target | None, root: str, env: Mapping[str, str]) -> Launch:
    """How to reach the target's tool server, or else assay's own."""
    settings = target.settings if target else {}
    tools = settings.get("desktop_tools") or _OWN_SERVER
    if isinstance(tools, str):
        return Launch(url=tools, headers=settings.get("desktop_headers", {}), startup_timeout_s=START_S)
    command = resolve_command(tools, root, cwd=root)
    return Launch(command=tuple(command), env=env, cwd=root, startup_timeout_s=START_S)


def _tool_reply(reply: Reply) -> dict[str, Any]:
    if (result := reply.result) is None:
        return {"success": False, "error": str((reply.error or {}).get("message", "the call was refused"))}
    content = result.get("content")
    blocks = [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []
    texts = [str(block["text"]) for block in blocks if "text" in block]
    candidates = (*map(_parsed, texts), result.get("structuredContent"))
    plain = {"error" if result.get("isError") else "message": "\n".join(texts)}
    answer: dict[str, Any] = next((value for value in candidates if isinstance(value, dict)), plain)
    if result.get("isError") is True:
        answer["success"] = False
    for block in blocks:
        if block.get("type") == "image" and block.get("mimeType") == "image/png":
            answer.setdefault("image_data", block.get("data"))
    return answer


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


class RemoteScreen:
    """A desktop that only its tool server can see."""

    def __init__(self, server: ToolServer, timeout_s: float) -> None:
        self._server = server
        reply = self._ask({"action": "list_monitors"}, timeout_s)
        try:
            self._monitors = tuple(map(_monitor, reply["monitors"]))
            self._box = enclosing([monitor.box for monitor in self._monitors])
        except (KeyError, TypeError, ValueError):
            raise ToolFault("tool server: list_monitors gave no monitors with an index and bounds") from None

    def frame(self, timeout_s: float) -> Frame:
        # Linting needs no numpy.
        from assay.compare import png

        reply = self._ask(_WHOLE, timeout_s)
        try:
            pixels = png.decode(base64.b64decode(reply["image_data"]))
        except (KeyError, TypeError, ValueError, AssayError):
            raise ToolFault("tool server: the capture of all monitors holds no PNG image") from None
        height, width = pixels.shape[:2]
        if (width, height) != self._box[2:]:
            spanned = f"{self._box.width}x{self._box.height}"
            raise ToolFault(f"tool server: its monitors span {spanned}, but their capture is {width}x{height}")
        return Frame(pixels, self._box, self._monitors, time.time())

    def pointer(self, timeout_s: float) -> tuple[int, int] | None:
        reply = self._ask({**_WHOLE, "includeCursor": True}, timeout_s)
        try:
            position = reply["composite_metadata"]["cursor_position"]
            return int(position["x"]) + self._box.x, int(position["y"]) + self._box.y
        except (KeyError, TypeError, ValueError):
            return None

    def _ask(self, arguments: Mapping[str, Any], timeout_s: float) -> dict[str, Any]:
        reply = self._server.call("screenshot_control", arguments, timeout_s)
        if reply.get("success") is not True:
            cause = reply.get("error") or reply.get("message") or reply.get("error_code")
            raise ToolFault(
                f"tool server: screenshot_control {arguments['action']}, needed for evidence, failed: {cause}"
            )
        return reply


def _monitor(item: Mapping[str, Any]) -> Monitor:
    box = Box(*(int(item[side]) for side in Box._fields))
    return Monitor(int(item["index"]), box, bool(item.get("is_primary")), str(item.get("device_name", "")))
