"""`canaryconf.py`: a set-up and a teardown for all the cases at or below its folder."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from assay import ALWAYS, Collection, DependsOn, Folder, Link, ResolvedSpec, Source, UnresolvedSpec
from assay.files.paths import absolute, misnamed, relative, within
from assay.formats.canary.scripts import CANARY_FORMATS

if TYPE_CHECKING:
    from assay import Collector

FILE = "canaryconf.py"
_SETUP, _TEARDOWN = "canary_setup", "canary_teardown"


class ConfFile(Source):
    format = "pyt"
    file_patterns = (FILE,)
    # Nothing is executed, but its cases must be linked afresh to those that it governs.
    runs_code = True

    def covers(self, path: str) -> bool:
        return True

    def collect(self, context: Collection) -> Iterable[UnresolvedSpec]:
        from assay.formats.canary.imports import imported_files
        from assay.formats.canary.parameters import anchored, identity

        path = relative(self.file, self.base)
        for function in self._functions(context):
            family = f"{FILE}::{function.removeprefix('canary_')}"
            name = os.path.join(os.path.dirname(path), family)
            yield UnresolvedSpec(
                name=name,
                id=identity(family, anchored(self.file)),
                tags=("canary_conftest", function.removeprefix("canary_")),
                inputs=(self.path, *(relative(file, self.root) for file in imported_files([self.file]))),
                # A colon would split PATH and PYTHONPATH, where the directory goes.
                directory=name.replace("::", "."),
                settings={"family": family, "function": function},
                aliases=(family, family, path),
                timeout_is_default=True,
                whole_words=True,
            )

    def _functions(self, context: Collection) -> list[str]:
        import symtable

        from assay import AssayError
        from assay.files.text import read_python

        try:
            source = read_python(self.file, self.path)
            names = symtable.symtable(source, self.file, "exec").get_identifiers()  # type: ignore[arg-type]
        except (AssayError, SyntaxError, ValueError) as error:
            if isinstance(error, AssayError):
                context.warn(error.problem)
            # The set-up then fails with Python's own message, and nothing below runs without it.
            return [_SETUP]
        return [function for function in (_SETUP, _TEARDOWN) if function in names]


def add_those_above(collector: Collector) -> None:
    """A run without arguments walks down from the current folder, and would miss these."""
    root, folder = collector.request.root, os.getcwd()
    while not collector.request.paths and folder != root and within(folder, root):
        folder = os.path.dirname(folder)
        file = os.path.join(folder, FILE)
        if not os.path.lexists(file) and (other := misnamed(file)) and other.lower() == FILE:
            file = os.path.join(folder, other)
        if os.path.isfile(file) and all(source.file != file for source in collector.sources):
            collector.sources.append(ConfFile(Folder(folder, {}, root, root, False, collector.warnings.append), file))


def govern(specs: Sequence[ResolvedSpec]) -> None:
    hooks: dict[str, dict[str, ResolvedSpec]] = {}
    for spec in specs:
        if spec.suite.path.lower().endswith(FILE) and "function" in spec.draft.settings:
            hooks.setdefault(_folder(spec), {})[spec.draft.settings["function"]] = spec
    if not hooks:
        return
    below: dict[str, list[ResolvedSpec]] = {folder: [] for folder in hooks}
    governors: dict[str, list[str]] = {}
    for spec in (spec for spec in specs if spec.suite.format in CANARY_FORMATS):
        if spec.suite.path not in governors:
            governors[spec.suite.path] = [folder for folder in hooks if within(_folder(spec), folder)]
        for folder in governors[spec.suite.path]:
            below[folder].append(spec)
    for folder, own in hooks.items():
        governed = [spec for spec in below[folder] if spec not in own.values()]
        if all(spec.mask or "function" in spec.draft.settings for spec in governed):
            for spec in own.values():
                spec.mask = "no case at or below its folder is to run"
            continue
        inputs = [path for hook in own.values() for path in hook.draft.inputs]
        for spec in governed:
            # A case without inputs never counts as unchanged, and must stay so.
            if spec.draft.inputs:
                spec.draft.inputs = tuple(dict.fromkeys((*spec.draft.inputs, *inputs)))
        if setup := own.get(_SETUP):
            needed = [DependsOn(setup.id, link=Link.SETUP)]
            for spec in governed:
                _add(spec, needed)
        if teardown := own.get(_TEARDOWN):
            _add(
                teardown, [DependsOn(one.id, ALWAYS, link=Link.CLEANUP) for one in below[folder] if one is not teardown]
            )


def _folder(spec: ResolvedSpec) -> str:
    # Any root will do: folders are only compared with each other.
    return os.path.dirname(absolute(spec.suite.path, "/\0"))


def _add(spec: ResolvedSpec, links: Sequence[DependsOn]) -> None:
    spec.draft.depends_on = tuple(dict.fromkeys((*spec.draft.depends_on, *links)))
