"""The searches of MCP test files: one for each server that the files describe at their top."""

import dataclasses
import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from hypothesis.strategies import SearchStrategy

from assay import (
    Answer,
    AssayError,
    Fault,
    Finding,
    Fuzzer,
    Request,
    Subject,
    TestCase,
    TestSpec,
    Unstored,
    freeze,
    suggestion,
)
from assay.files.paths import absolute
from assay.formats.mcp import ALL_TOOLS, SHARED_SERVER, TOOL
from assay.formats.mcp.fuzz import inputs
from assay.formats.mcp.fuzz.comparing import expecting_steps, first_difference, steps_of
from assay.formats.mcp.fuzz.subject import McpSubject, Session, ToolCall
from assay.formats.mcp.loading import file_settings
from assay.formats.mcp.record.recording import as_yaml
from assay.formats.mcp.settings import is_external

_LOOSENESS = ("subset", "unordered", "tolerance")


def fuzzers(request: Request, specs: Sequence[TestSpec]) -> list[Fuzzer]:
    named = tuple(dict.fromkeys(request.option(TOOL) or ()))
    if bool(named) == bool(request.option(ALL_TOOLS)):
        message = "--tool cannot go with --all-tools" if named else "no tool is named, and a search really calls tools"
        raise AssayError(message, specs[0].path, help="give --tool NAME for each that may be called, or --all-tools")
    settings = {path: file_settings(request.root, path) for path in dict.fromkeys(spec.path for spec in specs)}
    by_server: dict[str, list[TestSpec]] = {}
    for spec in specs:
        own = settings[spec.path]
        by_server.setdefault(repr(own | {"file": os.path.dirname(own["file"])}), []).append(spec)
    return [McpFuzzer(request.root, settings[same[0].path], same, named) for same in by_server.values()]


class McpFuzzer(Fuzzer):
    """`named` are the tools that may be called. Without any, all may."""

    # Each input starts a server, and past its tenth Hypothesis gives many near copies of the earlier ones.
    slice_size = 10
    uses_hypothesis_shrinker = False

    def __init__(self, root: str, settings: Mapping[str, Any], specs: Sequence[TestSpec], named: Sequence[str]) -> None:
        first = specs[0]
        spec = dataclasses.replace(
            first,
            group=None,
            fixtures=tuple(fixture for fixture in first.fixtures if fixture.kind != SHARED_SERVER),
            locks=(*first.locks, "an external MCP server") if is_external(settings["server"]) else first.locks,
            settings=Unstored(freeze(dict(settings))),
        )
        super().__init__(settings["file"], spec)
        self._file = absolute(settings["file"], root)
        self._named = named
        self._examples: list[ToolCall] = []
        self._looseness: dict[str, dict[str, Any]] = {}
        for step in _calls_in(step for spec in specs for step in spec.settings.get("steps", ())):
            if isinstance(step.get("args"), dict):
                self._examples.append(ToolCall(step["subject"], inputs.example_from(step["args"])))
            expect = step.get("expect", {})
            self._looseness.setdefault(step["subject"], {}).update(
                {key: float(expect[key]) if key == "tolerance" else True for key in _LOOSENESS if expect.get(key)}
            )

    def open(self, case: TestCase) -> Subject:
        return McpSubject(case, self._named)

    def strategy(self, subject: Subject) -> SearchStrategy[Any]:
        return inputs.sequences(self._schemas_of(subject), self._examples, self.name)

    def smaller(self, input: list[ToolCall]) -> Iterable[Any]:
        return inputs.smaller(input)

    def compare(self, input: Any, expected: Sequence[Answer], actual: Answer) -> Fault | None:
        return first_difference([answer.value for answer in expected], actual.value, self._looseness)

    def files(self, finding: Finding, folder: str) -> Mapping[str, str | bytes]:
        session: Session = finding.actual.value
        test: dict[str, Any] = {"name": finding.name, "description": f"{finding.fault.kind}: {finding.fault.cause}"}
        if finding.expected:
            steps = expecting_steps([answer.value for answer in finding.expected], self._looseness)
        else:
            steps = steps_of(session)
        if self.spec.settings["has_revisions"]:
            test["protocol"] = session.revision
        if finding.fault.kind == "hang":
            limit_s = math.ceil(finding.timeout_s)
            test["timeout"] = f"{limit_s + math.ceil(self.spec.timeout_s)}s"
            steps = [step | {"timeout": f"{limit_s}s"} for step in steps]
        test["steps"] = [{key: value for key, value in step.items() if value} for step in steps] or [{"list": "tools"}]
        document = {"settings_from": os.path.relpath(self._file, folder), "tests": [test]}
        return {f"{finding.name}.mcp.yaml": as_yaml(document)}

    def describe(self, input: Sequence[ToolCall]) -> str:
        return "; ".join(f"{tool} {json.dumps(args, ensure_ascii=False, default=str)}" for tool, args in input)

    def _schemas_of(self, subject: Subject) -> dict[str, Any]:
        assert isinstance(subject, McpSubject)
        listed = subject.tools()
        for name in self._named:
            if name not in listed:
                remedy = suggestion(name, listed, f"its tools are {', '.join(listed) or 'none'}")
                raise AssayError(f"the server has no tool {name!r}", self.name, help=remedy)
        if not listed:
            raise AssayError("the server lists no tools, so there is nothing to search", self.name)
        return {name: listed[name] for name in sorted(self._named or listed)}


def _calls_in(steps: Iterable[Mapping[str, Any]]) -> Iterator[Mapping[str, Any]]:
    for step in steps:
        if inner := step.get("rows") or step.get("members"):
            yield from _calls_in(inner)
        elif step["verb"] == "call":
            yield step
