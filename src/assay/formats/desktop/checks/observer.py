"""Finding the window, element or monitor that a sentence names, and the ways in which that fails."""

from __future__ import annotations

import contextlib
import itertools
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from assay.formats.desktop.checks import naming
from assay.formats.desktop.context import ScenarioContext
from assay.formats.desktop.frames import Box, Monitor, overlap
from assay.formats.desktop.outcome import CallRecord

PhraseValues = Mapping[str, Any]
Window = dict[str, Any]
Element = dict[str, Any]

MINIMIZED, MAXIMIZED = 1, 2
_TREE_DEPTH = 100
_SHOWN_CHARACTERS = 200
_ONLY_LOOKING = (
    "list",
    "find",
    "wait_for",
    "get_foreground",
    "get_tree",
    "get_text",
    "get_keyboard_layout",
    "get_clipboard",
    "ocr",
)


class Undecided(Exception):
    """Nothing could be observed, so neither a check nor its negation holds."""


class TargetMissing(Exception):
    """The window or element that a sentence speaks of is not there, so both a check and its negation are false."""

    def __init__(self, message: str, symptom: str = "") -> None:
        """`symptom` is the message without what varies from one scenario to another."""
        super().__init__(message)
        self.symptom = symptom or message


class NotYet(Undecided):
    """Another look may succeed: a program that has just started, for one, shows no elements."""


class NoTree(NotYet):
    """The window offers no accessibility tree, so there are only its pixels to go by."""


class Finding(NamedTuple):
    """Whether a check's affirmative form is true, and how that is known."""

    true: bool
    evidence: str
    call: CallRecord | None = None
    """For a check about calls, the one that decided it."""
    is_complete: bool = True
    """False where something may have been overlooked, so that not finding it does not prove it absent."""


def abbreviate(value: Any) -> str:
    """A value as JSON, cut short for a message."""
    text = json.dumps(value, ensure_ascii=False)
    if len(text) <= _SHOWN_CHARACTERS:
        return text
    return f"{text[:_SHOWN_CHARACTERS]}... ({len(text)} characters)"


def may_change_desktop(call: CallRecord) -> bool:
    """Whether it may have changed the desktop."""
    return call.tool != "screenshot_control" and call.arguments.get("action") not in _ONLY_LOOKING


def within(count: int, values: PhraseValues) -> bool:
    """Whether a count is as the phrase says: at least, at most or exactly."""
    wanted: int = values["count"]
    if values.get("bound") == "at least":
        return count >= wanted
    if values.get("bound") == "at most":
        return count <= wanted
    return count == wanted


def box_of(thing: Window | Element) -> Box:
    return Box(*(thing["bounds"][key] for key in Box._fields))


def contains(box: Box, x: int, y: int) -> bool:
    return box.x <= x < box.x + box.width and box.y <= y < box.y + box.height


def monitor_named(context: ScenarioContext, values: PhraseValues) -> Monitor:
    monitors = context.first_frame.monitors
    for monitor in monitors:
        if monitor.number == values.get("monitor"):
            return monitor
    if "monitor" in values:
        raise Undecided(f"there is no monitor {values['monitor']}, only {[monitor.number for monitor in monitors]}")
    return context.monitor(values["screen"])


def names_a_window(values: PhraseValues) -> bool:
    return "app" in values or "title" in values


def all_windows(context: ScenarioContext) -> list[Window]:
    reply = context.observe("window_management", {"action": "list"})
    if reply.get("success") is not True or not isinstance(reply.get("windows"), list):
        raise NotYet(f"the windows could not be listed: {abbreviate(reply)}")
    return list(reply["windows"])


def titles(windows: list[Window]) -> str:
    return ", ".join(abbreviate(window.get("title", "")) for window in windows) or "none"


def matching(
    context: ScenarioContext, values: PhraseValues, windows: list[Window], *, dialogs_too: bool = False
) -> list[Window]:
    """The windows that a sentence names. An application's dialogs stand for it only if it has no other window."""
    if not names_a_window(values):
        return windows
    name = values.get("app") or values["title"]
    if context.desktop.is_local and (app := context.settings.app_named(name)):
        own = context.applications.windows_of(app, windows)
        return [window for window in own if dialogs_too or not window.get("is_dialog")] or own
    by_title = [window for window in windows if name.casefold() in window.get("title", "").casefold()]
    return by_title or [window for window in windows if name.casefold() == window.get("process_name", "").casefold()]


