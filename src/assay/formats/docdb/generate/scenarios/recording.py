"""Recording scenarios on a reference: `--update` in a folder of their own, then a run that must pass."""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from assay import Result, Status, run
from assay.formats.docdb.files import read_suite
from assay.formats.docdb.fixture_files import formatted_fixture
from assay.formats.docdb.generate.sandbox import DATABASE, error_code
from assay.formats.docdb.generate.scenarios.fixtures import FIXTURES
from assay.formats.docdb.generate.scenarios.steps import Scenario

# A folder of suites is known by its having a fixture.
_ALWAYS_WRITTEN = "birds"


@dataclass(slots=True)
class RecordedScenarios:
    kept: list[Scenario] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    """The reason, by the suite's name."""

    @property
    def cases(self) -> int:
        return sum(len(scenario.steps) for scenario in self.kept)


def record_scenarios(uri: str, scenarios: Sequence[Scenario], seed: int) -> RecordedScenarios:
    made = RecordedScenarios()
    if not scenarios:
        return made
    with tempfile.TemporaryDirectory(prefix="assay-generate-") as scratch:
        folder = Path(scratch)
        _write_unrecorded(folder, scenarios)
        results = _run(folder, uri, seed, update=True)
        results += _run(folder, uri, seed + 1, update=False)
        for scenario in scenarios:
            file = folder / f"{scenario.suite}.json"
            if reason := _not_passed(scenario, results) or _unintended(scenario, file):
                made.left_out[scenario.suite] = reason
                continue
            made.kept.append(scenario)
            made.files[f"{scenario.suite}.json"] = file.read_text(encoding="utf-8")
        for name in _fixture_files(made.kept):
            made.files[name] = formatted_fixture(str(folder / name), name)
    return made


def _fixture_files(scenarios: Sequence[Scenario]) -> dict[str, str]:
    texts = [scenario.unrecorded_text() for scenario in scenarios]
    return {
        f"{name}.fixture.json": json.dumps(fixture)
        for name, fixture in FIXTURES.items()
        if any(name == _ALWAYS_WRITTEN or f'"{name}"' in text for text in texts)
    }


def _write_unrecorded(folder: Path, scenarios: Sequence[Scenario]) -> None:
    suites = {f"{scenario.suite}.json": scenario.unrecorded_text() for scenario in scenarios}
    # A project of its own, so that the user's settings and stored runs stay out of it.
    files = {"assay.toml": "", **_fixture_files(scenarios), **suites}
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def _run(folder: Path, uri: str, seed: int, *, update: bool) -> list[Result]:
    return run(folder, update=update, unstored=True, jobs=1, extra={"uri": uri, "seed": seed}).results


def _not_passed(scenario: Scenario, results: Sequence[Result]) -> str | None:
    own = [result for result in results if result.name.startswith(f"{scenario.suite}/")]
    for result in own:
        if result.status is not Status.PASS:
            return result.reason
    if len(own) != 2 * len(scenario.steps):
        return "not all of its cases ran"
    return None


def _unintended(scenario: Scenario, file: Path) -> str | None:
    """Others should not be held to lacking a feature that the reference lacks, nor to letting a bad request through."""
    for step, case in zip(scenario.steps, read_suite(str(file), scenario.suite, DATABASE), strict=True):
        is_refused = error_code(case.response) is not None or "writeErrors" in case.response
        if is_refused != step.is_refused:
            return f"the reference {'refused' if is_refused else 'did not refuse'} {case.name}"
    return None
