"""Collecting with Canary plugins: the files that their generators read, and the collector that their hooks get."""

import copy
import fnmatch
import os
import pickle
import shlex
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from assay import Artifact, AssayError, Collection, Collector, Folder, Need, Source, UnresolvedSpec
from assay.files.paths import from_here, relative
from assay.formats.canary.compat.classes import FIXED_RESOURCES, DependencySelector, Generator, Spec
from assay.formats.canary.compat.namespace import canary_importable
from assay.formats.canary.constants import CANARY_FORMATS
from assay.formats.canary.declarations import (
    Asset,
    Baseline,
    Declarations,
    DependencyPattern,
    Directive,
    DirectivePlace,
    ParameterTable,
    accepted_statuses,
)
from assay.formats.canary.expanding.variants import expand
from assay.formats.canary.options import ON_OPTIONS

FORMAT = "canary"
_ACTIONS = {"copy": "copy", "link": "link", "none": "sources"}
_SAVED: dict[str, Any] = {"always": "always", "on_success": "success", "on_failure": "failure", "never": None}


class GeneratedSource(Source):
    format = FORMAT
    runs_code = True

    def __init__(self, folder: Folder, file: str, generator: object) -> None:
        """`generator` is a class, or an instance for this file."""
        super().__init__(folder, file)
        try:
            # It can be unpickled only where `canary` can be imported.
            self._pickled = pickle.dumps(generator)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            remedy = "define its class at the top level of a module, and keep only plain data in it"
            raise AssayError(f"its generator cannot be pickled: {error}", self.path, help=remedy) from None

    def collect(self, context: Collection) -> Iterator[UnresolvedSpec]:
        with canary_importable():
            generator = pickle.loads(self._pickled)
            if isinstance(generator, type):
                generator = generator.factory(self.base, relative(self.file, self.base))  # type: ignore[attr-defined]
            if generator is None:
                # The plugin has looked at the file, and says that it is no test.
                return
            specs = list(generator.lock(on_options=list(context.request.option(ON_OPTIONS))))
        if not specs:
            remedy = "to leave a file out, give a spec with a mask, or have `matches` refuse it"
            raise AssayError("its generator gave no cases", self.path, help=remedy)
        for spec in specs:
            try:
                yield self._translate(spec, context)
            except AssayError as error:
                raise AssayError(error.problem.message, self.path, help=error.problem.help) from None

    def _translate(self, spec: object, context: Collection) -> UnresolvedSpec:
        if not isinstance(spec, Spec):
            raise AssayError(f"lock() gave {spec!r} where a spec belongs", help="return a list of canary.JobSpecIR")
        # A spec may name a file other than the one that was read.
        origin = copy.copy(self)
        origin.file = os.path.abspath(spec.file)
        origin.path = relative(origin.file, self.root)
        directives = [Directive(kind, value, (), DirectivePlace(self.path, 1)) for kind, value in _declared(spec)]
        (draft,) = expand(origin, Declarations(directives, files=[self.file]), context)
        draft.id, draft.path = spec.id, origin.path
        draft.depends_on = [replace(wanted, line=None) for wanted in draft.depends_on]
        draft.command = [str(word) for word in spec.command]
        draft.env = {name: str(value) for name, value in spec.environment.items() if value is not None}
        unset = [name for name, value in spec.environment.items() if value is None]
        draft.settings = {**draft.settings, "fixed": spec.meta_parameters, "unset": unset, "log": spec.stdout}
        custom = (context.request.resource_types - {*FIXED_RESOURCES, *spec.parameters}) & spec.meta_parameters.keys()
        draft.needs = [*draft.needs, *(Need(name, spec.meta_parameters[name]) for name in sorted(custom))]
        return draft


def _declared(spec: Spec) -> Iterator[tuple[str, Any]]:
    """The kind and value of each directive that a script would use to say the same."""
    yield "name", spec.family
    if spec.parameters:
        yield "parameterize", ParameterTable(tuple(spec.parameters), [tuple(spec.parameters.values())])
    for name in FIXED_RESOURCES:
        if name in spec.meta_parameters and name not in spec.parameters:
            yield name, spec.meta_parameters[name]
    yield from (("keyword", word) for word in spec.keywords)
    yield from (("owner", name) for name in spec.owners)
    yield from (("load_module", (name, None)) for name in spec.modules)
    yield from (("source_file", str(path)) for path in spec.rcfiles)
    yield from (("depends_on", _wanted(dependency)) for dependency in spec.dependencies)
    yield from (("baseline", _baseline(baseline)) for baseline in spec.baseline)
    for asset in spec.assets:
        yield _one_of(_ACTIONS, asset.action, "an asset's action"), Asset(str(asset.src), asset.dst and str(asset.dst))
    for artifact in spec.artifacts:
        if when := _one_of(_SAVED, artifact.when, "an artifact's `when`"):
            yield "artifact", Artifact(artifact.pattern, when)
    optional = {
        "attributes": spec.attributes,
        "exclusive": spec.exclusive,
        "timeout": max(float(spec.timeout or 0), 0),
        "expect_exit": spec.xstatus,
        "execution_path": spec.exec_path and str(spec.exec_path),
        "skip": spec.mask and (getattr(spec.mask, "reason", spec.mask) or "its generator masked it"),
    }
    yield from ((kind, value) for kind, value in optional.items() if value)


