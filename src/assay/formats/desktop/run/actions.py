"""Carrying out the action phrases. The observer finds things, and the tool server acts."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from assay.formats.desktop.checks import naming, observer
from assay.formats.desktop.checks.decide import attempt, decide_check, unknown_app
from assay.formats.desktop.checks.observer import Element, PhraseValues, TargetMissing, Window, abbreviate, box_of
from assay.formats.desktop.checks.symptoms import about_call
from assay.formats.desktop.checks.values import number, read, value_of
from assay.formats.desktop.context import ScenarioContext
from assay.formats.desktop.outcome import Decision
from assay.formats.desktop.parse.phrases import PhraseAction
from assay.formats.desktop.scenario import snake_case

_Found = TypeVar("_Found")
_Point = tuple[int, int]

_CHOICES = ("MenuItem", "ListItem", "DataItem", "TreeItem")
_ROUNDING = 1e-6
# A key that does nothing to a slider is known only by waiting.
_SLIDER_REACTS_S = 1.0


def perform_action(action: PhraseAction, context: ScenarioContext) -> Decision:
    if action.until:
        return decide_check(action.until, context, timeout_s=action.arguments.get("seconds"))
    if obstacle := unknown_app(context, action.arguments):
        return Decision(None, obstacle)
    actor = _Actor(context, action)
    try:
        _ACTIONS[action.kind](actor, action.arguments)
    except _Stopped as stopped:
        return stopped.decision
    return Decision(True, "; ".join(actor.done))


class _Stopped(Exception):
    def __init__(self, decision: Decision) -> None:
        self.decision = decision


class _Actor:
    """Makes one action's calls. Whatever goes wrong raises _Stopped."""

    def __init__(self, context: ScenarioContext, action: PhraseAction) -> None:
        self.context = context
        self.kind = action.kind
        self.done: list[str] = []

    def call(self, tool: str, action: str, **arguments: Any) -> None:
        record = self.context.call(tool, {"action": action, **arguments})
        asked = f"{tool} {abbreviate(record.arguments)}"
        if not record.succeeded:
            raise _Stopped(about_call(Decision(False, f"{asked} replied {abbreviate(record.reply)}"), record))
        self.done.append(f"{asked} succeeded")

    def mouse(self, action: str, point: _Point, **arguments: Any) -> None:
        self.call("mouse_control", action, x=point[0], y=point[1], **arguments)

    def press(self, chord: str, times: int = 1) -> None:
        *modifiers, key = chord.split("+")
        held = {"modifiers": ",".join(modifiers)} if modifiers else {}
        self.call("keyboard_control", "press", key=key, **held, repeat=times)

    def find(self, look: Callable[[], _Found]) -> _Found:
        """Waits for it."""
        found: list[_Found] = []

        def probe() -> Decision:
            found.append(look())
            return Decision(True, "")

        decision = attempt(self.context, probe)
        if not decision.holds:
            raise _Stopped(decision)
        return found[0]

    def window(self, values: PhraseValues) -> Window:
        return self.find(lambda: observer.one_window(self.context, values))

    def control(self, values: PhraseValues) -> _Control:
        def look() -> _Control:
            window = _showing(self.context, values)
            element = observer.one_element(self.context, values, window)
            if "enabled" not in element["states"]:
                raise TargetMissing(f"{naming.describe(values)} is disabled")
            return _Control(self, window, element, naming.describe(values))

        return self.find(look)

    def point(self, values: PhraseValues) -> _Point:
        """Of a place, an element or the middle of a window."""
        if "x" in values:
            return values["x"], values["y"]
        if "element" in values:
            return self.find(lambda: observer.click_point(self.context, values, _showing(self.context, values)))
        window = self.find(lambda: _showing(self.context, values))
        if not window["is_foreground"]:
            self.call("window_management", "activate", handle=str(window["handle"]))
        box = box_of(window)
        return box.x + box.width // 2, box.y + box.height // 2

    def monitor(self, values: PhraseValues) -> int:
        return self.find(lambda: observer.monitor_named(self.context, values)).number


class _Control:
    """An element that is being worked. It is followed by its id, since its name may change with its value."""

    def __init__(self, actor: _Actor, window: Window, element: Element, name: str) -> None:
        self.element = element
        self.name = name
        self._actor = actor
        self._window = window

    def elements(self) -> list[Element]:
        return observer.elements_of(self._actor.context, self._window)

    def now(self) -> Element:
        for element in self.elements():
            if element["element_id"] == self.element["element_id"]:
                return element
        raise TargetMissing(f"{self.name} has gone")

    def click(self, part: Callable[[], Element] | None = None) -> None:
        actor = self._actor
        actor.mouse("click", actor.find(lambda: observer.point_on(actor.context, self._window, (part or self.now)())))

    def wait_until(self, holds: Callable[[Element], bool], otherwise: str) -> None:
        def look() -> None:
            if not holds(self.now()):
                raise TargetMissing(f"{self.name} {otherwise}")

        self._actor.find(look)

    def focus(self) -> None:
        """Keys must not go to another control."""
        self.click()
        self.wait_until(lambda element: _has_state(element, "focused"), "does not take the focus")


