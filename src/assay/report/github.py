"""What GitHub Actions shows of a run: the step summary, and annotations on the tests' files."""

import contextlib
import os
from collections.abc import Iterator
from typing import TextIO

from assay.files.paths import absolute, relative, within
from assay.files.terminal import PLAIN, one_line, sanitize
from assay.model.problems import Problem
from assay.model.report import Report
from assay.report.markdown import markdown_within
from assay.report.result_text import explain_result
from assay.report.summary import bad_of, group_label, warnings_of

# GitHub's own limits for one step.
MAX_SUMMARY_BYTES = 1 << 20
MAX_ANNOTATIONS = 10
_LONGEST_MESSAGE = 4000
_LONGEST_TITLE = 200


def tell_github(report: Report, log: TextIO) -> None:
    """Nothing that goes wrong here changes the verdict."""
    lines = [*_annotations(report), *_warnings(report)]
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
        if not (text := markdown_within(report, MAX_SUMMARY_BYTES - used - len(gap))):
            raise OSError(0, "it has reached its limit of 1 MiB")
        summary.write(gap + text)


def _annotations(report: Report) -> Iterator[str]:
    own, groups = bad_of(report.results)
    count = len(report.errors) + len(own) + len(groups)
    room = MAX_ANNOTATIONS - (count > MAX_ANNOTATIONS)
    errors = report.errors[:room]
    own = own[: room - len(errors)]
    for problem in errors:
        # A problem's path is as it was shown: from the root or from the current folder.
        paths = [absolute(problem.path, folder) for folder in (report.root, os.getcwd())] if problem.path else []
        yield _annotation("error", "assay", str(problem), next(filter(os.path.isfile, paths), None), problem.line)
    for result in own:
        path, line = report.places.get(result.id, (result.suite, None))
        text = "\n".join(explain_result(result, PLAIN))
        yield _annotation("error", f"{result.status}: {result.label}", text, path and absolute(path, report.root), line)
    for group in groups[: room - len(errors) - len(own)]:
        yield _annotation("error", f"{group[0].status}: {group_label(group)}", group[0].reason)
    if count > room:
        yield _annotation("error", "assay", f"and {count - room} more")


def _warnings(report: Report) -> Iterator[str]:
    """GitHub counts these apart from errors."""
    warnings = [*report.warnings, *warnings_of(report.results)]
    room = MAX_ANNOTATIONS - (len(warnings) > MAX_ANNOTATIONS)
    for problem in warnings[:room]:
        yield _annotation("warning", "assay", str(problem))
    if len(warnings) > room:
        yield _annotation("warning", "assay", f"and {len(warnings) - room} more")


def _annotation(level: str, title: str, message: str, path: str | None = None, line: int | None = None) -> str:
    file = path and _in_workspace(path)
    properties = {"file": file, "line": file and line, "title": one_line(title[:_LONGEST_TITLE])}
    shown = ",".join(
        f"{name}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
        if value
    )
    return f"::{level} {shown}::{_escaped(sanitize(message[:_LONGEST_MESSAGE]) or one_line(title))}"


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _in_workspace(path: str) -> str | None:
    """An annotation needs a file, so a case that is a folder is shown on the first file in it."""
    with contextlib.suppress(OSError, ValueError):
        if os.path.isdir(path):
            with os.scandir(path) as entries:
                path = min((e.path for e in entries if e.is_file() and not e.name.startswith(".")), default=path)
        workspace = os.path.realpath(os.environ.get("GITHUB_WORKSPACE") or ".")
        path = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
        if within(path, workspace):
            return one_line(relative(path, workspace))
    return None
