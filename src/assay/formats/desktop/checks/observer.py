"""Finding the window, element or monitor that a sentence names, and the ways in which that fails."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from assay.formats.desktop.context import ScenarioContext
from assay.formats.desktop.frames import Box, Monitor
from assay.formats.desktop.outcome import CallRecord
from assay.formats.desktop.parse.templates import CONTROL_TYPES

PhraseValues = Mapping[str, Any]
Window = dict[str, Any]
Element = dict[str, Any]

MINIMIZED, MAXIMIZED = 1, 2
_TREE_DEPTH = 50
_SHOWN_CHARACTERS = 200
_ONLY_LOOKING = ("list", "find", "wait_for", "get_foreground", "get_tree", "get_text", "get_keyboard_layout", "ocr")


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


class Finding(NamedTuple):
    """Whether a check's affirmative form is true, and how that is known."""

    true: bool
    evidence: str
    call: CallRecord | None = None
    """For a check about calls, the one that decided it."""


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


def matching(context: ScenarioContext, values: PhraseValues, windows: list[Window]) -> list[Window]:
    if not names_a_window(values):
        return windows
    wanted = context.title_of(values.get("app") or values["title"]).casefold()
    by_title = [window for window in windows if wanted in window.get("title", "").casefold()]
    return by_title or [window for window in windows if wanted == window.get("process_name", "").casefold()]


def windows_named(context: ScenarioContext, values: PhraseValues) -> list[Window]:
    """At least one."""
    windows = all_windows(context)
    if found := matching(context, values, windows):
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
    if len(found) > 1:
        raise NotYet(f"several windows fit ({titles(found)}): name one by its title")
    return found[0]


def tree_of(context: ScenarioContext, window: Window, depth: int = _TREE_DEPTH) -> tuple[Element, bool]:
    """The tree, and whether it is whole."""
    reply = context.observe("ui_automation", {"action": "get_tree", "windowHandle": window["handle"], "depth": depth})
    if reply.get("success") is not True or not isinstance(reply.get("tree"), dict):
        raise NotYet(f"the accessibility tree of {titles([window])} could not be read: {abbreviate(reply)}")
    return reply["tree"], not reply.get("truncated")


def elements_of(context: ScenarioContext, window: Window) -> list[Element]:
    tree, is_whole = tree_of(context, window)
    elements = list(descendants(tree))
    if not elements or not is_whole:
        raise NotYet(f"the accessibility tree of {titles([window])} is {'empty' if is_whole else 'cut short'}")
    return elements


def descendants(element: Element) -> Iterator[Element]:
    for child in element.get("children", ()):
        yield child
        yield from descendants(child)


def elements_named(elements: list[Element], values: PhraseValues) -> list[Element]:
    found = [element for element in elements if _label(element.get("name", "")) == _label(values["element"])]
    if "control" in values:
        kind = CONTROL_TYPES[values["control"]]
        return [element for element in found if element.get("control_type") == kind]
    # A control's label often has the control's name.
    return [element for element in found if element.get("control_type") != "Text"] or found


def one_element(context: ScenarioContext, values: PhraseValues, window: Window) -> Element:
    found = elements_named(elements_of(context, window), values)
    if not found:
        lack = f"shows no {values.get('control', 'element')} named {abbreviate(values['element'])}"
        name = values.get("app") or values.get("title") or window.get("process_name") or titles([window])
        raise TargetMissing(f"{titles([window])} {lack}", f"{name} {lack}")
    found = [element for element in found if element.get("name") == values["element"]] or found
    if len(found) > 1:
        kinds = ", ".join(str(element.get("control_type")) for element in found)
        raise NotYet(f"{titles([window])} shows several elements named {abbreviate(values['element'])} ({kinds})")
    return found[0]


def _label(name: str) -> str:
    return name.strip().removesuffix("...").removesuffix("…").removesuffix(":").casefold()
