"""What a command's arguments stand for: paths and names, stored selections, id prefixes and paths in the view."""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from assay.api.keywords import Cases
from assay.api.options import declared_options
from assay.files.paths import absolute, relative, within
from assay.model.problems import AssayError
from assay.model.request import Argument, CollectOptions, SelectedCase, Selection
from assay.model.secrets import MASK
from assay.project.project import Project
from assay.workspace.layout import VIEW_NAME, place_in_run
from assay.workspace.selections import read_remembered, read_selection, selection_names
from assay.workspace.store import Store, reading

_ID_PREFIX = re.compile(r"/?([0-9a-f]{4,64})")


@dataclass(eq=False, repr=False)
class Arguments:
    """The parts of a request that its arguments decide."""

    paths: list[str] = field(default_factory=list)
    meanings: dict[str, Argument] = field(default_factory=dict)
    selections: list[Selection] = field(default_factory=list)
    elsewhere: list[str | Selection] = field(default_factory=list)
    implied_options: dict[str, Any] = field(default_factory=dict)
    are_the_whole_project: bool = False
    """The paths are those of assay.toml, so nobody has named a suite to mean that one alone."""


def read_arguments(project: Project, given: Sequence[Cases], options: Mapping[str, Any], *, looking: bool) -> Arguments:
    """With `looking`, a case is also found by its name alone, and need not be collected as it last was."""
    arguments = Arguments(selections=[one for one in given if isinstance(one, Selection)])
    words = [os.fspath(one) for one in given if not isinstance(one, Selection)]
    if not given and _holds_results(project, "."):
        words = ["."]
    if not (given or words):
        return _without_arguments(project, options, looking)

    arguments.paths = words
    if any(_holds_results(project, word) or not os.path.exists(word) for word in words):
        with reading(project.workspace) as store:
            if store:
                _StoredCases(store, project.root, loosely=looking).explain(arguments, options)
    for word in arguments.paths:
        if meaning := meaning_of(word, project.plugins.formats):
            arguments.meanings[word] = meaning
    if not looking:
        earlier = {one for selection in arguments.selections for one in selection.collect_options}
        arguments.implied_options |= collected_as(project, earlier, options)
    return arguments


def meaning_of(word: str, formats: Iterable[Any]) -> Argument | None:
    """What a format takes an argument for, if that is no path."""
    if os.path.exists(word):
        return None
    meanings = (format.argument(word) for format in formats if format.argument)
    return next(filter(None, meanings), None)


def _holds_results(project: Project, path: str) -> bool:
    folders = (os.path.join(project.root, VIEW_NAME), os.path.join(os.path.realpath(project.workspace), "runs"))
    return any(within(os.path.abspath(path), folder) for folder in folders)


def _without_arguments(project: Project, options: Mapping[str, Any], looking: bool) -> Arguments:
    remembered = read_remembered(project.workspace)
    arguments = Arguments(implied_options=collected_as(project, [remembered.options], options))
    if os.getcwd() != project.root:
        return arguments
    for path in remembered.outside:
        if not os.path.exists(path):
            raise AssayError("was collected, and no longer exists", path, help="`assay collect` forgets it")
    arguments.paths = list(project.config.paths)
    arguments.are_the_whole_project = True
    arguments.elsewhere = list(remembered.outside)
    if looking:
        arguments.elsewhere += cases_outside(project)
    return arguments


def cases_outside(project: Project) -> list[Selection]:
    """Those outside the project that have been run, which no search from its root would reach."""
    with reading(project.workspace) as store:
        cached = store.cached(project.root, lambda suite: suite.base) if store else []
    cases = {spec.id: SelectedCase(spec.name, spec.suite, suite.base) for suite, specs, _ in cached for spec in specs}
    return [Selection("", cases)] if cases else []


