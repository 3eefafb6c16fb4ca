"""Checks of pixels. One changed pixel counts: a typed word is far below the 1% that a visual diff calls significant."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence

from assay import AssayError
from assay.compare import png
from assay.compare.pixels import PixelDiff, diff
from assay.compare.png import Pixels
from assay.formats.desktop.checks import naming, observer
from assay.formats.desktop.checks.moments import Moment
from assay.formats.desktop.checks.observer import Finding, PhraseValues, TargetMissing, Undecided
from assay.formats.desktop.context import ScenarioContext
from assay.formats.desktop.frames import Box, Frame
from assay.formats.desktop.outcome import Decision
from assay.formats.desktop.recordings import baselines_folder, refusal_to_write

_WIDEST_CARET, _CARET_HEIGHTS = 3, range(6, 101)
# Toolkits blink about once in 1.2 s.
_BLINK_S = 1.5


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
    count = _difference(context, before.crop(box), box, _masks(context, values, box)).changed
    return Finding(count > 0, f"{count} pixels of {tuple(box)} have changed since before {start}")


def baseline(context: ScenarioContext, values: PhraseValues) -> Finding:
    name = values["file"]
    path, frame = _baseline_path(context, name), context.frame()
    data = context.new_baselines.pending.get(name) or _read_baseline(path)
    return _compared(context, data, _area(context, values, frame), values)


def record_baseline(context: ScenarioContext, values: PhraseValues) -> Finding:
    name, new = values["file"], context.new_baselines
    if name in new.pending:
        # Two checks that name one baseline must agree, or the next run would fail.
        return baseline(context, values)
    path, frame = _baseline_path(context, name), context.frame_at_rest()
    box = _area(context, values, frame)
    pixels = frame.crop(box)
    with contextlib.suppress(Undecided):
        if old := new.at_the_start(name):
            seen = _compared(context, old, box, values)
            if seen.true:
                new.pending[name] = old
                return seen
    if refusal := refusal_to_write(path, context.settings):
        raise Undecided(f"the baseline {name} cannot be written: {refusal}")
    data = png.encode(pixels)
    refuse_blindness(pixels, _masks(context, values, box), values)
    new.pending[name] = data
    return Finding(True, f"recorded the baseline {name} ({size_text(pixels)})")


def _read_baseline(path: str) -> bytes:
    name = os.path.basename(path)
    try:
        with open(path, "rb") as file:
            return file.read()
    except FileNotFoundError:
        raise Undecided(f"there is no baseline {name}: record it with --update") from None
    except OSError as error:
        raise Undecided(f"the baseline {name} cannot be read: {error.strerror}") from None


def _compared(context: ScenarioContext, data: bytes, box: Box, values: PhraseValues) -> Finding:
    name = f"the baseline {values['file']}"
    expected, actual = decode(data, name), context.frame().crop(box)
    if expected.shape != actual.shape:
        return Finding(False, f"{name} is {size_text(expected)}, and the area is {size_text(actual)}")
    masks = _masks(context, values, box)
    refuse_blindness(actual, masks, values)
    found = diff(expected, actual, masks=masks)
    if found.changed > allowed(values, found.total):
        found = _difference(context, expected, box, masks)
    is_alike = found.changed <= allowed(values, found.total)
    return Finding(is_alike, f"{found.changed} pixels differ from {name} ({size_text(actual)})")


def allowed(values: PhraseValues, total: int) -> float:
    """How many pixels may differ."""
    return float(values.get("pixels", total * values.get("percent", 0) / 100))


def refuse_blindness(pixels: Pixels, masks: Sequence[Box], values: PhraseValues) -> None:
    total = diff(pixels, pixels, masks=masks).total
    if total <= allowed(values, total):
        raise Undecided("the masks and the tolerance leave no pixel to compare")


def _difference(context: ScenarioContext, expected: Pixels, box: Box, masks: Sequence[Box]) -> PixelDiff:
    """A typed "l" has a caret's shape too, so such a mark is passed over only once it has blinked."""
    refuse_blindness(expected, masks, {})
    found = PixelDiff()

    def is_certain() -> Decision:
        nonlocal found
        actual = context.frame().crop(box)
        found = diff(expected, actual, masks=masks)
        if found.mismatch:
            raise Undecided(f"the area was {size_text(expected)} and is {size_text(actual)}")
        return Decision(not may_be_a_caret(found), "")

    if not is_certain().holds:
        if isinstance(context, Moment):
            raise Undecided("only a caret may differ, and it is too late to see whether it blinks")
        context.poll(is_certain, _BLINK_S)
    return found


