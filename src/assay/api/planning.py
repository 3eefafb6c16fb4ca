"""Finding and checking tests without running them."""

import dataclasses
from collections import defaultdict
from typing import Unpack

from assay.api.options import Path, SelectOptions
from assay.api.project import Project
from assay.model.specs import Plan, TestSpec
from assay.plan.sources import Collection
from assay.plugins.manager import as_error


def collect(*paths: Path, **options: Unpack[SelectOptions]) -> Plan:
    """What `run` would run, as `assay list` and `assay explain` show it. Writes nothing."""
    project = Project(options, paths)
    with project.fork_server:
        plan = project.planner(project.request(paths, options)).plan()
    return dataclasses.replace(plan, specs=tuple(map(project.secrets.hide_in_spec, plan.specs)))


def lint(*paths: Path, **options: Unpack[SelectOptions]) -> Plan:
    """As `collect`, of the whole tree, with `errors` also holding what a run would only find case by case."""
    project = Project(options, paths)
    context = Collection(project.request(paths, {**options, "recursive": True}), None)
    planner = project.planner(context.request)
    with project.fork_server:
        plan = planner.plan()
    by_suite: defaultdict[str, list[TestSpec]] = defaultdict(list)
    for spec in plan.specs:
        by_suite[spec.suite].append(spec)
    errors = list(plan.errors)
    for path, specs in by_suite.items():
        try:
            errors += planner.sources[path].lint(specs, context)
        except Exception as error:
            errors.append(as_error(error, f"{path} could not be checked").problem)
    hide = project.secrets.hide_in_problem
    warnings = (*plan.warnings, *map(hide, context.warnings))
    return dataclasses.replace(plan, errors=tuple(map(hide, errors)), warnings=warnings)
