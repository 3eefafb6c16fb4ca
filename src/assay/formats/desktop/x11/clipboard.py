"""Reading the text on the clipboard, from the program that owns it."""

from typing import Any

from Xlib import X

from assay.formats.desktop.x11.connection import RESPONSE_TIMEOUT_S, XConnection
from assay.formats.desktop.x11.ui_search import UiError

MOST_BYTES = 16_000_000


def read_clipboard(x: XConnection) -> str:
    """Empty if nothing was copied, or nothing that is text."""
    inbox = x.root.create_window(0, 0, 1, 1, 0, X.CopyFromParent, event_mask=X.PropertyChangeMask)
    name = x.atom("ASSAY_CLIPBOARD")

    def take() -> Any:
        # Deleting it asks the owner for the next part.
        return inbox.get_property(name, X.AnyPropertyType, 0, MOST_BYTES // 4 + 1, delete=True)

    def has_answered(events: list[Any]) -> bool:
        return any(event.type == X.SelectionNotify and event.requestor == inbox for event in events)

    silent = UiError("not_responding", f"the clipboard's owner did not answer in {RESPONSE_TIMEOUT_S:g} s")
    try:
        inbox.convert_selection(x.atom("CLIPBOARD"), x.atom("UTF8_STRING"), name, X.CurrentTime)
        if not x.until_told(has_answered, RESPONSE_TIMEOUT_S):
            raise silent
        if (first := take()) is None:
            return ""
        is_in_parts = first.property_type == x.atom("INCR")
        data = bytearray() if is_in_parts else bytearray(first.value)
        while is_in_parts and len(data) <= MOST_BYTES:
            if (part := x.until(take, RESPONSE_TIMEOUT_S)) is None:
                raise silent
            data += part.value
            is_in_parts = bool(part.value)
        if len(data) > MOST_BYTES:
            raise UiError("action_failed", f"the clipboard holds more than {MOST_BYTES:,} bytes")
        return data.decode(errors="replace")
    finally:
        inbox.destroy()
        x.display.flush()