def windows_named(context: ScenarioContext, values: PhraseValues, *, dialogs_too: bool = False) -> list[Window]:
    """At least one."""
    windows = all_windows(context)
    if found := matching(context, values, windows, dialogs_too=dialogs_too):
        return found
    which = ""
    if names_a_window(values):
        which = f"of {abbreviate(values.get('app') or values['title'])} "
    symptom = f"no window {which}is open"
    raise TargetMissing(f"{symptom}; open windows: {titles(windows)}", symptom)


def one_window(context: ScenarioContext, values: PhraseValues) -> Window:
    """The window that the sentence names. If it names none, the one in the foreground."""
    found = windows_named(context, values)
    if not names_a_window(values):
        found = [window for window in found if window.get("is_foreground")]
        if not found:
            raise TargetMissing("no window is in the foreground")
    elif len(found) > 1:
        found = [window for window in found if window.get("title") == values.get("title")] or found
        if "app" in values and len({window.get("process_id") for window in found}) == 1:
            title = context.title_of(values["app"]).casefold()
            found = [window for window in found if title in window.get("title", "").casefold()] or found
    if len(found) > 1:
        raise NotYet(f"several windows fit ({titles(found)}): name one by its title")
    return found[0]


def tree_of(context: ScenarioContext, window: Window, depth: int = _TREE_DEPTH) -> tuple[Element, bool]:
    """The tree, and whether it is whole."""
    reply = _read_tree(context, window, depth)
    return reply["tree"], not reply.get("truncated")


def _read_tree(context: ScenarioContext, window: Window, depth: int) -> dict[str, Any]:
    request = {"action": "get_tree", "windowHandle": window["handle"], "depth": depth}
    if context.desktop.is_local:
        request["includeOffscreen"] = True
    reply = context.observe("ui_automation", request)
    if reply.get("success") is True and isinstance(reply.get("tree"), dict):
        return reply
    message = f"the accessibility tree of {titles([window])} could not be read: {abbreviate(reply)}"
    if context.desktop.is_local and reply.get("errorType") == "accessibility_unavailable":
        raise NoTree(message)
    raise NotYet(message)


def elements_of(context: ScenarioContext, window: Window) -> list[Element]:
    """All that the window shows or can scroll to, in the order of the tree."""
    reply = _read_tree(context, window, _TREE_DEPTH)
    if reply.get("truncated"):
        why = f": {reply['message']}" if reply.get("message") else ""
        raise NotYet(f"the accessibility tree of {titles([window])} is cut short{why}")
    if not (elements := list(naming.descendants(reply["tree"]))):
        raise NotYet(f"the accessibility tree of {titles([window])} is empty")
    return elements


def has_a_partial_list(elements: list[Element]) -> bool:
    """Whether one of them has more rows than the tree gives."""
    return any("partial" in element.get("states", ()) for element in elements)


def ancestors(elements: list[Element], element: Element) -> list[Element]:
    """The containers of one of the elements, innermost first."""
    parents = {id(child): parent for parent in elements for child in parent.get("children", ())}
    found = []
    while id(element) in parents:
        element = parents[id(element)]
        found.append(element)
    return found


def clipboard(context: ScenarioContext) -> str:
    reply = context.observe("ui_automation", {"action": "get_clipboard"})
    if reply.get("success") is not True or not isinstance(reply.get("text"), str):
        raise Undecided(f"the clipboard could not be read: {abbreviate(reply)}")
    return str(reply["text"])


def point_on(context: ScenarioContext, window: Window, element: Element) -> tuple[int, int]:
    """Where a click reaches the element, after raising its window and scrolling to it."""
    if not context.desktop.is_local:
        return _middle(box_of(element))
    reply = context.observe("ui_automation", {"action": "locate", "elementId": element["element_id"]})
    if reply.get("success") is True:
        return reply["point"]["x"], reply["point"]["y"]
    if reply.get("errorType") in ("element_covered", "element_offscreen", "element_stale", "action_failed"):
        raise TargetMissing(f"in {titles([window])}, {reply['error']}", reply["error"])
    raise NotYet(f"an element of {titles([window])} could not be reached: {abbreviate(reply)}")


