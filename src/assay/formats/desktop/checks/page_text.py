"""Where the accessibility tree and what a person can see differ: on a web page, a canvas or a status bar."""

from __future__ import annotations

from typing import Any

from assay.formats.desktop.checks import observer
from assay.formats.desktop.checks.observer import Element, Window, box_of
from assay.formats.desktop.context import ScenarioContext
from assay.formats.desktop.frames import overlap

PAGE = "document web"
_CANVASES = ("canvas", "drawing area")
# Pages hide text at such places as left: -9999px.
_FARTHEST_LEFT = 5000
# OCR finds shorter texts in any icon, so they count only as whole words.
_FEWEST_LEGIBLE_CHARACTERS = 4
_GTK3_STATUS_BAR = "statusbar"
# OCR drops narrow spaces and confuses these characters: it reads "Col 1" as "Coll".
_LOOKALIKES = str.maketrans("1I|0", "lllO")


def why_unseen(context: ScenarioContext, window: Window, elements: list[Element], element: Element) -> str | None:
    """Why nobody can read an element of a page, even by scrolling. None if nothing shows that."""
    containers = observer.ancestors(elements, element)
    pages = [container for container in containers if container.get("role") == PAGE]
    if not (pages and context.desktop.is_local):
        return None
    box = box_of(element)
    if box.x + box.width < box_of(pages[0]).x - _FARTHEST_LEFT:
        return "far outside the page"
    # What has only been scrolled away lies outside whatever scrolls it.
    if any(overlap(box, box_of(container)) != box for container in containers):
        return None
    if "offscreen" in element["states"]:
        return "in a collapsed part of the page"
    if not window["is_foreground"] or overlap(box, context.first_frame.box) != box:
        return None
    pixels = context.frame().crop(box)
    if (pixels == pixels[0, 0]).all():
        return "in a place where nothing is drawn"
    return None


def may_draw_text(elements: list[Element]) -> bool:
    return any(element.get("role") in (PAGE, *_CANVASES) for element in elements)


def is_drawn(context: ScenarioContext, window: Window, text: str) -> bool:
    """Whether OCR reads the text. The tree lacks what is on a canvas, or is marked aria-hidden."""
    return context.desktop.is_local and _may_be_among(text, observer.lines_read_in(context, window))


def is_in_a_status_bar(context: ScenarioContext, window: Window, elements: list[Element], text: str) -> bool:
    """Whether OCR reads the text in one. GTK 3 gives its message, and none of the labels and buttons that it holds."""
    if not context.desktop.is_local:
        return False
    bars = [each for each in elements if each.get("role") == _GTK3_STATUS_BAR and text not in each["name"]]
    return any(_may_be_among(text, observer.lines_read_in(context, window, box_of(bar))) for bar in bars)


def _may_be_among(text: str, lines: list[dict[str, Any]]) -> bool:
    read = " ".join(line["text"] for line in lines)
    if len(text.strip()) < _FEWEST_LEGIBLE_CHARACTERS:
        return _as_ocr_may_read(text) in map(_as_ocr_may_read, read.split())
    return _as_ocr_may_read(text) in _as_ocr_may_read(read)


def _as_ocr_may_read(text: str) -> str:
    return "".join(text.split()).translate(_LOOKALIKES)
