"""One picture of the moments that led to a failure."""

import io
import math
from collections.abc import Sequence
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

from assay.compare.pixels import diff
from assay.compare.png import Pixels
from assay.formats.desktop.evidence.failure import Scene
from assay.formats.desktop.frames import Box, enclosing, overlap

FILE_NAME = "filmstrip.webp"
MOST_CALLS = 7
MOST_BYTES = 256 << 10

_COLUMNS = 3
_LARGEST_TILE = (520, 400)
_NARROWEST_TILE = 280
_CAPTION_HEIGHT = 26
_GAP = 8
_MARGIN = 16


class Moment(NamedTuple):
    caption: str
    pixels: Pixels


def filmstrip(moments: Sequence[Moment], scene: Scene) -> bytes:
    """A WebP of the moments, in reading order. The last is the failure's."""
    box = _part_that_matters(moments, scene)
    tiles = []
    for moment in moments:
        tile = Image.fromarray(moment.pixels).crop((box.x, box.y, box.x + box.width, box.y + box.height))
        tile.thumbnail(_LARGEST_TILE, Image.Resampling.LANCZOS)
        tiles.append(tile)
    width = max(tiles[0].width, _NARROWEST_TILE) + _GAP
    height = tiles[0].height + _CAPTION_HEIGHT + _GAP
    columns, rows = min(len(tiles), _COLUMNS), math.ceil(len(tiles) / _COLUMNS)
    sheet = Image.new("RGB", (columns * width + _GAP, rows * height + _GAP), "#202020")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(15)
    for index, (moment, tile) in enumerate(zip(moments, tiles, strict=True)):
        x, y = _GAP + index % _COLUMNS * width, _GAP + index // _COLUMNS * height
        colour = "#b3261e" if moment is moments[-1] else "#44484f"
        pen.rectangle((x, y, x + width - _GAP - 1, y + _CAPTION_HEIGHT - 1), colour)
        pen.text((x + 6, y + 4), f"{index + 1}. {moment.caption}", "white", font)
        sheet.paste(tile, (x, y + _CAPTION_HEIGHT))
    return _encoded(sheet)


def _part_that_matters(moments: Sequence[Moment], scene: Scene) -> Box:
    """The failure's window and all that changed, in the pictures' pixels: a whole desktop would be unreadable."""
    last, origin = moments[-1].pixels, scene.frame.box
    boxes = [Box(*region) for moment in moments[:-1] for region in diff(moment.pixels, last).regions]
    if scene.area or not boxes:
        area = scene.area or scene.monitor
        boxes.append(area._replace(x=area.x - origin.x, y=area.y - origin.y))
    box = enclosing(boxes)
    widened = Box(box.x - _MARGIN, box.y - _MARGIN, box.width + 2 * _MARGIN, box.height + 2 * _MARGIN)
    whole = Box(0, 0, last.shape[1], last.shape[0])
    return overlap(widened, whole) or whole


def _encoded(sheet: Image.Image) -> bytes:
    while True:
        stream = io.BytesIO()
        sheet.save(stream, "WEBP", quality=80, method=1)
        if stream.tell() <= MOST_BYTES:
            return stream.getvalue()
        sheet = sheet.resize((sheet.width * 2 // 3, sheet.height * 2 // 3))
