"""A plan as `assay list` and `assay explain` show it, and `Console`, by which a format's commands print."""

import shlex
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from assay.files.durations import show_duration
from assay.files.terminal import Styler, one_line, plural, print_lines, print_problems, sanitize
from assay.model.results import Result
from assay.model.specs import Masked, Plan, Suite, TestSpec
from assay.model.status import ExitStatus
from assay.report.result_text import INDENT, captures, explain_result, result_line


class Console:
    """Prints on stdout, and problems on stderr."""

    def __init__(self) -> None:
        self._styler = Styler(sys.stdout)

    def show_result(self, result: Result) -> None:
        """Its line, with its reason, or for a bad one all that explains it."""
        if result.bad:
            details = explain_result(result, self._styler)
        else:
            details = [one_line(line) for line in result.reason.splitlines()]
        print_lines([result_line(result, self._styler), *(INDENT + line for line in details)])

    def show_output(self, results: Iterable[Result]) -> None:
        print_lines(captures(results, "oe", self._styler))

    def explain(self, plan: Plan) -> None:
        print_lines(explain_plan(plan, self._styler))

    def conclude(self, plan: Plan) -> int:
        """Print the plan's errors and warnings. Gives the exit status that follows from them."""
        print_problems(plan.errors, plan.warnings)
        return ExitStatus.BAD_INPUT if plan.errors else ExitStatus.GOOD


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


def _case_line(spec: TestSpec, plan: Plan, styler: Styler) -> str:
    line = f"  {one_line(spec.name)}"
    if reason := plan.oversized.get(spec.id):
        line += styler(f"  (cannot run here: {one_line(reason)})", "yellow")
    return line


def _masked_line(entry: Masked, styler: Styler) -> str:
    return styler(f"  {one_line(entry.spec.name)}  (masked: {one_line(entry.reason)})", "dim")


def list_plan(plan: Plan, styler: Styler) -> Iterator[str]:
    suites = 0
    for suite, specs, masked in _by_suite(plan):
        suites += 1
        parts = [styler(one_line(suite.name), "bold")]
        if suite.tags:
            parts.append(styler(f"[{one_line(', '.join(suite.tags))}]", "cyan"))
        if suite.error:
            parts.append(styler("(could not be loaded)", "red"))
        elif suite.summary:
            parts.append(one_line(suite.summary))
        yield "  ".join(parts)
        yield from (_case_line(spec, plan, styler) for spec in specs)
        yield from (_masked_line(entry, styler) for entry in masked)
    yield styler(f"{plural(len(plan.specs), 'case')} in {plural(suites, 'suite')}", "dim")


def explain_plan(plan: Plan, styler: Styler) -> Iterator[str]:
    names = {spec.id: spec.name for spec in plan.collected}
    reasons = defaultdict[str, list[str]](list)
    for (identity, target), reason in (plan.reasons_to_run or {}).items():
        reasons[identity].append(f"on {target}, {reason}" if target else reason)
    for index, (suite, specs, masked) in enumerate(_by_suite(plan)):
        if index:
            yield ""
        yield styler(one_line(suite.name), "bold") + styler(f"  ({suite.format})", "dim")
        about = {"path": suite.path, "what": suite.summary, "tags": ", ".join(suite.tags), **suite.facts}
        each = [_facts(spec, names) for spec in specs]
        # What all its cases have in common is said once.
        common = _in_common(each)
        for label, value in common.items():
            about.setdefault(label, value)
        yield from _labelled(about, "  ", styler)
        if suite.description:
            yield from ["", *(f"  {line}".rstrip() for line in sanitize(suite.description).split("\n"))]
        yield ""
        for spec, own in zip(specs, each, strict=True):
            yield _case_line(spec, plan, styler)
            own = {key: value for key, value in own.items() if key not in common}
            if plan.reasons_to_run is not None:
                own["runs again"] = "; ".join(reasons[spec.id]) or "no: nothing that it read has changed"
            yield from _labelled(own, "    ", styler)
        yield from (_masked_line(entry, styler) for entry in masked)


def _facts(spec: TestSpec, names: Mapping[str, str]) -> dict[str, str]:
    return {
        "command": shlex.join(spec.command),
        "tags": ", ".join(spec.tags),
        "parameters": ", ".join(f"{name}={value}" for name, value in spec.parameters.items()),
        "timeout": show_duration(spec.timeout_s),
        "needs": ", ".join(f"{need.type}={need.count * need.slots}" for need in spec.needs),
        "variables": ", ".join(spec.env),
        "runs": _how_it_runs(spec),
        "fixtures": ", ".join(f"{fixture.name} (per {fixture.scope})" for fixture in spec.fixtures),
        "depends on": ", ".join(names.get(link.id, link.id) for link in spec.dependencies),
    }


def _how_it_runs(spec: TestSpec) -> str:
    if spec.exclusive:
        return "alone"
    if not spec.group:
        return "in parallel"
    return "in order, sharing state" if spec.group.stateful else "in order"


def _in_common(facts: list[dict[str, str]]) -> dict[str, str]:
    if not facts:
        return {}
    return {label: value for label, value in facts[0].items() if all(own[label] == value for own in facts)}


def _labelled(facts: Mapping[str, str], indent: str, styler: Styler) -> Iterator[str]:
    for label, value in facts.items():
        if value:
            heading = styler(f"{one_line(label)}:".ljust(12), "dim")
            yield f"{indent}{heading} {one_line(value)}"
