"""A project's scenarios and their plans, for the commands that are no run."""

from __future__ import annotations

import os
from collections.abc import Sequence

from assay import AssayError, Collector, Request, suggestion
from assay.files.paths import absolute, relative
from assay.formats.desktop.parse.document import read_scenario
from assay.formats.desktop.replay.plan import ReplayPlan
from assay.formats.desktop.scenario import Scenario
from assay.formats.desktop.settings import settings_of
from assay.formats.desktop.source import DesktopFile


class ScenarioCatalog:
    """Finds scenarios as a run does."""

    def __init__(self, request: Request) -> None:
        self._request = request

    def find(self, wanted: str) -> str:
        """The file of an id or a path."""
        if os.path.isfile(absolute(wanted, self._request.root)):
            found = known = self.files([wanted])
        else:
            known = self.files(self._request.paths)
            found = [path for path in known if id_in_name(path).casefold() == wanted.casefold()]
        if len(found) > 1:
            raise AssayError(f"{len(found)} scenarios are named {wanted}", help="give the path of one")
        if not found:
            remedy = suggestion(wanted, list(map(id_in_name, known)), "list_scenarios gives the ids and paths")
            raise AssayError(f"there is no scenario {wanted!r}", help=remedy)
        return found[0]

    def read(self, path: str) -> tuple[Scenario, ReplayPlan]:
        root = self._request.root
        scenario = read_scenario(path, relative(path, root), lambda problem: None)
        return scenario, ReplayPlan.load(scenario, path, settings_of(self._request))

    def files(self, places: Sequence[str]) -> list[str]:
        root = self._request.root
        if missing := next((place for place in places if not os.path.exists(absolute(place, root))), None):
            raise AssayError("does not exist", missing)
        collector = Collector(self._request)
        collector.add_format(DesktopFile)
        found = (source for place in places or ["."] for source in collector.find(absolute(place, root), root))
        return sorted({source.file for source in found})


def id_in_name(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]
