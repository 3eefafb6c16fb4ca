"""The arguments of ui_automation, and finding the elements that they are about."""

import time
from collections.abc import Callable, Mapping
from typing import Any

from assay import suggestion
from assay.formats.desktop.x11.atspi import (
    CONTROL_TYPES,
    AccessibilityBus,
    Element,
    ElementAddress,
    NoAnswer,
    TreeWalk,
    distance,
    plain_name,
    read_id,
)

Reply = dict[str, Any]

Window = dict[str, Any]
POLL_S = 0.03
# A new window is on the screen a little before it is on the bus.
_JOINING_S = 2.0
_MINIMIZED, _HIDDEN = 1, 3
_PASSIVE = ("Text", "Pane", "Group", "Image", "Window", "Custom")


class UiError(Exception):
    def __init__(self, error_type: str, message: str) -> None:
        super().__init__(message)
        self.error_type = error_type


class UiRequest:
    def __init__(self, arguments: Mapping[str, Any]) -> None:
        self._arguments = arguments
        self.name = self.text("name")
        self.automation_id = self.text("automationId")
        self.element_id = self.text("elementId")
        kind = self.text("controlType")
        self.control_type = None if kind is None else _control_type(kind)
        handle = arguments.get("windowHandle")
        self.handle = None if handle is None else str(handle)

    def text(self, key: str) -> str | None:
        value = self._arguments.get(key)
        if value is None or isinstance(value, str):
            return value
        raise UiError("invalid_parameter", f"{key} must be text")

    def number(self, key: str, least: int, most: int) -> int | None:
        value = self._arguments.get(key)
        if value is None or (type(value) is int and least <= value <= most):
            return value
        raise UiError("invalid_parameter", f"{key} must be a whole number from {least} to {most}")

    def flag(self, key: str) -> bool:
        value = self._arguments.get(key)
        if value is None or isinstance(value, bool):
            return bool(value)
        raise UiError("invalid_parameter", f"{key} must be true or false")

    def control_types(self) -> list[str]:
        value = self._arguments.get("controlTypes") or []
        names = value.split(",") if isinstance(value, str) else value
        if not isinstance(names, list):
            raise UiError("invalid_parameter", "controlTypes must be a list of control types")
        return [_control_type(str(name)) for name in names]

    @property
    def criteria(self) -> str:
        """In words. Empty if the request picks no element out."""
        given = {"name": self.name, "controlType": self.control_type, "automationId": self.automation_id}
        return " and ".join(f"{key} {value!r}" for key, value in given.items() if value is not None)

    def matches(self, element: Element) -> bool:
        return (
            (self.name is None or plain_name(self.name) == plain_name(element.name))
            and (self.control_type is None or element.is_a(self.control_type))
            and self.automation_id in (None, element.automation_id)
        )


def _control_type(text: str) -> str:
    for kind in CONTROL_TYPES:
        if kind.casefold() == text.strip().casefold():
            return kind
    remedy = suggestion(text, CONTROL_TYPES, f"use one of {', '.join(CONTROL_TYPES)}")
    raise UiError("invalid_parameter", f"{text!r} is no control type; {remedy}")


def window_with(handle: str, windows: list[Window]) -> Window:
    for window in windows:
        if handle.strip().lower() in (window["handle"], hex(int(window["handle"]))):
            return window
    raise UiError("window_not_found", f"no window has the handle {handle!r}")


