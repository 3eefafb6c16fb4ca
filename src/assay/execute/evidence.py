"""Attaching evidence to a case."""

import json
import os
from hashlib import blake2b
from typing import Any, Literal

from assay.files.paths import relative
from assay.files.text import read_bytes
from assay.files.writing import write_atomically
from assay.model.problems import AssayError
from assay.model.results import MAX_IMAGE_BYTES, Evidence, media_type
from assay.process.capture import shorten

MAX_TEXT_CHARACTERS = 1 << 20

# The content of a PNG, JPEG, GIF or WebP file, or its path.
Image = bytes | str | os.PathLike[str]


class Attachments:
    """`case.evidence`. Images are copied into the workspace, each distinct one once."""

    __slots__ = ("_folder", "_root", "items")

    def __init__(self, root: str, folder: str) -> None:
        self.items: list[Evidence] = []
        self._root = root
        self._folder = folder

    def add_text(self, title: str, text: str) -> None:
        self.items.append(Evidence(str(title), "text", shorten(str(text), MAX_TEXT_CHARACTERS)))

    def add_json(self, title: str, value: Any) -> None:
        text = json.dumps(value, indent=2, ensure_ascii=False)
        if len(text) > MAX_TEXT_CHARACTERS:
            self.add_text(title, text)
        else:
            self.items.append(Evidence(str(title), "json", text))

    def add_image(self, title: str, image: Image, *, caption: str = "") -> None:
        self._add_images(title, "image", caption, image)

    def add_pair(self, title: str, before: Image, after: Image, *, caption: str = "") -> None:
        """Two images of one scene, which the HTML report lays over each other with a slider."""
        self._add_images(title, "pair", caption, before, after)

    def _add_images(self, title: str, kind: Literal["image", "pair"], caption: str, *images: Image) -> None:
        paths = tuple(self._keep(title, image) for image in images)
        self.items.append(Evidence(str(title), kind, shorten(str(caption), MAX_TEXT_CHARACTERS), paths))

    def _keep(self, title: str, image: Image) -> str:
        data = image if isinstance(image, bytes) else read_bytes(os.fspath(image), os.fspath(image), MAX_IMAGE_BYTES)
        kind = media_type(data)
        if kind is None or len(data) > MAX_IMAGE_BYTES:
            raise AssayError(f"the evidence {title!r} is not a PNG, JPEG, GIF or WebP image of at most 32 MiB")
        path = f"{self._folder}/{blake2b(data, digest_size=12).hexdigest()}.{kind.partition('/')[2]}"
        if not os.path.exists(path):
            os.makedirs(self._folder, exist_ok=True)
            write_atomically(path, data, durable=False)
        return relative(path, self._root)