def _has_state(element: Element, state: str) -> bool:
    return any(state in part["states"] for part in (element, *naming.descendants(element)))


def _showing(context: ScenarioContext, values: PhraseValues) -> Window:
    window = observer.one_window(context, values)
    if window["state"] == observer.MINIMIZED:
        raise TargetMissing(f"window {observer.titles([window])} is minimized")
    return window


def _open(actor: _Actor, values: PhraseValues) -> None:
    opened = actor.context.open_app(values["app"])
    if not opened.holds:
        raise _Stopped(opened)
    actor.done.append(opened.evidence)
    if values.keys() != {"app"}:
        handle = actor.context.last_opened["handle"]
        actor.call("window_management", "move_to_monitor", handle=handle, monitorIndex=actor.monitor(values))


def _manage(actor: _Actor, values: PhraseValues) -> None:
    handle = str(actor.window(values)["handle"])
    place = {key: values[key] for key in ("x", "y", "width", "height") if key in values}
    if actor.kind == "move_to_monitor":
        place = {"monitorIndex": actor.monitor(values)}
    actor.call("window_management", actor.kind, handle=handle, **place)


def _screenshot(actor: _Actor, values: PhraseValues) -> None:
    if values:
        actor.call("screenshot_control", "capture", target="monitor", monitorIndex=actor.monitor(values))
    else:
        actor.call("screenshot_control", "capture", target="all_monitors")


def _focus_field(actor: _Actor, field: _Control) -> None:
    if not _has_state(field.element, "editable"):
        raise _Stopped(Decision(False, f"{field.name} takes no text"))
    field.focus()


def _type_into(actor: _Actor, values: PhraseValues) -> None:
    _focus_field(actor, actor.control(values))
    actor.press("ctrl+end")
    actor.call("keyboard_control", "type", text=values["text"])


def _type_secret(actor: _Actor, values: PhraseValues) -> None:
    variable = values["text"]
    if not (secret := actor.context.desktop.env.get(variable)):
        raise _Stopped(Decision(None, f"the variable {variable} is not set"))
    actor.context.recorder.secrets.add({secret: variable})
    actor.call("keyboard_control", "type", text=secret)


def _set(actor: _Actor, values: PhraseValues) -> None:
    control, wanted = actor.control(values), values["value"]
    kind = control.element["control_type"]
    if kind == "Slider":
        _slide(actor, control, actor.find(lambda: number(wanted)))
    elif kind == "ComboBox" and not _has_state(control.element, "editable"):
        _pick(actor, control, str(wanted))
    else:
        _focus_field(actor, control)
        actor.press("ctrl+a")
        if wanted == "":
            actor.press("delete")
        else:
            actor.call("keyboard_control", "type", text=wanted if isinstance(wanted, str) else abbreviate(wanted))
        if kind == "Spinner":
            # It takes what was typed when the focus leaves.
            actor.press("tab")


def _slide(actor: _Actor, slider: _Control, wanted: float) -> None:
    """By keys from its start: how far a pixel moves it depends on the theme."""

    def position() -> float:
        return actor.find(lambda: number(value_of(slider.now())))

    def step_of(key: str) -> float:
        start = position()
        actor.press(key)
        actor.context.poll(lambda: Decision(position() != start, ""), _SLIDER_REACTS_S)
        return position() - start

    if abs(position() - wanted) < _ROUNDING:
        actor.done.append(f"{slider.name} is at {wanted} already")
        return
    slider.focus()
    actor.press("home")
    for key in ("right", "up", "down", "left"):
        if position() < wanted - _ROUNDING and (step := step_of(key)) > 0:
            if (times := round((wanted - position()) / step)) > 0:
                actor.press(key, times)
            break
    slider.wait_until(lambda now: abs(number(value_of(now)) - wanted) < _ROUNDING, f"does not go to {wanted}")


def _pick(actor: _Actor, control: _Control, choice: str) -> None:
    is_combo_box = control.element["control_type"] == "ComboBox"
    before = {each["element_id"] for each in actor.find(control.elements)}

    def item() -> Element:
        offered = list(naming.descendants(control.now()))
        if is_combo_box:
            # Its list may be a window of its own.
            new = [each for each in control.elements() if each["element_id"] not in before]
            # The rows of a Qt tree only look new, since they get new ids whenever they are listed.
            offered += [each for each in new if each.get("control_type") != "TreeItem"]
        return _one_choice(offered, choice, control.name)

    if is_combo_box:
        control.click()
    control.click(item)
    if is_combo_box:
        wanted = naming.plain(choice)
        control.wait_until(
            lambda now: naming.plain(str(value_of(now))) == wanted, f"does not take {abbreviate(choice)}"
        )


