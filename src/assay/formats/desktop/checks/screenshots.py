"""Checks of the screenshots that the tool server returned."""

from __future__ import annotations

import base64

from assay import AssayError
from assay.compare import png
from assay.compare.pixels import diff
from assay.compare.png import Pixels
from assay.formats.desktop.checks import observer, pictures
from assay.formats.desktop.checks.observer import Finding, PhraseValues, TargetMissing, Undecided
from assay.formats.desktop.checks.pictures import decode, differing, size_text
from assay.formats.desktop.context import ScenarioContext
from assay.formats.desktop.frames import Box, Frame
from assay.formats.desktop.outcome import CallRecord
from assay.formats.desktop.scenario import ToolCall

_CURSOR_REACH = 48


def screenshot_valid(context: ScenarioContext, values: PhraseValues) -> Finding:
    """Whether it decodes, and has the size that its reply gives."""
    calls = _captures(context) if "every" in values else [_capture(context, values)]
    if not calls:
        raise Undecided("no screenshot has been taken")
    sizes = []
    for call in calls:
        height, width = _pixels(call).shape[:2]
        said = call.reply.get("width", width), call.reply.get("height", height)
        sizes.append(f"the screenshot of step {call.step} is a PNG of {width}x{height}")
        if said != (width, height):
            return Finding(False, f"{sizes[-1]}, and its reply says {said[0]}x{said[1]}")
    return Finding(True, "; ".join(sizes))


def screenshot_blank(context: ScenarioContext, values: PhraseValues) -> Finding:
    pixels = _pixels(_capture(context, values))
    count = int((pixels[..., :3] != pixels[0, 0, :3]).any(axis=2).sum())
    return Finding(count == 0, f"{count} pixels of {size_text(pixels)} differ from the first")


def screenshots_match(context: ScenarioContext, values: PhraseValues) -> Finding:
    other = {key: values[f"other_{key}"] for key in ("step", "file") if f"other_{key}" in values}
    calls = _capture(context, values), _capture(context, other)
    if calls[0] is calls[1]:
        raise Undecided("these are the same screenshot")
    first, second = map(_pixels, calls)
    if first.shape != second.shape:
        return Finding(False, f"the screenshots are {size_text(first)} and {size_text(second)}")
    pictures.refuse_blindness(first, (), values)
    found = diff(first, second)
    is_alike = found.changed <= pictures.allowed(values, found.total)
    if not is_alike and pictures.may_be_a_caret(found):
        raise Undecided("only a caret may differ: give a tolerance, or check whether the window changed")
    return Finding(is_alike, f"{found.changed} pixels differ between the screenshots")


def size_of_screenshot(context: ScenarioContext, values: PhraseValues) -> dict[str, int]:
    """Of the image itself, whatever its reply says."""
    height, width = _pixels(_capture(context, values)).shape[:2]
    return {"width": width, "height": height}


def screenshot_current(context: ScenarioContext, values: PhraseValues) -> Finding:
    call = _capture(context, values)
    data = _image_data(call)
    frames = context.frames_of(call.step)
    if frames is None or any(observer.may_change_desktop(other) for other in context.calls if other.step == call.step):
        raise Undecided(f"step {call.step} does more than look: give the screenshot a step of its own")
    if not context.desktop.is_local:
        raise Undecided("this desktop is seen only through the tool server, which cannot vouch for itself")
    box, picture = _captured_area(context, call, frames[0]), decode(data, "the screenshot")
    before, after = (frame.crop(box) for frame in frames)
    if picture.shape != before.shape:
        return Finding(
            False, f"the screenshot of step {call.step} is {size_text(picture)}, and its area {size_text(before)}"
        )
    masks = _cursor_masks(context, call, box)
    count = min(differing(seen, picture, masks) for seen in (before, after))
    if count and differing(before, after):
        raise Undecided(f"the screen was changing during step {call.step}")
    return Finding(
        count == 0, f"{count} pixels of the screenshot of step {call.step} differ from what the observer saw"
    )


def _captures(context: ScenarioContext) -> list[CallRecord]:
    calls = [call for call in context.calls if call.tool == "screenshot_control"]
    return [call for call in calls if call.arguments.get("action", "capture") == "capture"]


def _capture(context: ScenarioContext, values: PhraseValues) -> CallRecord:
    steps = [values["step"]] if "step" in values else _steps_that_save(context, values["file"])
    captures = [call for call in _captures(context) if call.step in steps]
    if len(captures) != 1:
        raise Undecided(f"{len(captures)} screenshots that were taken fit, where one must")
    return captures[0]


def _image_data(call: CallRecord) -> bytes:
    try:
        return base64.b64decode(call.reply["image_data"])
    except (KeyError, TypeError, ValueError):
        raise TargetMissing(f"step {call.step} returned no image") from None


def _pixels(call: CallRecord) -> Pixels:
    try:
        return png.decode(_image_data(call))
    except AssayError as error:
        raise TargetMissing(f"the screenshot of step {call.step} is no PNG: {error.problem.message}") from None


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
