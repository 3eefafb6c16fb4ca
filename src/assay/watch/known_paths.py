"""What a round of `--watch` has learnt about paths: which bear on its cases, and which the cases write."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from assay.files.paths import CONFIG_NAME, absolute
from assay.model.observations import Input, Record, Use
from assay.model.request import Request
from assay.model.specs import Plan
from assay.plan.fingerprints import files_of_target
from assay.project.project import Project
from assay.project.targets import known_failures_path


def and_folders_above(path: str) -> Iterator[str]:
    while path != (folder := os.path.dirname(path)):
        yield path
        path = folder


@dataclass
class KnownPaths:
    """All are absolute, and start from the real path of the project's root."""

    used: set[str] = field(default_factory=set)
    """What was read or looked for, by cases or to plan them, with the folders that lead there."""
    listed: set[str] = field(default_factory=set)
    """Folders in which the names count."""
    trees: set[str] = field(default_factory=set)
    """Files and folders that count with all that is in them."""
    written: set[str] = field(default_factory=set)
    only_written: set[str] = field(default_factory=set)
    """Those of the written whose content no case read."""
    own_files: Sequence[str] = ()
    """Globs for what assay and its formats write."""


def known_paths(project: Project, request: Request, plan: Plan, records: Iterable[Record]) -> KnownPaths:
    root = os.path.realpath(plan.root)
    known = KnownPaths(own_files=request.own_files)
    read = set()
    for use, path, state in _distinct_inputs(records):
        path = os.path.normpath(absolute(path, root))
        if use == Use.WRITE:
            if state == "writable":
                known.written.add(path)
        elif use != Use.VARIABLE:
            known.used.add(path)
        if use == Use.READ:
            read.add(path)
        elif use == Use.LIST:
            known.listed.add(path)
        elif use == Use.TREE:
            known.trees.add(path)
    known.only_written = known.written - read

    # A fingerprint covers these, so they count even where nothing can be observed.
    known.trees.update(absolute(path, root) for spec in plan.specs for path in spec.inputs or (spec.path,))
    # The root holds the workspace and the repository too.
    known.trees.discard(root)
    known.used.update(known.trees)
    known.used.update(absolute(suite.path, root) for suite in plan.suites if suite.error)
    known.used.update(map(os.path.realpath, _settings_files(project, request)))
    for folder in set(map(os.path.dirname, known.used)):
        known.used.update(and_folders_above(folder))
    return known


def _distinct_inputs(records: Iterable[Record]) -> set[Input]:
    sets = {id(inputs): inputs for record in records for inputs in (record.own, *record.shared)}
    return {input for inputs in sets.values() for input in inputs}


def _settings_files(project: Project, request: Request) -> Iterator[str]:
    yield os.path.join(project.root, CONFIG_NAME)
    yield from request.plugin_files
    yield from request.read_by_plugins
    for target in request.targets:
        yield from files_of_target(target, project.root)
    for declared in project.config.targets.values():
        if path := known_failures_path(declared, project.root):
            yield path
