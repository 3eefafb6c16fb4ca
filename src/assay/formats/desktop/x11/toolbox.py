"""The five tools on one display. Run as a module, it serves them on stdio to assay's own client."""

import contextlib
import json
import os
import signal
import sys
import threading
from collections.abc import Mapping
from types import FrameType
from typing import Any, Protocol

from assay import __version__
from assay.formats.desktop.frames import Frame
from assay.formats.desktop.tool_schemas import TOOL_SCHEMAS
from assay.formats.desktop.x11.automation import Automation
from assay.formats.desktop.x11.connection import DisplayUnavailable, XConnection
from assay.formats.desktop.x11.keyboard import Keyboard
from assay.formats.desktop.x11.keymap import Keymap
from assay.formats.desktop.x11.mouse import Mouse
from assay.formats.desktop.x11.screenshots import Screenshots, grab_frame
from assay.formats.desktop.x11.tool import Reply, ToolError
from assay.formats.desktop.x11.windows import Windows
from assay.protocols.mcp.protocol import HANDSHAKE_REVISIONS, METHOD_NOT_FOUND

_ATTRIBUTES = {
    "mouse_control": "mouse",
    "keyboard_control": "keyboard",
    "window_management": "windows",
    "screenshot_control": "screenshots",
    "ui_automation": "automation",
}


class CallableTool(Protocol):
    def call(self, arguments: Mapping[str, Any], /) -> Reply: ...


class Toolbox:
    """Works on the display that `env` names, one call at a time. Any of its tools may be replaced by a wrapper."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._lock = threading.RLock()
        self.connection = XConnection(env)
        self._keymap = Keymap(self.connection)
        self.mouse: CallableTool = Mouse(self.connection, self._keymap)
        self.keyboard: CallableTool = Keyboard(self.connection, self._keymap)
        self.windows: CallableTool = Windows(self.connection)
        self.screenshots: CallableTool = Screenshots(self.connection)
        self._automation = Automation(self, dict(env))
        self.automation: CallableTool = self._automation

    def call(self, tool: str, arguments: Mapping[str, Any]) -> Reply:
        """The tool's reply. Bad arguments and a lost display give `success: false`."""
        if tool not in _ATTRIBUTES:
            return ToolError("unknown_tool", f"Unknown tool {tool!r}: use one of {', '.join(_ATTRIBUTES)}").reply
        with self._lock:
            self.connection.interrupted.clear()
            callee: CallableTool = getattr(self, _ATTRIBUTES[tool])
            return callee.call(arguments)

    def frame(self) -> Frame:
        """All monitors, without the pointer. Raises AssayError if the display is lost."""
        with self._lock, self.connection.in_use():
            return grab_frame(self.connection)

    def pointer(self) -> tuple[int, int]:
        with self._lock, self.connection.in_use():
            return self.connection.pointer()

    def interrupt(self) -> None:
        """From another thread: have the call in progress give up at its next wait."""
        self.connection.interrupted.set()

    def close(self) -> None:
        """Let go of all that is held. Buttons never are between calls."""
        self.interrupt()
        with self._lock:
            self.connection.interrupted.clear()
            with contextlib.suppress(DisplayUnavailable), self.connection.in_use():
                self._keymap.release_all()
            self._automation.close()
            self.connection.close()


def serve_stdio(toolbox: Toolbox) -> None:
    """Answer MCP requests until the input ends, and then close the toolbox.

    Other clients are served through the official SDK, whose import would cost every worker two seconds.
    """

    def stop(number: int, frame: FrameType | None) -> None:
        # Unwinding closes the toolbox: a key left down would stay down.
        raise SystemExit(128 + number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, stop)
    wire, sys.stdout = sys.stdout, sys.stderr
    try:
        for message in map(json.loads, sys.stdin.buffer):
            if "id" in message:
                answer = _answer(toolbox, message["method"], message.get("params", {}))
                print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer}), file=wire, flush=True)
    finally:
        toolbox.close()


def _answer(toolbox: Toolbox, method: str, params: Mapping[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "assay-desktop", "version": __version__}}
        return {"result": {"protocolVersion": HANDSHAKE_REVISIONS[-1], **about}}
    if method == "tools/list":
        return {"result": {"tools": [{"name": name, **schema} for name, schema in TOOL_SCHEMAS.items()]}}
    if method == "tools/call":
        reply = toolbox.call(params["name"], params.get("arguments", {}))
        return {"result": {"content": [{"type": "text", "text": json.dumps(reply)}]}}
    return {"error": {"code": METHOD_NOT_FOUND, "message": f"there is no method {method}"}}


if __name__ == "__main__":
    serve_stdio(Toolbox(os.environ))
