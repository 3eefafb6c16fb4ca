"""A recording's gestures as a scenario's steps."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

from assay import Secrets
from assay.formats.desktop.checks import observer
from assay.formats.desktop.checks.observer import box_of
from assay.formats.desktop.parse.phrases import read_action
from assay.formats.desktop.record.keys import Key
from assay.formats.desktop.record.listener import Button
from assay.formats.desktop.record.snapshots import SeenWindow
from assay.formats.desktop.record.targets import Target, can_be_clicked_by_name, target_at, words_for
from assay.formats.desktop.record.timeline import WHEEL, Gesture, Step
from assay.formats.desktop.record.typed_text import SECRET_PHRASE, TypedText

_BUTTONS = {1: "left", 2: "middle", 3: "right"}
_VERBS = {(1, 1): "Click", (1, 2): "Double-click", (3, 1): "Right-click"}
_BY_POSITION = "It goes by position, so it depends on the window's place, its theme and its fonts."
_REWRITE = "Write it as a phrase, or delete it."


def steps_of(gestures: Sequence[Gesture], secrets: Secrets) -> list[Step]:
    """`secrets` learns the passwords that were typed."""
    typed = TypedText(gestures, secrets)
    steps: list[Step] = []
    previous = None
    for gesture in gestures:
        steps += _waiting(gesture, previous)
        event = gesture.event
        if isinstance(event, Step):
            steps.append(event)
        elif gesture.kind == "typing":
            steps += typed.steps(gesture)
        elif isinstance(event, Key):
            steps.append(_press(event, gesture.times))
        else:
            steps += _pointing(gesture, event, previous)
        previous = gesture
    return [_without_secrets(step, secrets) for step in steps]


def _without_secrets(step: Step, secrets: Secrets) -> Step:
    hidden = secrets.hide(step.text)
    if hidden == step.text or step.text.startswith(SECRET_PHRASE):
        return step
    return Step(f"Not recorded: {hidden}", f"It holds a secret. {_REWRITE}")


def _waiting(gesture: Gesture, previous: Gesture | None) -> Iterator[Step]:
    """The person waited for a window, and keys or a click by position would not."""
    front = gesture.before.front
    if gesture.kind == "written" or not (previous and front and front.name):
        return
    is_opened = previous.kind == "written" and previous.before.window(front.handle) is None
    earlier = previous.before.front
    if not is_opened and (earlier is None or earlier.handle != front.handle):
        yield Step(f"Wait until {front.name} is in the foreground")


def _press(key: Key, times: int) -> Step:
    chord = "+".join(part.capitalize() for part in (*key.modifiers, key.name or "an unknown key"))
    if not key.name:
        return Step(f"Not recorded: pressing {chord}", _REWRITE)
    for written in (chord, f"`{chord}`"):
        text = f"Press {written}" if times == 1 else f"Press {written} {times} times"
        if read_action(text):
            return Step(text)
    held = {"modifiers": ",".join(key.modifiers)} if key.modifiers else {}
    return _call("keyboard_control", "", action="press", key=key.name, **held, repeat=times)


def _pointing(gesture: Gesture, button: Button, previous: Gesture | None) -> Iterator[Step]:
    target = target_at(gesture.before, button.point)
    window, element = target.window, target.element
    if window and target.is_frame:
        yield from _arranging(window, gesture)
        return
    verb = _VERBS.get((button.number, gesture.times))
    if gesture.kind != "click" or button.modifiers or not verb:
        yield _by_position(gesture, button, "No phrase says this.")
        return
    if gesture.is_hasty and _id_of(target) != _id_of(target_at(gesture.after, button.point)):
        yield _by_position(gesture, button, "It came too fast to see what it hit.")
        return
    words = window and element and can_be_clicked_by_name(element) and words_for(window, element)
    if not words:
        yield _by_position(gesture, button, "No name says where it hit.")
        return
    yield from _hovering(target, previous)
    yield Step(f"{verb} {words}")


def _id_of(target: Target) -> str | None:
    return target.element["element_id"] if target.element else None


def _hovering(target: Target, previous: Gesture | None) -> Iterator[Step]:
    """A submenu opens when the pointer rests on its item, which leaves no click to record."""
    window, element = target.window, target.element
    if not (window and element and previous and isinstance(previous.event, Button)):
        return
    clicked = _id_of(target_at(previous.before, previous.event.point))
    passed = []
    for menu in observer.ancestors(window.elements, element):
        if menu["element_id"] == clicked:
            break
        if menu["control_type"] == "MenuItem" and (words := words_for(window, menu)):
            passed.append(Step(f"Move the pointer to {words}"))
    yield from reversed(passed)


def _by_position(gesture: Gesture, button: Button, why: str) -> Step:
    arguments: dict[str, str | int] = {"x": button.point[0], "y": button.point[1]}
    if gesture.kind == "scroll":
        action = "scroll"
        arguments |= {"direction": WHEEL[button.number], "amount": gesture.times}
    elif button.number not in _BUTTONS:
        return Step(f"Not recorded: mouse button {button.number} at {button.point}", _REWRITE)
    else:
        action = "double_click" if gesture.times == 2 else "click"
        if gesture.kind == "drag":
            action = "drag"
            arguments |= {"endX": gesture.released_at[0], "endY": gesture.released_at[1]}
        if button.number != 1:
            arguments["button"] = _BUTTONS[button.number]
    if button.modifiers:
        arguments["modifiers"] = ",".join(button.modifiers)
    return _call("mouse_control", f"{why} {_BY_POSITION}", action=action, **arguments)


def _call(tool: str, note: str, /, **arguments: str | int) -> Step:
    listed = ", ".join(f"{name}={json.dumps(value)}" for name, value in arguments.items())
    return Step(f"Call `{tool}` with {listed}", note)


def _arranging(window: SeenWindow, gesture: Gesture) -> Iterator[Step]:
    """What was done on a window's frame is told by its effect."""
    assert isinstance(gesture.event, Button)
    now, name = gesture.after.window(window.handle), window.name
    if not name:
        yield _by_position(gesture, gesture.event, "No name tells this window from the others.")
    elif now is None:
        yield Step(f"Close {name}")
    elif now.about["state"] != window.about["state"]:
        verb = {observer.MINIMIZED: "Minimize", observer.MAXIMIZED: "Maximize"}.get(now.about["state"], "Restore")
        yield Step(f"{verb} {name}")
    elif (box := box_of(now.about)) != (old := box_of(window.about)):
        if box[2:] != old[2:]:
            yield Step(f"Resize {name} to {box.width}x{box.height}")
        if box[:2] != old[:2]:
            yield Step(f"Move {name} to ({box.x}, {box.y})")
    elif any(gesture.before.window(other.handle) is None for other in gesture.after.windows):
        # It was asked to close and has a question first, for which the Close phrase would fail.
        yield Step(f"Activate {name}")
        yield Step("Press Alt+F4")
    elif now.about["is_foreground"]:
        yield Step(f"Activate {name}")
    else:
        yield _by_position(gesture, gesture.event, "It changed nothing that could be seen.")
