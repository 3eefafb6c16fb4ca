"""Where a click reaches an element: the part of it that is in sight, and scrolling until there is one."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator

from assay.formats.desktop.frames import Box, overlap
from assay.formats.desktop.x11.atspi import (
    MOST_LEVELS,
    ON_SCREEN,
    AccessibilityBus,
    Element,
    ElementAddress,
    assignment,
    attribute,
    method,
)

Point = tuple[int, int]

_CLIPPING = ("Pane", "Table", "Tree", "List", "Document", "Window")
_TRANSPARENT = ("Pane", "Group", "Custom", "Separator", "Tab", "Menu", "Window")
# These lie over the rows of their table, although they come first.
_ALWAYS_ABOVE = ("HeaderItem", "ScrollBar")
_SHARES = (0.5, 0.25, 0.75, 0.1, 0.9)
_SCROLL_ANYWHERE = 6
_HALVINGS = 20
_ROWS_PER_NOTCH = 3
_MOST_NOTCHES = 100
_REDRAW_S = 0.05


def pop_up_of(element: Element) -> Element | None:
    """The menu or list of choices that shows the element in a window of its own."""
    for above in element.ancestors():
        is_list_of_choices = above.control_type == "List" and above.parent and above.parent.control_type == "ComboBox"
        if above.role in ("menu", "popup menu") or is_list_of_choices:
            return above
    return None


def part_in_sight(element: Element) -> Box | None:
    """What its scroll areas and its window leave of it."""
    box = element.box if "showing" in element.states else None
    pop_up = pop_up_of(element)
    in_page = _page_of(element) is not None
    for above in element.ancestors():
        if box is None or above is pop_up:
            break
        # On a web page, a box need not hold its children.
        clips = above.role == "document web" if in_page else above.control_type in _CLIPPING
        if clips and above.box and above.box.width > 0 and above.box.height > 0:
            box = overlap(box, above.box)
    return box if box and box.width > 0 and box.height > 0 else None


def free_points(bus: AccessibilityBus, element: Element) -> Iterator[Point]:
    """Points of the element that no other element of its window covers, the middle first."""
    if not (box := part_in_sight(element)):
        return
    page = _page_of(element)
    covers = _covers(element, page)
    for down in _SHARES:
        for across in _SHARES:
            x, y = box.x + int(box.width * across), box.y + int(box.height * down)
            if any(overlap(cover, Box(x, y, 1, 1)) for cover in covers):
                continue
            if page is None or pop_up_of(element) or _is_hit(bus, page, element, (x, y)):
                yield x, y


def _page_of(element: Element) -> Element | None:
    return next((above for above in element.ancestors() if above.role == "document web"), None)


def _covers(element: Element, page: Element | None) -> list[Box]:
    """Toolkits draw later elements over earlier ones. Their own hit tests take the first, so they are of no use."""
    lineage = [element, *element.ancestors()]
    related = {*lineage, *element.all(), *(page.all() if page else ())}
    pop_up = pop_up_of(element)
    covers = []
    is_later = False
    for other in (pop_up or lineage[-1]).all():
        is_later |= other is element
        if other in related or other.control_type in _TRANSPARENT or pop_up_of(other) is not pop_up:
            continue
        if (is_later or other.control_type in _ALWAYS_ABOVE) and (box := part_in_sight(other)):
            covers.append(box)
    return covers


def _is_hit(bus: AccessibilityBus, page: Element, element: Element, point: Point) -> bool:
    """Only the browser knows what its styles put on top."""
    question = method(page.address, "Component.GetAccessibleAtPoint", "iiu", *point, ON_SCREEN)
    # The first answer is a guess, while the page is being asked.
    bus.ask(question)
    time.sleep(2 * _REDRAW_S)
    hit = bus.ask(question)
    reaching = {part.address for part in element.all()}
    if element.parent and (element.role == "static" or element.parent.role == "label"):
        reaching.add(element.parent.address)
    for _ in range(MOST_LEVELS):
        if not hit or hit[1].endswith("/null") or ElementAddress(*hit) == page.address:
            return False
        if ElementAddress(*hit) in reaching:
            return True
        hit = bus.ask(attribute(ElementAddress(*hit), "Accessible.Parent"))
    return False


def scroll_to(bus: AccessibilityBus, element: Element, read_again: Callable[[], Element]) -> None:
    """Ask for the element to be brought into sight, in whichever way its toolkit allows."""
    if element.toolkit == "Chromium":
        bus.ask(method(element.address, "Component.ScrollTo", "u", _SCROLL_ANYWHERE))
    elif element.box:
        for area in element.ancestors():
            for bar in _scroll_bars(area):
                _move_bar(bus, bar, area, read_again)
    else:
        # GTK 3 does not say where the element is, but scrolls to show what has the focus.
        bus.ask(method(element.address, "Component.GrabFocus"))


def needs_the_wheel(element: Element) -> bool:
    """Qt's lists, trees and tables do not give their scroll bars."""
    view = element.parent
    if element.toolkit != "Qt" or view is None or pop_up_of(element):
        return False
    return view.control_type in ("List", "Tree", "Table") and not _scroll_bars(view)


def wheel_to(bus: AccessibilityBus, row: Element, use_mouse: Callable[..., object]) -> None:
    """Turn the wheel over the row's view until the row is in it, or no longer moves."""
    view = row.parent
    if not (view and view.box and (point := next(free_points(bus, view), None))):
        return
    last = None
    for _ in range(_HALVINGS):
        extents = bus.ask(method(row.address, "Component.GetExtents", "u", ON_SCREEN))
        if extents in (None, last):
            return
        last = extents
        box = Box(*extents)
        below_middle = box.y - view.box.y - view.box.height // 2
        if abs(below_middle) < view.box.height // 4 or box.height <= 0:
            return
        notches = min(max(abs(below_middle) // (box.height * _ROWS_PER_NOTCH), 1), _MOST_NOTCHES)
        direction = "down" if below_middle > 0 else "up"
        use_mouse(action="scroll", direction=direction, amount=notches, x=point[0], y=point[1])
        time.sleep(4 * _REDRAW_S)


def _scroll_bars(area: Element) -> list[Element]:
    # Qt wraps each bar in a box of its own.
    wrapped = [child.children[0] for child in area.children if child.toolkit == "Qt" and len(child.children) == 1]
    return [part for part in (*area.children, *wrapped) if part.role == "scroll bar"]


def _move_bar(bus: AccessibilityBus, bar: Element, area: Element, read_again: Callable[[], Element]) -> None:
    """By halving, since a bar may count pixels, rows or anything else."""
    slider = next((part for part in bar.all() if "Value" in part.interfaces), None)
    if not (slider and bar.box and area.box and bar.box.width and bar.box.height):
        return
    axis = int(bar.box.height > bar.box.width)
    low, high = bus.ask_all([attribute(slider.address, f"Value.{end}Value") for end in ("Minimum", "Maximum")])
    for _ in range(_HALVINGS):
        box = read_again().box
        if box is None or low is None or high is None:
            return
        middle = box[axis] + box[axis + 2] // 2 - area.box[axis]
        if 0 <= middle < area.box[axis + 2] - bar.box[3 - axis]:
            return
        now = bus.ask(attribute(slider.address, "Value.CurrentValue")) or 0.0
        if middle < area.box[axis + 2] // 2:
            high = now
        else:
            low = now
        if high - low < 1:
            return
        # The ends are a step further than halving comes.
        target = (low + high) / 2 if high - low >= 2 else low + high - now
        bus.ask(assignment(slider.address, "Value.CurrentValue", target))
        time.sleep(_REDRAW_S)
