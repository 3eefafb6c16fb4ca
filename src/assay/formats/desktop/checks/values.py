"""Reading the value that one side of a comparison names.

What is not there raises TargetMissing, and what cannot be looked at raises Undecided. Neither is ever a value.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from assay import AssayError
from assay.files.paths import within
from assay.files.text import read_text
from assay.formats.desktop.checks import moments, naming, observer, replies
from assay.formats.desktop.checks.calls import calls_named
from assay.formats.desktop.checks.expected_errors import could_not_look
from assay.formats.desktop.checks.observer import (
    Element,
    Finding,
    NotYet,
    PhraseValues,
    TargetMissing,
    Undecided,
    Window,
    abbreviate,
    box_of,
)
from assay.formats.desktop.context import ScenarioContext
from assay.formats.desktop.frames import Box
from assay.formats.desktop.outcome import CallRecord
from assay.formats.desktop.parse.comparisons import Value, is_of_a_call, is_thing
from assay.formats.desktop.scenario import snake_case

_WINDOW_STATES = ("normal", "minimized", "maximized", "hidden")
_NUMBER = re.compile(r"[-+]?(?:[0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})")
_MEASURES: dict[str, Callable[[Mapping[str, Any]], Any]] = {
    "x": lambda box: box["x"],
    "y": lambda box: box["y"],
    "left": lambda box: box["x"],
    "top": lambda box: box["y"],
    "width": lambda box: box["width"],
    "height": lambda box: box["height"],
    "right": lambda box: box["x"] + box["width"],
    "bottom": lambda box: box["y"] + box["height"],
    "position": lambda box: {"x": box["x"], "y": box["y"]},
    "size": lambda box: {"width": box["width"], "height": box["height"]},
    "bounds": lambda box: {key: box[key] for key in Box._fields},
    "center": lambda box: {"x": box["x"] + box["width"] // 2, "y": box["y"] + box["height"] // 2},
}


def read(context: ScenarioContext, value: Value, *, as_place: bool = False) -> Any:
    """With a quantifier, a list. With `as_place`, a window or an element stands for its bounds."""
    if is_thing(value) and "pointer" not in value:
        value = {**value, "property": "bounds" if as_place else "value"}
    found = _source(moments.at(context, value.get("after")), value)
    if "counted" in value or "length" in value:
        found = len(_of_kind(found, (list,) if "counted" in value else (str, list), "has no length"))
    if "lines" in value:
        found = len(_lines(found))
    if "line" in value:
        lines = _lines(found)
        if value["line"] > len(lines):
            raise TargetMissing(f"{abbreviate(found)} has no line {value['line']}")
        found = lines[value["line"] - 1]
    if "plus" in value or "minus" in value:
        found = number(found) + value.get("plus", 0) - value.get("minus", 0)
    return found


def number(value: Any) -> float:
    """A number, or a text that spells one, as a display's does."""
    if isinstance(value, str) and _NUMBER.fullmatch(text := value.strip().replace("\u2212", "-")):
        return float(text) if "." in text else int(text)
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise TargetMissing(f"{abbreviate(value)} is no number")
    return value


def file_exists(context: ScenarioContext, values: PhraseValues) -> Finding:
    path = _path(context, values["file"])
    exists = moments.ask_of(context, ["exists", path], lambda live: _is_a_file(live, path, values["file"]))
    return Finding(exists, f"there is {'a' if exists else 'no'} file {values['file']}")


def _source(context: ScenarioContext, value: Value) -> Any:
    if "literal" in value or "empty" in value:
        return value.get("literal")
    if "variable" in value:
        return _variable(context, value["variable"])
    if is_of_a_call(value):
        return _of_calls(context, value)
    if "clipboard" in value:
        return observer.clipboard(context)
    if "file" in value:
        path = _path(context, value["file"])
        return moments.ask_of(context, ["content", path], lambda live: _content(live, path, value["file"]))
    if "monitors" in value:
        return list(context.first_frame.monitors)
    if "windows" in value:
        return observer.matching(context, value, observer.all_windows(context))
    if "pointer" in value:
        return _of_pointer(context, value.get("property", "position"))
    if "desktop" in value:
        return _measured(context.first_frame.box._asdict(), value["property"])
    if "monitor" in value or "screen" in value:
        monitor = observer.monitor_named(context, value)
        return monitor.number if value["property"] == "index" else _measured(monitor.box._asdict(), value["property"])
    window = observer.one_window(context, value)
    if "element" in value:
        return _of_element(observer.one_element(context, value, window), value)
    if "kinds" in value:
        elements = observer.elements_of(context, window)
        _require_all_rows(elements)
        return [each for each in elements if naming.is_a(each, value["kinds"])]
    return _of_window(context, window, value["property"])


