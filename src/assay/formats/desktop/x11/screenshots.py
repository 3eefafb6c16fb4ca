"""The screenshot_control tool."""

import base64
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import mss
import numpy as np
from numpy.typing import NDArray

from assay.compare.png import encode
from assay.formats.desktop.frames import Box, Frame, Monitor, desktop_box, is_on_screen, overlap
from assay.formats.desktop.tool_schemas import TARGETS
from assay.formats.desktop.x11.connection import XConnection
from assay.formats.desktop.x11.tool import ErrorCodes, Reply, ToolArguments, ToolError, X11Tool, whole_number
from assay.formats.desktop.x11.windows import WindowState, read_client

MAX_PIXELS = 33_177_600


def grab(x: XConnection, box: Box, monitors: Sequence[Monitor], with_cursor: bool = False) -> NDArray[np.uint8]:
    """Rows of RGB, black where no monitor is."""
    pixels = np.zeros((box.height, box.width, 3), np.uint8)
    for monitor in monitors:
        if part := overlap(box, monitor.box):
            shot = x.screen_grabber(with_cursor).grab((part.x, part.y, part.x + part.width, part.y + part.height))
            source = np.frombuffer(shot.raw, np.uint8).reshape(part.height, part.width, 4)
            target = pixels[part.y - box.y :, part.x - box.x :][: part.height, : part.width]
            # By channel: numpy is slow when its innermost loop is three bytes long.
            for channel in range(3):
                target[..., channel] = source[..., 2 - channel]
    return pixels


def grab_frame(x: XConnection) -> Frame:
    monitors = x.monitors()
    box, captured = desktop_box(monitors), time.time()
    return Frame(grab(x, box, monitors), box, monitors, captured)


class Screenshots(X11Tool):
    name = "screenshot_control"
    codes = ErrorCodes("invalid_request", "invalid_request", "invalid_request", "capture_error")
    default_action = "capture"

    def call(self, arguments: Mapping[str, Any]) -> Reply:
        reply = super().call(arguments)
        if reply["success"]:
            return reply | {"error_code": "success"}
        return reply | {"message": reply["error"]}

    def _list_monitors(self, given: ToolArguments) -> Reply:
        monitors = self._x.monitors()
        return {"monitors": _listed(monitors), "message": f"Found {len(monitors)} monitor(s)"}

    def _capture(self, given: ToolArguments) -> Reply:
        target = given.choice("target", TARGETS, "invalid_request", "primary_screen")
        monitors, with_cursor = self._x.monitors(), given.flag("includeCursor")
        box = self._box(target, given, monitors)
        if box.width * box.height > MAX_PIXELS:
            raise ToolError(
                "image_too_large", f"The image is too large: {box.width}x{box.height} is over {MAX_PIXELS:,} pixels"
            )
        message = f"Captured {box.width}x{box.height} at ({box.x}, {box.y})"
        try:
            pixels = grab(self._x, box, monitors, with_cursor)
        except mss.ScreenShotError:
            # Just after a program has exited, X may refuse to give out the cursor.
            pixels, with_cursor = grab(self._x, box, monitors), False
            message += ", without the cursor"
        return {
            "width": box.width,
            "height": box.height,
            "format": "png",
            "message": message,
            "composite_metadata": self._composite(box, monitors, with_cursor) if target == "all_monitors" else None,
            "image_data": base64.b64encode(encode(pixels)).decode(),
        }

    def _box(self, target: str, given: ToolArguments, monitors: Sequence[Monitor]) -> Box:
        if target == "all_monitors":
            return desktop_box(monitors)
        if target == "window":
            return self._window(given, monitors)
        if target == "region":
            return _region(given, monitors)
        if target == "primary_screen":
            return next(monitor.box for monitor in monitors if monitor.is_primary)
        number = given.integer("monitorIndex")
        if not 0 <= number < len(monitors):
            message = f"Invalid monitor index {number}: it is out of range; use 0 to {len(monitors) - 1}"
            raise ToolError("invalid_monitor_index", message, available_monitors=_listed(monitors))
        return monitors[number].box

    def _window(self, given: ToolArguments, monitors: Sequence[Monitor]) -> Box:
        value = given.value("windowHandle")
        if not (client := read_client(self._x, whole_number(value) or 0)):
            raise ToolError("invalid_window_handle", f"Invalid window handle {value!r:.80}: no such window exists")
        if client.state == WindowState.MINIMIZED:
            raise ToolError("window_minimized", "The window is minimized: restore it first")
        if not (client.is_showing and is_on_screen(client.bounds, monitors)):
            raise ToolError("window_not_visible", "The window is not visible on any monitor")
        return client.bounds

    def _composite(self, box: Box, monitors: Sequence[Monitor], with_cursor: bool) -> Reply:
        x, y = self._x.pointer()
        return {
            "capture_time": datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            "virtual_screen": box._asdict(),
            "monitors": [each | {"x": each["x"] - box.x, "y": each["y"] - box.y} for each in _listed(monitors)],
            "image_width": box.width,
            "image_height": box.height,
            "included_cursor": with_cursor,
            **({"cursor_position": {"x": x - box.x, "y": y - box.y}} if with_cursor else {}),
        }


def _region(given: ToolArguments, monitors: Sequence[Monitor]) -> Box:
    try:
        box = Box(*(given.integer(f"region{part}") for part in ("X", "Y", "Width", "Height")))
    except ToolError as refusal:
        raise ToolError("invalid_region", str(refusal)) from None
    if box.width <= 0 or box.height <= 0:
        raise ToolError("invalid_region", f"Invalid region {box.width}x{box.height}: width and height must be positive")
    if not is_on_screen(box, monitors):
        raise ToolError("invalid_region", "Invalid region: it is out of bounds, on no monitor")
    return box


def _listed(monitors: Sequence[Monitor]) -> list[Reply]:
    return [
        {"index": each.number, "device_name": each.device_name, **each.box._asdict(), "is_primary": each.is_primary}
        for each in monitors
    ]
