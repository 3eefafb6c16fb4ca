"""What the five tools take, as MCP clients see it.

A wrong action, key or size is answered with `success: false`, and scenarios test that. So the schemas give types
alone, and list the usual values as `examples`, which refuse nothing.
"""

from typing import Any

ACTIONS = {
    tool: tuple(actions.split())
    for tool, actions in {
        "mouse_control": "move click double_click right_click middle_click drag scroll",
        "keyboard_control": "type press combo key_down key_up sequence release_all get_keyboard_layout",
        "window_management": "list find wait_for get_foreground activate minimize maximize restore close move resize "
        "set_bounds move_to_monitor",
        "screenshot_control": "capture list_monitors",
        "ui_automation": "find find_and_click find_and_type wait_for get_tree get_text invoke scroll_into_view locate "
        "get_clipboard ocr ocr_status",
    }.items()
}
TARGETS = ("primary_screen", "monitor", "window", "region", "all_monitors")


def _field(kind: str, description: str, **more: Any) -> dict[str, Any]:
    return {"type": kind, "description": description, **more}


def _one_of(*values: str, **more: Any) -> dict[str, Any]:
    return _field("string", f"One of: {', '.join(values)}.", examples=list(values), **more)


def _tool(tool: str, description: str, /, **fields: dict[str, Any]) -> dict[str, dict[str, Any]]:
    required = {} if "action" in fields else {"required": ["action"]}
    schema = {"type": "object", "properties": {"action": _one_of(*ACTIONS[tool]), **fields}, **required}
    return {tool: {"description": description, "inputSchema": schema}}


TOOL_SCHEMAS: dict[str, dict[str, Any]] = {
    **_tool(
        "mouse_control",
        "Move, click, drag and scroll. Coordinates are desktop pixels; a point on no monitor is refused.",
        x=_field("integer", "Where to act, or where a drag starts. Without x and y: where the pointer is."),
        y=_field("integer", "Goes with x."),
        endX=_field("integer", "Where a drag ends."),
        endY=_field("integer", "Goes with endX."),
        button=_one_of("left", "right", "middle", default="left"),
        direction=_one_of("up", "down", "left", "right"),
        amount=_field("integer", "Notches to scroll.", default=1),
        modifiers=_field("string", "Keys to hold meanwhile: a comma list of ctrl, shift, alt."),
    ),
    **_tool(
        "keyboard_control",
        "Type any Unicode text, and press, hold and release keys, in the window that has the focus.",
        text=_field("string", "For type. A newline presses Enter."),
        key=_field("string", "A letter, digit, unshifted US punctuation, or a name such as enter, tab, f5, left."),
        modifiers=_field("string", "A comma list of ctrl, shift, alt, win."),
        repeat=_field("integer", "How many times to press.", default=1),
        sequence=_field("string", 'A JSON array of {"key", "modifiers"?, "delay_ms"?}.'),
        interKeyDelayMs=_field("integer", "The pause between the keys of a sequence."),
    ),
    **_tool(
        "window_management",
        "Find, wait for, activate, arrange and close windows. Bounds include the frame.",
        handle=_field("string", "A window's handle, from list, find or wait_for."),
        title=_field("string", "For find and wait_for: part of a title or process name, in any letter case."),
        filter=_field("string", "For list: part of a title or process name, in any letter case."),
        regex=_field("boolean", "Read title or filter as a regular expression.", default=False),
        includeAllDesktops=_field("boolean", "List the windows of other workspaces too.", default=False),
        timeoutMs=_field("integer", "How long wait_for waits.", default=30000),
        x=_field("integer", "The left edge, for move and set_bounds."),
        y=_field("integer", "The top edge, for move and set_bounds."),
        width=_field("integer", "Above 0, for resize and set_bounds."),
        height=_field("integer", "Above 0, for resize and set_bounds."),
        monitorIndex=_field("integer", "For move_to_monitor, from 0."),
    ),
    **_tool(
        "screenshot_control",
        "Capture a monitor, a window, a region or all monitors as a base64 PNG, or list the monitors.",
        action=_one_of(*ACTIONS["screenshot_control"], default="capture"),
        target=_one_of(*TARGETS, default="primary_screen"),
        monitorIndex=_field("integer", "For the target monitor, from 0."),
        windowHandle=_field("integer", "For the target window."),
        regionX=_field("integer", "The region's left edge."),
        regionY=_field("integer", "The region's top edge."),
        regionWidth=_field("integer", "Above 0."),
        regionHeight=_field("integer", "Above 0."),
        includeCursor=_field("boolean", "Draw the pointer.", default=False),
    ),
    **_tool(
        "ui_automation",
        "Find, read and operate controls through the accessibility tree, or read the screen by OCR.",
        windowHandle=_field("string", "The window to look in."),
        name=_field("string", "A control's name, such as a button's label."),
        controlType=_field("string", "Button, Edit, Document, MenuItem, CheckBox and so on."),
        controlTypes={
            "anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}],
            "description": "For get_tree: the only control types to give, as a list or a comma list.",
        },
        automationId=_field("string", "The id that the program gave a control."),
        elementId=_field("string", "An element_id from an earlier reply."),
        text=_field("string", "For find_and_type."),
        depth=_field("integer", "How many levels get_tree descends."),
        pattern=_field("string", "For invoke: what to do, such as Invoke or Toggle."),
        includeChildren=_field("boolean", "Include what the element contains."),
        includeOffscreen=_field("boolean", "Include what is scrolled out of sight."),
        timeout_ms=_field("integer", "How long to wait for the element."),
        language=_field("string", "The language for OCR."),
        x=_field("integer", "The left edge of a region for ocr."),
        y=_field("integer", "Its top edge."),
        width=_field("integer", "Its width, above 0."),
        height=_field("integer", "Its height, above 0."),
    ),
}
