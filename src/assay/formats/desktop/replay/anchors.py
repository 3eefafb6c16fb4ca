"""Calls as a plan keeps them: windows, elements and points are described so that another run finds them."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Mapping
from typing import Any

from assay.formats.desktop.checks import naming, observer
from assay.formats.desktop.checks.decide import attempt
from assay.formats.desktop.checks.observer import (
    Element,
    NotYet,
    TargetMissing,
    Undecided,
    Window,
    abbreviate,
    box_of,
    contains,
)
from assay.formats.desktop.context import ScenarioContext
from assay.formats.desktop.frames import Box
from assay.formats.desktop.outcome import CallRecord, Decision
from assay.formats.desktop.replay.plan_file import ELEMENT, FOCUS, HANDLES, OPEN_APP, POINTS, PlannedCall

_NEEDS_NO_FOCUS = (None, "release_all", "get_keyboard_layout", "key_up")
_NEEDS_ITS_CONTROL = ("find_and_click", "find_and_type", "invoke", "get_text")
_SEARCH = ("windowHandle", "elementId", "name", "controlType", "automationId")

Target = Mapping[str, Any]
_LAYOUT = ("Pane", "Group", "Window", "MenuBar", "ToolBar", "Menu")
_NEAR_THE_MIDDLE = 2
_LANDMARKS = {"label": "labelled", "container": "inside", "right_of": "right of"}
# What these show starts at their top left, whatever their size. Other controls stretch with the font and the theme.
_FILLED_FROM_THE_CORNER = ("Document", "Edit", "List", "Table", "Tree")


def anchor(context: ScenarioContext, tool: str, arguments: Mapping[str, Any]) -> PlannedCall:
    """A call that is about to run, as a plan keeps it.

    What points at nothing, such as a handle that is wrong on purpose, stays as it is.
    """
    kept = dict(arguments)
    targets: dict[str, Target] = {}
    with contextlib.suppress(Undecided, KeyError):
        if tool != OPEN_APP:
            _anchor_windows(context, tool, kept, targets)
        element = describe_element(context, kept[ELEMENT]) if ELEMENT in kept else None
        if element:
            targets[ELEMENT] = element
            del kept[ELEMENT]
        if tool == "mouse_control":
            _anchor_points(context, kept, targets)
    return PlannedCall(tool, kept, targets)


def _anchor_windows(context: ScenarioContext, tool: str, kept: dict[str, Any], targets: dict[str, Target]) -> None:
    """Move handles from `kept` to `targets`, and note the window that keys go to."""
    needs_focus = tool == "keyboard_control" and kept.get("action") not in _NEEDS_NO_FOCUS
    windows = observer.all_windows(context)
    for window in windows:
        handle = str(window["handle"])
        spellings = [handle]
        if handle.isdigit():
            spellings.append(hex(int(handle)))
        for name in HANDLES:
            if str(kept.get(name)).strip().lower() in spellings:
                targets[name] = describe_window(context, window, windows)
                del kept[name]
        if needs_focus and window["is_foreground"]:
            targets[FOCUS] = describe_window(context, window, windows)


def _anchor_points(context: ScenarioContext, kept: dict[str, Any], targets: dict[str, Target]) -> None:
    """Move coordinates from `kept` to `targets`."""
    for name, (x, y) in POINTS.items():
        if type(kept.get(x)) is not int or type(kept.get(y)) is not int:
            continue
        if point := describe_point(context, kept[x], kept[y]):
            targets[name] = point
            del kept[x], kept[y]


def locate(context: ScenarioContext, planned: PlannedCall) -> dict[str, Any] | Decision:
    """The arguments for this run, once every target is there. One that has gone gives a false Decision."""
    arguments = dict(planned.arguments)

    def look() -> Decision:
        for name, target in planned.targets.items():
            arguments.update(_find(context, planned.tool, name, target))
        if planned.tool == "ui_automation" and arguments.get("action") in _NEEDS_ITS_CONTROL and not planned.fails:
            _find_control(context, arguments)
        return Decision(True, "")

    found = attempt(context, look)
    if found.holds:
        return arguments
    trouble = "has gone" if found.holds is False else "could not be looked for"
    return found._replace(evidence=f"a target of the plan {trouble}: {found.evidence}", source="replay")


def make_call(context: ScenarioContext, tool: str, arguments: Mapping[str, Any]) -> CallRecord:
    """Call a tool, or open an application as if that were one."""
    if tool != OPEN_APP:
        return context.call(tool, arguments)
    began = time.monotonic()
    opened = context.open_app(str(arguments.get("name", "")))
    duration_ms = round((time.monotonic() - began) * 1000, 3)
    if opened.holds:
        reply = {"success": True, "message": opened.evidence}
    else:
        reply = {"success": False, "error": opened.evidence}
    return CallRecord(context.step, tool, dict(arguments), reply, duration_ms)


def _find(context: ScenarioContext, tool: str, name: str, target: Target) -> dict[str, Any]:
    if name in POINTS:
        return dict(zip(POINTS[name], find_point(context, target), strict=True))
    window = find_window(context, target)
    if name == ELEMENT:
        return {name: find_element(context, target, window)["element_id"]}
    if name == FOCUS:
        if not window["is_foreground"]:
            raise TargetMissing(f"the keys are for {observer.titles([window])}, which is not in the foreground")
        return {}
    is_number = context.schemas.get(tool, {}).get("properties", {}).get(name, {}).get("type") == "integer"
    return {name: int(window["handle"]) if is_number else str(window["handle"])}


def _find_control(context: ScenarioContext, arguments: Mapping[str, Any]) -> None:
    search = {name: arguments[name] for name in _SEARCH if name in arguments}
    if search.keys() - {"windowHandle"}:
        reply = context.observe("ui_automation", {"action": "find", **search})
        if reply.get("success") is not True:
            raise TargetMissing(str(reply.get("error")))


def describe_window(context: ScenarioContext, window: Window, windows: list[Window]) -> dict[str, Any]:
    """A window by its application where that is enough, since titles change with the document."""
    if context.desktop.is_local:
        for name in context.settings.apps:
            if observer.matching(context, {"app": name}, windows) == [window]:
                return {"app": name}
    title = window.get("title", "")
    return {"window": title, **_place_among(_titled(title, windows), window, "window_nth")}


def find_window(context: ScenarioContext, target: Target) -> Window:
    windows = observer.all_windows(context)
    if "app" in target:
        alike, called = observer.matching(context, {"app": target["app"]}, windows), f"window of {target['app']}"
    else:
        alike, called = _titled(target["window"], windows), f"window {abbreviate(target['window'])}"
    return _pick(alike, target.get("window_nth"), called, f"; open windows: {observer.titles(windows)}")


def describe_element(context: ScenarioContext, element_id: str) -> dict[str, Any] | None:
    windows = observer.all_windows(context)
    for window in _front_first(windows):
        elements = _elements(context, window)
        if element := next((each for each in elements if each.get("element_id") == element_id), None):
            return describe_window(context, window, windows) | _role_and_name(element, elements)
    return None


def find_element(context: ScenarioContext, target: Target, window: Window) -> Element:
    name = target.get("name", "")
    alike = _alike(target, observer.elements_of(context, window))
    called = f"{target['role']} {abbreviate(name)}" if name else target["role"]
    for key, words in _LANDMARKS.items():
        if key in target:
            called += f" {words} {abbreviate(target[key])}"
    return _pick(alike, target.get("nth"), f"{called} in {observer.titles([window])}")


def describe_point(context: ScenarioContext, x: int, y: int) -> dict[str, Any] | None:
    """None for a point on no monitor."""
    windows = observer.all_windows(context)
    for window in _front_first(windows):
        is_inside = contains(box_of(window), x, y)
        # A menu may hang out of its window. It comes last in the tree, as does the innermost of nested elements.
        elements = _elements(context, window) if is_inside or window.get("is_foreground") else []
        under = [each for each in elements if contains(box_of(each), x, y) and _is_worth_naming(each)]
        if under:
            box = box_of(under[-1])
            is_central = all(abs(a - b) <= _NEAR_THE_MIDDLE for a, b in zip(_middle(box), (x, y), strict=True))
            place = {} if is_central else _place_in(under[-1], x, y)
            return describe_window(context, window, windows) | _role_and_name(under[-1], elements) | place
        if is_inside:
            return describe_window(context, window, windows) | _offset(box_of(window), x, y)
    monitor = next((each for each in context.first_frame.monitors if contains(each.box, x, y)), None)
    return {"monitor": monitor.number, **_offset(monitor.box, x, y)} if monitor else None


def find_point(context: ScenarioContext, target: Target) -> tuple[int, int]:
    if "monitor" in target:
        return _point_in(observer.monitor_named(context, target).box, target)
    window = find_window(context, target)
    if window["state"] == observer.MINIMIZED:
        raise TargetMissing(f"window {observer.titles([window])} is minimized")
    if "role" in target:
        point = observer.point_on(context, window, find_element(context, target, window))
        if not target.keys() & {"offset", "fraction"}:
            return point
        # It may have been scrolled meanwhile.
        return _point_in(box_of(find_element(context, target, window)), target)
    return _point_in(box_of(window), target)


def _point_in(box: Box, target: Target) -> tuple[int, int]:
    if "offset" in target:
        right, down = target["offset"]
        x, y = box.x + right, box.y + down
    elif "fraction" in target:
        across, down = target["fraction"]
        x, y = box.x + int(across * box.width), box.y + int(down * box.height)
    else:
        x, y = _middle(box)
    if not contains(box, x, y):
        raise TargetMissing(f"{abbreviate(dict(target))} is {box.width}x{box.height} now, so the place is outside it")
    return x, y


def _middle(box: Box) -> tuple[int, int]:
    return box.x + box.width // 2, box.y + box.height // 2


def _offset(box: Box, x: int, y: int) -> dict[str, Any]:
    return {"offset": [x - box.x, y - box.y]}


def _place_in(element: Element, x: int, y: int) -> dict[str, Any]:
    box = box_of(element)
    if element["control_type"] in _FILLED_FROM_THE_CORNER:
        return _offset(box, x, y)
    # Of the pixel's middle, so that rounding gives the same pixel back.
    return {"fraction": [round((x - box.x + 0.5) / box.width, 4), round((y - box.y + 0.5) / box.height, 4)]}


def _front_first(windows: list[Window]) -> list[Window]:
    showing = [window for window in windows if window["state"] != observer.MINIMIZED]
    return sorted(showing, key=lambda window: not window.get("is_foreground"))


def _elements(context: ScenarioContext, window: Window) -> list[Element]:
    with contextlib.suppress(NotYet):
        return observer.elements_of(context, window)
    return []


def _is_worth_naming(element: Element) -> bool:
    return element.get("control_type") not in _LAYOUT and "offscreen" not in element.get("states", ())


def _titled(title: str, windows: list[Window]) -> list[Window]:
    """From left to right: the order of a listing changes with the focus."""
    return sorted((window for window in windows if window.get("title", "") == title), key=box_of)


def _alike(target: Target, elements: list[Element]) -> list[Element]:
    """One that is known by its label may have any name: a combo box is often named for its choice."""
    selector = {"element": "", **{key: target[key] for key in ("label", "container") if key in target}}
    found = [each for each in elements if each.get("control_type") == target["role"]]
    if "label" not in target:
        found = [each for each in found if each.get("name", "") == target.get("name", "")]
    if len(selector) > 1:
        selected = {id(each) for each in observer.elements_named(elements, selector)}
        found = [each for each in found if id(each) in selected]
    if "right_of" in target:
        try:
            return naming.beside(found, elements, target["right_of"], "right of")
        except naming.NoLandmark as missing:
            raise TargetMissing(str(missing)) from None
    return found


def _role_and_name(element: Element, elements: list[Element]) -> dict[str, Any]:
    """The plainest description that fits it alone. Its place in the order is the last resort."""
    role, name = element["control_type"], element.get("name", "")
    plain = {"role": role, "name": name} if name else {"role": role}
    neighbour = naming.text_before(elements, element)
    labels = [{"role": role, "label": label} for label in (element.get("label"), neighbour) if label]
    containers = [each.get("name") for each in observer.ancestors(elements, element)]
    choices = [*labels, plain] if role == "ComboBox" else [plain]
    choices += [plain | {"container": container} for container in containers if container]
    if not name:
        choices[1:1] = labels
    if neighbour:
        choices.append(plain | {"right_of": neighbour})
    for target in choices:
        with contextlib.suppress(TargetMissing):
            if _alike(target, elements) == [element]:
                return target
    return plain | _place_among(_alike(plain, elements), element, "nth")


def _place_among(alike: list[dict[str, Any]], one: dict[str, Any], key: str) -> dict[str, int]:
    return {key: alike.index(one) + 1} if len(alike) > 1 else {}


def _pick(alike: list[dict[str, Any]], nth: int | None, called: str, more: str = "") -> dict[str, Any]:
    if len(alike) < (nth or 1):
        number = f" (number {nth})" if nth else ""
        raise TargetMissing(f"there is no {called}{number}{more}")
    if nth is None and len(alike) > 1:
        raise TargetMissing(f"there was one {called}, and now there are {len(alike)}")
    return alike[(nth or 1) - 1]
