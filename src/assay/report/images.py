"""Evidence images, for reports that must stand alone."""

import base64

from assay.files.paths import absolute
from assay.files.text import read_bytes
from assay.model.problems import AssayError
from assay.model.results import MAX_IMAGE_BYTES, media_type


def read_image(source: str, root: str) -> bytes | None:
    """From a path or a `data:` URI. None if it is gone, or too large."""
    try:
        if source.startswith("data:"):
            return base64.b64decode(source.partition(",")[2])
        return read_bytes(absolute(source, root), source, MAX_IMAGE_BYTES)
    except (AssayError, ValueError):
        return None


def data_uri(content: bytes) -> str | None:
    """None for what is no raster image."""
    kind = media_type(content)
    return kind and f"data:{kind};base64,{base64.b64encode(content).decode()}"
