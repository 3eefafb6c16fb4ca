"""Seeing a desktop that only its tool server can see."""

import base64
import time
from collections.abc import Mapping
from typing import Any

from assay import AssayError
from assay.compare import png
from assay.formats.desktop.frames import Box, Frame, Monitor, enclosing
from assay.formats.desktop.servers import ToolFault, ToolServer

_WHOLE = {"action": "capture", "target": "all_monitors"}


class RemoteScreen:
    def __init__(self, server: ToolServer, timeout_s: float) -> None:
        self._server = server
        reply = self._ask({"action": "list_monitors"}, timeout_s)
        try:
            self._monitors = tuple(map(_monitor, reply["monitors"]))
            self._box = enclosing([monitor.box for monitor in self._monitors])
        except (KeyError, TypeError, ValueError):
            raise ToolFault("tool server: list_monitors gave no monitors with an index and bounds") from None

    def frame(self, timeout_s: float) -> Frame:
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
