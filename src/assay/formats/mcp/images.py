"""The images in a result: whether they are what they claim to be, and their size."""

import base64
import struct
from typing import Any, NamedTuple

from assay import media_type
from assay.files.text import read_bytes
from assay.formats.mcp.outcomes import Outcome, Unmet

_RECOGNISED = ("image/png", "image/jpeg", "image/gif", "image/webp")
_JPEG_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


class Image(NamedTuple):
    mime_type: str
    data: bytes


def first_image(outcome: Outcome) -> Image | None:
    for block in outcome.blocks():
        declared = str(block.get("mimeType"))
        if block.get("type") == "image" or ("blob" in block and declared.startswith("image/")):
            return _decoded(declared, block.get("data", block.get("blob")))
    return None


def _decoded(declared: str, encoded: Any) -> Image:
    try:
        data = base64.b64decode("".join(encoded.split()), validate=True)
    except (ValueError, AttributeError):
        raise Unmet("the image's data is not base64") from None
    if not data:
        raise Unmet("the image is empty")
    real = media_type(data)
    if real != declared and (real or declared in _RECOGNISED):
        raise Unmet(f"the image claims to be {declared}, but its data is {real or 'no such image'}")
    return Image(declared, data)


def describe_image(image: Image) -> dict[str, Any]:
    """Without width and height where they cannot be read."""
    try:
        size = _size(image)
    except (struct.error, IndexError):
        size = ()
    return {"mimeType": image.mime_type, **dict(zip(("width", "height"), size, strict=False))}


def require_same_bytes(image: Image, path: str, shown: str) -> None:
    if (expected := read_bytes(path, shown)) != image.data:
        raise Unmet(f"the image ({len(image.data)} bytes) is not the same as {shown} ({len(expected)} bytes)")


def _size(image: Image) -> tuple[int, ...]:
    data = image.data
    match image.mime_type:
        case "image/png":
            return struct.unpack_from(">II", data, 16)
        case "image/gif":
            return struct.unpack_from("<HH", data, 6)
        case "image/jpeg":
            position = 2
            while (marker := data[position + 1]) not in _JPEG_FRAMES:
                position += 1 if marker == 0xFF else 2 + struct.unpack_from(">H", data, position + 2)[0]
            return struct.unpack_from(">HH", data, position + 5)[::-1]
        case "image/webp" if data[12:16] == b"VP8 ":
            return tuple(side & 0x3FFF for side in struct.unpack_from("<HH", data, 26))
        case "image/webp" if data[12:16] == b"VP8L":
            (bits,) = struct.unpack_from("<I", data, 21)
            return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
        case "image/webp":
            return tuple(int.from_bytes(side, "little") + 1 for side in struct.unpack_from("3s3s", data, 24))
    return ()
