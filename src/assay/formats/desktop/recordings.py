"""Where a scenario's plan and baselines are kept, and the baselines that `--update` is about to write."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterable

from assay import Secrets
from assay.files.paths import from_here, within
from assay.files.writing import NotRecorded, record, replacing
from assay.formats.desktop.settings import DesktopSettings


def plan_path(scenario_path: str, settings: DesktopSettings) -> str:
    stem = os.path.splitext(os.path.basename(scenario_path))[0]
    return os.path.join(_folder(scenario_path, settings), f"{stem}.plan.yaml")


def baselines_folder(scenario_path: str, scenario_id: str, settings: DesktopSettings) -> str:
    return os.path.join(_folder(scenario_path, settings), "baselines", scenario_id)


def refusal_to_write(path: str, settings: DesktopSettings) -> str | None:
    if settings.plans or within(os.path.realpath(os.path.dirname(path)), os.path.realpath(settings.root)):
        return None
    return 'the scenario is outside the project: set plans = "FOLDER" under [desktop] in assay.toml'


def _folder(scenario_path: str, settings: DesktopSettings) -> str:
    root = os.path.abspath(settings.root)
    folder = os.path.dirname(os.path.normpath(os.path.join(root, scenario_path)))
    if not settings.plans:
        return folder
    # Scenarios in different folders may share a name.
    inside = os.path.relpath(folder, root) if within(folder, root) else ""
    return os.path.normpath(os.path.join(root, settings.plans, inside))


class NewBaselines:
    """The baselines that `--update` takes. They are written only once the scenario is known to have gone well."""

    def __init__(self, folder: str, *, update: bool, has_met_a_secret: Callable[[], bool]) -> None:
        self.pending: dict[str, bytes] = {}
        """By file name. What was confirmed as it is counts too, so that no later check replaces it."""
        self._folder = folder
        self._has_met_a_secret = has_met_a_secret
        self._at_the_start = _pictures_in(folder) if update else {}

    def at_the_start(self, name: str) -> bytes | None:
        return self._at_the_start.get(name)

    @property
    def changed(self) -> list[str]:
        return [name for name, data in self.pending.items() if data != self.at_the_start(name)]

    def write(self, names: Iterable[str]) -> list[str]:
        """Gives the paths. Raises NotRecorded."""
        paths = []
        for name in names:
            path = os.path.join(self._folder, name)
            if self._has_met_a_secret():
                remedy = "check the window's text instead"
                raise NotRecorded("not recorded: the picture may show a secret", from_here(path), help=remedy)
            paths.append(path)
            # A picture's bytes hold no text, and could match a secret only by chance.
            record(path, replacing(self.at_the_start(name), self.pending[name]), Secrets())
        return paths


def _pictures_in(folder: str) -> dict[str, bytes]:
    """One that cannot be read is left out, and is then not replaced."""
    pictures = {}
    with contextlib.suppress(OSError):
        for entry in list(os.scandir(folder)):
            if entry.name.endswith(".png") and entry.is_file():
                with contextlib.suppress(OSError), open(entry.path, "rb") as file:
                    pictures[entry.name] = file.read()
    return pictures
