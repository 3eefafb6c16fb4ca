"""Which windows are an application's: those of the processes that its command started."""

from __future__ import annotations

import contextlib
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import psutil

from assay.formats.desktop.settings import App
from assay.process import tree

Window = dict[str, Any]

MARK_VARIABLE = "ASSAY_APPLICATION"


def new_mark() -> str:
    return secrets.token_hex(8)


def has_title(app: App, window: Window) -> bool:
    return app.title.casefold() in window.get("title", "").casefold()


@dataclass
class Instance:
    """One start of an application."""

    app: App
    session: int
    mark: str
    """In the environment of its processes, by which one that has left the session is still known."""
    first_window: Window | None = None

    def has_started(self, window: Window) -> bool:
        """Whether the window's process comes from this start."""
        if not (pid := window.get("process_id")):
            return False
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            for each in (process, *process.parents()):
                if tree.session_of(each.pid) == self.session or tree.variable_of(each, MARK_VARIABLE) == self.mark:
                    return True
        return False

    def opened_with(self, window: Window) -> bool:
        return self._shares("handle", window) and self._shares("process_id", window)

    def runs_program_of(self, window: Window) -> bool:
        return self._shares("process_name", window)

    def _shares(self, key: str, window: Window) -> bool:
        return self.first_window is not None and self.first_window.get(key) == window.get(key)


class Applications:
    """The applications that a scenario has opened."""

    def __init__(self, configured: Mapping[str, App]) -> None:
        self.instances: list[Instance] = []
        self._configured = configured

    def windows_of(self, app: App, windows: Sequence[Window]) -> list[Window]:
        return [window for window in windows if app.name in self._owners(window)]

    def _owners(self, window: Window) -> list[str]:
        if first := [each.app.name for each in self.instances if each.opened_with(window)]:
            return first
        starters = [each for each in self.instances if each.has_started(window)]
        if own := [each.app.name for each in starters if each.runs_program_of(window)]:
            return own
        # One application may start another, as a file manager starts an editor.
        recognised = [app.name for app in self._configured.values() if self._looks_like(app, window)]
        return recognised or [each.app.name for each in starters]

    def _looks_like(self, app: App, window: Window) -> bool:
        """For a window that something other than assay has opened."""
        if instances := [each for each in self.instances if each.app.name == app.name]:
            return has_title(app, window) and any(each.runs_program_of(window) for each in instances)
        return has_title(app, window) or app.title.casefold() == window.get("process_name", "").casefold()
