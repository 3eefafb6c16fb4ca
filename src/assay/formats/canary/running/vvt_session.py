"""Around a run of `.vvt` files: the user plugin's prologue and epilogue, and failures that the dialect may explain."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from assay import GOOD, AssayError, Event, Problem, Result, RunEnding, Session, Status, TestSpec
from assay.files.paths import absolute
from assay.files.text import read_text
from assay.formats.canary import user_plugin
from assay.formats.canary.dialect import CANARY, dialect_of, how_to_switch
from assay.formats.canary.running.vacuous import interpreter_of, says_pass

PROLOGUE_VARIABLES = "vvt prologue"
_WRONG_VALUE = re.compile(r"(?m)^(Type|Attribute|Assertion|Key|Value)Error\b")
_VVTEST_RESULTS = {Status.ERROR: "fail", Status.BLOCKED: "notrun", Status.CANCELLED: "notdone"}
_VVTEST_RESULTS |= dict.fromkeys(GOOD, "pass")


def start(session: Session) -> None:
    plugin = user_plugin.load_plugin(session.request.root)
    if plugin and plugin.has("prologue"):
        variables = dict(os.environ)
        with user_plugin.with_variables(variables):
            plugin.call("prologue", list(sys.argv))
        changed = {name: value for name, value in variables.items() if os.environ.get(name) != value}
        session.request.secrets.learn(changed)
        session.share(PROLOGUE_VARIABLES, changed)

    def listen(event: Event) -> None:
        if not isinstance(event, RunEnding):
            return
        specs = {spec.id: spec for spec in session.plan.specs if spec.format == "vvt"}
        ended = [(specs[result.id], result) for result in event.report.results if result.id in specs]
        _name_the_dialect(session, ended)
        if plugin and plugin.has("epilogue"):
            tests = {spec.name: _described(session, spec, result) for spec, result in ended}
            try:
                with contextlib.chdir(session.request.root):
                    plugin.call("epilogue", tests)
            except AssayError as error:
                session.error(error.problem)

    session.subscribe(listen)


def _described(session: Session, spec: TestSpec, result: Result) -> dict[str, Any]:
    return user_plugin.describe(spec, session.request) | {
        "result": _VVTEST_RESULTS.get(result.status, result.status.value),
        "runtime": round(result.duration_ms / 1000),
        "rundir": result.directory and absolute(result.directory, session.request.root),
        "timeout": round(session.request.limit_for(spec)),
        "command": result.input.partition("\n")[0],
    }


def _name_the_dialect(session: Session, ended: list[tuple[TestSpec, Result]]) -> None:
    """Once for each conflict, with the first case that it bears on."""
    dialect = dialect_of(session.request)
    statuses = {result.key: result.status for result in session.report.results}
    first: dict[str, TestSpec] = {}
    for spec, result in ended:
        if result.bad:
            for conflict in _conflicts(spec, result, dialect, statuses, session.request.root):
                first.setdefault(conflict, spec)
    for conflict, spec in first.items():
        session.warn(Problem(f"{spec.name} did not pass, and {conflict}", spec.path, help=how_to_switch(dialect)))


def _conflicts(
    spec: TestSpec, result: Result, dialect: str, statuses: Mapping[Any, Status], root: str
) -> Iterator[str]:
    if dialect == CANARY and "TDD" in spec.tags:
        yield "vvtest leaves out a test with the keyword TDD"
    if spec.settings.get("conditions_differ"):
        yield "vvtest and Canary disagree on one of its `parameters` conditions"
    if result.status is Status.BLOCKED:
        ends = [statuses.get((link.id, result.target)) for link in spec.dependencies if Status.DIFF not in link.accepts]
        if dialect == CANARY and Status.DIFF in ends:
            yield "vvtest runs a test after a dependency that ends in a diff"
        return
    if dialect != CANARY and result.exit_code == 80:
        yield "Canary takes exit status 80 for a skip"
    if dialect == CANARY and result.status is Status.TIMEOUT and spec.timeout_is_default and "fast" in spec.tags:
        yield "vvtest does not shorten the time limit for the keyword fast"
    file = absolute(spec.path, root)
    try:
        text = read_text(file, spec.path)
    except AssayError:
        return
    if dialect == CANARY and result.exit_code == 0 and "holds no code" in result.reason and says_pass(text):
        yield "vvtest passes a script that says only `pass`"
    could_not_start = result.status is Status.ERROR or re.search(r"(?m)^(Syntax|Import|Name)Error\b", result.stdout)
    if could_not_start and text.startswith("#!") and os.access(file, os.X_OK) != bool(interpreter_of(text)):
        yield "vvtest obeys a `#!` line only if the file is executable, and Canary never one that names Python"
    if _WRONG_VALUE.search(result.stdout):
        if spec.settings.get("types_differ"):
            yield "vvtest and Canary give its parameters different types: to vvtest np is text"
        if re.search(r"\bPLATFORM\b", text):
            yield "vvtest and Canary spell PLATFORM differently"
