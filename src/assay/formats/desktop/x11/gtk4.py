"""Making up for what GTK 4's accessibility tree leaves unsaid: where things are, and what shows or is left out."""

from __future__ import annotations

from collections.abc import Sequence

from assay.formats.desktop.frames import Box, overlap
from assay.formats.desktop.x11.atspi import IN_WINDOW, AccessibilityBus, Element, method

# A list view makes widgets for 200 rows, and a grid view for 30 rows of one or more columns.
_FEWEST_WIDGETS_OF_A_LONG_VIEW = {"list": 200, "grid": 30}


def place(root: Element, top: Box, window: Box, menus: Sequence[Box]) -> None:
    """Turn places within a window, or a popover, into places on the desktop. `top` is GTK's box of the window."""
    waiting: list[tuple[Element, tuple[int, int] | None]] = [(root, _shift(top, window))]
    while waiting:
        element, shift = waiting.pop()
        box = element.box
        if box and element.role == "popup menu":
            shift = _shift_of_popover(box, menus)
        element.box = box._replace(x=box.x + shift[0], y=box.y + shift[1]) if box and shift else None
        waiting += [(child, shift) for child in element.children]


def _shift(box: Box, surface: Box) -> tuple[int, int]:
    # The border is left out of the box, and is as wide on each side.
    return surface.x + (surface.width - box.width) // 2 - box.x, surface.y + (surface.height - box.height) // 2 - box.y


def _shift_of_popover(box: Box, menus: Sequence[Box]) -> tuple[int, int] | None:
    fitting = [menu for menu in menus if menu.width >= box.width and menu.height >= box.height]
    return _shift(box, min(fitting, key=lambda menu: menu.width * menu.height)) if fitting else None


def drop_hidden_pages(bus: AccessibilityBus, root: Element) -> bool:
    """Every page of a stack or notebook is called visible. False if it cannot be told which of them is."""
    is_clear = True
    for parent in root.all():
        if parent.role != "panel" or len(parent.children) < 2:
            continue
        # A page that was never shown has no size, and one that was lies where the present page does.
        children = [child for child in parent.children if not child.box or min(child.box[2:]) > 0 or _floats(child)]
        stacked = _stacked([child for child in children if not _floats(child)])
        hidden = [page for page in stacked if not _takes_the_pointer(bus, page)]
        if stacked and hidden == stacked:
            is_clear = False
        else:
            parent.children = [child for child in children if child not in hidden]
    return is_clear


def mark_partial_lists(root: Element) -> None:
    """A long list has only the rows near those in sight, and does not say how many more there are."""
    for element in root.all():
        fewest = _FEWEST_WIDGETS_OF_A_LONG_VIEW.get(element.role)
        if fewest and element.child_count >= fewest:
            element.states |= {"partial"}


def _floats(element: Element) -> bool:
    return any(part.role == "popup menu" for part in (element, *element.children))


def _stacked(siblings: list[Element]) -> list[Element]:
    """Those that lie mostly over the largest of them, if there are any besides it."""
    boxes = {element: element.box for element in siblings if element.box}
    largest = max(boxes.values(), key=_area, default=None)
    found = [element for element, box in boxes.items() if largest and 2 * _area(overlap(box, largest)) > _area(box)]
    return found if len(found) > 1 else []


def _area(box: Box | None) -> int:
    return box.width * box.height if box else 0


def _takes_the_pointer(bus: AccessibilityBus, page: Element) -> bool:
    # Several parts are asked, since a text field never answers.
    questions = [
        method(part.address, "Component.GetAccessibleAtPoint", "iiu", box.x + 1, box.y + box.height // 2, IN_WINDOW)
        for part in page.all()
        if (box := part.box)
    ]
    return any(hit and not hit[1].endswith("/null") for hit in bus.ask_all(questions[:20]))
