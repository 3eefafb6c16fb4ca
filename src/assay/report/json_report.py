"""The JSON documents of `--report json`, `assay list --json` and `assay status --json`."""

import base64
import dataclasses
import itertools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from assay.files.paths import absolute
from assay.files.text import read_bytes
from assay.model.problems import AssayError, Problem
from assay.model.report import Report, SuiteState
from assay.model.results import MAX_IMAGE_BYTES, Evidence, Result, media_type
from assay.model.specs import Masked, Plan, Suite, TestSpec
from assay.report.causes import causes_of
from assay.report.rerun import RerunCommands, options_for

SCHEMA = 1


def encode(value: Any) -> str:
    """JSON text without `##[`, which in a CI server's log would be a command."""
    return json.dumps(value).replace("##[", "##\\u005b")


def render_json(report: Report) -> Iterator[str]:
    return document(
        run={**report.summary(), "notes": report.notes},
        causes=_cause_entries(report),
        cases=(_whole_entry(result, report) for result in report.results),
        retried=(_whole_entry(result, report) for result in report.retried),
        masked=map(_masked_entry, report.masked),
        suites=map(suite_state_entry, report.suite_states),
        errors=map(problem_entry, report.errors),
        warnings=map(problem_entry, report.warnings),
    )


def _cause_entries(report: Report) -> Iterator[dict[str, Any]]:
    causes = causes_of(report)
    if not causes:
        return
    commands = RerunCommands(report, here=report.root)
    indexes = {id(result): index for index, result in enumerate(report.results)}
    for cause in causes:
        yield {
            "summary": cause.summary,
            "count": cause.count,
            "cases": [result.name for result in cause.results],
            "indexes": [indexes[id(result)] for result in cause.results],
            "id": cause.id,
            "targets": cause.targets,
            "common": cause.common,
            "smallest": indexes[id(cause.smallest)],
            "rerun": commands.rerun_all(cause),
        }


def _planned_entries(plan: Plan, targets: Sequence[str | None]) -> Iterator[dict[str, Any]]:
    reasons = plan.reasons_to_run
    for spec, target in itertools.product(plan.specs, targets):
        if reasons is not None and (spec.id, target) not in reasons:
            continue
        entry = spec_entry(spec, target)
        if reasons:
            entry["reason"] = reasons[spec.id, target]
        if spec.id in plan.oversized:
            entry["oversized"] = plan.oversized[spec.id]
        yield entry


def render_plan(plan: Plan, targets: Sequence[str | None]) -> Iterator[str]:
    return document(
        cases=_planned_entries(plan, targets),
        masked=map(_masked_entry, plan.masked),
        suites=map(_suite_entry, plan.suites),
        errors=map(problem_entry, plan.errors),
        warnings=map(problem_entry, plan.warnings),
    )


def document(**members: Mapping[str, Any] | Iterable[Mapping[str, Any]]) -> Iterator[str]:
    """A document in pieces, with one entry to a line: a large run needs no large string, and grep works."""
    yield f'{{\n"schema": {SCHEMA}'
    for name, member in members.items():
        if isinstance(member, Mapping):
            yield f',\n"{name}": {encode(member)}'
            continue
        yield f',\n"{name}": ['
        is_empty = True
        for entry in member:
            yield ("\n  " if is_empty else ",\n  ") + encode(entry)
            is_empty = False
        yield "]" if is_empty else "\n]"
    yield "\n}\n"