def _one_of(meanings: dict[str, Any], word: str, what: str) -> Any:
    if word not in meanings:
        raise AssayError(f"{what} is {word!r}", help=f"use one of {', '.join(meanings)}")
    return meanings[word]


def _wanted(dependency: object) -> DependencyPattern:
    if isinstance(dependency, Spec):
        dependency = shlex.quote(dependency.id)
    if isinstance(dependency, str):
        dependency = DependencySelector(dependency)
    if not isinstance(dependency, DependencySelector):
        raise AssayError(f"{dependency!r} is no dependency", help="give a pattern, a spec or a DependencySelector")
    return DependencyPattern(dependency.pattern, accepted_statuses(dependency.when), dependency.expects)


def _baseline(baseline: object) -> Baseline:
    if isinstance(baseline, str):
        return Baseline(flag=baseline)
    if isinstance(baseline, tuple | list) and len(baseline) == 2:
        return Baseline(str(baseline[0]), str(baseline[1]))
    raise AssayError(f"{baseline!r} is no baseline", help="give a flag, or a pair of source and destination")


class CanaryCollector:
    def __init__(self, collector: Collector, generator_hook: Callable[..., object]) -> None:
        self._collector = collector
        self._generator_hook = generator_hook
        self._generators: list[type[Generator]] = []
        self.file_patterns: list[str] = []
        find = self._find

        class Finder(Source):
            format = FORMAT

            @classmethod
            def find(cls, folder: Folder) -> Iterable[Any]:
                return find(folder)

        collector.add_format(Finder)

    def add_generator(self, generator: type[Generator]) -> None:
        if not (isinstance(generator, type) and issubclass(generator, Generator)):
            raise TypeError(f"add_generator takes a subclass of canary.AbstractSpecGenerator, not {generator!r}")
        if isinstance(generator.file_patterns, str):
            raise TypeError(f"the file_patterns of {generator.__name__} must be a tuple, not text")
        self._generators.append(generator)

    def add_file_patterns(self, *patterns: str) -> None:
        self.file_patterns += patterns

    def add_skip_dirs(self, names: Iterable[str]) -> None:
        self._collector.add_skip_dirs(names)

    def iter_files(self) -> Iterator[tuple[str, str]]:
        sources = [source for source in self._collector.sources if source.format in CANARY_FORMATS]
        return ((source.base, relative(source.file, source.base)) for source in sources)

    def remove_file(self, root: str, path: str) -> None:
        file = os.path.abspath(os.path.join(root, path))
        self._collector.sources = [source for source in self._collector.sources if source.file != file]

    def add_file(self, root: str, path: str) -> None:
        file, collector = os.path.abspath(os.path.join(root, path)), self._collector
        if any(source.file == file for source in collector.sources):
            return
        found = collector.find(file, os.path.abspath(root))
        if not found:
            remedy = "check that it exists, and that a generator matches its name"
            raise AssayError("a plugin added this file, but no format reads it", from_here(file), help=remedy)
        collector.sources += found

    def _find(self, folder: Folder) -> list[GeneratedSource]:
        files = sorted(entry.path for entry in folder.entries.values() if not entry.is_dir())
        with canary_importable():
            found = [(file, self._generator_for(file, folder.base)) for file in files]
            return [GeneratedSource(folder, file, generator) for file, generator in found if generator is not None]

    def _generator_for(self, file: str, base: str) -> object:
        for generator in self._generators:
            if generator.matches(file):
                return generator
        # A plugin that names no patterns is asked about every file.
        patterns = self.file_patterns or ["*"]
        if any(fnmatch.fnmatchcase(os.path.basename(file), pattern) for pattern in patterns):
            return self._generator_hook(root=base, path=relative(file, base))
        return None
