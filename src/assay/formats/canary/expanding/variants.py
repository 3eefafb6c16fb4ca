"""Turning what a script declares into one spec for each of its cases."""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from assay import AssayError, Collection, DependsOn, FrozenDict, Group, Need, Source, UnresolvedSpec
from assay.files.paths import relative
from assay.formats.canary.constants import WARM_PYTHON
from assay.formats.canary.declarations import (
    Asset,
    Declarations,
    Directive,
    condition_holds,
    possible_names,
    spell_condition,
)
from assay.formats.canary.dialect import VVTEST, options_of
from assay.formats.canary.expanding.parameters import ParameterSpace, Variant, anchored, case_id, cell
from assay.formats.canary.expanding.settings import CaseSettings, FileFinder, Placeholder, imported_files
from assay.formats.canary.options import INCLUDE_TDD, ON_OPTIONS

_NOT_FOR_COMPOSITES = ("baseline", "attributes", "cpus", "gpus", "nodes", "depends_on")
_FOR_COMPOSITES_IN_VVTEST = ("baseline", "depends_on")


def expand(source: Source, declarations: Declarations, context: Collection) -> Iterator[UnresolvedSpec]:
    directives = declarations.directives
    context.description = "\n".join(one.value for one in directives if one.kind == "description")
    context.summary = context.description.strip().partition("\n")[0]
    names = [one for one in directives if one.kind == "name"]
    for one in names:
        if not one.value.strip(". ") or "\0" in one.value:
            raise AssayError(f"{one.value!r} cannot be a test's name", *one.place)
    files = FileFinder(source, [*declarations.files, *imported_files([source.file, *declarations.files])], context.warn)
    stem = os.path.splitext(os.path.basename(source.file))[0]
    families = dict.fromkeys(one.value for one in names) or (stem,)
    for family, own in _by_family(declarations, families):
        yield from _Family(family, source, own, context, files).specs()


def _by_family(declarations: Declarations, families: Iterable[str]) -> Iterator[tuple[str, Declarations]]:
    """Each family with the directives that may concern it, so that it need not go through those of all the others."""
    directives = [one for one in declarations.directives if one.kind != "name"]
    for_all: list[int] = []
    by_name: defaultdict[str, list[int]] = defaultdict(list)
    for position, directive in enumerate(directives):
        names = possible_names(directive.when)
        # In a `.pyt` file, enabling one name disables the others.
        if names is None or (directive.kind == "enable" and not declarations.dialect):
            for_all.append(position)
        else:
            for name in names:
                by_name[name].append(position)
    for family in families:
        positions = sorted(for_all + by_name[family])
        yield family, replace(declarations, directives=[directives[position] for position in positions])


