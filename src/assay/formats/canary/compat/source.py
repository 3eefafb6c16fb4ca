"""A file that a Canary generator reads, and the translation of its specs into ours."""

import copy
import os
import pickle
import shlex
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from assay import Artifact, AssayError, Collection, Folder, Need, Source, UnresolvedSpec
from assay.files.paths import relative
from assay.formats.canary.compat.namespace import canary_importable
from assay.formats.canary.compat.specs import FIXED_RESOURCES, DependencySelector, Spec
from assay.formats.canary.conditions import accepted_statuses
from assay.formats.canary.declarations import Asset, Baseline, Declarations, Directive, Place, Table, Wanted
from assay.formats.canary.options import ON_OPTIONS
from assay.formats.canary.variants import expand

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
        directives = [Directive(kind, value, (), Place(self.path, 1)) for kind, value in _declared(spec)]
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
        yield "parameterize", Table(tuple(spec.parameters), [tuple(spec.parameters.values())])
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


def _wanted(dependency: object) -> Wanted:
    if isinstance(dependency, Spec | str):
        dependency = DependencySelector(shlex.quote(dependency.id) if isinstance(dependency, Spec) else dependency)
    if not isinstance(dependency, DependencySelector):
        raise AssayError(f"{dependency!r} is no dependency", help="give a pattern, a spec or a DependencySelector")
    return Wanted(dependency.pattern, accepted_statuses(dependency.when), dependency.expects)


def _baseline(baseline: object) -> Baseline:
    if isinstance(baseline, str):
        return Baseline(flag=baseline)
    if isinstance(baseline, tuple | list) and len(baseline) == 2:
        return Baseline(str(baseline[0]), str(baseline[1]))
    raise AssayError(f"{baseline!r} is no baseline", help="give a flag, or a pair of source and destination")
