"""Pictures within a service's limits, and coordinates between such a picture and the desktop.

A service shrinks a larger picture without saying so, and its model then points in pixels that nobody else knows.
"""

from __future__ import annotations

import io
import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from PIL import Image

from assay.formats.desktop.agent.providers import PngImage
from assay.formats.desktop.frames import Box

Size = tuple[int, int]

# The fields of calls and replies that are in pixels, each with the field of a Box that it is like.
_FIELDS = {
    **dict.fromkeys(("x", "endX", "regionX", "left", "right"), "x"),
    **dict.fromkeys(("y", "endY", "regionY", "top", "bottom"), "y"),
    **dict.fromkeys(("width", "regionWidth"), "width"),
    **dict.fromkeys(("height", "regionHeight"), "height"),
}


class PictureLimits(NamedTuple):
    long_side: int
    short_side: int
    patch: int
    """The side of the square that is one token."""
    most_patches: int

    def fit(self, width: int, height: int) -> Size:
        """The largest size of this shape that the service takes as it is."""
        longer = max(width, height)
        for side in range(min(longer, self.long_side), 1, -1):
            size = max(round(width * side / longer), 1), max(round(height * side / longer), 1)
            patches = math.ceil(size[0] / self.patch) * math.ceil(size[1] / self.patch)
            if min(size) <= self.short_side and patches <= self.most_patches:
                return size
        return 1, 1


# What every model of each maker takes; some take more. 1,466 patches are the 1.15 megapixels that Anthropic advises.
CLAUDE_LIMITS = PictureLimits(long_side=1568, short_side=1568, patch=28, most_patches=1466)
OPENAI_LIMITS = PictureLimits(long_side=2048, short_side=768, patch=32, most_patches=1536)


def shrunk(picture: PngImage, limits: PictureLimits) -> list[str | PngImage]:
    """The picture within the limits, after a word on its scale if that has changed."""
    image = Image.open(io.BytesIO(picture.png))
    size = limits.fit(*image.size)
    if size == image.size:
        return [picture]
    stream = io.BytesIO()
    image.resize(size, Image.Resampling.LANCZOS).save(stream, "PNG", compress_level=3)
    caption = f"(A picture of {image.width}x{image.height} desktop pixels, shrunk to {size[0]}x{size[1]}.)"
    return [caption, PngImage(stream.getvalue())]


class PictureScale:
    """Turns the desktop's coordinates into those of a model's picture of it, and back.

    The numbers in `instruction` are the desktop's already, so in a call they stay as they are.
    """

    def __init__(self, desktop: Box, size: Size, instruction: str = "") -> None:
        across, down = size[0] / desktop.width, size[1] / desktop.height
        self._factors = {"x": across, "y": down, "width": across, "height": down}
        self._origins = {"x": desktop.x, "y": desktop.y, "width": 0, "height": 0}
        self._given = {int(number) for number in re.findall(r"-?\d{1,9}", instruction)}
        self._quoted: dict[tuple[str, int], int] = {}
        """So that a number which the model repeats comes back exactly."""
        self.explanation = ""
        if desktop != Box(0, 0, *size):
            self.explanation = (
                "Positions and sizes, here and in your calls, are in the picture's pixels. "
                f"One desktop pixel is {across:.4g} of those. "
                "Only a number that the instruction itself gives is passed on unchanged."
            )

    def shown(self, field: str, value: int) -> int:
        """One of a Box's fields, in the picture."""
        scaled = round((value - self._origins[field]) * self._factors[field])
        self._quoted[field, scaled] = value
        return scaled

    def to_picture(self, data: Any) -> Any:
        """A call's arguments or its reply."""
        if isinstance(data, list):
            return [self.to_picture(item) for item in data]
        if not isinstance(data, Mapping):
            return data
        converted = {}
        for name, value in data.items():
            if self._is_scaled(name, value):
                converted[name] = self.shown(_FIELDS[name], round(value))
            else:
                converted[name] = self.to_picture(value)
        return converted

    def to_desktop(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        converted = dict(arguments)
        for name, value in arguments.items():
            if self._is_scaled(name, value):
                field = _FIELDS[name]
                computed = round(value / self._factors[field]) + self._origins[field]
                converted[name] = self._quoted.get((field, value), computed)
        return converted

    def _is_scaled(self, name: str, value: object) -> bool:
        if not (self.explanation and name in _FIELDS) or isinstance(value, bool):
            return False
        return isinstance(value, int | float) and abs(value) < 1 << 31 and value not in self._given


def unscaled() -> PictureScale:
    """For a model that is shown no picture."""
    return PictureScale(Box(0, 0, 1, 1), (1, 1))
