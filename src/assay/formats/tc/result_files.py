"""`.tc-result`: one line for each scenario, kept up to date by runs and read when there is no workspace."""

import contextlib
import dataclasses
import errno
import itertools
import json
import os
import re
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from json.encoder import encode_basestring_ascii as _quote
from typing import Any

from assay import AssayError, Difference, Result, Status, TestSpec, fixture_id, iso_time
from assay.files.json_text import MAX_DEPTH, dump_json, parse_json
from assay.files.paths import absolute
from assay.files.text import MAX_FILE_BYTES, read_text
from assay.files.writing import locked, write_atomically
from assay.formats.tc.scenario import scenario_name, settings_of
from assay.formats.tc.settings import RESULT_FILE

SETUP = "setup"
# In the details of a runner's failure: the scenarios whose verdicts it makes void.
IN_DOUBT = "scenarios_in_doubt"
# A record holds values, in an array if there are several.
_MAX_RECORD_DEPTH = MAX_DEPTH + 2

_WORDS = {Status.PASS: "pass", Status.FAIL: "fail", Status.DIFF: "fail", Status.TIMEOUT: "timeout"}
_WORDS |= {Status.XFAIL: "fail", Status.XDIFF: "fail"}
_RECORD_START = re.compile(rb'\s*(\Z|\{\s*"(suite|scenario)"\s*:)')
_timestamp = lru_cache(maxsize=16)(iso_time)


def word_for(result: Result) -> str:
    # tc has no word for an expected failure. It is a failure all the same.
    return _WORDS.get(result.unlisted_status if result.unlisted_status and result.good else result.status, "error")


def _paths(spec: TestSpec, root: str, target: str | None) -> list[str]:
    """The suite's result file, then the others that it may have."""
    names = dict.fromkeys((settings_of(spec.settings).result_file, RESULT_FILE, "tc-result"))
    return [f"{absolute(spec.suite, root)}/{name}{'' if target is None else '.' + target}" for name in names]


def _may_replace(path: str) -> bool:
    """A user's file may have the name, or lie behind a link. Only `.tc-result` itself is ours whatever it holds."""
    if not os.path.lexists(path) or (os.path.basename(path).startswith(RESULT_FILE) and not os.path.islink(path)):
        return True
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return _RECORD_START.match(file.read(4096)) is not None


def format_line(suite: str, scenario: str, mode: str, result: Result, run_started: float) -> str:
    word = word_for(result)
    line = (
        f'{{"suite":{_quote(suite)},"scenario":{_quote(scenario)},"status":"{word}",'
        f'"duration_ms":{round(result.duration_ms)},"timestamp":"{_timestamp(int(result.started))}","comparison_mode":"{mode}"'
    )
    if word != "pass":
        # These are JSON texts already, whose numbers must not pass through a float.
        line += "".join(
            f',"{side}":{result.details[side]}' for side in ("expected", "actual") if side in result.details
        )
    if word == "fail":
        line += f',"diff":{{{",".join(map(_format_difference, result.differences))}}}'
    if word in ("error", "timeout") or (word == "fail" and not result.differences):
        line += f',"error":{json.dumps(result.reason)}'
    if "fuzzy_score" in result.measurements:
        line += f',"fuzzy_score":{json.dumps(result.measurements["fuzzy_score"])}'
    return line + f',"run_started":{run_started!r}}}'


def _format_difference(difference: Difference) -> str:
    sides = {"expected": difference.expected, "actual": difference.actual}
    members = ",".join(f'"{side}":{text}' for side, text in sides.items() if text is not None)
    return f"{json.dumps(difference.path)}:{{{members}}}"


def withdraw_passes(specs: Sequence[TestSpec], root: str, target: str | None) -> None:
    """Before these scenarios of one suite run, so that a run which dies leaves none of them looking good.

    An earlier failure stays, since it is still to be mended.
    """
    if any(map(os.path.isfile, _paths(specs[0], root, target))):
        write_lines(specs[0], root, target, {}, time.time(), set(map(scenario_name, specs)))


