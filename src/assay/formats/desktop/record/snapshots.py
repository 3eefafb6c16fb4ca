"""The desktop's windows and their elements at one moment."""

from __future__ import annotations

import contextlib
import json
import re
from typing import NamedTuple

from assay.formats.desktop.checks import observer
from assay.formats.desktop.checks.observer import Element, Undecided, Window
from assay.formats.desktop.context import ScenarioContext
from assay.formats.desktop.parse.phrases import read_action

_SECRET_LABEL = re.compile(r"\b(pass(word|phrase|code)|pin|secret|token|api key)\b", re.IGNORECASE)


class SeenWindow(NamedTuple):
    about: Window
    name: str
    """How a phrase names it and no other. Empty if none can."""
    elements: list[Element]
    """Empty if they could not be read."""

    @property
    def handle(self) -> str:
        return str(self.about["handle"])

    @property
    def within(self) -> str:
        """What follows an element's name in a phrase."""
        return f" in {self.name}" if self.name else ""


class Snapshot(NamedTuple):
    windows: list[SeenWindow]
    """Topmost first."""
    since: int
    """How long the timeline was when the look began. Input from there on came during the look."""
    took_s: float
    """Since the look before it began."""

    @property
    def front(self) -> SeenWindow | None:
        return next((window for window in self.windows if window.about["is_foreground"]), None)

    def window(self, handle: str) -> SeenWindow | None:
        return next((window for window in self.windows if window.handle == handle), None)


def look(context: ScenarioContext) -> list[SeenWindow]:
    """Raises Undecided if the windows cannot be listed."""
    windows = observer.all_windows(context)
    seen = []
    for window in windows:
        elements: list[Element] = []
        if window["state"] != observer.MINIMIZED:
            with contextlib.suppress(Undecided):
                elements = observer.elements_of(context, window)
        seen.append(SeenWindow(window, _name_of(context, window, windows), elements))
    # If the desktop was closed meanwhile, its dying programs gave only a part of their trees. This then raises.
    observer.all_windows(context)
    return seen


def _name_of(context: ScenarioContext, window: Window, windows: list[Window]) -> str:
    # An application's dialog stands for it only for as long as it has no other window.
    apps = [] if window.get("is_dialog") else list(context.settings.apps)
    for name in [*apps, f"window {quoted(window['title'])}"]:
        if action := read_action(f"Activate {name}", context.settings):
            found = observer.matching(context, action.arguments, windows)
            exact = [each for each in found if each["title"] == action.arguments.get("title")]
            if (exact or found) == [window]:
                return name
    return ""


def is_password_field(element: Element) -> bool:
    """By its role, or by its label: one that shows its text is a password field still."""
    label = f"{element.get('name', '')} {element.get('label', '')}"
    is_labelled_so = element["control_type"] == "Edit" and bool(_SECRET_LABEL.search(label))
    return is_labelled_so or element["role"] == "password text"


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
