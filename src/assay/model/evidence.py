"""What a format attaches to a result for people to look at. Reports show it without knowing the format."""

from dataclasses import dataclass
from typing import Literal

# Where, in a run's folder, its images are kept.
EVIDENCE_FOLDER = ".evidence"
MAX_IMAGE_BYTES = 32 << 20


@dataclass(frozen=True, slots=True)
class Evidence:
    title: str
    kind: Literal["text", "json", "image", "pair"]
    text: str = ""
    """The text, the JSON text, or the images' caption."""
    images: tuple[str, ...] = ()
    """One for an image; before and after for a pair. Each is a root-relative path, or a `data:` URI."""


def media_type(image: bytes) -> str | None:
    """Raster formats only: an SVG file is a program."""
    marks = {b"\x89PNG\r\n\x1a\n": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif"}
    if image[:4] == b"RIFF" and image[8:12] == b"WEBP":
        return "image/webp"
    return next((kind for mark, kind in marks.items() if image.startswith(mark)), None)
