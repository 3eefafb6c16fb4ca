"""The arguments of ui_automation, and finding the elements that they are about."""

import time
from collections.abc import Callable, Mapping
from typing import Any

from assay import suggestion
from assay.formats.desktop.frames import Box
from assay.formats.desktop.x11 import gtk4
from assay.formats.desktop.x11.atspi import (
    CONTROL_TYPES,
    AccessibilityBus,
    Element,
    ElementAddress,
    NoAnswer,
    TreeWalk,
    attribute,
    distance,
    method,
    plain_name,
    read_id,
)
from assay.formats.desktop.x11.element_values import read_values

Reply = dict[str, Any]

Window = dict[str, Any]
POLL_S = 0.03
# A new window is on the screen a little before it is on the bus.
_JOINING_S = 2.0
_MINIMIZED, _HIDDEN = 1, 3
_POP_UPS = ("window", "tool tip", "popup menu", "menu")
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
            (
                self.name is None
                or plain_name(self.name) in map(plain_name, (element.name, element.label or element.name))
            )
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
        menus: Callable[[], list[Box]],
        first_seen: dict[tuple[str, int | None], float],
        offscreen_too: bool = False,
    ) -> None:
        """`first_seen` lasts from one search to the next, so that a window with no tree is waited for only once."""
        self.walk = TreeWalk(bus, offscreen_too=offscreen_too)
        self._menus = menus
        self._first_seen = first_seen
        self._bus = bus
        self._windows = windows
        self._request = request

    def root(self) -> Element:
        """The tree of the element or window that the request names, or else of the whole desktop."""
        if self._request.element_id is not None:
            element = self._by_id(self._request.element_id)
            self.walk.fill([element])
            self._complete(element)
            self._place(element)
            return element
        if self._request.handle is not None:
            return self._window_tree(self._request.handle)
        return self._desktop_tree()

    def all(self) -> list[Element]:
        request = self._request
        if not request.criteria:
            if request.element_id is None:
                raise UiError("invalid_parameter", "give a name, controlType, automationId or elementId")
            element = self._by_id(request.element_id)
            self._place(element)
            return [element]
        elements = list(self.root().all())
        if found := [element for element in elements if element.address.path and request.matches(element)]:
            return found
        if any("partial" in element.states for element in elements):
            self.walk.gaps.append("a long list gives only some of its rows")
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

    def in_its_tree(self, element: Element) -> Element:
        """The element as it is now, among all that its window shows or can scroll to."""
        walk = TreeWalk(self._bus, offscreen_too=True)
        if not (top := walk.top_level_of(element)):
            raise UiError("element_stale", f"the element {element.name!r} is no longer there")
        walk.fill([top])
        if top.is_placed_in_window:
            gtk4.drop_hidden_pages(self._bus, top)
        self._place(top)
        for found in top.all():
            if found.address == element.address:
                return found
        if element.toolkit == "Qt" and (row := self._same_row(top, element)):
            return row
        raise UiError("element_offscreen", f"the element {element.name!r} is hidden, or on another tab")

    def _same_row(self, top: Element, row: Element) -> Element | None:
        """Qt gives a tree's rows new addresses whenever they are listed, so a row is known by its place."""
        questions = [attribute(row.address, "Accessible.Parent"), method(row.address, "Accessible.GetIndexInParent")]
        parent, index = self._bus.ask_all(questions)
        if not parent:
            return None
        for view in top.all():
            if view.address == ElementAddress(*parent):
                return next((each for each in view.children if (each.index, each.name) == (index, row.name)), None)
        return None

    def _complete(self, root: Element) -> None:
        if root.is_placed_in_window and not gtk4.drop_hidden_pages(self._bus, root):
            self.walk.gaps.append("it cannot be told which of several pages is showing")
        if root.is_placed_in_window:
            gtk4.mark_partial_lists(root)
        read_values(self._bus, root)
        if root.toolkit == "Chromium" and root.role == "frame":
            pages = [element for element in root.all() if element.role == "document web"]
            if not any(page.child_count for page in pages):
                self.walk.gaps.append("the browser shows no page's content; it needs --force-renderer-accessibility")
            elif any("busy" in page.states for page in pages):
                self.walk.gaps.append("the page is still loading")

    def _place(self, root: Element) -> None:
        """Turn places within a window into places on the desktop."""
        top = self.walk.top_level_of(root) if root.is_placed_in_window else None
        window = self._window_of_top(top)
        if top and top.box and window:
            gtk4.place(root, top.box, Box(**window["client_bounds"]), self._menus())

    def window_of(self, element: Element) -> Window | None:
        """None for what is in a pop-up, which is above all windows."""
        return self._window_of_top(self.walk.top_level_of(element))

    def _window_of_top(self, top: Element | None) -> Window | None:
        if top is None or top.role in _POP_UPS:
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
            frames = [top for top in tops if top.role not in _POP_UPS]
            own = min(frames, key=lambda top: distance(top, window), default=None)
            # The nearest may be another window's, while this one's has yet to appear.
            if own and distance(own, window) == min(distance(own, other) for other in siblings):
                break
            if not tops:
                deadline = self._first_seen.setdefault((window["handle"], pid), time.monotonic()) + _JOINING_S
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
        for top in (own, *parts):
            self._complete(top)
            self._place(top)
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
                for top in tops:
                    self._complete(top)
                    self._place(top)
            except NoAnswer:
                self.walk.gaps.append(f"{title!r} does not answer")
                continue
            if not tops:
                self.walk.gaps.append(f"{title!r} offers no accessibility tree")
            desktop.children += tops
        return desktop
