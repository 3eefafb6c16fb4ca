"""Checks of pixels. One changed pixel counts: a typed word is far below the 1% that a visual diff calls significant."""

from __future__ import annotations

import base64
import contextlib
import os
from collections.abc import Sequence

from assay import AssayError
from assay.compare import png
from assay.compare.pixels import diff
from assay.compare.png import Pixels
from assay.formats.desktop.checks import observer
from assay.formats.desktop.checks.observer import Finding, PhraseValues, TargetMissing, Undecided
from assay.formats.desktop.context import ScenarioContext
from assay.formats.desktop.frames import Box, Frame
from assay.formats.desktop.outcome import CallRecord
from assay.formats.desktop.recordings import baselines_folder, refusal_to_write
from assay.formats.desktop.scenario import ToolCall

_CURSOR_REACH = 48


def changed(context: ScenarioContext, values: PhraseValues) -> Finding:
    first = values.get("step", values.get("since", 0) + 1)
    last = values.get("step", values.get("until"))
    steps = [call.step for call in context.calls if first <= call.step <= (last or call.step)]
    frames = context.frames_of(steps[0]) if steps else None
    if "step" not in values and "since" not in values:
        before, start = context.first_frame, "the first step"
    elif frames:
        before, start = frames[0], f"step {steps[0]}"
    else:
        raise Undecided("no call has run in those steps, so there is no picture of them")
    box = _area(context, values, before)
    count = _differing(before.crop(box), context.frame().crop(box))
    return Finding(count > 0, f"{count} pixels of {tuple(box)} have changed since before {start}")


def baseline(context: ScenarioContext, values: PhraseValues) -> Finding:
    name = values["file"]
    path, frame = _baseline_path(context, name), context.frame()
    data = context.new_baselines.pending.get(name) or _read_baseline(path)
    return _compared(data, frame.crop(_area(context, values, frame)), values)


def record_baseline(context: ScenarioContext, values: PhraseValues) -> Finding:
    name, new = values["file"], context.new_baselines
    if name in new.pending:
        # Two checks that name one baseline must agree, or the next run would fail.
        return baseline(context, values)
    path, frame = _baseline_path(context, name), context.frame_at_rest()
    pixels = frame.crop(_area(context, values, frame))
    with contextlib.suppress(Undecided):
        if old := new.at_the_start(name):
            seen = _compared(old, pixels, values)
            if seen.true:
                new.pending[name] = old
                return seen
    if refusal := refusal_to_write(path, context.settings):
        raise Undecided(f"the baseline {name} cannot be written: {refusal}")
    data = png.encode(pixels)
    # Refuses masks that cover it all, as the next run would.
    _compared(data, pixels, values)
    new.pending[name] = data
    return Finding(True, f"recorded the baseline {name} ({_size(pixels)})")


def _read_baseline(path: str) -> bytes:
    name = os.path.basename(path)
    try:
        with open(path, "rb") as file:
            return file.read()
    except FileNotFoundError:
        raise Undecided(f"there is no baseline {name}: record it with --update") from None
    except OSError as error:
        raise Undecided(f"the baseline {name} cannot be read: {error.strerror}") from None


def _compared(data: bytes, actual: Pixels, values: PhraseValues) -> Finding:
    expected, masks = _decode(data, f"the baseline {values['file']}"), _masks(values)
    if expected.shape != actual.shape:
        return Finding(False, f"the baseline {values['file']} is {_size(expected)}, and the area is {_size(actual)}")
    if not diff(actual, actual, masks=masks).total:
        raise Undecided("the masks leave no pixel to compare")
    count = _differing(expected, actual, masks)
    return Finding(count == 0, f"{count} pixels differ from the baseline {values['file']} ({_size(actual)})")


def screenshot_current(context: ScenarioContext, values: PhraseValues) -> Finding:
    call, data = _screenshot(context, values)
    frames = context.frames_of(call.step)
    if frames is None or any(observer.may_change_desktop(other) for other in context.calls if other.step == call.step):
        raise Undecided(f"step {call.step} does more than look: give the screenshot a step of its own")
    if not context.desktop.is_local:
        raise Undecided("this desktop is seen only through the tool server, which cannot vouch for itself")
    box, picture = _captured_area(context, call, frames[0]), _decode(data, "the screenshot")
    before, after = (frame.crop(box) for frame in frames)
    if picture.shape != before.shape:
        return Finding(False, f"the screenshot of step {call.step} is {_size(picture)}, and its area {_size(before)}")
    masks = _cursor_masks(context, call, box)
    count = min(_differing(seen, picture, masks) for seen in (before, after))
    if count and _differing(before, after):
        raise Undecided(f"the screen was changing during step {call.step}")
    return Finding(
        count == 0, f"{count} pixels of the screenshot of step {call.step} differ from what the observer saw"
    )


