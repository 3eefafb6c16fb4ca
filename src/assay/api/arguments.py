"""Arguments that only the workspace can explain: selections, id prefixes and paths in the view."""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from assay.files.paths import absolute, relative, within
from assay.model.problems import AssayError
from assay.model.request import CollectOptions, SelectedCase, Selection
from assay.workspace.layout import VIEW_NAME, place_in_run
from assay.workspace.selections import read_selection, selection_names
from assay.workspace.store import Store

_ID_PREFIX = re.compile(r"/?([0-9a-f]{4,64})")


def generated_as(generations: Collection[CollectOptions], options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that give the same cases again, except where the user gives others."""
    extra = options.get("extra", {})
    if options.get("options") or not generations:
        remembered = CollectOptions((), next((each.ctest_config for each in generations if each.ctest_config), None))
    elif len(generations) > 1:
        how = "; ".join(sorted(map(str, generations)))
        remedy = "take them one kind at a time, or give -o yourself"
        raise AssayError(f"these cases were generated with different options: {how}", help=remedy)
    else:
        (remembered,) = generations
    return {
        "options": options.get("options") or remembered.options,
        "extra": {"ctest_config": remembered.ctest_config, **extra} if remembered.ctest_config else extra,
    }


class Arguments:
    """With `loosely`, a case is also found by its name or alias alone, wherever it lies."""

    def __init__(self, store: Store, root: str, words: Sequence[str], *, loosely: bool) -> None:
        self._store = store
        self._root = root
        self._loosely = loosely
        self.paths: list[str] = []
        self.picks: list[Selection] = []
        self.generations: set[CollectOptions] = set()
        self.in_view = False
        self.targets: set[str] = set()
        """Those of the results that the paths in the view lead to."""
        selections = selection_names(store)
        for word in words:
            if (place := self._place_in_view(word)) is not None:
                self._pick(word, self._at(place, word))
            elif os.path.exists(word):
                self.paths.append(word)
            elif word in selections:
                selection = read_selection(store, word)
                self.picks.append(Selection(word, selection.cases))
                self.generations.add(selection.generation)
            elif ids := self._meant_by(word):
                self._pick(word, ids)
            else:
                self.paths.append(word)

    @cached_property
    def _cached(self) -> dict[str, tuple[SelectedCase, Sequence[str]]]:
        return {
            spec.id: (SelectedCase(spec.name, suite.path, suite.base), spec.aliases)
            for suite, specs, _ in self._store.cached(self._root)
            for spec in specs
        }

    def _pick(self, word: str, ids: Iterable[str]) -> None:
        cases = {identity: self._cached[identity][0] for identity in ids}
        generations = self._store.generations()
        self.picks.append(Selection(word, cases))
        self.generations.update(generations[case.suite] for case in cases.values())

    def _place_in_view(self, word: str) -> str | None:
        path, view = os.path.abspath(word), os.path.join(self._root, VIEW_NAME)
        if within(path, view):
            return relative(path, view)
        return place_in_run(path) if within(path, os.path.realpath(self._store.directory)) else None

    def _at(self, place: str, word: str) -> list[str]:
        keys = [
            key
            for key, last in self._store.latest().items()
            if key[0] in self._cached
            and (own := place_in_run(last.directory or ""))
            and (place == "." or within(own, place) or within(place, own))
        ]
        if not keys:
            raise AssayError("no case has its latest result here", word, help="`assay status` lists the cases")
        self.in_view = True
        self.targets.update(target for _, target in keys if target)
        return [identity for identity, _ in keys]

    def _meant_by(self, word: str) -> list[str]:
        prefix = _ID_PREFIX.fullmatch(word)
        if not (prefix or self._loosely) or self._is_name(word):
            return []
        ids = [identity for identity in self._cached if prefix and identity.startswith(prefix[1])]
        if len(ids) > 1:
            cases = ", ".join(f"{identity[:12]} ({self._cached[identity][0].name})" for identity in ids[:5])
            raise AssayError(f"more than one id starts with {word}: {cases}", help="give more of it")
        named = (key for key, (case, aliases) in self._cached.items() if word == case.name or word in aliases)
        return ids or (list(named) if self._loosely else [])

    def _is_name(self, word: str) -> bool:
        meant = {os.path.normpath(os.path.join(folder, word)) for folder in (os.getcwd(), self._root)}
        addresses = (absolute(case.name, case.base or self._root) for case, _ in self._cached.values())
        return any(within(address, path) for address in addresses for path in meant)
