"""PNG files to and from rows of 8-bit RGB."""

import logging
import struct
import zlib
from typing import Any

import imagecodecs
import numpy as np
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

# Else its warnings about sound files, such as interlaced ones, would be printed.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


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
        samples = _samples(data)
    except (ValueError, struct.error) as error:
        raise AssayError(f"the PNG image is damaged: {error}", shown, help="save or copy it again") from None
    return _as_rgb(samples)


def _samples(data: bytes) -> NDArray[Any]:
    """Rows of grey or RGB, with or without alpha, in 8 or 16 bits. Other threads run meanwhile."""
    try:
        return np.atleast_3d(imagecodecs.png_decode(data))
    except (imagecodecs.PngError, UnicodeDecodeError):
        # Its own message is garbled whenever it names a chunk.
        raise ValueError("its pixels cannot be decoded") from None


def _as_rgb(samples: NDArray[Any]) -> Pixels:
    if samples.dtype == np.uint16:
        samples = (samples >> 8).astype(np.uint8)
    channels = samples.shape[2]
    if channels == 3:
        return samples
    colours = (0, 1, 2) if channels == 4 else (0, 0, 0)
    # A copy, since numpy is many times slower on a view that leaves out alpha.
    return np.dstack([samples[..., colour] for colour in colours])


def _chunk(kind: bytes, body: bytes = b"") -> bytes:
    return len(body).to_bytes(4) + kind + body + fast_zlib.crc32(body, fast_zlib.crc32(kind)).to_bytes(4)


def _verify_checksums(data: bytes) -> None:
    """The decoder stops at the last row, and would not notice damage after it."""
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
