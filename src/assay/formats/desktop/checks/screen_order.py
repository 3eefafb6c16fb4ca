"""The order in which a person counts elements. A toolkit's own order may run backwards, as in a grid of GTK 3."""

from __future__ import annotations

from typing import Any

from assay.formats.desktop.frames import Box

Element = dict[str, Any]


def in_screen_order(wanted: list[Element], elements: list[Element]) -> list[Element]:
    """`wanted`, which are among `elements`, a container at a time, so that one pane is finished before the next."""
    nested = {id(child) for element in elements for child in element.get("children", ())}
    outermost = [element for element in elements if id(element) not in nested]
    return _collect(outermost, set(map(id, wanted)))


def _collect(siblings: list[Element], wanted: set[int]) -> list[Element]:
    branches = []
    for sibling in siblings:
        held = _collect(sibling.get("children", []), wanted)
        if id(sibling) in wanted:
            held.insert(0, sibling)
        if held:
            branches.append((_box(sibling), held))
    order = _by_rows([box for box, _ in branches])
    return [element for index in order for element in branches[index][1]]


def _by_rows(boxes: list[Box]) -> list[int]:
    """The indexes of the boxes, from the top down and from left to right."""
    indexes = list(range(len(boxes)))
    # A row that is scrolled out of sight may have no place.
    if any(box.width <= 0 or box.height <= 0 for box in boxes):
        return indexes
    places = {}
    row, bottom = 0, float("-inf")
    for index in sorted(indexes, key=lambda index: boxes[index].y):
        box = boxes[index]
        # Neighbours' borders may overlap a little.
        if box.y + box.height / 4 >= bottom:
            row, bottom = row + 1, float("inf")
        bottom = min(bottom, box.y + box.height)
        places[index] = (row, box.x)
    return sorted(indexes, key=places.__getitem__)


def _box(element: Element) -> Box:
    bounds = element.get("bounds", {})
    return Box(*(bounds.get(key, 0) for key in Box._fields))
