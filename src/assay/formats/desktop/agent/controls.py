"""Statements whose truth assay knows, put to a model exactly as the real ones are.

Each true one has a false twin in the same words, so neither a fixed answer nor the wording gets a model through.
"""

from __future__ import annotations

import json
import random
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from assay.formats.desktop.agent.views import TEXT_AREAS, DesktopView
from assay.formats.desktop.checks import observer
from assay.formats.desktop.frames import Frame

_DECOY_TITLES = ("Preferences", "Downloads", "Inbox", "Calendar", "Contacts", "Playlist")
_DECOY_WORDS = ("invoice", "Tuesday", "garden", "Welcome", "summary", "pending")
_FITS_IN_SIGHT = re.compile(r"(?:.{0,60}\n){0,4}.{0,60}")

_Pair = tuple[str, str]


class Control(NamedTuple):
    statement: str
    is_true: bool


def for_translator(view: DesktopView, frame: Frame) -> list[Control]:
    """One pair will do, since a check cannot be guessed as a yes or a no can."""
    count = len(frame.monitors)
    monitors = f"There are exactly {count} monitors connected", f"There are exactly {count + 1} monitors connected"
    pairs = [*_texts(view), *_titles(view), monitors]
    return _shuffled(pairs[:1])


def for_judge(view: DesktopView, frame: Frame) -> list[Control]:
    """About what is in front, which nothing covers. Empty if nothing is known to be in the picture."""
    pairs = [*_texts(view), *_titles(view), *_places(view, frame)]
    if all(window.get("state") == observer.MINIMIZED for window in view.windows):
        pairs = [
            ("The desktop is free of application windows", "The desktop has an application window on it"),
            ("There is no dialog on the screen", "There is a dialog on the screen"),
        ]
    return _shuffled(pairs)


def failure(controls: Sequence[Control], ask: Callable[[str], bool | str]) -> str | None:
    """`ask` gives the model's verdict on a statement, or why there is none."""
    if not controls:
        return "no controls could be made, as no window is in the foreground"
    for statement, is_true in controls:
        if (verdict := ask(statement)) is not is_true:
            got = f"no verdict ({verdict})" if isinstance(verdict, str) else str(verdict).lower()
            return f"it failed a control: {statement!r} is {str(is_true).lower()}, and it gave {got}"
    return None


def _shuffled(pairs: Sequence[_Pair]) -> list[Control]:
    controls = [control for true, false in pairs for control in (Control(true, True), Control(false, False))]
    random.Random(str(pairs)).shuffle(controls)
    return controls


def _titles(view: DesktopView) -> Iterator[_Pair]:
    open_titles = " ".join(str(window.get("title", "")) for window in view.windows)
    decoy = _absent(_DECOY_TITLES, open_titles)
    title = _title(view)
    if title and decoy:
        yield f"The {_quoted(title)} window has appeared", f"The {_quoted(decoy)} window has appeared"


def _texts(view: DesktopView) -> Iterator[_Pair]:
    texts = [str(each.get("text", "")) for each in view.elements if each.get("control_type") in TEXT_AREAS]
    words = [word for text in texts if _FITS_IN_SIGHT.fullmatch(text) for word in re.findall(r"\w{1,20}", text)]
    title = _title(view)
    if words and title:
        word = max(words, key=len)
        decoys = [f"{int(word) + 37 * times}" for times in range(3, 9)] if word.isdecimal() else _DECOY_WORDS
        everything = " ".join(f"{each.get('name', '')} {each.get('text', '')}" for each in view.elements)
        if decoy := _absent(decoys, everything):
            begun = f"The {_quoted(title)} window shows the text "
            yield begun + _quoted(word), begun + _quoted(decoy)


def _places(view: DesktopView, frame: Frame) -> Iterator[_Pair]:
    title = _title(view)
    if not view.front or not title or "bounds" not in view.front:
        return
    box, whole = observer.box_of(view.front), frame.box
    offsets = {
        ("left", "right"): (box.x + box.width / 2 - whole.x) / whole.width - 0.5,
        ("upper", "lower"): (box.y + box.height / 2 - whole.y) / whole.height - 0.5,
    }
    for sides, offset in offsets.items():
        if abs(offset) > 0.15:
            begun = f"The {_quoted(title)} window is mostly in the "
            yield f"{begun}{sides[offset > 0]} half of the desktop", f"{begun}{sides[offset < 0]} half of the desktop"


def _title(view: DesktopView) -> str | None:
    """One word that only the window in front has. More could carry a program's instructions into the question."""
    others = " ".join(str(window.get("title", "")) for window in view.windows if window is not view.front)
    words = re.findall(r"\w{2,24}", str((view.front or {}).get("title", "")))
    return _absent(words[::-1], others)


def _absent(candidates: Sequence[str], text: str) -> str | None:
    return next((each for each in candidates if each.casefold() not in text.casefold()), None)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
