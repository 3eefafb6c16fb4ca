"""What lies under a point, and the words that name it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from assay.formats.desktop.checks import naming, observer
from assay.formats.desktop.checks.observer import Element, box_of, contains
from assay.formats.desktop.frames import Box
from assay.formats.desktop.parse.phrases import read_action
from assay.formats.desktop.parse.templates import CONTROL_TYPES, ORDINALS
from assay.formats.desktop.record.snapshots import SeenWindow, Snapshot, quoted

Point = tuple[int, int]

_WORDS = {kind: word for word, kind in reversed(CONTROL_TYPES.items())} | {"Document": "text area"}
# Of these, any point is as good as the middle.
_WHOLE = (
    *("Button", "MenuItem", "CheckBox", "RadioButton", "TabItem", "ListItem", "TreeItem", "DataItem", "Hyperlink"),
    *("ComboBox", "HeaderItem"),
)
_MOST_LABELS_TRIED = 20


class Target(NamedTuple):
    window: SeenWindow | None
    element: Element | None = None
    is_frame: bool = False
    """The window manager's title bar or border."""


def target_at(snapshot: Snapshot, point: Point) -> Target:
    # An open menu lies over every window, and may reach beyond its own.
    if front := snapshot.front:
        items = [each for each in _under(front, point) if each["control_type"] == "MenuItem"]
        if opened := [item for item in items if not _is_in_the_bar(front, item)]:
            return Target(front, opened[-1])
    for window in snapshot.windows:
        if window.about["state"] == observer.MINIMIZED or not contains(box_of(window.about), *point):
            continue
        if not contains(Box(**window.about["client_bounds"]), *point):
            return Target(window, is_frame=True)
        smallest = min(reversed(_under(window, point)), key=_area, default=None)
        if smallest is None:
            return Target(window)
        # A button's label or icon stands for the button.
        outwards = [smallest]
        if smallest["control_type"] in ("Text", "Image", "Pane"):
            outwards += observer.ancestors(window.elements, smallest)
        return Target(window, next((each for each in outwards if each["control_type"] in _WHOLE), smallest))
    return Target(None)


def _under(window: SeenWindow, point: Point) -> list[Element]:
    return [each for each in window.elements if "offscreen" not in each["states"] and contains(box_of(each), *point)]


def _area(element: Element) -> int:
    box = box_of(element)
    return box.width * box.height


def _is_in_the_bar(window: SeenWindow, item: Element) -> bool:
    return [each["control_type"] for each in observer.ancestors(window.elements, item)[:1]] == ["MenuBar"]


def can_be_clicked_by_name(element: Element) -> bool:
    """A click by name goes to the middle, which in a text or on a slider would do something else."""
    kind = element["control_type"]
    if kind in ("Edit", "Document"):
        return "editable" in element["states"] and not element.get("text")
    return kind in (*_WHOLE, "Text", "Image") and "enabled" in element["states"]


def words_for(window: SeenWindow, element: Element) -> str | None:
    """The first wording that a replay would take for this element and no other."""
    for wording in _wordings(window, element):
        action = read_action(f"Click {wording}")
        with contextlib.suppress(naming.NoLandmark):
            found = naming.select(window.elements, action.arguments) if action else []
            # A toolkit may nest two elements of one name, which are one to a person.
            same = [element, *naming.descendants(element), *observer.ancestors(window.elements, element)]
            if any(each is element for each in found) and set(map(id, found)) <= set(map(id, same)):
                return wording + window.within
    return None


def _wordings(window: SeenWindow, element: Element) -> Iterator[str]:
    kind = _WORDS.get(element["control_type"], "element")
    if label := element.get("label"):
        yield f"the {kind} labelled {quoted(label)}"
    named = f"{quoted(element['name'])} {kind}" if element["name"] else kind
    if element["name"]:
        yield f"the {named}"
    for container in observer.ancestors(window.elements, element):
        if container["name"]:
            yield f"the {named} inside {quoted(container['name'])}"
    labels = [each for each in window.elements if each["control_type"] == "Text" and each["name"]]
    labels.sort(key=lambda each: abs(box_of(each).y - box_of(element).y))
    for text in labels[:_MOST_LABELS_TRIED]:
        if abs(box_of(text).y - box_of(element).y) < box_of(element).height:
            yield f"the {named} next to {quoted(text['name'])}"
    yield f"the only {kind}"
    for ordinal in ORDINALS:
        yield f"the {ordinal} {named}"
