"""JUnit XML. Whatever makes the run fail shows here as a failure or an error, load errors included."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from assay.files.terminal import PLAIN
from assay.model.report import Report, iso_time
from assay.model.results import Key, Result
from assay.model.status import Status
from assay.report.result_text import explain_result, first_line
from assay.report.stand_ins import errors_of_the_run, masked_as_skipped
from assay.report.xml_text import xml_text

# The suite that holds what belongs to no other: load errors, and the run's warnings.
_OWN_SUITE = "assay"
# GitLab reads no file of 30 MB or more.
MAX_BYTES = 29_000_000
_SHORTEST_CUT = 200
_LONGEST_MESSAGE = 300
_CUT = "\n[... cut to keep this file small; `assay log` has the rest ...]\n"


def render_junit(report: Report) -> Iterator[str]:
    by_suite = _by_suite(report)
    attempts: defaultdict[Key, list[Result]] = defaultdict(list)
    for result in report.retried:
        if result.bad:
            attempts[result.key].append(result)
    suites = []
    for name, results in by_suite.items():
        suite = Element("testsuite", {"name": xml_text(name), **_totals(results)})
        suite.set("time", _seconds(sum(result.duration_ms for result in results)))
        suite.set("timestamp", iso_time(report.started).removesuffix("Z"))
        for result in results:
            _add_case(suite, name, result, attempts.get(result.key, ()))
        if name == _OWN_SUITE and report.warnings:
            SubElement(suite, "system-err").text = xml_text(_warning_lines(report.warnings))
        indent(suite, level=1)
        suites.append(suite)
    totals = _totals([result for results in by_suite.values() for result in results])
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield (
        f'<testsuites name="assay" tests="{totals["tests"]}" failures="{totals["failures"]}"'
        f' errors="{totals["errors"]}" time="{_seconds(report.duration_ms)}">\n'
    )
    yield from _within_the_limit(suites)
    yield "</testsuites>\n"


def _within_the_limit(suites: Sequence[Element]) -> Iterator[str]:
    """The suites as text. While they are too large, the longest of the texts that matter least are halved."""
    pieces = []
    size = 0
    for suite in suites:
        text = _serialised(suite)
        size += len(text.encode())
        if size <= MAX_BYTES:
            pieces.append(text)
    if size <= MAX_BYTES:
        return iter(pieces)
    for texts in _texts_by_worth(suites):
        originals = {element: element.text or "" for element in texts}
        limit = max(map(len, originals.values()), default=0)
        while size > MAX_BYTES and limit:
            limit = limit // 2 if limit > _SHORTEST_CUT else 0
            for element, text in originals.items():
                if len(text) > limit + len(_CUT):
                    size -= len(_serialised(element).encode())
                    element.text = text[: limit // 2] + _CUT + text[len(text) - limit // 2 :]
                    size += len(_serialised(element).encode())
    return map(_serialised, suites)


def _texts_by_worth(suites: Sequence[Element]) -> tuple[list[Element], list[Element], list[Element]]:
    """The elements with text: of cases that are not bad, of bad ones' output, and of what explains them."""
    of_good, of_output, of_verdicts = [], [], []
    for case in (case for suite in suites for case in suite):
        verdicts = [element for element in case if element.tag in ("failure", "error")]
        others = [element for element in case.iter() if element.tag in ("system-out", "system-err", "stackTrace")]
        of_verdicts += verdicts
        if verdicts:
            of_output += others
        else:
            of_good += others
    return of_good, of_output, of_verdicts


def _serialised(element: Element) -> str:
    return f"  {_inert(tostring(element, 'unicode'))}\n"


def _by_suite(report: Report) -> dict[str, list[Result]]:
    """What becomes a `testcase`, by the name of its `testsuite`."""
    names = {suite.path: suite.name for suite in report.suites}
    by_suite: defaultdict[str, list[Result]] = defaultdict(list)
    for result in (*report.results, *masked_as_skipped(report)):
        name = names.get(result.suite, result.suite) or _OWN_SUITE
        if result.target is not None:
            name += f" [{result.target}]"
        by_suite[name].append(result)
    own = list(errors_of_the_run(report))
    if own or report.warnings:
        by_suite[_OWN_SUITE] += own
    return by_suite


def _seconds(milliseconds: float) -> str:
    return f"{milliseconds / 1000:.3f}"


def _kind(result: Result) -> str | None:
    """The element that says how it ended. A good one has none."""
    if result.bad:
        return "failure" if result.status in (Status.FAIL, Status.DIFF) else "error"
    return None if result.good else "skipped"


def _totals(results: Sequence[Result]) -> dict[str, str]:
    kinds = [_kind(result) for result in results]
    return {
        "tests": str(len(results)),
        "failures": str(kinds.count("failure")),
        "errors": str(kinds.count("error")),
        "skipped": str(kinds.count("skipped")),
    }


def _add_case(suite: Element, suite_name: str, result: Result, earlier: Sequence[Result]) -> None:
    time = _seconds(result.duration_ms)
    case = SubElement(suite, "testcase", name=xml_text(result.name), classname=xml_text(suite_name), time=time)
    message = _message(result)
    kind = _kind(result)
    if kind == "skipped":
        SubElement(case, kind, message=message)
    elif kind:
        body = "\n".join(explain_result(result, PLAIN))
        SubElement(case, kind, message=message, type=result.status.value).text = xml_text(body)
    # Maven Surefire's way, which the schema knows: these elements count as no failure.
    prefix = "flaky" if result.good else "rerun"
    for attempt in earlier:
        tag = prefix + str(_kind(attempt)).title()
        element = SubElement(case, tag, message=_message(attempt), type=attempt.status.value)
        SubElement(element, "stackTrace").text = xml_text("\n".join(explain_result(attempt, PLAIN)))
    stdout, stderr = ("", "") if result.good else (result.stdout, result.stderr)
    # The schema has no property or attribute that could say it.
    if result.reused:
        stdout = "reused: nothing that it read has changed"
    warnings = [warning for attempt in (*earlier, result) for warning in attempt.warnings]
    for tag, text in (("system-out", stdout), ("system-err", _warning_lines(warnings) + stderr)):
        if text:
            SubElement(case, tag).text = xml_text(text)


def _message(result: Result) -> str:
    line = first_line(result.reason)
    return xml_text(line if len(line) <= _LONGEST_MESSAGE else line[:_LONGEST_MESSAGE] + "...")


def _warning_lines(warnings: Iterable[object]) -> str:
    return "".join(f"warning: {warning}\n" for warning in warnings)


def _inert(xml: str) -> str:
    """The same document, in which a CI server finds no command if it is printed to the log."""
    return re.sub(r"(?m)^([^\S\n]*)::", r"\1&#58;:", xml.replace("##[", "##&#91;"))
