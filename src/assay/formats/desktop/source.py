"""A scenario file as a source. Every run loads this module, so reading one is imported on use."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Self

from assay import (
    AssayError,
    Collection,
    DependsOn,
    FixtureSpec,
    Folder,
    Problem,
    Scope,
    Source,
    Status,
    TestSpec,
    UnresolvedSpec,
)
from assay.files.paths import absolute, relative, within
from assay.files.text import read_text

if TYPE_CHECKING:
    from assay.formats.desktop.scenario import Scenario
    from assay.formats.desktop.settings import DesktopSettings

DESKTOP = FixtureSpec("desktop", "desktop", Scope.WORKER)

_TEXT_FILE = re.compile(r"(?i)\.(md|markdown|mdown|txt)$")
# In small letters only a whole id counts: tc-usage.md is prose.
_SCENARIO_NAME = r"(?s)(TC-.*|(?i:tc-[a-z]+-\d{3}(\..*)?))\.(?i:md)$"
_NEARLY_AN_ID = r"(?i)tc[-_ ]?[a-z]+[-_ ]?\d"
_FOR_READERS = r"(?i)^[._]|readme|template|contributing|guide"
_MOST_SEARCHED = 1 << 20


class DesktopFile(Source):
    format = "desktop"
    file_patterns = ("TC-*.md",)

    @classmethod
    def find(cls, folder: Folder) -> Iterable[Self]:
        """A scenario under another name is found too, so that reading it can say what its name should be."""
        names = sorted(filter(_TEXT_FILE.search, folder.entries))
        if not names:
            return ()
        has_scenarios = any(re.match(_SCENARIO_NAME, name) for name in names)
        is_their_place = has_scenarios or "scenarios" in relative(folder.path, folder.root).split(os.sep)
        found = []
        for entry in (folder.entries[name] for name in names):
            is_likely = is_their_place or re.match(_NEARLY_AN_ID, entry.name)
            is_suspect = is_likely and not re.search(_FOR_READERS, entry.name)
            if entry.is_dir():
                continue
            if re.match(_SCENARIO_NAME, entry.name) or (is_suspect and _reads_like_a_scenario(entry)):
                found.append(cls(folder, entry.path))
        return found

    def collect(self, context: Collection) -> Iterable[UnresolvedSpec]:
        from assay.formats.desktop.parse.document import read_scenario
        from assay.formats.desktop.recordings import baselines_folder, plan_path
        from assay.formats.desktop.settings import settings_of

        if not self.file.lower().endswith(".md"):
            raise AssayError("this scenario would never run", self.path, help="name the file like TC-MOUSE-001.md")
        scenario = read_scenario(self.file, self.path, context.warn)
        context.tags = tuple(dict.fromkeys((scenario.category, scenario.priority, *scenario.tags)))
        context.summary = scenario.objective.partition("\n")[0]
        context.description = scenario.objective
        context.facts = {"target app": scenario.target_app or "none", "steps": str(len(scenario.steps))}
        root = context.request.root
        settings = settings_of(context.request)
        _refuse_vacuous(scenario, settings, self.path)
        for app in settings.apps.values():
            context.request.secrets.learn(app.env)
        recorded = plan_path(self.path, settings), baselines_folder(self.path, scenario.id, settings)
        return [
            UnresolvedSpec(
                name=self.name,
                tags=context.tags,
                timeout_s=scenario.timeout_s,
                fixtures=[DESKTOP],
                depends_on=[DependsOn(self._name_of(other), (Status.PASS,), 1) for other in scenario.dependencies],
                inputs=[self.path, *(relative(path, root) for path in recorded), *_shared_inputs(settings)],
                settings={"scenario": scenario.as_data()},
            )
        ]

    def lint(self, specs: Sequence[TestSpec], context: Collection) -> Iterable[Problem]:
        from assay.formats.desktop.lint import lint_scenario
        from assay.formats.desktop.scenario import Scenario

        scenarios = [Scenario.from_data(spec.settings["scenario"]) for spec in specs]
        return [problem for scenario in scenarios for problem in lint_scenario(scenario, self.path, context)]

    def _name_of(self, other: str) -> str:
        """The scenario with this id beside this one, else anywhere."""
        if os.path.exists(os.path.join(os.path.dirname(self.file), f"{other}.md")):
            return os.path.join(os.path.dirname(self.name), other)
        return f"*/{other}"


def _reads_like_a_scenario(entry: os.DirEntry[str]) -> bool:
    try:
        text = read_text(entry.path, entry.name, _MOST_SEARCHED)
    except AssayError:
        return False
    outside_fences = re.sub(r"(?ms)^(`{3,}|~{3,}).*?^\1", "", text)
    headings = (r"(?im)^##\s+(test )?steps\b", r"(?im)^##\s+pass criteria\b")
    return all(re.search(heading, outside_fences) for heading in headings)


def _refuse_vacuous(scenario: Scenario, settings: DesktopSettings, path: str) -> None:
    from assay.formats.desktop.parse.phrases import read_check

    checks = (read_check(criterion.text, settings) for criterion in scenario.criteria)
    if all(check and check.is_vacuous and not check.negated for check in checks):
        remedy = "add one that is false when the application is wrong"
        raise AssayError("no pass criterion of this scenario can fail", path, scenario.criteria[0].line, help=remedy)


def _shared_inputs(settings: DesktopSettings) -> list[str]:
    """The settings, and the project's files that applications' commands name."""
    root = settings.root
    paths = [absolute(word, root) for app in settings.apps.values() for word in app.command]
    return ["assay.toml", *(relative(path, root) for path in paths if within(path, root) and os.path.isfile(path))]
