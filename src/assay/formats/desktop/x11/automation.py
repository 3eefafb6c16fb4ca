"""The ui_automation tool."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from assay import AssayError
from assay.formats.desktop.frames import Box, Frame, is_on_screen
from assay.formats.desktop.x11 import click_points, ocr
from assay.formats.desktop.x11.atspi import (
    MOST_LEVELS,
    AccessibilityBus,
    BusError,
    Element,
    NoAnswer,
    TreeWalk,
    attribute,
    method,
)
from assay.formats.desktop.x11.clipboard import read_clipboard
from assay.formats.desktop.x11.connection import DisplayUnavailable, XConnection
from assay.formats.desktop.x11.ui_search import POLL_S, ElementSearch, Reply, UiError, UiRequest, Window, window_with

_DEFAULT_WAIT_MS, _LONGEST_WAIT_MS = 5_000, 300_000
_EFFECT_S = 3.0
_FARTHEST = 1 << 20
_WORTH_WAITING_OUT = ("element_not_found", "search_incomplete", "accessibility_unavailable")


class OtherTools(Protocol):
    """What ui_automation needs of the toolbox that holds it."""

    connection: XConnection

    def call(self, tool: str, arguments: Mapping[str, Any]) -> Reply: ...

    def frame(self) -> Frame: ...


class Automation:
    def __init__(self, toolbox: OtherTools, env: Mapping[str, str]) -> None:
        self._toolbox = toolbox
        self._env = env
        self._connected: AccessibilityBus | None = None
        self._first_seen: dict[tuple[str, int | None], float] = {}
        self._actions: dict[str, Callable[[UiRequest], Reply]] = {
            "find": self._find,
            "find_and_click": self._click,
            "find_and_type": self._type,
            "wait_for": self._wait_for,
            "get_tree": self._get_tree,
            "get_text": self._get_text,
            "invoke": self._invoke,
            "scroll_into_view": self._scroll_into_view,
            "locate": self._locate,
            "get_clipboard": self._get_clipboard,
            "ocr": self._ocr,
            "ocr_status": lambda request: ocr.status(env),
        }

    def call(self, arguments: Mapping[str, Any]) -> Reply:
        try:
            request = UiRequest(arguments)
            action = (request.text("action") or "").lower()
            if action not in self._actions:
                raise UiError("invalid_parameter", f"action must be one of {', '.join(self._actions)}")
            return {"success": True, "action": action, **self._actions[action](request)}
        except UiError as refusal:
            kind, message = refusal.error_type, str(refusal)
        except DisplayUnavailable as error:
            kind, message = "action_failed", error.problem.message
        except NoAnswer as error:
            kind, message = "not_responding", str(error)
        except BusError as error:
            self.close()
            kind, message = "accessibility_unavailable", str(error)
        return {"success": False, "errorType": kind, "error": message}

    def close(self) -> None:
        if self._connected:
            self._connected.close()
            self._connected = None

    @property
    def _bus(self) -> AccessibilityBus:
        self._connected = self._connected or AccessibilityBus(self._env)
        return self._connected

    def _use(self, tool: str, **arguments: Any) -> Reply:
        reply = self._toolbox.call(tool, arguments)
        if not reply.get("success"):
            raise UiError("action_failed", f"{tool} {arguments['action']} failed: {reply.get('error')}")
        return reply

    def _windows(self) -> list[Window]:
        return list(self._use("window_management", action="list")["windows"])

    def _open_menus(self) -> list[Box]:
        with self._toolbox.connection.in_use():
            return self._toolbox.connection.open_menus()

    def _search(self, request: UiRequest, *, offscreen_too: bool = False) -> ElementSearch:
        offscreen_too |= request.flag("includeOffscreen")
        return ElementSearch(
            self._bus,
            self._windows,
            request,
            menus=self._open_menus,
            first_seen=self._first_seen,
            offscreen_too=offscreen_too,
        )

    def _find(self, request: UiRequest) -> Reply:
        search = self._search(request)
        elements = [element.as_data() for element in search.all()]
        return {"elements": elements, "count": len(elements), "truncated": bool(search.walk.gaps)}

    def _wait_for(self, request: UiRequest) -> Reply:
        given = (request.number(key, 0, _LONGEST_WAIT_MS) for key in ("timeout_ms", "timeoutMs"))
        limit_ms = next((value for value in given if value is not None), _DEFAULT_WAIT_MS)
        deadline = time.monotonic() + limit_ms / 1000
        while True:
            try:
                return self._find(request)
            except UiError as refusal:
                if refusal.error_type not in _WORTH_WAITING_OUT:
                    raise
                if time.monotonic() >= deadline:
                    kind = "timeout" if refusal.error_type == "element_not_found" else refusal.error_type
                    raise UiError(kind, f"timeout after {limit_ms} ms: {refusal}") from None
            if self._toolbox.connection.interrupted.wait(POLL_S):
                raise UiError("cancelled", "the call was cancelled")

    def _get_tree(self, request: UiRequest) -> Reply:
        depth, kinds = request.number("depth", 0, MOST_LEVELS), request.control_types()
        if request.control_type:
            kinds.append(request.control_type)
        search = self._search(request)
        gaps = search.walk.gaps

        def kept_below(element: Element) -> list[Element]:
            kept = []
            for child in element.children:
                kept += [child] if is_kept(child) else kept_below(child)
            return kept

        def is_kept(element: Element) -> bool:
            # Boxes that only lay others out would use up any depth that a scenario asks for.
            is_layout = element.control_type == "Pane" and not (element.name or element.text or element.automation_id)
            return any(map(element.is_a, kinds)) if kinds else not is_layout

        def draw(element: Element, level: int) -> Reply:
            children = kept_below(element)
            if children and level == depth:
                gaps.append(f"the tree goes on below depth {depth}")
            elif children:
                return element.as_data() | {"children": [draw(child, level + 1) for child in children]}
            return element.as_data()

        tree = draw(search.root(), 0)
        return {"tree": tree, **_completeness(search.walk)}

    def _get_text(self, request: UiRequest) -> Reply:
        search, whole = self._search(request), request.flag("includeChildren")
        element = search.one(_is_editable) if request.criteria else search.root()
        whole = whole or not (request.criteria or request.element_id)
        parts = [part for part in element.all() if part.address.path] if whole else [element]
        texts = (part.name if part.text is None else part.text for part in parts)
        return {"text": "\n".join(filter(None, texts)), **_completeness(search.walk)}

    def _one(self, request: UiRequest, *preferences: Callable[[Element], bool]) -> tuple[ElementSearch, Element]:
        """The element to act on: one that is showing, or else one that can be scrolled to."""
        search = self._search(request, offscreen_too=True)
        return search, search.one(*preferences, lambda element: "showing" in element.states)

    def _bring_forward(self, window: Window | None) -> None:
        if window and not window["is_foreground"]:
            self._use("window_management", action="activate", handle=window["handle"])

    def _scrolled_to(self, search: ElementSearch, element: Element) -> Element:
        """The element in its tree, with some of it in sight."""
        element = search.in_its_tree(element)
        if not click_points.part_in_sight(element):
            if click_points.needs_the_wheel(element):
                self._bring_forward(search.window_of(element))
                click_points.wheel_to(self._bus, element, functools.partial(self._use, "mouse_control"))
                element = search.in_its_tree(element)
            else:
                click_points.scroll_to(self._bus, element, lambda: search.in_its_tree(element))
        deadline = time.monotonic() + _EFFECT_S
        while not click_points.part_in_sight(element):
            if time.monotonic() > deadline:
                raise UiError("element_offscreen", f"{_called(element)} cannot be scrolled into sight")
            before = element.box
            element = search.in_its_tree(element)
            # Scrolling may be animated.
            while element.box != before and time.monotonic() < deadline:
                time.sleep(2 * POLL_S)
                before, element = element.box, search.in_its_tree(element)
        return element

    def _point_on(self, search: ElementSearch, element: Element) -> Reply:
        """Where a click reaches the element, once its window is in front and it is scrolled to."""
        window = search.window_of(element)
        element = search.in_its_tree(element)
        if window and not click_points.pop_up_of(element) and element.control_type not in ("MenuItem", "ComboBox"):
            self._close_menus(element)
        self._bring_forward(window)
        element = self._scrolled_to(search, element)
        # None stands for a pop-up.
        takers = [int(window["handle"])] if window else []
        allowed = [*takers, None] if click_points.pop_up_of(element) or not window else takers
        x11 = self._toolbox.connection
        with x11.in_use():
            for x, y in click_points.free_points(self._bus, element):
                if is_on_screen(Box(x, y, 1, 1), x11.monitors()) and x11.window_at(x, y) in allowed:
                    return {"x": x, "y": y}
        raise UiError("element_covered", f"{_called(element)} is covered, so a click would not reach it")

    def _close_menus(self, element: Element) -> None:
        """A click beside an open menu would only close it."""
        x11 = self._toolbox.connection
        with x11.in_use():
            while count := len(x11.open_menus()):
                self._use("keyboard_control", action="press", key="escape")
                deadline = time.monotonic() + _EFFECT_S
                while len(x11.open_menus()) >= count:
                    if time.monotonic() > deadline:
                        raise UiError("element_covered", f"an open menu would take the click on {_called(element)}")
                    x11.pause(POLL_S)

    def _locate(self, request: UiRequest) -> Reply:
        search, element = self._one(request)
        return {**_about(element), "point": self._point_on(search, element)}

    def _get_clipboard(self, request: UiRequest) -> Reply:
        with self._toolbox.connection.in_use():
            return {"text": read_clipboard(self._toolbox.connection)}

    def _await_state(self, element: Element, state: str, error_type: str) -> Element:
        deadline = time.monotonic() + _EFFECT_S
        while now := TreeWalk(self._bus).element(element.address):
            if state in now.states:
                return now
            if time.monotonic() > deadline:
                raise UiError(error_type, f"{_called(element)} is not {state}")
            time.sleep(POLL_S)
        raise UiError("element_stale", f"{_called(element)} is no longer there")

    def _click_on(self, search: ElementSearch, element: Element) -> Reply:
        point = self._point_on(search, element)
        self._use("mouse_control", action="click", **point)
        return point

    def _click(self, request: UiRequest) -> Reply:
        search, element = self._one(request)
        return {**_about(element), "clicked_at": self._click_on(search, _enabled(element))}

    def _type(self, request: UiRequest) -> Reply:
        if (text := request.text("text")) is None:
            raise UiError("invalid_parameter", "find_and_type needs text")
        search, element = self._one(request, _is_editable, lambda element: "focused" in element.states)
        _enabled(element)
        if not _is_editable(element):
            raise UiError("pattern_not_supported", f"{_called(element)} takes no text")
        self._bring_forward(search.window_of(element))
        element = search.in_its_tree(element)
        if "focused" not in element.states and not self._bus.ask(method(element.address, "Component.GrabFocus")):
            self._click_on(search, element)
        self._await_state(element, "focused", "action_failed")
        typed = self._use("keyboard_control", action="type", text=text)
        return {**_about(element), "characters_typed": typed.get("characters_typed", len(text))}

    def _invoke(self, request: UiRequest) -> Reply:
        element = _enabled(self._search(request).one())
        pattern = request.text("pattern") or "Invoke"
        if pattern.lower() not in ("invoke", "toggle"):
            raise UiError("pattern_not_supported", f"the patterns are Invoke and Toggle, not {pattern!r}")
        if not self._bus.ask(attribute(element.address, "Action.NActions")):
            raise UiError("pattern_not_supported", f"{_called(element)} has no action")
        if not self._bus.ask(method(element.address, "Action.DoAction", "i", 0)):
            raise UiError("action_failed", f"{_called(element)} refused its action")
        return _about(element)

    def _scroll_into_view(self, request: UiRequest) -> Reply:
        return _about(self._scrolled_to(*self._one(request)))

    def _ocr(self, request: UiRequest) -> Reply:
        box = self._region(request)
        try:
            frame = self._toolbox.frame()
        except AssayError as error:
            raise UiError("ocr_failed", error.problem.message) from None
        if box and frame.crop(box).shape[:2] != (box.height, box.width):
            raise UiError("invalid_parameter", f"the region {tuple(box)} is out of bounds: {tuple(frame.box)}")
        return ocr.read(frame, box or frame.box, request.text("language") or "en-US", self._env)

    def _region(self, request: UiRequest) -> Box | None:
        numbers = [request.number(key, -_FARTHEST if key in "xy" else 1, _FARTHEST) for key in Box._fields]
        if given := [number for number in numbers if number is not None]:
            if len(given) < len(numbers):
                raise UiError("invalid_parameter", "a region needs all of x, y, width and height")
            return Box(*given)
        if request.criteria or request.element_id is not None:
            element = self._search(request).one()
            if "showing" not in element.states or not element.box:
                raise UiError("element_offscreen", f"{_called(element)} is not showing")
            return element.box
        if request.handle is None:
            return None
        window = window_with(request.handle, self._windows())
        # Otherwise the pixels might be another window's.
        self._bring_forward(window)
        return Box(**window["bounds"])


def _is_editable(element: Element) -> bool:
    return "editable" in element.states


def _enabled(element: Element) -> Element:
    if "enabled" not in element.states:
        raise UiError("element_disabled", f"{_called(element)} is disabled")
    return element


def _called(element: Element) -> str:
    if element.name:
        return f"the {element.control_type} {element.name!r}"
    return f"the {element.control_type}"


def _about(element: Element) -> Reply:
    return {"elements": [element.as_data()], "count": 1}


def _completeness(walk: TreeWalk) -> Reply:
    return {"truncated": True, "message": walk.gaps[0]} if walk.gaps else {"truncated": False}
