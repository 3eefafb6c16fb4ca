"""The steps as the HTML report shows them, with pictures small enough to embed."""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from PIL import Image

from assay import Attachments
from assay.compare.pixels import Region, diff
from assay.compare.png import Pixels
from assay.formats.desktop.evidence.failure import Failure, Scene, call_text, first_failure
from assay.formats.desktop.frames import Box, enclosing, overlap
from assay.formats.desktop.outcome import Judged, ScenarioOutcome, StepRecord
from assay.formats.desktop.scenario import shorten

# Of pictures, for one scenario.
BYTES_WHEN_PASSED = 256 << 10
BYTES_OTHERWISE = 1 << 20

_LONGEST_SIDE = 1280
_LONGEST_WEBP_SIDE = 16_383
_MOST_LOSSLESS_BYTES = 256 << 10
_LEAST_CLOSE_UP = (640, 360)
_MARGIN = 40
_MARKS = {True: "✓", False: "✗", None: "?"}


class Preview(NamedTuple):
    images: tuple[bytes, ...]
    """One, or before and after."""
    caption: str


_NO_PICTURE = Preview((), "")


class _Item(NamedTuple):
    title: str
    preview: Preview
    failed: bool = False


def thumbnail_of(pixels: Pixels) -> bytes:
    image = Image.fromarray(pixels)
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE), Image.Resampling.BOX, reducing_gap=1.0)
    stream = io.BytesIO()
    image.save(stream, "WEBP", quality=80, method=1)
    return stream.getvalue()


def picture_of_failure(scene: Scene, before: Pixels | None, after: Pixels) -> Preview:
    """The window and whatever changed, or else the monitor, at full resolution. `before` is from before the call."""
    origin = scene.frame.box
    found = diff(before, after) if before is not None else None
    boxes = [Box(*region) for region in found.regions] if found else []
    whole = Box(0, 0, after.shape[1], after.shape[0])
    area = scene.area
    if area is None and not boxes:
        area = scene.monitor
    if area and (visible := overlap(area._replace(x=area.x - origin.x, y=area.y - origin.y), whole)):
        boxes.append(visible)
    box = enclosing(boxes or [whole])
    rows = _widened([(box.y, box.y + box.height)], 0, whole.height)
    columns = _widened([(box.x, box.x + box.width)], 0, whole.width)
    picture = _at_full_size(after[rows, columns])
    if scene.call is None:
        return Preview((picture,), "The screen at that moment.")
    call = f"call {scene.call[1]} of step {scene.call[0]}"
    moment = "after it" if scene.is_after_call else "at the check"
    if before is None or not found or not found.changed:
        remark = " No pixel changed." if found and not found.mismatch else ""
        return Preview((picture,), f"The screen since {call}.{remark}")
    return Preview((_at_full_size(before[rows, columns]), picture), f"Before {call}, and {moment}.")


def _at_full_size(pixels: Pixels) -> bytes:
    """Lossless, which suits windows. A photograph would be too large so."""
    image = Image.fromarray(pixels)
    image.thumbnail((_LONGEST_WEBP_SIDE, _LONGEST_WEBP_SIDE))
    stream = io.BytesIO()
    image.save(stream, "WEBP", lossless=True, quality=20, method=1)
    if stream.tell() > _MOST_LOSSLESS_BYTES:
        stream = io.BytesIO()
        image.save(stream, "WEBP", quality=80, method=1)
    return stream.getvalue()


def close_up(before: Pixels, after: Pixels, regions: Sequence[Region]) -> tuple[bytes, bytes]:
    """What changed, with its surroundings: a whole desktop would be too small to read."""
    rows = _widened([(box.y, box.y + box.height) for box in regions], _LEAST_CLOSE_UP[1], after.shape[0])
    columns = _widened([(box.x, box.x + box.width) for box in regions], _LEAST_CLOSE_UP[0], after.shape[1])
    return thumbnail_of(before[rows, columns]), thumbnail_of(after[rows, columns])


