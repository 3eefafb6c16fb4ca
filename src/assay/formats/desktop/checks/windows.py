"""Checks of windows, of the elements in them, of the pointer and of the machine."""

from __future__ import annotations

import shutil

from assay.formats.desktop.checks import naming, observer, page_text
from assay.formats.desktop.checks.observer import (
    Element,
    Finding,
    NoTree,
    NotYet,
    PhraseValues,
    TargetMissing,
    Undecided,
    abbreviate,
    box_of,
    one_element,
    one_window,
    titles,
)
from assay.formats.desktop.context import ScenarioContext

_WINDOW_STATES = ("normal", "minimized", "maximized", "hidden")
_DIALOG_ROLES = ("dialog", "alert", "file chooser", "color chooser", "font chooser")

_TEXT_AREAS = ("Document", "Edit")
_CONTROLS = ("Button", "Menu", "MenuItem", "CheckBox", "RadioButton")


def window_open(context: ScenarioContext, values: PhraseValues) -> Finding:
    windows = observer.all_windows(context)
    return Finding(bool(observer.matching(context, values, windows)), f"open windows: {titles(windows)}")


def window_count(context: ScenarioContext, values: PhraseValues) -> Finding:
    found = observer.matching(context, values, observer.all_windows(context))
    return Finding(observer.within(len(found), values), f"{len(found)} such windows are open: {titles(found)}")


def window_foreground(context: ScenarioContext, values: PhraseValues) -> Finding:
    found = observer.windows_named(context, values, dialogs_too=True)
    if front := [window for window in found if window["is_foreground"]]:
        return Finding(True, f"window {titles(front)} is in the foreground")
    return Finding(False, f"window {titles(found)} is not in the foreground")


def window_maximized(context: ScenarioContext, values: PhraseValues) -> Finding:
    return _is_in_state(context, values, "maximized")


def window_minimized(context: ScenarioContext, values: PhraseValues) -> Finding:
    return _is_in_state(context, values, "minimized")


def _is_in_state(context: ScenarioContext, values: PhraseValues, wanted: str) -> Finding:
    window = one_window(context, values)
    state = dict(enumerate(_WINDOW_STATES)).get(window["state"], str(window["state"]).lower())
    if state not in _WINDOW_STATES:
        raise Undecided(f"window {titles([window])} has the unknown state {state}")
    return Finding(state == wanted, f"window {titles([window])} is {state}")


def window_responding(context: ScenarioContext, values: PhraseValues) -> Finding:
    window = one_window(context, values)
    if window.get("takes_pings") is False:
        raise Undecided(f"the program of window {titles([window])} takes no pings, so a hang would not show")
    is_responding = window["is_responding"]
    return Finding(is_responding, f"window {titles([window])} is {'' if is_responding else 'not '}responding")


def window_monitor(context: ScenarioContext, values: PhraseValues) -> Finding:
    wanted, window = observer.monitor_named(context, values).number, one_window(context, values)
    actual = window["monitor_index"]
    return Finding(actual == wanted, f"window {titles([window])} is on monitor {actual}; the sentence names {wanted}")


def window_at(context: ScenarioContext, values: PhraseValues) -> Finding:
    window = one_window(context, values)
    box = box_of(window)
    return Finding(box[:2] == (values["x"], values["y"]), f"window {titles([window])} is at ({box.x}, {box.y})")


def window_size(context: ScenarioContext, values: PhraseValues) -> Finding:
    window = one_window(context, values)
    box = box_of(window)
    return Finding(
        box[2:] == (values["width"], values["height"]), f"window {titles([window])} is {box.width}x{box.height}"
    )


def window_titled(context: ScenarioContext, values: PhraseValues) -> Finding:
    title = one_window(context, values)["title"]
    fits = title == values["whole"] if "whole" in values else values["fragment"] in title
    return Finding(fits, f"the window's title is {abbreviate(title)}")


def dialog(context: ScenarioContext, values: PhraseValues) -> Finding:
    windows = observer.all_windows(context)
    for window in windows:
        if _is_a_dialog(context, window):
            return Finding(True, f"window {titles([window])} is a dialog")
    return Finding(False, f"no open window is a dialog; open windows: {titles(windows)}")


def _is_a_dialog(context: ScenarioContext, window: observer.Window) -> bool:
    try:
        return observer.tree_of(context, window, depth=1)[0]["role"] in _DIALOG_ROLES
    except NoTree:
        return bool(window["is_dialog"])


