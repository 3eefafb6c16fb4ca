"""The cases that arguments point at, as the workspace last saw them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from assay.api.options import Path
from assay.api.project import Project
from assay.model.problems import Problem
from assay.model.request import CollectOptions, Request, SelectedCase, Selection
from assay.model.specs import Suite, TestSpec
from assay.plan.places import vanished
from assay.workspace.store import Store


class Known(NamedTuple):
    request: Request
    suites: Sequence[Suite]
    specs: Sequence[TestSpec]
    generations: Mapping[str, CollectOptions]
    """By the path of each suite that the workspace has."""
    gone: Sequence[Problem]


def known_cases(project: Project, store: Store | None, paths: Sequence[Path], options: Mapping[str, Any]) -> Known:
    """Without paths, also those outside the project that have been run. The pool plays no part."""
    generations = store.generations() if store else {}

    def is_kept(suite: Suite) -> bool:
        """Reading it again would run its code, or lose the cases that its options gave."""
        return suite.runs_code or generations.get(suite.path) != CollectOptions()

    cached = store.cached(project.root, lambda suite: suite.base or is_kept(suite)) if store else []
    outside = {s.id: SelectedCase(s.name, s.suite, suite.base) for suite, own, _ in cached if suite.base for s in own}
    elsewhere = [Selection("", outside)] if outside and not paths else []
    request = project.request(paths, {**options, "recursive": True, "elsewhere": elsewhere}, looking=True)
    with project.fork_server:
        suites, specs = project.planner(request).survey([(suite, own) for suite, own, _ in cached if is_kept(suite)])
    stored = [spec for _, own, _ in store.cached(project.root) for spec in own] if store and request.picks else []
    return Known(request, suites, specs, generations, vanished(request.picks, stored + specs))