def _screenshot(context: ScenarioContext, values: PhraseValues) -> tuple[CallRecord, bytes]:
    steps = [values["step"]] if "step" in values else _steps_that_save(context, values["file"])
    captures = [call for call in context.calls if call.step in steps and call.tool == "screenshot_control"]
    captures = [call for call in captures if call.arguments.get("action", "capture") == "capture"]
    if len(captures) != 1:
        raise Undecided(f"{len(captures)} screenshots that were taken fit, where one must")
    try:
        return captures[0], base64.b64decode(captures[0].reply["image_data"])
    except (KeyError, TypeError, ValueError):
        raise TargetMissing(f"step {captures[0].step} returned no image") from None


def _steps_that_save(context: ScenarioContext, name: str) -> list[int]:
    return [
        step.number
        for step in context.scenario.steps
        for part in step.parts
        if isinstance(part, ToolCall) and part.save_as in (name, f"{name}.png")
    ]


def _captured_area(context: ScenarioContext, call: CallRecord, frame: Frame) -> Box:
    arguments = call.arguments
    match arguments.get("target", "primary_screen"):
        case "primary_screen":
            return context.monitor("primary").box
        case "monitor":
            return observer.monitor_named(context, {"monitor": arguments["monitorIndex"]}).box
        case "region":
            return Box(*(arguments[f"region{part}"] for part in ("X", "Y", "Width", "Height")))
        case "all_monitors":
            return frame.box
    windows = [w for w in observer.all_windows(context) if str(w["handle"]) == str(arguments["windowHandle"])]
    if not windows or any(observer.may_change_desktop(later) for later in context.calls if later.step > call.step):
        raise Undecided(f"the window may have moved since: begin the sentence with `After step {call.step},`")
    return observer.box_of(windows[0])


def _cursor_masks(context: ScenarioContext, call: CallRecord, box: Box) -> list[Box]:
    """The observer's pictures have no cursor."""
    if not call.arguments.get("includeCursor"):
        return []
    place = context.pointer()
    if place is None or any(later.tool == "mouse_control" for later in context.calls if later.step > call.step):
        raise Undecided(f"the cursor may have moved since: begin the sentence with `After step {call.step},`")
    left, top = place[0] - box.x - _CURSOR_REACH, place[1] - box.y - _CURSOR_REACH
    return [Box(left, top, 2 * _CURSOR_REACH, 2 * _CURSOR_REACH)]


def _area(context: ScenarioContext, values: PhraseValues, frame: Frame) -> Box:
    if "region" in values:
        box = Box(*values["region"])
        if min(box.width, box.height) <= 0 or frame.crop(box).shape[:2] != (box.height, box.width):
            raise Undecided(f"the region {tuple(box)} is empty or leaves the desktop {tuple(frame.box)}")
        return box
    if not observer.names_a_window(values):
        if "monitor" in values or "screen" in values:
            return observer.monitor_named(context, values).box
        return frame.box
    window = observer.one_window(context, values)
    if window["state"] == observer.MINIMIZED or not frame.crop(observer.box_of(window)).size:
        raise TargetMissing(f"window {observer.titles([window])} is not on the screen")
    return observer.box_of(window)


def _baseline_path(context: ScenarioContext, name: str) -> str:
    if os.path.basename(name) != name or "\0" in name or not name.endswith(".png"):
        raise Undecided(f"a baseline's name ends in .png and has no folder, unlike {observer.abbreviate(name)}")
    return os.path.join(baselines_folder(context.path, context.scenario.id, context.settings), name)


def _masks(values: PhraseValues) -> list[Box]:
    return [Box(*mask) for mask in values.get("masks", ())]


def _decode(data: bytes, what: str) -> Pixels:
    try:
        return png.decode(data)
    except AssayError as error:
        raise Undecided(f"{what} cannot be read: {error.problem.message}") from None


def _differing(before: Pixels, after: Pixels, masks: Sequence[Box] = ()) -> int:
    result = diff(before, after, masks=masks)
    if result.mismatch:
        raise Undecided(f"the area was {_size(before)} and is {_size(after)}")
    return result.changed


def _size(pixels: Pixels) -> str:
    return f"{pixels.shape[1]}x{pixels.shape[0]}"