def pointer(context: ScenarioContext, values: PhraseValues) -> Finding:
    if (place := context.pointer()) is None:
        raise Undecided("the pointer of this desktop cannot be observed")
    evidence = f"the pointer is at ({place[0]}, {place[1]})"
    if "x" in values:
        return Finding(tuple(place) == (values["x"], values["y"]), evidence)
    if not observer.names_a_window(values):
        monitor = observer.monitor_named(context, values)
        return Finding(observer.contains(monitor.box, *place), f"{evidence}; the monitor is {tuple(monitor.box)}")
    window = one_window(context, values)
    is_over = window["state"] != observer.MINIMIZED and observer.contains(box_of(window), *place)
    return Finding(is_over, f"{evidence}; window {titles([window])} is {tuple(box_of(window))}")


def monitors(context: ScenarioContext, values: PhraseValues) -> Finding:
    count = len(context.first_frame.monitors)
    if "count" in values:
        is_enough = observer.within(count, values)
    else:
        least = 1 if values.get("fallback") else 2
        is_enough = count >= least
    noun = "monitor" if count == 1 else "monitors"
    return Finding(is_enough, f"the desktop has {count} {noun}")


def installed(context: ScenarioContext, values: PhraseValues) -> Finding:
    app = context.settings.app_named(values["app"])
    if app is None or not context.desktop.is_local:
        raise Undecided("the programs of the tool server's machine cannot be observed")
    path = shutil.which(app.command[0], path=app.env.get("PATH"))
    return Finding(bool(path), f"{app.name} is {path}" if path else f"{app.command[0]} was not found")


def text_appears(context: ScenarioContext, values: PhraseValues, *, negated: bool = False) -> Finding:
    try:
        place, elements = _place(context, values)
    except NoTree:
        if "element" in values:
            raise
        return _text_is_legible(context, values)
    found = [element for element in elements if values["text"] in _text(element)]
    controls = [element for element in elements if element.get("control_type") in _CONTROLS and "element" not in values]
    labels = {id(label) for control in controls for label in (control, *naming.descendants(control))}
    if content := [element for element in found if id(element) not in labels]:
        return _text_is_seen(context, values, place, elements, content)
    contents = [_text(element) for element in _text_areas(elements) or elements if _text(element)]
    if found:
        # A calculator has "7" on a key whatever it has computed.
        raise TargetMissing(
            f"{place} has that text only on a {found[0].get('control_type')}; it reads {abbreviate(contents)}",
            f"{place} has a text only on a {found[0].get('control_type')}",
        )
    if any(element.get("role") == "combo box" and "value" not in element for element in elements):
        return Finding(
            False, f"{place} reads {abbreviate(contents)}, and has an unreadable combo box", is_complete=False
        )
    if observer.has_a_partial_list(elements):
        evidence = f"{place} reads {abbreviate(contents)}, but a long list gives only some of its rows"
        return Finding(False, evidence, is_complete=False)
    if negated and "app" in values and "element" not in values:
        _require_absence_from_dialogs(context, values)
    may_be_drawn = negated and page_text.may_draw_text(elements)
    if may_be_drawn and page_text.is_drawn(context, one_window(context, values), values["text"]):
        raise NotYet(f"OCR reads that text in {place}, though the accessibility tree lacks it")
    if negated and page_text.is_in_a_status_bar(context, one_window(context, values), elements, values["text"]):
        raise NotYet(f"OCR reads that text in a status bar of {place}, though the accessibility tree lacks it")
    return Finding(False, f"{place} reads {abbreviate(contents)}")


def _require_absence_from_dialogs(context: ScenarioContext, values: PhraseValues) -> None:
    """An application's errors come in dialogs, which the sentence may or may not mean."""
    main = one_window(context, values)
    for window in observer.windows_named(context, values, dialogs_too=True):
        if window["handle"] == main["handle"] or not window.get("is_dialog"):
            continue
        if any(values["text"] in _text(element) for element in observer.elements_of(context, window)):
            remedy = f"to mean the main window alone, write window {titles([main])}"
            raise NotYet(f"that text is in the application's dialog {titles([window])}: {remedy}")


def _has_a_page(elements: list[Element]) -> bool:
    return any(element.get("role") == page_text.PAGE for element in elements)