def may_be_a_caret(found: PixelDiff) -> bool:
    if len(found.regions) != 1:
        return False
    return found.regions[0].width <= _WIDEST_CARET and found.regions[0].height in _CARET_HEIGHTS


def _masks(context: ScenarioContext, values: PhraseValues, area: Box) -> list[Box]:
    """Within the area's picture. An element is sought in the area's window, unless it names its own."""
    window = {key: values[key] for key in ("app", "title") if key in values}
    left, top = max(area.x, context.first_frame.box.x), max(area.y, context.first_frame.box.y)
    masks = []
    for mask in values.get("masks", ()):
        if isinstance(mask, list):
            masks.append(Box(*mask))
            continue
        box = _area(context, mask if observer.names_a_window(mask) else mask | window, context.first_frame)
        masks.append(box._replace(x=box.x - left, y=box.y - top))
    return masks


def _area(context: ScenarioContext, values: PhraseValues, frame: Frame) -> Box:
    if "region" in values:
        box = Box(*values["region"])
        if min(box.width, box.height) <= 0 or frame.crop(box).shape[:2] != (box.height, box.width):
            raise Undecided(f"the region {tuple(box)} is empty or leaves the desktop {tuple(frame.box)}")
        return box
    if not observer.names_a_window(values) and "element" not in values:
        if "monitor" in values or "screen" in values:
            return observer.monitor_named(context, values).box
        return frame.box
    window = observer.one_window(context, values)
    if window["state"] == observer.MINIMIZED or not frame.crop(observer.box_of(window)).size:
        raise TargetMissing(f"window {observer.titles([window])} is not on the screen")
    if "title_bar" in values:
        return _title_bar(window, frame)
    if "element" not in values:
        return observer.box_of(window)
    element = observer.one_element(context, values, window)
    if "offscreen" in element.get("states", ()) or not frame.crop(observer.box_of(element)).size:
        raise TargetMissing(f"{naming.describe(values)} is not on the screen")
    return observer.box_of(element)


def _title_bar(window: observer.Window, frame: Frame) -> Box:
    """The part of the window manager's frame above the application's own area."""
    box = observer.box_of(window)
    bar = box._replace(height=window["client_bounds"]["y"] - box.y)
    if bar.height <= 0 or not frame.crop(bar).size:
        raise TargetMissing(f"window {observer.titles([window])} has no title bar on the screen")
    return bar


def _baseline_path(context: ScenarioContext, name: str) -> str:
    if os.path.basename(name) != name or "\0" in name or not name.endswith(".png"):
        raise Undecided(f"a baseline's name ends in .png and has no folder, unlike {observer.abbreviate(name)}")
    return os.path.join(baselines_folder(context.path, context.scenario.id, context.settings), name)


def decode(data: bytes, what: str) -> Pixels:
    try:
        return png.decode(data)
    except AssayError as error:
        raise Undecided(f"{what} cannot be read: {error.problem.message}") from None


def differing(before: Pixels, after: Pixels, masks: Sequence[Box] = ()) -> int:
    result = diff(before, after, masks=masks)
    if result.mismatch:
        raise Undecided(f"the area was {size_text(before)} and is {size_text(after)}")
    return result.changed


def size_text(pixels: Pixels) -> str:
    return f"{pixels.shape[1]}x{pixels.shape[0]}"