def _variable(context: ScenarioContext, name: str) -> Any:
    """Only one that was recorded: a placeholder that is worked out now would be compared with itself."""
    recorded = context.variables.get(snake_case(name), Undecided(f"nothing was recorded as {name}"))
    if isinstance(recorded, Exception):
        raise Undecided(str(recorded))
    return recorded


def _of_calls(context: ScenarioContext, value: Value) -> Any:
    if "picture" in value:
        # Linting must not need numpy.
        from assay.formats.desktop.checks.screenshots import size_of_screenshot

        return _measured(size_of_screenshot(context, value), value["property"])
    calls = [call for call in calls_named(context, value) if value.get("call", call.number) == call.number]
    if not calls:
        raise Undecided("no such call has run")
    if "duration" in value:
        durations = [call.duration_ms / 1000 for call in calls]
        return durations if "quantifier" in value else sum(durations)
    if "quantifier" in value:
        found = [each for call in calls for each in _in_reply(call, value)]
        if not replies.is_plural(value["path"]) and all(isinstance(each, list) for each in found):
            found = [item for each in found for item in each]
        return [_measured(each, value["property"]) for each in found] if "property" in value else found
    if len(calls) > 1:
        places = ", ".join(f"call {call.number} of step {call.step}" for call in calls)
        raise Undecided(f"several calls fit ({places}): name one")
    found = _in_reply(calls[0], value)
    if replies.is_plural(value["path"]) and ("counted" in value or "*" in value["path"]):
        return found
    if len(found) != 1:
        raise TargetMissing(f"{value['path']} fits {len(found)} items of the reply of step {calls[0].step}")
    return _measured(found[0], value["property"]) if "property" in value else found[0]


def _in_reply(call: CallRecord, value: Value) -> list[Any]:
    path, is_cut = value["path"], call.reply.get("truncated") is True
    try:
        found = replies.follow(call.reply, path)
    except TargetMissing as missing:
        message = f"step {call.step}: {call.name} replied with the fields {', '.join(call.reply)}, and {missing}"
        if is_cut or could_not_look(call):
            raise Undecided(f"{message}, but it could not see everything") from None
        raise TargetMissing(message, f"{call.name} replied without {path}") from None
    is_partial = replies.is_plural(path) or path in ("count", "text") or isinstance(found[0], list)
    if is_cut and is_partial and value.get("quantifier") != "some":
        raise Undecided(f"the reply of step {call.step} is truncated")
    return found


def _of_pointer(context: ScenarioContext, name: str) -> Any:
    place = context.pointer()
    if place is None:
        raise Undecided("the pointer of this desktop cannot be observed")
    if name != "monitor":
        return _measured({"x": place[0], "y": place[1]}, name)
    for monitor in context.first_frame.monitors:
        if observer.contains(monitor.box, *place):
            return monitor.number
    raise TargetMissing(f"the pointer is at {place}, on no monitor")


def _of_window(context: ScenarioContext, window: Window, name: str) -> Any:
    if name in ("title", "handle"):
        return window[name]
    if name == "monitor":
        return window["monitor_index"]
    if name == "state":
        return dict(enumerate(_WINDOW_STATES)).get(window["state"], str(window["state"]).lower())
    if name not in ("text", "selected text", "caret"):
        return _measured(box_of(window)._asdict(), name)
    elements = observer.elements_of(context, window)
    areas = [each for each in elements if each.get("control_type") in naming.TEXT_AREAS]
    filled = [area for area in areas if area.get("text")]
    if not areas or len(filled) > 1 or any("text" not in area for area in areas):
        raise NotYet(f"{observer.titles([window])} has {len(areas)} text areas: name an element")
    return _of_element((filled or areas)[0], {"property": name})


def _of_element(element: Element, value: Value) -> Any:
    if "row" in value:
        return _cell(element, value)
    if "items" in value:
        return _items(element, value["items"])
    name = value["property"]
    if name == "value":
        return value_of(element)
    if name == "text":
        return _text(element)
    if name == "name":
        return element.get("name", "")
    if name == "selected text" and "text" in element:
        return element.get("selected_text", "")
    if name == "caret":
        if "caret" not in element:
            raise Undecided(f"the {element.get('control_type')} does not tell where its caret is")
        return element["caret"]
    if "offscreen" in element.get("states", ()):
        raise TargetMissing(f"the {element.get('control_type')} is scrolled out of sight")
    return _measured(box_of(element)._asdict(), name)


