"""A pixel diff as the VisualDiff document."""

import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from assay.compare import png
from assay.compare.pixels import THRESHOLD, TOLERANCE, PixelDiff, Pixels, diff
from assay.files.text import read_bytes
from assay.files.writing import write_atomically
from assay.model.problems import AssayError

MAX_FILE_BYTES = 512 << 20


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
    """If a pixel has changed, the diff image is written to `image`. Unusable input gives a document with `error`."""
    started, names = time.perf_counter(), (before, after)
    try:
        with ThreadPoolExecutor(2) as threads:
            old, new = threads.map(_read, names)
    except AssayError as error:
        return visual_diff(names, PixelDiff(), error=str(error), tolerance=tolerance, threshold=threshold)
    found = diff(old, new, tolerance=tolerance, threshold=threshold)
    elapsed_ms = round((time.perf_counter() - started) * 1000)
    if image := image if found.changed else None:
        write_atomically(image, png.encode(found.diff_image(new)))
    document = visual_diff(
        names, found, image=image, error=size_error(old, new), tolerance=tolerance, threshold=threshold
    )
    return document | {"computationTimeMs": elapsed_ms}


def _read(path: str) -> Pixels:
    return png.decode_as_stored(read_bytes(path, path, MAX_FILE_BYTES), path)