def write_lines(
    spec: TestSpec,
    root: str,
    target: str | None,
    lines: Mapping[str, str | None],
    run_started: float,
    in_doubt: Collection[str] = (),
) -> None:
    """Replace these scenarios' lines (None removes one), except where a run that started later has written.

    The lines of scenarios that are gone are dropped, and so are passes in doubt.
    """
    folder = absolute(spec.suite, root)
    main, *others = _paths(spec, root, target)
    # Two runs at once must not lose each other's lines.
    with locked(folder):
        if not _may_replace(main):
            raise OSError(errno.EEXIST, f"{os.path.basename(main)} holds something other than results")
        paths = [main, *(path for path in others if os.path.isfile(path) and _may_replace(path))]
        records = _records(paths)
        newer = {name for name, record in records.items() if _is_newer(record, run_started)}
        if SETUP in newer and not os.path.isdir(f"{folder}/data/{SETUP}"):
            return
        merged = {name: line for name, line in lines.items() if name not in newer}
        for name, record in records.items():
            withdrawn = name in in_doubt and record["status"] == "pass"
            if name not in merged and not withdrawn and os.path.lexists(f"{folder}/data/{name}"):
                merged[name] = dump_json(record)
        if merged or any(map(os.path.exists, paths)):
            data = "".join(f"{line}\n" for _, line in sorted(merged.items()) if line).encode()
            for path in paths:
                _save(path, data)


def _is_newer(record: Mapping[str, Any], run_started: float) -> bool:
    """A time in the future is from another machine's clock, and must not keep its line for ever."""
    theirs = record.get("run_started")
    return isinstance(theirs, float) and run_started < theirs <= time.time()


def _save(path: str, data: bytes) -> None:
    try:
        write_atomically(path, data, durable=False)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT) or len(data) > _size(path):
            raise
        # A full disk has no room for a second copy, and the old one may hold passes that are no longer true.
        with open(path, "r+b") as file:
            file.write(data)
            file.truncate()


def _size(path: str) -> int:
    return os.path.getsize(path) if os.path.isfile(path) else -1


def _records(paths: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Of the first file that exists, by scenario. tc spreads records over lines, and adds junk ones."""
    path = next(filter(os.path.isfile, paths), None)
    values, text = [], ""
    try:
        text = read_text(path, path, MAX_FILE_BYTES) if path else ""
        values = parse_json(text, "", _MAX_RECORD_DEPTH) if text else []
    except AssayError:
        for line in text.split("\n"):
            with contextlib.suppress(AssayError):
                values += parse_json(line, "", _MAX_RECORD_DEPTH)
    return {
        record["scenario"]: record
        for record in values
        if isinstance(record, dict)
        and isinstance(record.get("scenario"), str)
        and record.get("status") in ("pass", "fail", "error", "timeout")
    }


def stored_results(root: str, specs: Sequence[TestSpec], target: str | None) -> list[Result]:
    suites = itertools.groupby(specs, lambda spec: spec.suite)
    return [result for _, own in suites for result in read_results(list(own), root, target)]


def read_results(specs: Sequence[TestSpec], root: str, target: str | None) -> Iterator[Result]:
    """`specs` belong to one suite."""
    records = _records(_paths(specs[0], root, target))
    is_a_scenario = os.path.isdir(f"{absolute(specs[0].suite, root)}/data/{SETUP}")
    failed_setup = None if is_a_scenario else records.get(SETUP)
    if failed_setup:
        name = os.path.join(os.path.dirname(specs[0].name), SETUP)
        yield dataclasses.replace(
            _result(specs[0], target, failed_setup), id=fixture_id(name), name=name, is_fixture=True
        )
    for spec in specs:
        if record := records.get(scenario_name(spec)):
            yield _result(spec, target, record)
        elif failed_setup:
            reason = f"not run: {failed_setup.get('error', 'setup failed')}"
            yield Result.of(spec, target, Status.BLOCKED, reason, started=_started(failed_setup))


def _result(spec: TestSpec, target: str | None, record: Mapping[str, Any]) -> Result:
    diff, duration = record.get("diff"), record.get("duration_ms")
    return Result.of(
        spec,
        target,
        Status(record["status"]),
        str(record.get("error") or ("the output differs from expected.json" if record["status"] == "fail" else "")),
        started=_started(record),
        duration_ms=float(duration) if isinstance(duration, (int, float)) and 0 <= duration < 1e15 else 0.0,
        differences=_differences(diff) if isinstance(diff, dict) else (),
    )


def _differences(diff: Mapping[str, Any]) -> tuple[Difference, ...]:
    return tuple(
        Difference(path, _side(sides, "expected"), _side(sides, "actual"))
        for path, sides in diff.items()
        if isinstance(sides, dict)
    )


def _side(sides: Mapping[str, Any], name: str) -> str | None:
    return dump_json(sides[name]) if name in sides else None


def _started(record: Mapping[str, Any]) -> float:
    return _seconds(str(record.get("timestamp"))[:19])


@lru_cache(maxsize=64)
def _seconds(timestamp: str) -> float:
    import calendar

    try:
        return calendar.timegm(time.strptime(timestamp, "%Y-%m-%dT%H:%M:%S"))
    except ValueError:
        return 0.0