def _text_is_seen(
    context: ScenarioContext, values: PhraseValues, place: str, elements: list[Element], holders: list[Element]
) -> Finding:
    seen = Finding(True, f"the {holders[0].get('control_type')} of {place} reads {abbreviate(_text(holders[0]))}")
    window = one_window(context, values)
    if "element" in values:
        # Its page is needed, which is around the element.
        ids = {holder.get("element_id") for holder in holders}
        elements = observer.elements_of(context, window)
        holders = [element for element in elements if element.get("element_id") in ids]
    if not _has_a_page(elements):
        return seen
    reason = "in no part of the page"
    for holder in holders:
        if any(values["text"] in _text(child) for child in holder.get("children", ())):
            continue
        if not (why := page_text.why_unseen(context, window, elements, holder)):
            return seen
        reason = why
    return Finding(False, f"{place} has that text only {reason}", is_complete=False)


def _text_is_legible(context: ScenarioContext, values: PhraseValues) -> Finding:
    window = one_window(context, values)
    text = "\n".join(line["text"] for line in observer.lines_read_in(context, window))
    evidence = f"window {titles([window])} has no accessibility tree, and OCR reads {abbreviate(text)}"
    return Finding(" ".join(values["text"].split()) in " ".join(text.split()), evidence, is_complete=False)


def text_is(context: ScenarioContext, values: PhraseValues) -> Finding:
    place, elements = _place(context, values)
    areas = elements[:1] if "element" in values else _text_areas(elements)
    if any(area.get("role") == "combo box" and "value" not in area for area in areas):
        raise NotYet(f"{place} does not say which choice it shows")
    filled = [area for area in areas if _text(area)]
    if not areas or len(filled) > 1:
        raise NotYet(f"{place} has {len(areas)} text areas {abbreviate(list(map(_text, filled)))}: name an element")
    text = _text(filled[0]) if filled else ""
    return Finding(text == values["whole"], f"{place} reads {abbreviate(text)}")


def text_selected(context: ScenarioContext, values: PhraseValues) -> Finding:
    place, elements = _place(context, values)
    if not any("text" in element for element in elements):
        raise NotYet(f"{place} has no text that could be selected")
    selections = [element["selected_text"] for element in elements if element.get("selected_text")]
    evidence = f"{place} has {abbreviate(selections) if selections else 'nothing'} selected"
    if values["text"] not in selections and any(values["text"] in selection for selection in selections):
        raise TargetMissing(f"{evidence}, which is more than that text", f"{place} has too much selected")
    return Finding(values["text"] in selections, evidence)


def element_exists(context: ScenarioContext, values: PhraseValues) -> Finding:
    window = one_window(context, values)
    elements = observer.elements_of(context, window)
    count = len(observer.elements_named(elements, values))
    evidence = f"{count} of the {len(elements)} elements that {titles([window])} shows fit"
    if not count and observer.has_a_partial_list(elements):
        return Finding(False, f"{evidence}, but a long list gives only some of its rows", is_complete=False)
    if not count and page_text.is_in_a_status_bar(context, window, elements, values["element"] or ""):
        return Finding(False, f"{evidence}, but OCR reads that name in a status bar", is_complete=False)
    return Finding(count > 0, evidence)


def element_state(context: ScenarioContext, values: PhraseValues) -> Finding:
    window = one_window(context, values)
    states = one_element(context, values, window)["states"]
    return Finding(values["state"] in states, f"{naming.describe(values)} in {titles([window])} is {', '.join(states)}")


def _place(context: ScenarioContext, values: PhraseValues) -> tuple[str, list[Element]]:
    window = one_window(context, values)
    if "element" not in values:
        return f"window {titles([window])}", observer.elements_of(context, window)
    element = one_element(context, values, window)
    return f"{naming.describe(values)} in {titles([window])}", [element, *naming.descendants(element)]


def _text_areas(elements: list[Element]) -> list[Element]:
    areas = [element for element in elements if element.get("control_type") in _TEXT_AREAS]
    if any("text" not in area for area in areas):
        raise NotYet("the accessibility tree does not give the text of a text area")
    return areas


def _text(element: Element) -> str:
    # A text area's name is its label, not what it holds.
    fallback = "" if element.get("control_type") in (*_TEXT_AREAS, "ComboBox") else element.get("name", "")
    return str(element.get("text", fallback))
