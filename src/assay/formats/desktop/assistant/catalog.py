"""The scenarios that an assistant may ask for, found as a run finds them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from assay import AssayError, Collector, Request, suggestion
from assay.files.paths import absolute, relative
from assay.formats.desktop.assistant.questions import Questions
from assay.formats.desktop.plans.plan import Plan
from assay.formats.desktop.reading import read_scenario
from assay.formats.desktop.scenario import Scenario
from assay.formats.desktop.settings import read_settings
from assay.formats.desktop.source import DesktopFile


class Catalog:
    def __init__(self, request: Request) -> None:
        self._request = request

    def listing(self, folder: str | None) -> list[dict[str, Any]]:
        return [self._entry(path) for path in self._files([folder] if folder else self._request.paths)]

    def find(self, wanted: str) -> str:
        """The file of an id or a path."""
        if os.path.isfile(absolute(wanted, self._request.root)):
            found = known = self._files([wanted])
        else:
            known = self._files(self._request.paths)
            found = [path for path in known if _stem(path).casefold() == wanted.casefold()]
        if len(found) > 1:
            raise AssayError(f"{len(found)} scenarios are named {wanted}", help="give the path of one")
        if not found:
            remedy = suggestion(wanted, list(map(_stem, known)), "list_scenarios gives the ids and paths")
            raise AssayError(f"there is no scenario {wanted!r}", help=remedy)
        return found[0]

    def read(self, path: str) -> tuple[Scenario, Plan]:
        root = self._request.root
        scenario = read_scenario(path, relative(path, root), lambda problem: None)
        return scenario, Plan.load(scenario, path, read_settings(root))

    def _files(self, places: Sequence[str]) -> list[str]:
        root = self._request.root
        if missing := next((place for place in places if not os.path.exists(absolute(place, root))), None):
            raise AssayError("does not exist", missing)
        collector = Collector(self._request)
        collector.add_format(DesktopFile)
        found = (source for place in places or ["."] for source in collector.find(absolute(place, root), root))
        return sorted({source.file for source in found})

    def _entry(self, path: str) -> dict[str, Any]:
        entry = {"id": _stem(path), "path": relative(path, self._request.root)}
        try:
            scenario, plan = self.read(path)
        except AssayError as error:
            return entry | {"error": str(error)}
        questions = Questions(scenario, plan, read_settings(self._request.root))
        return entry | {"objective": scenario.objective.partition("\n")[0], "open": len(questions.open)}


def _stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]
