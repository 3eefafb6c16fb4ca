"""Boxes, monitors, and a picture of all monitors at one moment."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int


def enclosing(boxes: Sequence[Box]) -> Box:
    left, top = min(box.x for box in boxes), min(box.y for box in boxes)
    right, bottom = max(box.x + box.width for box in boxes), max(box.y + box.height for box in boxes)
    return Box(left, top, right - left, bottom - top)


class Monitor(NamedTuple):
    number: int
    """Its index, from 0."""
    box: Box
    """In desktop coordinates, which may be negative."""
    is_primary: bool
    device_name: str = ""


@dataclass(frozen=True, slots=True, eq=False)
class Frame:
    pixels: NDArray[np.uint8]
    """Rows of RGB, black between monitors. Never written to."""
    box: Box
    """The part of the desktop that it shows."""
    monitors: tuple[Monitor, ...]
    captured: float
    """Seconds since the epoch."""

    def crop(self, box: Box) -> NDArray[np.uint8]:
        """What lies in a box of desktop coordinates. Smaller than the box, or empty, where that is off the desktop."""
        left, top = box.x - self.box.x, box.y - self.box.y
        return self.pixels[max(top, 0) : max(top + box.height, 0), max(left, 0) : max(left + box.width, 0)]


def overlap(one: Box, other: Box) -> Box | None:
    left, top = max(one.x, other.x), max(one.y, other.y)
    right, bottom = min(one.x + one.width, other.x + other.width), min(one.y + one.height, other.y + other.height)
    return Box(left, top, right - left, bottom - top) if right > left and bottom > top else None


def desktop_box(monitors: Sequence[Monitor]) -> Box:
    return enclosing([monitor.box for monitor in monitors])


def is_on_screen(box: Box, monitors: Sequence[Monitor]) -> bool:
    return any(overlap(box, monitor.box) for monitor in monitors)


def monitor_of(box: Box, monitors: Sequence[Monitor]) -> Monitor:
    """The one that shows most of the box, else the primary."""

    def share(monitor: Monitor) -> tuple[int, bool]:
        part = overlap(box, monitor.box)
        return part.width * part.height if part else 0, monitor.is_primary

    return max(monitors, key=share)
