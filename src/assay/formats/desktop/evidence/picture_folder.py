"""The PNG files of a scenario's folder."""

import functools
import hashlib
import os
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from assay.compare import png
from assay.compare.png import Pixels
from assay.files.writing import write_atomically


class PictureFolder:
    """A folder of PNG files, in which a picture that was seen before is a hard link."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._paths: dict[bytes, str] = {}
        self._latest: tuple[Pixels, bytes] | None = None
        self._names: list[str] = []
        self._is_withheld = False

    def withhold(self) -> None:
        """Put a notice in the place of every picture, written or to come. So each file that a result names exists."""
        self._is_withheld = True
        for name in self._names:
            write_atomically(os.path.join(self._folder, name), _placeholder(), durable=False)

    def read(self, name: str) -> Pixels:
        return png.decode(Path(self._folder, name).read_bytes())

    def write_encoded(self, name: str, data: bytes) -> None:
        self._names.append(name)
        write_atomically(os.path.join(self._folder, name), _placeholder() if self._is_withheld else data, durable=False)

    def write(self, name: str, pixels: Pixels) -> bytes:
        """Gives a digest of the picture."""
        path, digest = os.path.join(self._folder, name), self._digest(pixels)
        if (first := self._paths.get(digest)) is None:
            self.write_encoded(name, png.encode(pixels))
            self._paths[digest] = path
            return digest
        try:
            os.link(first, path)
            self._names.append(name)
        except OSError:
            self.write_encoded(name, Path(first).read_bytes())
        return digest

    def _digest(self, pixels: Pixels) -> bytes:
        if not self._latest or self._latest[0] is not pixels:
            self._latest = pixels, hashlib.sha256(np.ascontiguousarray(pixels).data).digest() + b"%d" % len(pixels)
        return self._latest[1]


@functools.cache
def _placeholder() -> bytes:
    image = Image.new("RGB", (480, 80), "#44484f")
    text = "This picture is withheld, since it may show a secret."
    ImageDraw.Draw(image).text((20, 30), text, "white", ImageFont.load_default(16))
    return png.encode(np.asarray(image))