def result_entry(result: Result) -> dict[str, Any]:
    return {
        "name": result.name,
        "format": result.format,
        "target": result.target,
        "status": result.status.value,
        "reason": result.reason,
        "duration_ms": result.duration_ms,
        "id": result.id,
        "suite": result.suite,
        "bad": result.bad,
        "flaky": result.flaky,
        "reused": result.reused,
        "attempt": result.attempt,
        "is_fixture": result.is_fixture,
        "started": result.started or None,
        "cpu_ms": result.cpu_ms,
        "peak_memory_bytes": result.peak_memory_bytes,
        "worker": result.worker,
        "exit_code": result.exit_code,
        "input": {"title": result.input_title, "text": result.input} if result.input else None,
        "differences": [dataclasses.asdict(difference) for difference in result.differences],
        "stdout": result.stdout,
        "stderr": result.stderr,
        "warnings": result.warnings,
        "measurements": result.measurements,
        "directory": result.directory,
        "unlisted_status": result.unlisted_status,
        "stopped_by": result.stopped_by or None,
        "tags": result.tags,
        "parameters": result.parameters,
        "features": result.features,
    }


def _whole_entry(result: Result, report: Report) -> dict[str, Any]:
    """An entry with all that it takes to show the result on another machine."""
    entry = result_entry(result)
    entry["path"], entry["line"] = report.places.get(result.id, (None, None))
    entry["history"] = report.history.get(result.key, "")
    entry["symptom"] = result.details.get("symptom")
    entry["target_version"] = result.details.get("target_version")
    entry["bounds"] = result.details.get("bounds", {})
    entry["measurement_history"] = report.measurement_history.get(result.key, {})
    entry["rerun_options"] = options_for(result, report.rerun_options)
    entry["untried"] = result.untried
    entry["name_is_shared"] = result.name_is_shared
    entry["evidence"] = [_evidence_entry(item, report.root) for item in result.evidence]
    return entry


def _evidence_entry(item: Evidence, root: str) -> dict[str, Any]:
    entry = {"title": item.title, "kind": item.kind, "text": item.text, "failed": item.failed}
    images = [data_uri(read_image(image, root) or b"") for image in item.images]
    if not all(images):
        return {**entry, "kind": "text", "text": "The image is no longer in the workspace.", "images": []}
    return {**entry, "images": images}


def spec_entry(spec: TestSpec, target: str | None) -> dict[str, Any]:
    return {
        "name": spec.name,
        "format": spec.format,
        "target": target,
        "reason": "",
        "duration_ms": None,
        "id": spec.id,
        "suite": spec.suite,
        "path": spec.path,
        "tags": spec.tags,
        "parameters": spec.parameters,
        "features": spec.features,
        "timeout_s": spec.timeout_s,
        "dependencies": [link.id for link in spec.dependencies],
    }


def _masked_entry(masked: Masked) -> dict[str, Any]:
    spec = masked.spec
    return {
        "name": spec.name,
        "format": spec.format,
        "reason": masked.reason,
        "id": spec.id,
        "suite": spec.suite,
        "filtered": masked.filtered,
    }


def _suite_entry(suite: Suite) -> dict[str, Any]:
    return {
        "name": suite.name,
        "path": suite.path,
        "format": suite.format,
        "tags": suite.tags,
        "base": suite.base,
        "summary": suite.summary,
        "description": suite.description,
        "error": suite.error,
    }


def suite_state_entry(state: SuiteState) -> dict[str, Any]:
    return {
        **_suite_entry(state.suite),
        "status": state.status,
        "last_run": state.last_run,
        "counts": +state.counts,
    }


def problem_entry(problem: Problem) -> dict[str, Any]:
    return {
        "path": problem.path,
        "line": problem.line,
        "column": problem.column,
        "message": problem.message,
        "help": problem.help,
    }


def read_image(source: str, root: str) -> bytes | None:
    """An image, from a path or a `data:` URI. None if it is gone, or too large."""
    try:
        if source.startswith("data:"):
            return base64.b64decode(source.partition(",")[2])
        return read_bytes(absolute(source, root), source, MAX_IMAGE_BYTES)
    except (AssayError, ValueError):
        return None


def data_uri(content: bytes) -> str | None:
    """The image as a URI, or None for what is no raster image."""
    kind = media_type(content)
    if kind is None:
        return None
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
