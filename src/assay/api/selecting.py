"""Collecting ahead of a run, and naming a set of cases for later."""

import os
import re
from collections.abc import Sequence
from typing import Unpack

from assay.api.arguments import generated_as
from assay.api.known_cases import known_cases
from assay.api.options import Path, ProjectOptions, SelectOptions
from assay.api.project import Project
from assay.files.paths import within
from assay.model.problems import AssayError, suggestion
from assay.model.request import Request, SelectedCase, Selection
from assay.model.specs import Plan
from assay.workspace import selections
from assay.workspace.collected import Collected, read_collected, write_collected
from assay.workspace.store import Store


def collect_ahead(*paths: Path, **options: Unpack[SelectOptions]) -> tuple[Plan, Collected]:
    """Plan and cache. Commands without paths then use the same options, and search these paths too."""
    project = Project(options)
    earlier = list(filter(os.path.exists, read_collected(project.workspace).outside))
    request = project.request(paths or [".", *earlier], options)
    with project.fork_server:
        plan = project.planner(request).plan()
    given = [os.path.abspath(path.removeprefix("git@")) for path in request.paths]
    outside = [path for path in given if os.path.exists(path) and not within(os.path.realpath(path), project.root)]
    collected = Collected(list(dict.fromkeys([*earlier, *outside])), request.generation)
    if plan.suites:
        with project.writing() as store:
            store.cache(plan, request.generation)
            write_collected(project.workspace, collected)
    return plan, collected


def select(name: str, *paths: Path, **options: Unpack[SelectOptions]) -> Plan:
    """Store the cases that the filters leave, generated as they last were, under a name."""
    check_name(name)
    project = Project(options)
    with project.reading() as store:
        known = known_cases(project, store, paths, options)
    generations = {known.generations[spec.suite] for spec in known.specs if spec.suite in known.generations}
    remembered = {} if known.request.picks else generated_as(generations, options)
    elsewhere = [more for more in known.request.elsewhere if isinstance(more, Selection)]
    request = project.request(paths, {**options, **remembered, "elsewhere": elsewhere})
    with project.fork_server:
        plan = project.planner(request).plan()
    if not plan.errors:
        store_selection(project, name, plan, request)
    return plan


def check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.+:-]*", name):
        raise AssayError(f"{name!r} cannot be a selection's name", help="use letters, digits and _ . + : -")
    if os.path.exists(name):
        raise AssayError(f"`assay run {name}` would mean the path of that name", help="name the selection otherwise")


def store_selection(project: Project, name: str, plan: Plan, request: Request) -> None:
    if plan.errors:
        raise AssayError(f"the selection {name!r} is not stored: it would lack the cases that could not be loaded")
    bases = {suite.path: suite.base for suite in plan.suites}
    cases = {spec.id: SelectedCase(spec.name, spec.suite, bases.get(spec.suite, "")) for spec in plan.specs}
    if not cases:
        raise AssayError(f"the selection {name!r} is not stored: no case matches", help="`assay list` shows the cases")
    with project.writing() as store:
        store.cache(plan, request.generation)
        selections.write_selection(store, name, selections.StoredSelection(cases, request.generation))


def delete_selection(name: str, **options: Unpack[ProjectOptions]) -> None:
    project = Project(options)
    with project.reading() as existing:
        holding(existing, name)
    with project.writing() as store:
        selections.delete_selection(store, name)


def rename_selection(old: str, new: str, **options: Unpack[ProjectOptions]) -> None:
    check_name(new)
    project = Project(options)
    with project.reading() as existing:
        if new in selections.selection_names(holding(existing, old)):
            raise AssayError(f"there is a selection named {new!r} already", help=f"`assay select -d {new}` deletes it")
    with project.writing() as store:
        selections.rename_selection(store, old, new)


def holding(store: Store | None, name: str) -> Store:
    """The store, if it has this selection."""
    names: Sequence[str] = selections.selection_names(store) if store else ()
    if not store or name not in names:
        raise AssayError(f"there is no selection named {name!r}", help=suggestion(name, names, "see `assay info`"))
    return store
