"""Picking elements out of a window by their name, kind, label, neighbour, container and order."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any

from assay.formats.desktop.checks.screen_order import in_screen_order
from assay.formats.desktop.frames import Box
from assay.formats.desktop.parse.templates import CONTROL_TYPES, ORDINALS

Element = dict[str, Any]
Selector = Mapping[str, Any]

# Toolkits differ on what these are: GTK calls a list of rows a table, or a tree if they can nest.
_OTHER_TYPES = {"table": ("Tree",), "list": ("Table", "Tree"), "tree": ("Table",), "text area": ("Document",)}
_LAYOUT = ("Pane", "Group", "Window", "Separator", "ScrollBar", "Custom")
TEXT_AREAS = ("Document", "Edit")
_SIDES = ("right of", "left of", "below", "above")


class NoLandmark(Exception):
    """The neighbour or container by which an element is named is not there, so nothing can be said of the element."""


def select(elements: list[Element], selector: Selector) -> list[Element]:
    """Those that fit, in the order of the tree."""
    if "container" in selector:
        elements = inside(elements, selector["container"])
    found = [element for element in elements if is_a(element, selector.get("control"))]
    if selector["element"]:
        found = _named(found, selector["element"])
    if "label" in selector:
        labelled = _labelled(elements, selector["label"])
        found = [element for element in labelled if is_a(element, selector.get("control"))]
    if "control" not in selector:
        # A control's label often has the control's name.
        found = [element for element in found if element.get("control_type") != "Text"] or found
    if "neighbour" in selector:
        found = beside(found, elements, selector["neighbour"], selector["side"])
    if "nth" in selector:
        return in_screen_order(found, elements)[selector["nth"] - 1 : selector["nth"]]
    return found


def beside(candidates: list[Element], elements: list[Element], neighbour: str, side: str) -> list[Element]:
    """The nearest of the candidates on that side of whatever reads `neighbour`."""
    sides = _SIDES if side == "next to" else (side,)
    return _once([near for each in _landmarks(elements, neighbour) for near in _nearest(candidates, each, sides)])


def text_before(elements: list[Element], element: Element) -> str:
    """What the nearest label on its left reads, if there is one."""
    labels = [each for each in elements if each.get("control_type") == "Text"]
    return next(map(text_of, _nearest(labels, element, ("left of",))), "")


def describe(selector: Selector) -> str:
    """For a message: `"OK"`, or `field labelled "Name"`."""
    words = [ORDINALS[selector["nth"] - 1]] if "nth" in selector else []
    words.append(_quoted(selector["element"]) if selector["element"] else selector.get("control", "element"))
    for key, preposition in (("label", "labelled"), ("neighbour", selector.get("side")), ("container", "inside")):
        if key in selector:
            words.append(f"{preposition} {_quoted(selector[key])}")
    return " ".join(words)


def is_a(element: Element, control: str | None) -> bool:
    return control is None or element.get("control_type") in (CONTROL_TYPES[control], *_OTHER_TYPES.get(control, ()))


def inside(elements: list[Element], name: str) -> list[Element]:
    containers = [element for element in _named(elements, name) if element.get("children")]
    if not containers:
        raise NoLandmark(f"nothing named {_quoted(name)} holds other elements")
    return _once([each for container in containers for each in descendants(container)])


def descendants(element: Element) -> Iterator[Element]:
    for child in element.get("children", ()):
        yield child
        yield from descendants(child)


def text_of(element: Element) -> str:
    """A text area's name is its label, not what it holds. A cell or an item may hold its text in a label."""
    if element.get("control_type") in TEXT_AREAS:
        return str(element.get("text", ""))
    own = element.get("text") or element.get("name")
    return own or " ".join(filter(None, map(text_of, element.get("children", ()))))


def plain(name: str) -> str:
    """A name without what a toolkit or a translator adds."""
    return name.strip().removesuffix("...").removesuffix("…").removesuffix(":").casefold()


def _named(elements: list[Element], name: str) -> list[Element]:
    wanted = plain(name)
    return [each for each in elements if any(plain(each[key]) == wanted for key in ("name", "label") if key in each)]


def _labelled(elements: list[Element], label: str) -> list[Element]:
    """By the application's own word if it gives one, else the control just after the label or just below it."""
    named = _named(elements, label)
    if declared := [each for each in named if each.get("control_type") not in ("Text", *_LAYOUT)]:
        return declared
    found = []
    for text in (each for each in named if each.get("control_type") == "Text"):
        for side in ("right of", "below"):
            controls = [each for each in _nearest(elements, text, (side,)) if each.get("control_type") != "Text"]
            if controls:
                found += [each for each in controls if "label" not in each]
                break
    return _once(found)


def _landmarks(elements: list[Element], name: str) -> list[Element]:
    wanted = plain(name)
    shown = [each for each in elements if _box(each)]
    found = [each for each in shown if wanted in (plain(each.get("name", "")), plain(each.get("text", "")))]
    if not found:
        raise NoLandmark(f"nothing on the screen reads {_quoted(name)}")
    return [each for each in found if each.get("control_type") == "Text"] or found


def _nearest(elements: list[Element], landmark: Element, sides: tuple[str, ...]) -> list[Element]:
    """Several if they are as near. The landmark's own row comes before its column."""
    origin = _box(landmark)
    gaps = []
    for element in elements:
        box = _box(element)
        if origin and box and element is not landmark and element.get("control_type") not in _LAYOUT:
            measured = [(side in ("below", "above"), _gap(origin, box, side)) for side in sides]
            gaps += [((is_column, gap), element) for is_column, gap in measured if gap is not None]
    least = min((gap for gap, _ in gaps), default=None)
    return [element for gap, element in gaps if gap == least]


def _gap(origin: Box, box: Box, side: str) -> int | None:
    """None unless the box lies on that side, in line with the origin."""
    if side in ("below", "above"):
        origin, box = (Box(each.y, each.x, each.height, each.width) for each in (origin, box))
    shared = min(origin.y + origin.height, box.y + box.height) - max(origin.y, box.y)
    if 2 * shared < min(origin.height, box.height):
        return None
    first, second = (origin, box) if side in ("right of", "below") else (box, origin)
    gap = second.x - first.x - first.width
    # Neighbours' borders may overlap a little.
    return gap if 4 * gap > -min(first.width, second.width) else None


def _box(element: Element) -> Box | None:
    bounds = element.get("bounds")
    if not bounds or "offscreen" in element.get("states", ()):
        return None
    return Box(*(bounds[key] for key in Box._fields))


def _once(elements: list[Element]) -> list[Element]:
    return list({id(element): element for element in elements}.values())


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
