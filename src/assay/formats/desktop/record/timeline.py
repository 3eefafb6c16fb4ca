"""All that happened in a recording, in order, and the gestures that its keys and buttons add up to."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from assay.formats.desktop.record.keys import Key, typed_after
from assay.formats.desktop.record.listener import Button
from assay.formats.desktop.record.snapshots import SeenWindow, Snapshot

WHEEL = {4: "up", 5: "down", 6: "left", 7: "right"}
_DOUBLE_CLICK_MS = 400
_STEADY_PIXELS = 6
_BACKSPACE = Key(name="backspace")


class Step(NamedTuple):
    """A step of the scenario. In the timeline, it is one that the person wrote in the terminal."""

    text: str
    note: str = ""


@dataclass
class Gesture:
    """One thing that the person did."""

    kind: Literal["typing", "key", "click", "drag", "scroll", "written"]
    event: Key | Button | Step
    """Its first."""
    start: int
    end: int
    """The places of its first and last events in the timeline."""
    times: int = 1
    text: str = ""
    released_at: tuple[int, int] = (0, 0)
    before: Snapshot = field(init=False)
    """The last look that ended before it began."""
    after: Snapshot = field(init=False)
    """The last look at its outcome before the next gesture, or else the first after that."""
    during: list[Snapshot] = field(init=False)
    """The looks that began after it did, and ended before the next gesture."""
    around: list[Snapshot] = field(init=False)
    """Every look from `before` to `after`."""
    is_hasty: bool = field(init=False)
    """It came before the outcome of the gesture before it had been looked at."""


class Timeline:
    def __init__(self) -> None:
        self.entries: list[Key | Button | Step | Snapshot] = []

    @property
    def snapshots(self) -> list[Snapshot]:
        return [entry for entry in self.entries if isinstance(entry, Snapshot)]

    def add_snapshot(self, windows: list[SeenWindow], since: int, took_s: float) -> None:
        """While nothing is done, only the first looks and the latest are kept."""
        recent = self.entries[-3:]
        if len(recent) == 3 and all(isinstance(entry, Snapshot) for entry in recent):
            self.entries.pop()
            since = len(self.entries)
        latest = next((entry for entry in reversed(self.entries) if isinstance(entry, Snapshot)), None)
        if latest and latest.windows == windows:
            windows = latest.windows
        self.entries.append(Snapshot(windows, since, took_s))

    def gestures(self) -> list[Gesture]:
        """The timeline must begin with a snapshot."""
        gestures: list[Gesture] = []
        for place, entry in enumerate(self.entries):
            if isinstance(entry, Key):
                _add_key(gestures, entry, place)
            elif isinstance(entry, Button):
                _add_button(gestures, entry, place)
            elif isinstance(entry, Step):
                gestures.append(Gesture("written", entry, place, place))
        previous_end = -1
        for gesture, following in zip(gestures, [*gestures[1:], None], strict=False):
            self._surround(gesture, following.start if following else len(self.entries))
            gesture.is_hasty = gesture.before.since <= previous_end
            previous_end = gesture.end
        return gestures

    def _surround(self, gesture: Gesture, next_start: int) -> None:
        earlier = (self.entries[place] for place in range(gesture.start, -1, -1))
        gesture.before = next(entry for entry in earlier if isinstance(entry, Snapshot))
        gesture.around, gesture.during = [gesture.before], []
        for place in range(gesture.start, len(self.entries)):
            entry = self.entries[place]
            if place >= next_start and gesture.around[-1].since > gesture.end:
                break
            if isinstance(entry, Snapshot):
                gesture.around.append(entry)
                if place < next_start and entry.since > gesture.start:
                    gesture.during.append(entry)
        gesture.after = gesture.around[-1]


def _add_key(gestures: list[Gesture], key: Key, place: int) -> None:
    last = gestures[-1] if gestures else None
    if last and last.kind == "typing" and key.character:
        last.text = typed_after(last.text, key.character)
    elif last and last.kind == "typing" and key == _BACKSPACE and last.text:
        last.text = last.text[:-1]
    elif last and last.kind == "key" and last.event == key:
        last.times += 1
    else:
        gestures.append(Gesture("typing" if key.character else "key", key, place, place, text=key.character))
    gestures[-1].end = place


def _add_button(gestures: list[Gesture], button: Button, place: int) -> None:
    if not button.is_down:
        _release(gestures, button, place)
    elif gestures and _repeats(gestures[-1], button):
        gestures[-1].times += 1
        gestures[-1].end = place
    else:
        gestures.append(Gesture("scroll" if button.number in WHEEL else "click", button, place, place))


def _repeats(last: Gesture, button: Button) -> bool:
    first = last.event
    if not isinstance(first, Button) or (first.number, first.modifiers) != (button.number, button.modifiers):
        return False
    if math.dist(first.point, button.point) > _STEADY_PIXELS:
        return False
    is_second_click = (last.kind, last.times, button.number) == ("click", 1, 1)
    return last.kind == "scroll" or (is_second_click and button.time_ms - first.time_ms <= _DOUBLE_CLICK_MS)


def _release(gestures: list[Gesture], button: Button, place: int) -> None:
    for gesture in reversed(gestures):
        if isinstance(gesture.event, Button) and gesture.event.number == button.number:
            gesture.end = place
            if gesture.kind == "click" and math.dist(gesture.event.point, button.point) > _STEADY_PIXELS:
                gesture.kind, gesture.released_at = "drag", button.point
            return