def _widened(spans: Sequence[tuple[int, int]], least: int, limit: int) -> slice:
    start, end = min(start for start, _ in spans), max(end for _, end in spans)
    length = min(max(end - start + 2 * _MARGIN, least), limit)
    start = min(max((start + end - length) // 2, 0), limit - length)
    return slice(start, start + length)


def attach_steps(
    evidence: Attachments,
    outcome: ScenarioOutcome,
    previews: Mapping[int | None, Sequence[Preview]],
    folder: str,
    of_failure: Preview | None,
    filmstrip: bytes | None = None,
) -> None:
    """Add the criteria and steps to a case's report. `previews` are by step, and None stands for the end."""
    verdicts = _lines(outcome.criteria)
    if outcome.preconditions:
        verdicts += ["", "Preconditions", *_lines(outcome.preconditions)]
    evidence.add_text("Criteria", "\n".join([*verdicts, "", f"Evidence: {folder}"]))

    model = outcome.model
    about_model = list(outcome.remarks)
    if model.calls:
        tokens = model.input_tokens + model.output_tokens
        about_model.insert(0, f"{model.name}: {model.calls} calls, {tokens} tokens, {model.seconds:.1f} s")
    if about_model:
        evidence.add_text("Model", "\n".join(about_model))

    items = list(_items(outcome, previews, of_failure))
    room = BYTES_WHEN_PASSED if outcome.status == "PASS" else BYTES_OTHERWISE
    kept = set(of_failure.images if of_failure else ())
    if filmstrip:
        kept.add(filmstrip)
        items.insert(0, _Item("What led to the failure", Preview((filmstrip,), "The last calls, in reading order.")))
    kept |= _within(room - sum(map(len, kept)), [item.preview for item in items if not item.failed])
    for title, (images, caption), failed in items:
        if not images:
            evidence.add_text(title, caption, failed=failed)
        elif not (failed or kept.issuperset(images)):
            evidence.add_text(title, f"{caption}\nIts pictures are left out for lack of room; see {folder}")
        elif len(images) == 1:
            evidence.add_image(title, images[0], caption=caption, failed=failed)
        else:
            before, after = images
            evidence.add_pair(title, before, after, caption=caption, failed=failed)


def _items(
    outcome: ScenarioOutcome, previews: Mapping[int | None, Sequence[Preview]], of_failure: Preview | None
) -> Iterator[_Item]:
    failure = first_failure(outcome)
    of_failure = of_failure or _NO_PICTURE
    if failure and failure.kind == "precondition":
        yield _sentence_item(failure, of_failure)
    for step in outcome.steps:
        is_failing = failure is not None and failure.step is step
        yield from _step_items(step, previews.get(step.number, ()), of_failure if is_failing else None)
    if failure and failure.kind == "criterion":
        yield _sentence_item(failure, of_failure)
    for preview in previews.get(None, ()):
        yield _Item("The whole desktop at the end", preview)


def _sentence_item(failure: Failure, picture: Preview) -> _Item:
    text, _, decision = failure.judged
    title = f"{_MARKS[decision.holds]} {failure.kind.capitalize()}: {shorten(text)}"
    caption = f"{decision.account}\n{picture.caption}".strip()
    return _Item(title, Preview(picture.images, caption), failed=True)


def _step_items(step: StepRecord, previews: Sequence[Preview], of_failure: Preview | None) -> Iterator[_Item]:
    """The step, and then its calls if it has several. `of_failure` is given for the failing step."""
    calls = [call_text(call.tool, call.arguments) for call in step.calls]
    verdicts = {judged.decision.holds for judged in step.decisions}
    mark = next((f"{_MARKS[holds]} " for holds in (False, None, True) if holds in verdicts), "")
    own = previews[0] if len(previews) == 1 else _NO_PICTURE
    if of_failure and of_failure.images:
        own = of_failure
    caption = "\n".join(filter(None, [*calls, *_lines(step.decisions), own.caption])) or "Nothing was done."
    yield _Item(f"{mark}Step {step.number}: {step.title}", Preview(own.images, caption), failed=of_failure is not None)
    if len(previews) > 1:
        for index, preview in enumerate(previews):
            caption = "\n".join([*calls[index : index + 1], preview.caption])
            yield _Item(f"Step {step.number}, call {index + 1}", Preview(preview.images, caption))


def _lines(decisions: Iterable[Judged]) -> list[str]:
    return [f"{_MARKS[one.decision.holds]} {one.text}\n    {one.decision.account}" for one in decisions]


def _within(room: int, previews: Sequence[Preview]) -> set[bytes]:
    """The last come first, as they are nearest to the verdict."""
    kept: set[bytes] = set()
    for preview in reversed(previews):
        size = sum(map(len, set(preview.images) - kept))
        if size <= room:
            room -= size
            kept.update(preview.images)
    return kept
