"""A recording as a scenario file, which never takes another file's place."""

from __future__ import annotations

import os
from collections.abc import Sequence

from assay import AssayError
from assay.formats.desktop.parse.metadata import LONGEST_TIMEOUT_S
from assay.formats.desktop.record.timeline import Step
from assay.formats.desktop.scaffold import scenario_path

_LEAST_TIMEOUT_S = 30
_SECONDS_A_STEP = 3
_NO_CRITERION = "Not recorded: nothing changed, so say here what must hold"


def free_path(wanted: str) -> str:
    """The file for an id or a category, as `assay new` names it. Raises AssayError."""
    path = scenario_path(wanted)
    folder = os.path.dirname(path) or "."
    if os.path.lexists(path):
        raise AssayError("exists already", path, help="give another id, or a category for its next number")
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        raise AssayError(f"cannot be made: {error.strerror}", folder) from None
    if not os.access(folder, os.W_OK):
        raise AssayError("cannot be written to", folder, help="name another folder")
    return path


def save(path: str, steps: Sequence[Step], criteria: Sequence[str], target_apps: Sequence[str]) -> str:
    """Gives the path, which is the category's next if this one has been taken meanwhile. Raises OSError."""
    while True:
        folder, name = os.path.split(path)
        try:
            with open(path, "x", encoding="utf-8") as file:
                file.write(scenario_text(name.removesuffix(".md"), steps, criteria, target_apps))
        except FileExistsError:
            path = scenario_path(os.path.join(folder, f"{name.split('-')[1]}-next"))
        else:
            return path


def scenario_text(identity: str, steps: Sequence[Step], criteria: Sequence[str], target_apps: Sequence[str]) -> str:
    rows = {
        "ID": identity,
        "Category": identity.split("-")[1],
        "Priority": "P2",
        "Target App": ", ".join(target_apps) or "None",
        "Target Monitor": "Primary",
        "Timeout": f"{min(_LEAST_TIMEOUT_S + _SECONDS_A_STEP * len(steps), LONGEST_TIMEOUT_S)} seconds",
    }
    sections = {
        "Metadata": ["| Field | Value |", "|---|---|", *(f"| **{name}** | {value} |" for name, value in rows.items())],
        "Objective": ["The recorded steps have the same result again."],
        "Steps": numbered(steps),
        "Expected Result": ["The desktop ends as it did in the recording."],
        "Pass Criteria": [
            "<!-- Proposed from what changed. Keep those that say what should be so. -->",
            *(f"- [ ] {criterion}" for criterion in criteria or [_NO_CRITERION]),
        ],
    }
    body = "".join(f"\n## {title}\n\n" + "\n".join(lines) + "\n" for title, lines in sections.items())
    return f"# Test Case: {identity}\n{body}"


def numbered(steps: Sequence[Step]) -> list[str]:
    lines = []
    for number, step in enumerate(steps, 1):
        marker = f"{number}. "
        lines.append(marker + step.text)
        if step.note:
            lines.append(f"{' ' * len(marker)}**Note**: {step.note}")
    return lines