def value_of(element: Element) -> Any:
    """What a person has chosen or entered."""
    if "value" in element:
        return element["value"]
    if "selected_items" in element:
        return ", ".join(element["selected_items"])
    if element.get("control_type") in ("CheckBox", "RadioButton"):
        return "checked" in element["states"]
    if element.get("control_type") in (*naming.TEXT_AREAS, "Text", "DataItem", "ListItem"):
        return _text(element)
    raise Undecided(f"the {element.get('control_type')} does not tell its value")


def _text(element: Element) -> str:
    if "text" not in element and element.get("control_type") in naming.TEXT_AREAS:
        raise Undecided("the accessibility tree does not give the text of a text area")
    return naming.text_of(element)


def _require_all_rows(elements: list[Element]) -> None:
    if observer.has_a_partial_list(elements):
        raise Undecided("a long list gives only some of its rows")


def _items(element: Element, which: str) -> list[Any]:
    _require_all_rows([element, *naming.descendants(element)])
    if which == "selected items":
        return list(element["selected_items"])
    inner = list(naming.descendants(element))
    rows: dict[int, list[str]] = {}
    for cell in (each for each in inner if "row" in each):
        rows.setdefault(cell["row"], []).append(_text(cell))
    if rows:
        return [" ".join(filter(None, rows[row])) for row in sorted(rows)]
    items = [_text(each) for each in inner if each.get("control_type") in ("ListItem", "MenuItem", "TreeItem")]
    if not items and not naming.is_a(element, "list"):
        raise Undecided(f"the {element.get('control_type')} does not tell its items")
    return items


def _cell(table: Element, value: Value) -> str:
    row = [each for each in naming.descendants(table) if each.get("row") == value["row"] - 1]
    if "heading" in value:
        cells = [each for each in row if naming.plain(each.get("column_header", "")) == naming.plain(value["heading"])]
    else:
        cells = [each for each in row if each.get("column") == value["column"] - 1]
    if not cells:
        raise TargetMissing(f"row {value['row']} of the table has {len(row)} cells, and not that one")
    return _text(cells[0])


def _measured(box: Any, name: str) -> Any:
    if name not in _MEASURES:
        raise Undecided(f"that has no {name}")
    try:
        return _MEASURES[name](box.get("bounds", box))
    except (KeyError, TypeError, AttributeError):
        raise TargetMissing(f"{abbreviate(box)} has no {name}") from None


def _lines(text: Any) -> list[str]:
    return list(_of_kind(text, (str,), "is no text").splitlines())


def _of_kind(value: Any, kinds: tuple[type, ...], otherwise: str) -> Any:
    if not isinstance(value, kinds):
        raise TargetMissing(f"{abbreviate(value)} {otherwise}")
    return value


def _path(context: ScenarioContext, name: str) -> str:
    """A model may have written the check, and what is read goes into reports, so it cannot name just any file."""
    desktop = context.desktop
    if not desktop.is_local:
        raise Undecided("the files of the tool server's machine cannot be observed")
    folders = [os.path.realpath(context.settings.root)]
    if desktop.is_private:
        folders.append(os.path.realpath(desktop.env["HOME"]))
    path = os.path.join(folders[0], name)
    if name.startswith("~/"):
        path = os.path.join(desktop.env.get("HOME", "/"), name[2:])
    if "\0" in name or not any(within(os.path.realpath(path), folder) for folder in folders):
        raise Undecided(f"{abbreviate(name)} is neither in the project nor under a private desktop's ~")
    return path


def _is_a_file(context: ScenarioContext, path: str, name: str) -> bool:
    """An old file in the project may be an earlier run's work, so it counts only if it was looked at before step 1."""
    if not os.path.isfile(path):
        return False
    if context.step == 0:
        context.given_files.add(path)
    is_old = os.stat(path).st_ctime < context.first_frame.captured
    if is_old and not name.startswith("~/") and path not in context.given_files:
        remedy = "if it is meant to be there already, say in a precondition that it exists"
        raise NotYet(f"the file {name} has not been written since the scenario began: {remedy}")
    return True


def _content(context: ScenarioContext, path: str, name: str) -> str:
    if not _is_a_file(context, path, name):
        raise TargetMissing(f"there is no file {name}")
    try:
        return read_text(path, name)
    except AssayError as error:
        raise NotYet(f"{name}: {error.problem.message}") from None
