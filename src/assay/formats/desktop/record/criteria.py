"""Pass criteria, proposed from what has changed on the desktop."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from assay.formats.desktop.checks import observer
from assay.formats.desktop.checks.observer import Element, box_of
from assay.formats.desktop.record.snapshots import SeenWindow, Snapshot, is_password_field, quoted
from assay.formats.desktop.record.targets import words_for

_LONGEST_TEXT = 300
_MOST_LABELS = 3


def proposed_criteria(snapshots: Sequence[Snapshot]) -> list[str]:
    """Each window's last state against its first."""
    first: dict[str, SeenWindow] = {}
    # A look at a program that is busy or closing may find its window, and none of its elements.
    last_read: dict[str, SeenWindow] = {}
    for snapshot in snapshots:
        for window in snapshot.windows:
            if window.handle not in first or not first[window.handle].elements:
                first[window.handle] = window
            if window.elements or window.about["state"] == observer.MINIMIZED:
                last_read[window.handle] = window
    last = snapshots[-1]
    criteria: list[str] = []
    for window in reversed(last.windows):
        if window.name:
            criteria += _element_changes(first[window.handle], last_read.get(window.handle, window))
            criteria += _window_changes(first[window.handle], window)
    for window in first.values():
        if window.name and not window.about.get("is_dialog") and last.window(window.handle) is None:
            criteria.append(f"{window.name} is closed")
    criteria = criteria or [f"{window.name} is open" for window in last.windows if window.name]
    return list(dict.fromkeys(text[0].upper() + text[1:] for text in criteria))


def _window_changes(old: SeenWindow, new: SeenWindow) -> Iterator[str]:
    name, state = new.name, new.about["state"]
    if new.about.get("is_dialog"):
        yield f"{name} is open"
    if new.about["title"] != old.about["title"]:
        yield f"{name} is titled {quoted(new.about['title'])}"
    if state != old.about["state"] and state in (observer.MINIMIZED, observer.MAXIMIZED):
        yield f"{name} is {'minimized' if state == observer.MINIMIZED else 'maximized'}"
    elif (box := box_of(new.about))[:2] != box_of(old.about)[:2]:
        yield f"{name} is at ({box.x}, {box.y})"


def _element_changes(old: SeenWindow, new: SeenWindow) -> Iterator[str]:
    earlier = {element["element_id"]: element for element in old.elements}
    earlier_texts = {_text(element) for element in old.elements}
    areas = [element for element in new.elements if element["control_type"] in ("Edit", "Document")]
    labels = []
    for element in new.elements:
        was, text = earlier.get(element["element_id"]), _text(element)
        if is_password_field(element):
            continue
        if element["control_type"] in ("Edit", "Document") and "text" in element:
            if text != (_text(was) if was else ""):
                yield _about_text(new, element, is_alone=len(areas) == 1)
        elif element["control_type"] in ("CheckBox", "RadioButton") and was:
            is_checked = "checked" in element["states"]
            if is_checked != ("checked" in was["states"]) and (words := words_for(new, element)):
                yield f"{words} is {'' if is_checked else 'not '}checked"
        elif element["control_type"] == "Text" and text not in earlier_texts and 0 < len(text.strip()) < _LONGEST_TEXT:
            labels.append(f"Text {quoted(text)} appears in {new.name}")
    yield from labels[:_MOST_LABELS]


def _about_text(window: SeenWindow, area: Element, *, is_alone: bool) -> str:
    text = area["text"]
    place = window.name if is_alone else words_for(window, area)
    if place and len(text) <= _LONGEST_TEXT:
        return f"The text of {place} is exactly {quoted(text)}"
    return f"Text {quoted(text.strip()[-_LONGEST_TEXT:])} appears in {window.name}"


def _text(element: Element) -> str:
    return str(element.get("text", element["name"]))
