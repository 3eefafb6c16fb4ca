"""Where a scenario's plan and baselines are kept."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from assay.files.paths import within

if TYPE_CHECKING:
    from assay.formats.desktop.settings import Settings


def plan_path(scenario_path: str, settings: Settings) -> str:
    stem = os.path.splitext(os.path.basename(scenario_path))[0]
    return os.path.join(_folder(scenario_path, settings), f"{stem}.plan.yaml")


def baselines_folder(scenario_path: str, scenario_id: str, settings: Settings) -> str:
    return os.path.join(_folder(scenario_path, settings), "baselines", scenario_id)


def refusal_to_write(path: str, settings: Settings) -> str | None:
    if settings.plans or within(os.path.realpath(os.path.dirname(path)), os.path.realpath(settings.root)):
        return None
    return 'the scenario is outside the project: set plans = "FOLDER" under [desktop] in assay.toml'


def _folder(scenario_path: str, settings: Settings) -> str:
    root = os.path.abspath(settings.root)
    folder = os.path.dirname(os.path.normpath(os.path.join(root, scenario_path)))
    if not settings.plans:
        return folder
    # Scenarios in different folders may share a name.
    inside = os.path.relpath(folder, root) if within(folder, root) else ""
    return os.path.normpath(os.path.join(root, settings.plans, inside))
