"""Which cases a saved file affects, and how the selection stands after a run of only those."""

import dataclasses
import os
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator

from assay.files.exceptions import plugin_errors
from assay.files.paths import CONFIG_NAME, absolute
from assay.model.report import Report
from assay.model.results import Key, Result
from assay.model.specs import Masked, Plan
from assay.plan.select import group_key, with_dependents, with_prerequisites
from assay.project.project import Project
from assay.project.targets import known_failures_path


def and_folders_above(path: str) -> Iterator[str]:
    while path != (folder := os.path.dirname(path)):
        yield path
        path = folder


@dataclasses.dataclass
class Watched:
    """What one round of `--watch` hands on to the next. Paths are absolute."""

    ids: set[str] = dataclasses.field(default_factory=set)
    claims: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    """Each file or folder that selected cases name, with their ids."""
    shared: set[str] = dataclasses.field(default_factory=set)
    """Files that bear on every case, whichever claims them."""
    written: list[str] = dataclasses.field(default_factory=list)
    """Globs for what the formats write."""
    ran: set[Key] = dataclasses.field(default_factory=set)
    bad: dict[Key, Result] = dataclasses.field(default_factory=dict)

    def narrow(self, project: Project, plan: Plan, saved: Collection[str] | None) -> Plan:
        """Leave out what `saved` does not affect. None stands for everything."""
        earlier, self.ids = self.ids, {spec.id for spec in plan.specs}
        claims, suites = defaultdict(list), defaultdict(list)
        for spec in plan.specs:
            suites[absolute(spec.suite, plan.root)].append(spec.id)
            for path in {spec.path, *spec.inputs}:
                claims[absolute(path, plan.root)].append(spec.id)
        # The root holds the program under test too.
        claims.pop(plan.root, None)
        suites.pop(plan.root, None)
        self.claims, self.shared = dict(claims), set(_shared_files(project))
        with plugin_errors("a plugin failed in assay_written_files"):
            self.written = [glob for answer in project.plugins.hook.assay_written_files() for glob in answer]
        if saved is None or self.shared.intersection(saved):
            return plan
        affected = self.ids - earlier
        for path in saved:
            places = list(and_folders_above(path))
            claimants = [identity for place in places for identity in claims.get(place, ())]
            claimants += suites.get(path, ())
            claimants = claimants or [identity for place in places for identity in suites.get(place, ())]
            if not claimants:
                return plan
            affected.update(claimants)
        affected.update(_later_in_their_groups(plan, affected))
        affected.update(with_dependents(plan.specs, list(affected)))
        kept = with_prerequisites(plan.specs, affected)
        others = (Masked(spec, "not affected by the save", filtered=True) for spec in plan.specs if spec.id not in kept)
        return dataclasses.replace(
            plan,
            specs=tuple(spec for spec in plan.specs if spec.id in kept),
            masked=(*plan.masked, *others),
            brought_along=(plan.brought_along & kept) | (kept - affected),
        )

    def record(self, report: Report) -> tuple[list[Result], int]:
        """Gives the bad results that this round did not replace, and how many cases no round has run."""
        targets: list[str | None] = [*report.targets] or [None]
        selected = {(identity, target) for identity in self.ids for target in targets}
        fresh = {result.key for result in report.results}
        # A fixture has a result only when it fails, so a run of its cases is what replaces one.
        set_up = {(suite, t) for r in report.results for suite in (r.suite, "") for t in (r.target, None)}
        others = [
            result
            for key, result in self.bad.items()
            if key not in fresh
            and (
                (result.suite, result.target) not in set_up and not selected <= fresh
                if result.is_fixture
                else key in selected
            )
        ]
        self.bad = {result.key: result for result in (*others, *report.results) if result.bad}
        self.ran = (self.ran | fresh) & selected
        return others, len(selected - self.ran)


def _later_in_their_groups(plan: Plan, ids: Collection[str]) -> list[str]:
    """The cases that inherit the state which one of these leaves."""
    touched, later = set(), []
    for spec in plan.specs:
        if spec.group and spec.group.stateful and (spec.id in ids or group_key(spec) in touched):
            touched.add(group_key(spec))
            later.append(spec.id)
    return later


def _shared_files(project: Project) -> Iterator[str]:
    yield os.path.join(project.root, CONFIG_NAME)
    # Plugins, and whatever they import.
    modules = list(sys.modules.values())
    yield from (os.path.abspath(file) for module in modules if (file := getattr(module, "__file__", None)))
    for target in project.config.targets.values():
        if path := known_failures_path(target, project.root):
            yield path
        for setting in (*target.values["settings"].values(), *target.values["service"].values()):
            words = setting if isinstance(setting, list) else ()
            yield from (os.path.normpath(os.path.join(project.root, word)) for word in words)
