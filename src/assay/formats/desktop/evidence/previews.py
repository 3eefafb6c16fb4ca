"""The steps as the HTML report shows them, with pictures small enough to embed."""

import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from PIL import Image

from assay import Attachments
from assay.compare.pixels import Region
from assay.compare.png import Pixels
from assay.formats.desktop.outcome import Judged, ScenarioOutcome, StepRecord

# Of pictures, for one scenario.
BYTES_WHEN_PASSED = 256 << 10
BYTES_OTHERWISE = 1 << 20

_LONGEST_SIDE = 1280
_LEAST_CLOSE_UP = (640, 360)
_MARGIN = 40
_MARKS = {True: "✓", False: "✗", None: "?"}


class Preview(NamedTuple):
    images: tuple[bytes, ...]
    """One, or before and after."""
    caption: str


def thumbnail_of(pixels: Pixels) -> bytes:
    image = Image.fromarray(pixels)
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE), Image.Resampling.BOX, reducing_gap=1.0)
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
    evidence: Attachments, outcome: ScenarioOutcome, previews: Mapping[int | None, Sequence[Preview]], folder: str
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

    items = [item for step in outcome.steps for item in _items(step, previews.get(step.number, ()))]
    items += [("At the end", preview) for preview in previews.get(None, ())]
    room = BYTES_WHEN_PASSED if outcome.status == "PASS" else BYTES_OTHERWISE
    kept = _within(room, [preview for _, preview in items])
    for title, (images, caption) in items:
        if not images:
            evidence.add_text(title, caption)
        elif not kept.issuperset(images):
            evidence.add_text(title, f"{caption}\nIts pictures are left out for lack of room; see {folder}")
        elif len(images) == 1:
            evidence.add_image(title, images[0], caption=caption)
        else:
            evidence.add_pair(title, *images, caption=caption)


def _items(step: StepRecord, previews: Sequence[Preview]) -> Iterator[tuple[str, Preview]]:
    calls = [f"{call.tool} {json.dumps(call.arguments, ensure_ascii=False, default=str)}" for call in step.calls]
    verdicts = {judged.decision.holds for judged in step.decisions}
    mark = next((f"{_MARKS[holds]} " for holds in (False, None, True) if holds in verdicts), "")
    first = previews[0] if previews else Preview((), "")
    caption = "\n".join(filter(None, [*calls, *_lines(step.decisions), first.caption]))
    yield f"{mark}Step {step.number}: {step.title}", Preview(first.images, caption or "Nothing was done.")
    for index, preview in enumerate(previews[1:], 2):
        yield f"Step {step.number}, call {index}", preview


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
