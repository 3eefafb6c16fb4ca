"""Which pixels differ between two images, and the VisualDiff document that says so."""

import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from assay.compare import png
from assay.compare.png import Pixels
from assay.files.text import read_bytes
from assay.files.writing import write_atomically
from assay.model.problems import AssayError

TOLERANCE = 10
THRESHOLD = 1.0
MAX_REGIONS = 100
MAX_FILE_BYTES = 512 << 20

_BAND_ROWS = 16
# Changes nearer to each other than this, such as the letters of a word, are one region.
_REGION_GAP = 16


class Region(NamedTuple):
    x: int
    y: int
    width: int
    height: int


@dataclass(frozen=True, slots=True)
class PixelDiff:
    changed: int = 0
    total: int = 0
    """Masked pixels are not counted."""
    percentage: float = 0.0
    """Not rounded."""
    significant: bool = False
    regions: tuple[Region, ...] = ()
    """They hold every changed pixel, and do not overlap."""
    mismatch: bool = False
    """The sizes differ, so nothing was compared. That does not mean unchanged."""
    where: NDArray[np.bool_] | None = field(default=None, repr=False, compare=False)

    @property
    def rounded_percentage(self) -> float:
        # As a float, a tie such as 0.025 would lie a little to one side.
        return float(round(Fraction(100 * self.changed, self.total or 1), 2))

    def diff_image(self, after: Pixels) -> Pixels:
        """`after`, with its changed pixels blended halfway to red."""
        image = after[..., :3].copy()
        for top in range(0, len(image), _BAND_ROWS):
            if self.where is not None and (changed := self.where[top : top + _BAND_ROWS]).any():
                band = image[top : top + _BAND_ROWS]
                band[changed] = (band[changed].astype(np.uint16) * 127 + (255 * 128, 0, 0)) // 255
        return image


def diff(
    before: Pixels,
    after: Pixels,
    *,
    tolerance: int = TOLERANCE,
    threshold: float = THRESHOLD,
    masks: Iterable[tuple[int, int, int, int]] = (),
) -> PixelDiff:
    """`masks` are boxes to ignore: x, y, width and height in the image."""
    if before.shape[:2] != after.shape[:2]:
        return PixelDiff(mismatch=True)
    where = _changed_pixels(before, after, tolerance)
    total = where.size
    if masks := tuple(masks):
        counted = np.ones_like(where)
        for x, y, width, height in masks:
            counted[max(y, 0) : max(y + height, 0), max(x, 0) : max(x + width, 0)] = False
        where &= counted
        total = int(np.count_nonzero(counted))
    changed = int(np.count_nonzero(where))
    share = Fraction(100 * changed, total or 1)
    regions = _regions(where) if changed else ()
    return PixelDiff(changed, total, float(share), share > Fraction(str(threshold)), regions, where=where)


def _changed_pixels(before: Pixels, after: Pixels, tolerance: int) -> NDArray[np.bool_]:
    """A band of rows at a time, since most of a screenshot is unchanged."""
    where = np.zeros(before.shape[:2], np.bool_)
    for top in range(0, len(where), _BAND_ROWS):
        rows = slice(top, top + _BAND_ROWS)
        old, new = before[rows, :, :3], after[rows, :, :3]
        unequal = old != new
        if unequal.any():
            values = np.flatnonzero(unequal.any(axis=0))
            columns = slice(values[0] // 3, values[-1] // 3 + 1)
            old, new = old[:, columns], new[:, columns]
            over = np.maximum(old, new) - np.minimum(old, new) > tolerance
            where[rows, columns] = over[..., 0] | over[..., 1] | over[..., 2]
    return where


def _regions(where: NDArray[np.bool_]) -> tuple[Region, ...]:
    gap = _REGION_GAP
    while (regions := _cut(where, gap)) is None:
        gap *= 2
    return tuple(sorted(regions, key=lambda region: (region.y, region.x)))


def _cut(where: NDArray[np.bool_], gap: int) -> list[Region] | None:
    """Cut along unchanged strips until no piece has one. None if that makes too many."""
    done: list[Region] = []
    waiting = [Region(0, 0, where.shape[1], where.shape[0])]
    while waiting:
        box = waiting.pop()
        pieces = []
        area = where[box.y : box.y + box.height, box.x : box.x + box.width]
        for top, height in _spans(area.any(axis=1), gap):
            columns = _spans(area[top : top + height].any(axis=0), gap)
            pieces += [Region(box.x + left, box.y + top, width, height) for left, width in columns]
            if len(done) + len(waiting) + len(pieces) > MAX_REGIONS:
                return None
        if len(pieces) == 1:
            done += pieces
        else:
            waiting += pieces
    return done


def _spans(marks: ArrayLike, gap: int) -> list[tuple[int, int]]:
    """The start and length of each stretch of marks."""
    places = np.flatnonzero(marks)
    stretches = np.split(places, np.flatnonzero(np.diff(places) > gap) + 1)
    return [(int(stretch[0]), int(stretch[-1] - stretch[0]) + 1) for stretch in stretches]


def visual_diff(
    names: tuple[str, str],
    found: PixelDiff,
    *,
    image: str | None = None,
    error: str | None = None,
    tolerance: int = TOLERANCE,
    threshold: float = THRESHOLD,
) -> dict[str, Any]:
    return {
        "beforeImage": names[0],
        "afterImage": names[1],
        **({"diffImage": image} if image else {}),
        "changedPixels": found.changed,
        "totalPixels": found.total,
        "changePercentage": found.rounded_percentage,
        "threshold": threshold,
        "isSignificantChange": found.significant,
        "pixelTolerance": tolerance,
        "changedRegions": [region._asdict() for region in found.regions],
        "dimensionsMismatch": found.mismatch,
        **({"error": error} if error else {}),
    }


def size_error(before: Pixels, after: Pixels) -> str | None:
    sizes = [f"{pixels.shape[1]}x{pixels.shape[0]}" for pixels in (before, after)]
    return None if sizes[0] == sizes[1] else f"the images differ in size: {sizes[0]} and {sizes[1]}"


def diff_files(
    before: str, after: str, *, image: str | None = None, tolerance: int = TOLERANCE, threshold: float = THRESHOLD
) -> dict[str, Any]:
    """The VisualDiff of two files. It has `error` for unusable input. If a pixel has changed, `image` is written."""
    started = time.perf_counter()
    names = (before, after)
    try:
        with ThreadPoolExecutor() as threads:
            old, new = threads.map(_read, names)
    except AssayError as error:
        return visual_diff(names, PixelDiff(), error=str(error), tolerance=tolerance, threshold=threshold)
    found = diff(old, new, tolerance=tolerance, threshold=threshold)
    elapsed_ms = round((time.perf_counter() - started) * 1000)
    if not found.changed:
        image = None
    if image:
        write_atomically(image, png.encode(found.diff_image(new)))
    document = visual_diff(
        names, found, image=image, error=size_error(old, new), tolerance=tolerance, threshold=threshold
    )
    return document | {"computationTimeMs": elapsed_ms}


def _read(path: str) -> Pixels:
    return png.decode(read_bytes(path, path, MAX_FILE_BYTES), path)
