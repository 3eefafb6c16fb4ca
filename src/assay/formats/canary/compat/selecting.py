"""Canary's hooks that edit and select specs, and taking their edits back into the plan."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from assay import AssayError, Request, ResolvedSpec
from assay.formats.canary.compat.classes import Mask, Rule, Spec
from assay.formats.canary.compat.collecting import FORMAT
from assay.formats.canary.compat.running import canary_spec
from assay.formats.canary.constants import CANARY_FORMATS
from assay.formats.canary.options import ON_OPTIONS

_EDITABLE = "mask, environment, timeout, keywords, owners, exclusive, attributes and xstatus"
_SETTING_NAMES = {"attributes": "attributes", "xstatus": "expect_exit"}


class PlannedJob:
    """A case that has yet to run. What it lacks comes from its `spec`, and what is set on it goes there."""

    spec: Spec

    def __init__(self, spec: Spec) -> None:
        vars(self)["spec"] = spec

    def __getattr__(self, name: str) -> Any:
        if not hasattr(self.spec, name):
            raise AttributeError(f"before a case runs, assay gives a Canary plugin no {name!r}")
        return getattr(self.spec, name)

    def __setattr__(self, name: str, value: Any) -> None:
        getattr(self, name)
        setattr(self.spec, name, value)


class Selector:
    """What the generation and selection hooks get. The first two kinds read `specs`, and the last `jobs`."""

    def __init__(self, specs: list[Spec], request: Request) -> None:
        self.specs = specs
        self.workspace = Path(request.root)
        self.on_options = list(request.option(ON_OPTIONS))
        self.rules: list[Rule] = []

    @property
    def masked(self) -> set[str]:
        return {spec.id for spec in self.specs if spec.mask}

    def add_rule(self, rule: Rule) -> None:
        self.rules.append(rule)

    def apply_rules(self, cases: Iterable[Any]) -> None:
        rules = sorted(self.rules, key=lambda rule: -rule.priority)
        for case in cases:
            for rule in rules:
                if not case.mask and not (outcome := rule(case)):
                    case.mask = Mask.masked(getattr(outcome, "reason", None) or rule.default_reason)


class RuntimeSelector(Selector):
    def __init__(self, specs: list[Spec], request: Request) -> None:
        super().__init__(specs, request)
        self.jobs = self.cases = [PlannedJob(spec) for spec in specs if not spec.mask]


def select(hook: Any, resolved: Sequence[ResolvedSpec], request: Request) -> None:
    shown = {one: canary_spec(one.freeze(), request.root) for one in resolved if one.suite.format in CANARY_FORMATS}
    for one, spec in shown.items():
        spec.mask = Mask(bool(one.mask), one.mask)
        spec.dependencies = [shown[other] for other, _ in one.upstream if other in shown]
    before = {one: snapshot(spec) for one, spec in shown.items()}
    kept = _call_hooks(hook, list(shown.values()), request)
    for added in kept.difference(shown.values()):
        raise AssayError(f"a Canary plugin adds the spec {added.name}", help="have a generator's lock() give it")
    for one, spec in shown.items():
        if spec not in kept and not spec.mask:
            spec.mask = Mask.masked("a plugin left it out")
        for name, value in snapshot(spec).items():
            if value != before[one][name]:
                _take_edit(one, name, value)


def _call_hooks(hook: Any, specs: list[Spec], request: Request) -> set[Spec]:
    """Gives the specs that no hook has taken out of its list."""
    generator = Selector(specs, request)
    hook.canary_generate_modifyitems(generator=generator)
    hook.canary_generate_report(generator=generator)

    selector = Selector(generator.specs, request)
    hook.canary_selectstart(selector=selector)
    selector.apply_rules(selector.specs)
    hook.canary_select_modifyitems(selector=selector)
    hook.canary_select_report(selector=selector)

    runtime = RuntimeSelector(selector.specs, request)
    hook.canary_rtselectstart(selector=runtime)
    runtime.apply_rules(runtime.jobs)
    for job in runtime.jobs:
        fits = hook.canary_resource_pool_accommodates(case=job)
        if fits is not None and not fits:
            job.mask = job.mask or Mask.masked(getattr(fits, "reason", None) or "a plugin says that it does not fit")
    hook.canary_rtselect_modifyitems(selector=runtime)
    hook.canary_rtselect_report(selector=runtime)
    return {job.spec for job in runtime.jobs}


def snapshot(spec: Spec) -> dict[str, Any]:
    """Its fields, to tell later which of them a hook has changed."""
    values = {field.name: copy.copy(getattr(spec, field.name)) for field in fields(spec)}
    return values | {"attributes": copy.deepcopy(spec.attributes)}


def _take_edit(resolved: ResolvedSpec, name: str, value: Any) -> None:
    draft = resolved.draft
    if name == "mask":
        resolved.mask = str(getattr(value, "reason", value) or "a plugin masked it") if value else None
    elif name == "environment" and None not in value.values():
        draft.env = {variable: str(text) for variable, text in value.items()}
    elif name == "timeout" and value > 0:
        draft.timeout_s, draft.timeout_is_default = float(value), False
    elif name == "keywords":
        draft.tags = tuple(value)
    elif name in ("owners", "exclusive") or (name == "command" and resolved.suite.format == FORMAT):
        setattr(draft, name, value)
    elif name in _SETTING_NAMES and resolved.suite.format != "ctest":
        draft.settings = {**draft.settings, _SETTING_NAMES[name]: value}
    else:
        message = f"a Canary plugin changes the {name} of {resolved.name} in a way that assay cannot take over"
        raise AssayError(message, resolved.suite.path, help=f"while selecting, it may set a spec's {_EDITABLE}")
