"""PNG files to and from rows of 8-bit RGB."""

import struct
import zlib

import numpy as np
import pyspng
from numpy.typing import NDArray

from assay.model.problems import AssayError

try:
    # Several times as fast, but not built for every processor.
    from isal import isal_zlib as fast_zlib
except ImportError:
    fast_zlib = zlib  # type: ignore[misc]

Pixels = NDArray[np.uint8]

MAX_PIXELS = 100_000_000
MAX_SIDE = 65_535

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_HEADER = struct.Struct(">IIBBBBB")
_UP_FILTER = 2
# Bit depth, colour type, compression, filter method and interlacing.
_RGB_8_BITS = (8, 2, 0, 0, 0)


def encode(pixels: Pixels) -> bytes:
    """An RGB file. Windows repeat from row to row, so the Up filter with light compression is quick and small."""
    height, width, _ = pixels.shape
    rows = pixels.reshape(height, width * 3)
    filtered = np.empty((height, width * 3 + 1), np.uint8)
    filtered[:, 0] = _UP_FILTER
    filtered[0, 1:] = rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    header = _HEADER.pack(width, height, *_RGB_8_BITS)
    stream = fast_zlib.compress(filtered.data, 1)
    return b"".join((_SIGNATURE, _chunk(b"IHDR", header), _chunk(b"IDAT", stream), _chunk(b"IEND")))


def decode(data: bytes, shown: str | None = None) -> Pixels:
    """Rows of RGB. Alpha is dropped, as is the low byte of 16. Raises AssayError, naming the file as `shown`."""
    if not data.startswith(_SIGNATURE):
        raise AssayError("not a PNG image" if data else "the file is empty", shown, help="save the image as PNG")
    try:
        _verify_checksums(data)
        _refuse_too_large(data, shown)
        pixels: Pixels = pyspng.load(data, "RGB")
    except (ValueError, RuntimeError, struct.error) as error:
        cause = str(error).removeprefix("pyspng: ")
        raise AssayError(f"the PNG image is damaged: {cause}", shown, help="save or copy it again") from None
    return pixels


def _chunk(kind: bytes, body: bytes = b"") -> bytes:
    return len(body).to_bytes(4) + kind + body + fast_zlib.crc32(body, fast_zlib.crc32(kind)).to_bytes(4)


def _verify_checksums(data: bytes) -> None:
    """pyspng checks none, and would make pixels of a damaged file."""
    view = memoryview(data)
    start, kind = len(_SIGNATURE), b""
    while kind != b"IEND":
        end = start + 8 + int.from_bytes(view[start : start + 4])
        if end + 4 > len(data):
            raise ValueError("it is cut short")
        kind = data[start + 4 : start + 8]
        is_critical = kind[:1].isupper()
        if is_critical and zlib.crc32(view[start + 4 : end]) != int.from_bytes(view[end : end + 4]):
            raise ValueError("a checksum is wrong")
        start = end + 4


def _refuse_too_large(data: bytes, shown: str | None) -> None:
    kind, width, height = struct.unpack_from(">4sII", data, len(_SIGNATURE) + 4)
    if kind != b"IHDR":
        raise ValueError("it has no header")
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        limit = f"{MAX_PIXELS:,} pixels, and {MAX_SIDE:,} a side"
        raise AssayError(f"the image is {width}x{height}; the limit is {limit}", shown, help="crop it")
