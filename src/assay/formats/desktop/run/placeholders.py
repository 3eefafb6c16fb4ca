"""What a name in braces stands for: something recorded, or a measure of a monitor, a window or an element."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Mapping
from typing import Any

from assay.formats.desktop.context import ScenarioContext
from assay.formats.desktop.frames import Box
from assay.formats.desktop.outcome import CallRecord
from assay.formats.desktop.run.arguments import Unresolved
from assay.formats.desktop.scenario import snake_case

_MEASURED = re.compile(
    r"(?:(.+?)_)??(?:bounds_)?(center_[xy]|min_[xy]|max_[xy]|x|y|left|top|right|bottom|width|height|handle|index)"
)
_MONITOR = re.compile(r"(primary|secondary)(?:_monitor|_screen)?|(?:target_)?monitor")

Json = Mapping[str, Any]


class Placeholders:
    """The values of the names in braces, for one scenario."""

    def __init__(self, context: ScenarioContext) -> None:
        self.recorded = context.variables
        self._context = context

    def look_up(self, name: str) -> Any:
        key = snake_case(name)
        if key in self.recorded:
            value = self.recorded[key]
            if isinstance(value, Unresolved):
                raise value
            return value
        try:
            return self._derive(name)
        except Unresolved as reason:
            raise Unresolved(f"{{{name}}} is unknown: {reason}") from None

    def record(self, names: Iterable[str], call: CallRecord) -> dict[str, str]:
        """Fix the value of each name as it is now. Gives those that have none, with the reason."""
        unresolved = {}
        for name in names:
            try:
                self.recorded[snake_case(name)] = self._from_reply(name, call)
            except Unresolved as reason:
                unresolved[name] = str(reason)
                self.recorded[snake_case(name)] = Unresolved(f"{{{name}}} could not be recorded: {reason}")
        return unresolved

    def _from_reply(self, name: str, call: CallRecord) -> Any:
        with contextlib.suppress(Unresolved):
            return _member_at(call.reply, [name])
        key = snake_case(name)
        subject, measure = _subject_and_measure(key)
        if call.tool == "window_management" and measure and not _MONITOR.fullmatch(subject):
            return _of_window(_one_window(_items(call.reply, "window"), "the reply"), measure)
        if call.tool == "ui_automation" and key.endswith("element_id"):
            return _member_at(_one_element(call), ["element_id"])
        if call.tool == "ui_automation" and measure:
            return _measure(_bounds(_one_element(call)), measure)
        if "monitors" in call.reply and measure and not subject:
            return _measure(self._context.monitor().box, measure)
        return self._derive(name)

    def _derive(self, name: str) -> Any:
        context, key = self._context, snake_case(name)
        owner, *path = name.split(".")
        if path and owner in ("element", "window", "reply"):
            with contextlib.suppress(Unresolved):
                return _member_at(self._latest(owner), path)
        if key.endswith("element_id"):
            return _member_at(self._element(key.removesuffix("element_id").strip("_")), ["element_id"])
        if monitor := _MONITOR.fullmatch(key):
            return context.monitor(monitor[1]).number
        subject, measure = _subject_and_measure(key)
        if not measure:
            raise Unresolved("nothing was recorded under that name")
        monitor = _MONITOR.fullmatch(subject)
        if monitor and measure != "handle":
            found = context.monitor(monitor[1])
            return found.number if measure == "index" else _measure(found.box, measure)
        # `target_x` is some thing's position, but `target_center_x` is the middle of the Target Monitor.
        if (subject, measure[:-2]) in (("", "min"), ("", "max"), ("target", "center")):
            return _measure(context.monitor().box, measure)
        if subject == "element":
            return _measure(_bounds(self._element("")), measure)
        if not subject and measure != "handle":
            raise Unresolved("it does not say of what")
        return _of_window(self._window(subject.removesuffix("window").strip("_")), measure)

    def _latest(self, what: str) -> Json:
        if what == "reply":
            return self._context.calls[-1].reply if self._context.calls else {}
        return self._element("") if what == "element" else self._window("")

    def _element(self, subject: str) -> Json:
        titles = {step.number: step.title for step in self._context.scenario.steps}
        for call in reversed(self._context.calls):
            if call.tool == "ui_automation" and call.arguments.get("action") in ("find", "wait_for"):
                asked = (call.arguments.get(name) for name in ("name", "automationId", "controlType"))
                if _mentions(subject, titles.get(call.step), *asked):
                    return _one_element(call)
        raise Unresolved("no earlier call looked for such an element")

    def _window(self, subject: str) -> Json:
        """The window last found for an application, or for any, as it is now."""
        context = self._context
        app = next(
            (
                name
                for name in context.settings.apps
                if snake_case(name).replace("_", "") == _without_underscores(subject)
            ),
            None,
        )
        title = context.title_of(app) if app else None
        for call in reversed(context.calls):
            if call.tool != "window_management" or "handle" in call.arguments:
                continue
            found = _items(call.reply, "window")
            asked = call.arguments.get("title") or call.arguments.get("filter")
            if subject and not (title and asked == title) and not _mentions(subject, asked):
                found = [window for window in found if _is_of(window, subject, title)]
            if found:
                return self._refreshed(_one_window(found, f"step {call.step}", title or subject))
        if not title:
            raise Unresolved("it names no monitor, configured app or window that was found")
        return _one_window(
            [window for window in self._open_windows() if _is_of(window, subject, title)], "a look", title
        )

    def _open_windows(self) -> list[Json]:
        return _items(self._context.observe("window_management", {"action": "list"}), "window")

    def _refreshed(self, window: Json) -> Json:
        return next((now for now in self._open_windows() if now.get("handle") == window.get("handle")), window)


def _without_underscores(subject: str) -> str:
    return subject.replace("_", "")


def _subject_and_measure(key: str) -> tuple[str, str]:
    match = _MEASURED.fullmatch(key)
    return (match[1] or "", match[2]) if match else ("", "")


def _mentions(subject: str, *texts: Any) -> bool:
    return not subject or any(f"_{subject}_" in f"_{snake_case(text)}_" for text in texts if isinstance(text, str))


def _is_of(window: Json, subject: str, title: str | None) -> bool:
    """A word of a title is no proof: `target` is not the window of a file called target.txt."""
    shown = str(window.get("title", ""))
    if title:
        return title.casefold() in shown.casefold()
    names = (shown.rpartition(" - ")[2], str(window.get("process_name", "")))
    return any(_without_underscores(snake_case(name)) == _without_underscores(subject) for name in names)


def _items(reply: Json, kind: str) -> list[Json]:
    found = reply.get(f"{kind}s") or [reply.get(kind)]
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def _one_window(found: list[Json], source: str, title: str = "") -> Json:
    # A search also finds the program's dialogs, by their process.
    found = [window for window in found if title.casefold() in str(window.get("title")).casefold()] or found
    if len(found) != 1:
        raise Unresolved(f"{source} found {len(found)} such windows")
    return found[0]


def _one_element(call: CallRecord) -> Json:
    found = _items(call.reply, "element")
    if len(found) != 1:
        raise Unresolved(f"step {call.step} found {len(found)} such elements")
    return found[0]


def _member_at(value: Any, path: list[str]) -> Any:
    for name in path:
        members = {snake_case(key): member for key, member in value.items()} if isinstance(value, Mapping) else {}
        if (value := members.get(snake_case(name))) is None:
            raise Unresolved(f"the reply has no {name}")
    return value


def _bounds(item: Json) -> Box:
    box = Box(*(_member_at(item, ["bounds", side]) for side in Box._fields))
    if not all(type(number) in (int, float) for number in box):
        raise Unresolved("the reply's bounds are not numbers")
    return box


def _of_window(window: Json, measure: str) -> Any:
    if measure == "handle":
        return _member_at(window, ["handle"])
    return _measure(_bounds(window), measure)


def _measure(box: Box, measure: str) -> int:
    right, bottom = box.x + box.width, box.y + box.height
    measures = {
        **box._asdict(),
        "left": box.x,
        "top": box.y,
        "right": right,
        "bottom": bottom,
        "min_x": box.x,
        "min_y": box.y,
        "max_x": right - 1,
        "max_y": bottom - 1,
        "center_x": box.x + box.width // 2,
        "center_y": box.y + box.height // 2,
    }
    if measure not in measures:
        raise Unresolved(f"that has no {measure}")
    return int(measures[measure])
