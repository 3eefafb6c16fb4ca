"""What GitHub Actions shows of a run: the step summary, and annotations on the tests' files."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import TextIO

from assay.files.paths import absolute, relative, within
from assay.files.terminal import PLAIN, one_line, sanitize
from assay.model.problems import Problem
from assay.model.report import Report
from assay.model.results import Result
from assay.report.cause_text import examples_of, extent, fact_lines
from assay.report.causes import Cause, causes_of
from assay.report.markdown import markdown_within
from assay.report.result_text import explain_result
from assay.report.summary import all_warnings

# GitHub's own limits for one step.
MAX_SUMMARY_BYTES = 1 << 20
MAX_ANNOTATIONS = 10
_LONGEST_MESSAGE = 4000
_LONGEST_TITLE = 200


def tell_github(report: Report, log: TextIO) -> None:
    """Write the summary and print the annotations. Nothing that goes wrong here changes the verdict."""
    lines = [*_error_annotations(report), *_warning_annotations(report)]
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            _append_summary(report, path)
        except OSError as error:
            problem = Problem(f"the step summary could not be written: {error.strerror}", path)
            lines.append(PLAIN.problem(problem, is_error=False))
    with contextlib.suppress(OSError):
        log.writelines(line + "\n" for line in lines)
        log.flush()


def _append_summary(report: Report, path: str) -> None:
    with open(path, "ab") as summary:
        used = os.fstat(summary.fileno()).st_size
        gap = b"\n\n" if used else b""
        text = markdown_within(report, MAX_SUMMARY_BYTES - used - len(gap))
        if not text:
            raise OSError(0, "it has reached its limit of 1 MiB")
        summary.write(gap + text)


def _error_annotations(report: Report) -> Iterator[str]:
    """Each cause has one before any has a second, since GitHub shows so few."""
    examples = list(examples_of(causes_of(report), every_case=True))
    firsts = [(cause, shown[0]) for cause, shown in examples]
    others = [(cause, result) for cause, shown in examples for result in shown[1:]]
    annotations = chain(
        (_of_problem(problem, report.root) for problem in report.errors),
        (_of_result(result, cause, report) for cause, result in (*firsts, *others)),
    )
    return _limited("error", annotations, count=len(report.errors) + len(firsts) + len(others))


def _warning_annotations(report: Report) -> Iterator[str]:
    warnings = all_warnings(report)
    annotations = (_annotation("warning", "assay", str(problem)) for problem in warnings)
    return _limited("warning", annotations, count=len(warnings))


def _limited(level: str, annotations: Iterable[str], count: int) -> Iterator[str]:
    """As many as GitHub shows of one level. If that is not all, the last says so."""
    if count <= MAX_ANNOTATIONS:
        yield from annotations
        return
    room = MAX_ANNOTATIONS - 1
    yield from islice(annotations, room)
    yield _annotation(level, "assay", f"and {count - room} more")


def _of_problem(problem: Problem, root: str) -> str:
    file = None
    if problem.path:
        # A problem's path is as it was shown: from the root or from the current folder.
        paths = [absolute(problem.path, folder) for folder in (root, os.getcwd())]
        file = next(filter(os.path.isfile, paths), None)
    return _annotation("error", "assay", str(problem), file, problem.line)


def _of_result(result: Result, cause: Cause, report: Report) -> str:
    path, line = report.places.get(result.id, (result.suite, None))
    file = absolute(path, report.root) if path else None
    lines = explain_result(result, PLAIN)
    if cause.count > 1:
        lines = [f"{extent(cause)}: {one_line(cause.summary)}", *fact_lines(cause), *lines]
    return _annotation("error", f"{result.status}: {result.label}", "\n".join(lines), file, line)


def _annotation(level: str, title: str, message: str, path: str | None = None, line: int | None = None) -> str:
    file = _in_repository(path) if path else None
    properties = []
    if file:
        properties.append(f"file={_escaped_property(file)}")
    if file and line:
        properties.append(f"line={line}")
    properties.append(f"title={_escaped_property(one_line(title[:_LONGEST_TITLE]))}")
    if len(message) > _LONGEST_MESSAGE:
        message = message[:_LONGEST_MESSAGE] + "\n[... cut here; the step's log has the rest ...]"
    text = sanitize(message) or one_line(title)
    return f"::{level} {','.join(properties)}::{_escaped(text)}"


def _escaped_property(text: str) -> str:
    return _escaped(text).replace(":", "%3A").replace(",", "%2C")


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _in_repository(path: str) -> str | None:
    """The path from the checkout. An annotation needs a file, so a case that is a folder is shown on its first."""
    with contextlib.suppress(OSError, ValueError):
        if os.path.isdir(path):
            with os.scandir(path) as entries:
                path = min((e.path for e in entries if e.is_file() and not e.name.startswith(".")), default=path)
        workspace = os.path.realpath(os.environ.get("GITHUB_WORKSPACE") or ".")
        path = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
        if within(path, workspace):
            return one_line(relative(path, workspace))
    return None