class _Family:
    """The cases that a script gives under one of its test names."""

    def __init__(
        self, family: str, source: Source, declarations: Declarations, context: Collection, files: FileFinder
    ) -> None:
        self._family = family
        self._declarations = declarations
        self._dialect = declarations.dialect
        self._options = options_of(context.request) if self._dialect else context.request.option(ON_OPTIONS)
        self._masks_tdd = self._dialect == VVTEST and not context.request.option(INCLUDE_TDD)
        self._files = files
        self._fixtures = (WARM_PYTHON,) if source.file.lower().endswith(".pyt") else ()
        self._file_path = relative(source.file, source.base)
        self._prefix = os.path.join(os.path.dirname(self._file_path), "")
        self._anchored = anchored(source.file)
        self._conditions = list(dict.fromkeys(one.when for one in declarations.directives))
        self._keywords = [one for one in declarations.directives if one.kind == "keyword"]
        self._by_parameters = any(key == "parameters" for when in self._conditions for key, _ in when)
        self._without_parameters = self._decide({})
        self._space = ParameterSpace(self._tables())
        self._values = {"name": family}
        self._stored: dict[str, Any] = {"family": family, "file_path": self._file_path}
        if self._dialect:
            self._values["PLATFORM"] = declarations.platform or sys.platform
        if self._dialect == VVTEST:
            self._stored |= {"dialect": VVTEST, "platform": declarations.platform}
        types = {name: name for name in context.request.resource_types} | dict(declarations.resource_names)
        self._resources = {name: types[name] for name in self._space.names if name in types}
        self._shared: dict[Any, tuple[CaseSettings, str | None]] = {}
        self._needs: dict[tuple[tuple[str, int], ...], tuple[Need, ...]] = {}

    def specs(self) -> list[UnresolvedSpec]:
        specs = [self._variant(variant) for variant in self._space]
        composites = [one for one in self._active(self._without_parameters) if one.kind == "composite"]
        if composites:
            specs.append(self._composite(composites[-1], specs))
        return specs

    def _tables(self) -> list[Directive]:
        tables = [one for one in self._active(self._without_parameters) if one.kind == "parameterize"]
        # A later table of the same names replaces the earlier one.
        return list({frozenset(one.value.names): one for one in tables}.values())

    def _decide(self, parameters: Mapping[str, Any], *, in_other_dialect: bool = False) -> tuple[bool, ...]:
        """Whether each condition holds. That of a keyword sees the keywords above it."""
        keywords: list[str] = []
        facts: dict[str, Any] = {"options": self._options, "testname": self._family, "keywords": keywords}
        facts |= {"parameters": parameters, "loose": bool(self._dialect), "platform": self._declarations.platform}
        facts["each_alone"] = (self._dialect == VVTEST) != in_other_dialect
        for one in self._keywords:
            if condition_holds(one.when, **facts):
                keywords.append(one.value)
        return tuple([condition_holds(when, **facts) for when in self._conditions])

    def _active(self, decided: Sequence[bool]) -> list[Directive]:
        met = dict(zip(self._conditions, decided, strict=True))
        return [one for one in self._declarations.directives if met[one.when]]

    def _mask(self, decided: Sequence[bool]) -> str | None:
        met = dict(zip(self._conditions, decided, strict=True))
        for one in self._declarations.directives:
            if one.kind == "skip" and met[one.when]:
                return str(one.value) or "skipif"
            if one.kind == "enable" and bool(one.value) != met[one.when] and self._is_about_this_family(one):
                if one.value:
                    return f"is enabled only when {spell_condition(one.when)}"
                return f"is disabled when {spell_condition(one.when)}" if one.when else "is disabled"
            if one.kind == "keyword" and one.value == "TDD" and met[one.when] and self._masks_tdd:
                return "has the keyword TDD, and --include-tdd is not given"
        return None

    def _is_about_this_family(self, enable: Directive) -> bool:
        """In a `.vvt` file, `testname` says which names an `enable` speaks of, and leaves the others alone."""
        scope = tuple(clause for clause in enable.when if clause[0] == "testname")
        return not self._dialect or condition_holds(scope, testname=self._family)

    def _settings(self, variant: Variant) -> tuple[CaseSettings, str | None]:
        decided = self._decide(variant.parameters) if self._by_parameters else self._without_parameters
        dependencies = self._space.dependencies_of(variant)
        conditions_differ = False
        if self._dialect and self._by_parameters:
            conditions_differ = decided != self._decide(variant.parameters, in_other_dialect=True)
        key = decided, variant.stage, dependencies, conditions_differ
        if shared := self._shared.get(key):
            return shared
        more = dict(self._stored)
        if conditions_differ:
            more["conditions_differ"] = True
        if self._declarations.is_bare:
            more["bare"] = True
        if variant.stage is not None:
            more |= {"stage": variant.stage, "stages": len(self._space.tables[-1])}
        values = {one.key: Placeholder(one) for one in variant.cells}
        active = [*self._active(decided), *dependencies]
        settings = CaseSettings(active, self._files, {**self._values, **values}, more, self._dialect)
        for name in settings.fixed.keys() & self._resources.values():
            raise AssayError(f"{name} is set here and is also a parameter", *settings.place_of(name), help="remove one")
        made = settings, self._mask(decided)
        if not settings.has_placeholders:
            self._shared[key] = made
        return made

    def _variant(self, variant: Variant) -> UnresolvedSpec:
        settings, mask = self._settings(variant)
        spec = self._spec(variant, settings, mask)
        if self._resources or settings.fixed:
            spec.needs = self._needs_of(variant.parameters, settings.fixed)
        if variant.stage is not None:
            kept = [one.in_name for one in variant.cells if one.key not in self._space.stage_names]
            spec.group = Group("".join([self._prefix, self._family, *kept]))
            spec.directory = settings.directory or spec.group.name
            spec.aliases = (*spec.aliases, self._vvtest_stage_name(variant))
        return spec

    def _vvtest_stage_name(self, variant: Variant) -> str:
        """What vvtest's patterns match, such as `t.kind=a.np stage=2(np=4)`."""
        staged = self._space.stage_names
        cells = [one for one in variant.cells if one.key != "stage"]
        path = "".join(f".{one.key}" if one.key in staged else one.in_name for one in cells)
        row = ",".join(one.in_name[1:] for one in cells if one.key in staged)
        return f"{self._prefix}{self._family}{path} stage={variant.parameters['stage']}({row})"

    def _spec(self, variant: Variant, settings: CaseSettings, mask: str | None) -> UnresolvedSpec:
        cells = variant.cells
        name = self._family + "".join([one.in_name for one in cells])
        if settings.fixed:
            cells = sorted([*cells, *(cell(*fixed) for fixed in settings.fixed.items())])
        if settings.id is not None and not re.fullmatch("[0-9a-f_]{8,64}", settings.id):
            remedy = "an id is 8 to 64 of the characters 0-9, a-f and _"
            raise AssayError(f"set_id gives {settings.id!r}", *settings.place_of("set_id"), help=remedy)
        full_name = self._prefix + name
        return UnresolvedSpec(
            name=full_name,
            id=settings.id or case_id(self._family, self._anchored, cells),
            tags=settings.tags,
            parameters=variant.parameters,
            timeout_s=settings.timeout_s,
            # Cases that are sent to one directory would read each other's testcase.lock.
            locks=(f"directory {os.path.normpath(settings.directory)}",) if settings.directory else (),
            exclusive=settings.exclusive,
            fixtures=self._fixtures,
            depends_on=settings.depends_on,
            inputs=settings.inputs,
            directory=settings.directory or full_name,
            settings=settings.stored,
            aliases=(name, self._family, self._file_path),
            owners=settings.owners,
            artifacts=settings.artifacts,
            timeout_is_default=settings.timeout_is_default,
            whole_words=True,
            mask=mask,
        )

    def _needs_of(self, parameters: Mapping[str, Any], fixed: Mapping[str, int]) -> tuple[Need, ...]:
        # Under vvtest's dialect np is text, which its reader has checked.
        counted = [
            name
            for name in self._resources
            if type(parameters[name]) is int or name in self._declarations.resource_names
        ]
        asked = {self._resources[name]: int(parameters[name]) for name in counted}
        asked.update(fixed)
        needed = {"cpus": 1} | {kind: count for kind, count in asked.items() if count > 0}
        counts = tuple(needed.items())
        if counts not in self._needs:
            self._needs[counts] = tuple(Need(*count) for count in counts)
        return self._needs[counts]

    def _composite(self, directive: Directive, variants: Sequence[UnresolvedSpec]) -> UnresolvedSpec:
        if not self._space.names:
            remedy = "add a parameterize, or remove this line"
            raise AssayError("a composite case needs parameters, and there are none", *directive.place, help=remedy)
        composite = directive.value
        left_out = set(_NOT_FOR_COMPOSITES).difference(_FOR_COMPOSITES_IN_VVTEST if self._dialect == VVTEST else ())
        active = [one for one in self._active(self._without_parameters) if one.kind not in left_out]
        more = {
            **self._stored,
            "multicase": True,
            "paramsets": self._space.paramsets(),
            "flag": composite.flag,
        }
        if composite.script:
            active.append(directive._replace(kind="link", value=Asset(composite.script)))
            more["script"] = os.path.basename(composite.script)
        settings = CaseSettings(active, self._files, self._values, more, self._dialect)
        if settings.id in {variant.id for variant in variants} or re.search("[${]", settings.id or ""):
            settings.id = None
        # A mask of any variant reaches the composite through its dependencies.
        spec = self._spec(Variant(FrozenDict(), (), None), settings, None)
        on_variants = [DependsOn(str(one.id), composite.accepts, line=directive.place.line) for one in variants]
        spec.depends_on = [*on_variants, *spec.depends_on]
        if variants[0].directory == spec.directory:
            spec.directory = f"{spec.directory}.analyze"
        return spec