def _one_choice(elements: list[Element], name: str, place: str) -> Element:
    """The innermost, where a row and its cell have one name."""
    items = {each["element_id"]: each for each in elements if each.get("control_type") in _CHOICES}
    found = [each for each in items.values() if naming.plain(naming.text_of(each)) == naming.plain(name)]
    found = [each for each in found if not any(inner in found for inner in naming.descendants(each))]
    if not found:
        raise TargetMissing(f"{place} does not offer {abbreviate(name)}")
    if len(found) > 1:
        raise observer.NotYet(f"{place} offers {abbreviate(name)} {len(found)} times")
    if "enabled" not in found[0]["states"]:
        raise TargetMissing(f"{abbreviate(name)} in {place} is disabled")
    return found[0]


def _menu(actor: _Actor, values: PhraseValues) -> None:
    context = actor.context
    window = actor.find(lambda: _showing(context, values))
    passed: set[str] = set()

    def point_of(name: str) -> _Point:
        items = [each for each in observer.elements_of(context, window) if naming.is_a(each, "menu item")]
        item = _one_choice([each for each in items if each["element_id"] not in passed], name, "the menu")
        point = observer.point_on(context, window, item)
        # The next name is of an item that this one opens, though the menu bar may have one like it.
        passed.update(each["element_id"] for each in items)
        return point

    for name in values["menus"]:
        actor.mouse("click", actor.find(partial(point_of, name)))


def _tick(actor: _Actor, values: PhraseValues) -> None:
    box, wanted = actor.control(values), "off" not in values

    def is_as_wanted(element: Element) -> bool:
        return ("checked" in element["states"]) == wanted

    if box.element["control_type"] not in ("CheckBox", "RadioButton", "Button"):
        raise _Stopped(Decision(False, f"{box.name} is no check box"))
    if is_as_wanted(box.element):
        actor.done.append(f"{box.name} is so already")
        return
    box.click()
    box.wait_until(is_as_wanted, "does not change when it is clicked")


def _scroll(actor: _Actor, values: PhraseValues) -> None:
    actor.mouse("scroll", actor.point(values), direction=values["direction"], amount=values.get("count", 1))


def _scroll_to(actor: _Actor, values: PhraseValues) -> None:
    element = actor.find(lambda: observer.one_element(actor.context, values, _showing(actor.context, values)))
    actor.call("ui_automation", "scroll_into_view", elementId=element["element_id"])


def _drag(actor: _Actor, values: PhraseValues) -> None:
    source, goal = values["start"], values["end"]
    end = None if "right" in goal else actor.point(goal)
    start = actor.point(source)
    if observer.names_a_window(source) and "element" not in source:
        start = start[0], actor.find(lambda: _title_bar_y(observer.one_window(actor.context, source)))
    if end is None:
        end = start[0] + goal["right"], start[1] + goal["down"]
    elif "element" in goal and (actor.point(goal), actor.point(source)) != (end, start):
        raise _Stopped(Decision(False, "the two ends of the drag are not in sight together"))
    actor.mouse("drag", start, endX=end[0], endY=end[1])


def _title_bar_y(window: Window) -> int:
    top, inner = box_of(window).y, window["client_bounds"]["y"]
    if inner <= top:
        raise observer.Undecided(f"window {observer.titles([window])} draws its own title bar: drag an element of that")
    return int(top + inner) // 2


def _remember(actor: _Actor, values: PhraseValues) -> None:
    value = actor.find(lambda: read(actor.context, values["remembered"]))
    actor.context.variables[snake_case(values["name"])] = value
    actor.done.append(f"{values['name']} is {abbreviate(value)}")


def _pause(actor: _Actor, values: PhraseValues) -> None:
    actor.context.poll(lambda: Decision(False, ""), values["pause"])
    actor.done.append(f"waited {values['pause']} s")


_ACTIONS: dict[str, Callable[[_Actor, PhraseValues], None]] = {
    "open": _open,
    **dict.fromkeys(
        ("activate", "maximize", "minimize", "restore", "close", "move", "move_to_monitor", "resize"), _manage
    ),
    **dict.fromkeys(
        ("click", "double_click", "right_click"), lambda actor, values: actor.mouse(actor.kind, actor.point(values))
    ),
    "hover": lambda actor, values: actor.mouse("move", actor.point(values)),
    "type": lambda actor, values: actor.call("keyboard_control", "type", text=values["text"]),
    "press": lambda actor, values: actor.press(values["keys"], values.get("count", 1)),
    "screenshot": _screenshot,
    "type_secret": _type_secret,
    "type_into": _type_into,
    "set": _set,
    "choose": lambda actor, values: _pick(actor, actor.control(values), values["choice"]),
    "menu": _menu,
    "tick": _tick,
    "scroll": _scroll,
    "scroll_to": _scroll_to,
    "drag": _drag,
    "remember": _remember,
    "pause": _pause,
}