def collected_as(project: Project, earlier: Collection[CollectOptions], given: Mapping[str, Any]) -> dict[str, Any]:
    """The options that give the same cases again, except those that the user gives."""
    options = {}
    for _, option in declared_options(project.plugins.formats):
        if not option.remembered or option.name in given:
            continue
        values = {one.get(option.name) for one in earlier}
        if len(values) > 1:
            ways = [" ".join(option.words(value)) if value else f"no {option.spelling}" for value in values]
            message = f"these cases were generated with different options: {'; '.join(sorted(ways))}"
            raise AssayError(message, help=f"take them one kind at a time, or give {option.spelling} yourself")
        if MASK in repr(values):
            raise AssayError(f"these cases were generated with a secret in {option.spelling}", help="give it again")
        if any(values):
            options[option.name] = values.pop()
    return options


class _StoredCases:
    """Explains the arguments that only the workspace can. With `loosely`, also a case's name or alias alone."""

    def __init__(self, store: Store, root: str, *, loosely: bool) -> None:
        self._store = store
        self._root = root
        self._loosely = loosely

    def explain(self, arguments: Arguments, options: Mapping[str, Any]) -> None:
        """Turn such arguments from paths into selections."""
        names = selection_names(self._store)
        words, arguments.paths = arguments.paths, []
        targets: set[str] = set()
        for word in words:
            if (place := self._place_in_view(word)) is not None:
                keys = self._at(place, word)
                arguments.selections.append(self._selection(word, [identity for identity, _ in keys]))
                arguments.implied_options["reuse_directories"] = True
                targets.update(target for _, target in keys if target)
            elif os.path.exists(word):
                arguments.paths.append(word)
            elif word in names:
                arguments.selections.append(read_selection(self._store, word))
            elif ids := self._meant_by(word):
                arguments.selections.append(self._selection(word, ids))
            else:
                arguments.paths.append(word)
        if targets and "targets" not in options:
            arguments.implied_options["targets"] = tuple(sorted(targets))

    @cached_property
    def _cached(self) -> dict[str, tuple[SelectedCase, Sequence[str]]]:
        """Each case with its aliases, by its id."""
        return {
            spec.id: (SelectedCase(spec.name, suite.path, suite.base), spec.aliases)
            for suite, specs, _ in self._store.cached(self._root)
            for spec in specs
        }

    def _selection(self, word: str, ids: Iterable[str]) -> Selection:
        cases = {identity: self._cached[identity][0] for identity in ids}
        by_suite = self._store.collect_options()
        return Selection(word, cases, frozenset(by_suite[case.suite] for case in cases.values()))

    def _place_in_view(self, word: str) -> str | None:
        path, view = os.path.abspath(word), os.path.join(self._root, VIEW_NAME)
        if within(path, view):
            return relative(path, view)
        return place_in_run(path) if within(path, os.path.realpath(self._store.directory)) else None

    def _at(self, place: str, word: str) -> list[tuple[str, str | None]]:
        keys = []
        for key, last in self._store.latest().items():
            own = place_in_run(last.directory or "")
            if own and key[0] in self._cached and (place == "." or within(own, place) or within(place, own)):
                keys.append(key)
        if not keys:
            raise AssayError("no case has its latest result here", word, help="`assay status` lists the cases")
        return keys

    def _meant_by(self, word: str) -> list[str]:
        prefix = _ID_PREFIX.fullmatch(word)
        if not (prefix or self._loosely) or self._is_name(word):
            return []
        ids = [identity for identity in self._cached if prefix and identity.startswith(prefix[1])]
        if len(ids) > 1:
            cases = ", ".join(f"{identity[:12]} ({self._cached[identity][0].name})" for identity in ids[:5])
            raise AssayError(f"more than one id starts with {word}: {cases}", help="give more of it")
        if ids or not self._loosely:
            return ids
        return [identity for identity, (case, aliases) in self._cached.items() if word in (case.name, *aliases)]

    def _is_name(self, word: str) -> bool:
        meant = {os.path.normpath(os.path.join(folder, word)) for folder in (os.getcwd(), self._root)}
        addresses = (absolute(case.name, case.base or self._root) for case, _ in self._cached.values())
        return any(within(address, path) for address in addresses for path in meant)
