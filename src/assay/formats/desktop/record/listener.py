"""Hearing the keys and buttons of a display, through X's RECORD extension."""

from __future__ import annotations

import contextlib
import queue
import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

from Xlib import X, error
from Xlib.ext import record
from Xlib.protocol import rq

from assay import AssayError
from assay.formats.desktop.record.keys import Key, modifiers_in, read_key
from assay.formats.desktop.x11.connection import RESPONSE_TIMEOUT_S, open_display

_NO_RANGE = (0, 0)
_KEYS_AND_BUTTONS = {
    **dict.fromkeys(("core_requests", "core_replies", "delivered_events", "errors"), _NO_RANGE),
    **dict.fromkeys(("ext_requests", "ext_replies"), _NO_RANGE * 2),
    "device_events": (X.KeyPress, X.ButtonRelease),
    "client_started": False,
    "client_died": False,
}


class Button(NamedTuple):
    number: int
    is_down: bool
    point: tuple[int, int]
    modifiers: tuple[str, ...]
    time_ms: int


class InputListener:
    """Listens on a thread of its own, until the display ends."""

    def __init__(self, env: Mapping[str, str]) -> None:
        # A connection that records can do nothing else.
        self._recording = open_display(env["DISPLAY"], env["XAUTHORITY"])
        self._asking = open_display(env["DISPLAY"], env["XAUTHORITY"])
        self._events: queue.SimpleQueue[Key | Button] = queue.SimpleQueue()
        self._has_begun = threading.Event()
        if self._recording.has_extension("RECORD"):
            threading.Thread(target=self._listen, daemon=True).start()
        if not self._has_begun.wait(RESPONSE_TIMEOUT_S):
            raise AssayError("the desktop's X server does not record", help="use a Xephyr with the RECORD extension")

    def take(self) -> list[Key | Button]:
        """What has come since the last time."""
        return [self._events.get() for _ in range(self._events.qsize())]

    def _listen(self) -> None:
        with contextlib.suppress(error.ConnectionClosedError, OSError):
            context = self._recording.record_create_context(0, [record.AllClients], [_KEYS_AND_BUTTONS])
            self._recording.record_enable_context(context, self._hear)

    def _hear(self, reply: Any) -> None:
        self._has_begun.set()
        data = reply.data if reply.category == record.FromServer else b""
        while data:
            event, data = rq.EventField("").parse_binary_value(data, self._recording.display, None, None)
            if event.type == X.KeyPress:
                # Asked each time, since Xephyr follows its host's layout.
                if key := read_key(self._asking.get_keyboard_mapping(event.detail, 1)[0], event.state):
                    self._events.put(key)
            elif event.type != X.KeyRelease:
                point, held = (event.root_x, event.root_y), modifiers_in(event.state)
                self._events.put(Button(event.detail, event.type == X.ButtonPress, point, held, event.time))