def click_point(context: ScenarioContext, values: PhraseValues, window: Window) -> tuple[int, int]:
    """Where to click for the element that a sentence names, or for its text in a window that has no tree."""
    try:
        return point_on(context, window, one_element(context, values, window))
    except NoTree:
        # Pixels do not tell a button from a label, nor what lies beside what.
        if values.keys() - {"element", "control", "app", "title"}:
            raise
    raised = context.observe("window_management", {"action": "activate", "handle": window["handle"]})
    if raised.get("success") is not True:
        raise TargetMissing(f"window {titles([window])} cannot be brought to the front")
    lines = lines_read_in(context, window)
    wanted = naming.plain(values["element"])
    # A whole label only: "Save" is not "Save As", nor "Don't Save".
    found = [line for line in lines if naming.plain(line["text"]) == wanted]
    if not found:
        lack = f"OCR finds no {abbreviate(values['element'])} in {titles([window])}"
        raise TargetMissing(f"{lack}; it reads {abbreviate([line['text'] for line in lines])}", lack)
    if len(found) > 1:
        raise NotYet(f"OCR finds {abbreviate(values['element'])} {len(found)} times in {titles([window])}")
    return _middle(box_of(found[0]))


def look_for_secrets(context: ScenarioContext) -> None:
    """Read each window that a picture may show, which tells the recorder whether one holds a secret."""
    if not context.recorder.secrets:
        return
    with contextlib.suppress(Undecided):
        for window in all_windows(context):
            if window.get("state") != MINIMIZED:
                with contextlib.suppress(Undecided):
                    tree_of(context, window)


def lines_read_in(context: ScenarioContext, window: Window, part: Box | None = None) -> list[dict[str, Any]]:
    """What OCR reads inside a window's frame or a part of it, without what belongs to the windows above it."""
    if window["state"] == MINIMIZED:
        raise NotYet(f"window {titles([window])} is minimized, and has no accessibility tree")
    area = overlap(part or Box(**window["client_bounds"]), context.first_frame.box)
    if area is None:
        raise NotYet(f"window {titles([window])} is on no monitor, and has no accessibility tree")
    reply = context.observe("ui_automation", {"action": "ocr", **area._asdict()})
    if reply.get("success") is not True:
        raise Undecided(
            f"the accessibility tree lacks text of {titles([window])}, and OCR failed: {reply.get('error')}"
        )
    above = itertools.takewhile(lambda other: other["handle"] != window["handle"], all_windows(context))
    covers = [box_of(other) for other in above if other["state"] != MINIMIZED]
    return [line for line in reply["lines"] if not any(overlap(box_of(line), cover) for cover in covers)]


def _middle(box: Box) -> tuple[int, int]:
    return box.x + box.width // 2, box.y + box.height // 2


def elements_named(elements: list[Element], values: PhraseValues) -> list[Element]:
    try:
        return naming.select(elements, values)
    except naming.NoLandmark as missing:
        raise TargetMissing(str(missing)) from None


def one_element(context: ScenarioContext, values: PhraseValues, window: Window) -> Element:
    found = elements_named(elements_of(context, window), values)
    if not found:
        lack = f"shows no {values.get('control', 'element')} named {naming.describe(values)}"
        if not values["element"]:
            lack = f"shows no {naming.describe(values)}"
        name = values.get("app") or values.get("title") or window.get("process_name") or titles([window])
        raise TargetMissing(f"{titles([window])} {lack}", f"{name} {lack}")
    if values["element"]:
        found = [element for element in found if element.get("name") == values["element"]] or found
    # GTK 4 has a button inside a button, and a web page has text inside its heading, both of the same name.
    containers = {id(above) for element in found for above in ancestors(found, element)}
    found = [element for element in found if id(element) not in containers]
    if len(found) > 1:
        kinds = ", ".join(str(element.get("control_type")) for element in found)
        raise NotYet(f"{titles([window])} shows several elements named {naming.describe(values)} ({kinds})")
    return found[0]
