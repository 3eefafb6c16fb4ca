"""A plan as `assay list` and `assay explain` show it."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping

from assay.files.durations import show_duration
from assay.files.terminal import Styler, one_line, plural, sanitize
from assay.model.specs import Masked, Plan, Suite, TestSpec


def _by_suite(plan: Plan) -> Iterator[tuple[Suite, list[TestSpec], list[Masked]]]:
    specs: defaultdict[str, list[TestSpec]] = defaultdict(list)
    masked: defaultdict[str, list[Masked]] = defaultdict(list)
    for spec in plan.specs:
        specs[spec.suite].append(spec)
    for entry in plan.masked:
        if not entry.filtered:
            masked[entry.spec.suite].append(entry)
    for suite in plan.suites:
        if specs[suite.path] or masked[suite.path] or suite.error:
            yield suite, specs[suite.path], masked[suite.path]


def _case_line(spec: TestSpec, plan: Plan, paint: Styler) -> str:
    line = f"  {one_line(spec.name)}"
    if reason := plan.oversized.get(spec.id):
        line += paint(f"  (cannot run here: {one_line(reason)})", "yellow")
    return line


def _masked_line(entry: Masked, paint: Styler) -> str:
    return paint(f"  {one_line(entry.spec.name)}  (masked: {one_line(entry.reason)})", "dim")


def list_plan(plan: Plan, paint: Styler) -> Iterator[str]:
    suites = 0
    for suite, specs, masked in _by_suite(plan):
        suites += 1
        parts = [
            paint(one_line(suite.name), "bold"),
            paint(f"[{one_line(', '.join(suite.tags))}]", "cyan") if suite.tags else "",
            paint("(could not be loaded)", "red") if suite.error else one_line(suite.summary),
        ]
        yield "  ".join(filter(None, parts))
        yield from (_case_line(spec, plan, paint) for spec in specs)
        yield from (_masked_line(entry, paint) for entry in masked)
    yield paint(f"{plural(len(plan.specs), 'case')} in {plural(suites, 'suite')}", "dim")


def explain_plan(plan: Plan, paint: Styler) -> Iterator[str]:
    names = {spec.id: spec.name for spec in plan.collected}
    for index, (suite, specs, masked) in enumerate(_by_suite(plan)):
        yield "\n" * bool(index) + paint(one_line(suite.name), "bold") + paint(f"  ({suite.format})", "dim")
        about = {"path": suite.path, "what": suite.summary, "tags": ", ".join(suite.tags), **suite.facts}
        each = [_facts(spec, names) for spec in specs]
        # What all its cases have in common is said once.
        common = (
            {key: value for key, value in each[0].items() if all(own[key] == value for own in each)} if each else {}
        )
        yield from _labelled(about | {key: value for key, value in common.items() if key not in about}, "  ", paint)
        if suite.description:
            yield from ["", *(f"  {line}".rstrip() for line in sanitize(suite.description).split("\n"))]
        yield ""
        for spec, own in zip(specs, each, strict=True):
            yield _case_line(spec, plan, paint)
            yield from _labelled({key: value for key, value in own.items() if key not in common}, "    ", paint)
        yield from (_masked_line(entry, paint) for entry in masked)


def _facts(spec: TestSpec, names: Mapping[str, str]) -> dict[str, str]:
    order = "in order, sharing state" if spec.group and spec.group.stateful else "in order"
    return {
        "command": shlex.join(spec.command),
        "tags": ", ".join(spec.tags),
        "parameters": ", ".join(f"{name}={value}" for name, value in spec.parameters.items()),
        "timeout": show_duration(spec.timeout_s),
        "needs": ", ".join(f"{need.type}={need.count * need.slots}" for need in spec.needs),
        "variables": ", ".join(spec.env),
        "runs": "alone" if spec.exclusive else order if spec.group else "in parallel",
        "fixtures": ", ".join(f"{fixture.name} (per {fixture.scope})" for fixture in spec.fixtures),
        "depends on": ", ".join(names.get(link.id, link.id) for link in spec.dependencies),
    }


def _labelled(facts: Mapping[str, str], indent: str, paint: Styler) -> Iterator[str]:
    for label, value in facts.items():
        if value:
            yield f"{indent}{paint(f'{one_line(label)}:'.ljust(12), 'dim')} {one_line(value)}"