class ElementSearch:
    def __init__(
        self,
        bus: AccessibilityBus,
        windows: Callable[[], list[Window]],
        request: UiRequest,
        *,
        hidden_too: bool = False,
    ) -> None:
        self.walk = TreeWalk(bus, hidden_too=hidden_too)
        self._bus = bus
        self._windows = windows
        self._request = request

    def root(self) -> Element:
        """The tree of the element or window that the request names, or else of the whole desktop."""
        if self._request.element_id is not None:
            element = self._by_id(self._request.element_id)
            self.walk.fill([element])
            return element
        if self._request.handle is not None:
            return self._window_tree(self._request.handle)
        return self._desktop_tree()

    def all(self) -> list[Element]:
        request = self._request
        if not request.criteria:
            if request.element_id is None:
                raise UiError("invalid_parameter", "give a name, controlType, automationId or elementId")
            return [self._by_id(request.element_id)]
        if found := [element for element in self.root().all() if element.address.path and request.matches(element)]:
            return found
        if self.walk.gaps:
            # Not "not found", which a check that something is absent would take for proof.
            raise UiError("search_incomplete", f"no element with {request.criteria} was seen, but {self.walk.gaps[0]}")
        raise UiError("element_not_found", f"no element with {request.criteria} is showing")

    def one(self, *preferences: Callable[[Element], bool]) -> Element:
        found = self.all()
        for is_better in (
            lambda element: element.control_type not in _PASSIVE,
            lambda element: element.name == self._request.name,
            *preferences,
        ):
            found = [element for element in found if is_better(element)] or found
        if len(found) > 1:
            message = f"{len(found)} elements have {self._request.criteria}; use the elementId that find gives"
            raise UiError("multiple_matches", message)
        return found[0]

    def window_of(self, element: Element) -> Window | None:
        """None for what is in a pop-up, which is above all windows."""
        top = self.walk.top_level_of(element)
        if top is None or top.role == "window":
            return None
        owners = self._bus.applications()
        pid = next((pid for root, pid in owners.items() if root.application == top.address.application), None)
        windows = [window for window in self._windows() if window.get("process_id") == pid]
        return min(windows, key=lambda window: distance(top, window), default=None)

    def _by_id(self, element_id: str) -> Element:
        if not (address := read_id(element_id)):
            raise UiError("element_not_found", f"{element_id!r} is not an element id; find gives them")
        if not (element := self.walk.element(address)):
            raise UiError("element_stale", f"the element {element_id!r} is no longer there")
        return element

    def _window_tree(self, handle: str) -> Element:
        deadline = time.monotonic() + _JOINING_S
        while True:
            windows = self._windows()
            window = window_with(handle, windows)
            pid = window.get("process_id")
            siblings = [other for other in windows if other.get("process_id") == pid]
            tops = self.walk.top_levels([root for root, owner in self._bus.applications().items() if owner == pid])
            frames = [top for top in tops if top.role not in ("window", "tool tip")]
            own = min(frames, key=lambda top: distance(top, window), default=None)
            # The nearest may be another window's, while this one's has yet to appear.
            if own and distance(own, window) == min(distance(own, other) for other in siblings):
                break
            if time.monotonic() > deadline:
                raise UiError("accessibility_unavailable", f"{window['title']!r} offers no accessibility tree; try ocr")
            time.sleep(POLL_S)
        # As on Windows, its pop-up menus and modal dialogs are part of a window, where it is clear whose they are.
        is_main = [top for top in frames if "modal" not in top.states] == [own]
        has_pop_ups = is_main or window["is_foreground"]
        parts = []
        for top in tops:
            belongs = is_main if top in frames else has_pop_ups
            if belongs and top is not own:
                parts.append(top)
        self.walk.fill([own])
        self.walk.fill(parts)
        own.children += [part for part in parts if part.children]
        return own

    def _desktop_tree(self) -> Element:
        desktop = Element(ElementAddress("", ""), "desktop frame", frozenset({"showing"}), "Desktop")
        applications = self._bus.applications()
        shown = [window for window in self._windows() if window["state"] not in (_MINIMIZED, _HIDDEN)]
        for pid, title in {window.get("process_id"): window["title"] for window in shown}.items():
            try:
                tops = self.walk.top_levels([root for root, owner in applications.items() if owner == pid])
                tops = [top for top in tops if "minimized" not in top.states]
                self.walk.fill(tops)
            except NoAnswer:
                self.walk.gaps.append(f"{title!r} does not answer")
                continue
            if not tops:
                self.walk.gaps.append(f"{title!r} offers no accessibility tree")
            desktop.children += tops
        return desktop
