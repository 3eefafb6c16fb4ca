"""The kinds of report, and writing those that `--report KIND=FILE` asks for."""

import contextlib
import glob
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import BinaryIO, NamedTuple

from assay.files.writing import check_replaceable, discard, write_atomically
from assay.model.events import Event, Listener, RunEnding
from assay.model.problems import AssayError, Problem, suggestion
from assay.model.report import Report
from assay.plugins.formats import imported
from assay.plugins.manager import built_in_formats
from assay.report.cdash import folder as cdash_folder

STDOUT = "-"
_BEGINNING_BYTES = 4096

# A kind, and a path or STDOUT.
ReportFile = tuple[str, str]
OnFailure = Callable[[Problem], None]
OnWritten = Callable[[str, str], None]


class ReportKind(NamedTuple):
    renderer: str
    """Turns a Report into pieces of text. It is imported on use, since most runs write no report."""
    file: str
    """Where it goes if neither the user nor a format names a file."""
    beginning: str
    """A pattern for how it begins, in every release. Only such a file is replaced."""


KINDS = {
    "html": ReportKind(
        "assay.report.html.page:render_html",
        file="report.html",
        beginning=r"(?s)<!doctype html>.*<title>assay report</title>",
    ),
    "markdown": ReportKind(
        "assay.report.markdown:render_markdown",
        file="report.md",
        beginning=r"## \S+ assay: (success|failure|error)\s",
    ),
    "junit": ReportKind(
        "assay.report.junit:render_junit",
        file="junit.xml",
        beginning=r'<\?xml [^>]*>\s*<testsuites name="assay" ',
    ),
    "json": ReportKind(
        "assay.report.json_report:render_json",
        file="report.json",
        beginning=r'\{\s*"schema":\s*\d+,\s*"run":\s*\{\s*"run_id"',
    ),
    "events": ReportKind(
        "assay.report.event_stream:render_events",
        file="events.jsonl",
        beginning=r'\{"schema": \d+, "event": "run_started"',
    ),
}
# The one kind that is a folder, with a file for each target.
CDASH = "cdash"
KIND_NAMES = (*KINDS, CDASH)


def default_file(kind: str) -> str:
    _check_kind(kind)
    if kind == CDASH:
        return "CDASH"
    for format in built_in_formats():
        if kind in format.report_files:
            return format.report_files[kind]
    return KINDS[kind].file


def _check_kind(kind: str) -> None:
    if kind not in KIND_NAMES:
        remedy = suggestion(kind, KIND_NAMES, f"write KIND=FILE; the kinds are {', '.join(KIND_NAMES)}")
        raise AssayError(f"there is no report of the kind {kind!r}", help=remedy)


def takes_stdout(wanted: Iterable[ReportFile]) -> bool:
    return any(path in (STDOUT, "/dev/stdout", "/dev/fd/1") for _, path in wanted)


def written_globs(wanted: Iterable[ReportFile]) -> Iterator[str]:
    """The real paths of the reports' files. What else a folder holds is the user's, and may be a test's input."""
    for kind, path in wanted:
        place = glob.escape(os.path.realpath(path))
        if kind == CDASH:
            yield from (os.path.join(place, pattern) for pattern in cdash_folder.FILE_GLOBS)
        else:
            yield place


def prepare_reports(wanted: Sequence[ReportFile]) -> list[ReportFile]:
    """Refuse a bad request before anything runs. Gives each kind with its absolute path, or STDOUT."""
    reports = []
    for kind, path in wanted:
        _check_kind(kind)
        if kind == CDASH:
            _check_cdash_request(path)
        elif not path or (path != STDOUT and os.path.isdir(path)):
            raise AssayError(f"the {kind} report needs a file's name", path or None, help=f"write {kind}=FILE")
        reports.append((kind, path if path == STDOUT else os.path.abspath(path)))
    if len({path for _, path in reports}) < len(reports):
        raise AssayError("two reports would be written to the same file", help="give each its own")
    for kind, path in reports:
        _check_replaceable(kind, path)
    return reports


def _check_cdash_request(path: str) -> None:
    from assay.report.cdash.builds import chosen_fields

    if path in ("", STDOUT):
        raise AssayError("the cdash report needs a folder's name", help="write cdash=DIR")
    chosen_fields()


def _check_replaceable(kind: str, path: str) -> None:
    def is_report(file: BinaryIO) -> object:
        return re.match(KINDS[kind].beginning.encode(), file.read(_BEGINNING_BYTES))

    if kind == CDASH:
        cdash_folder.check_folder(path)
    elif path != STDOUT:
        check_replaceable(path, f"{kind} report", is_report)


def discard_reports(wanted: Sequence[ReportFile]) -> None:
    """Once a command is accepted, remove the last run's reports, so that a run which dies leaves no green one."""
    for kind, path in wanted:
        _check_replaceable(kind, path)
    for kind, path in wanted:
        try:
            if kind == CDASH:
                cdash_folder.discard_folder(path)
            elif path != STDOUT:
                discard(path)
        except OSError as error:
            raise AssayError(f"the earlier {kind} report cannot be removed: {error.strerror}", path) from None


def report_listeners(wanted: Sequence[ReportFile], fail: OnFailure, written: OnWritten) -> list[Listener]:
    """The listeners that write a run's reports: events as they happen, and the others at the end."""

    def at_the_end(event: Event) -> None:
        if isinstance(event, RunEnding):
            write_reports(event.report, [(kind, path) for kind, path in wanted if kind != "events"], fail, written)

    listeners: list[Listener] = [at_the_end]
    for kind, path in wanted:
        if kind == "events":
            from assay.report.event_stream import EventStream

            listeners.append(EventStream(None if path == STDOUT else path, fail, written))
    return listeners


def write_reports(report: Report, wanted: Iterable[ReportFile], fail: OnFailure, written: OnWritten) -> None:
    """`written` is given the kind and path of each file."""
    for kind, path in wanted:
        try:
            if path == STDOUT:
                print_pieces(imported(KINDS[kind].renderer)(report))
                continue
            # Someone may have saved a file there during the run.
            _check_replaceable(kind, path)
            _write(report, kind, path)
            written(kind, path)
        except OSError as error:
            fail(Problem(f"the {kind} report could not be written: {error.strerror}", path))
        except AssayError as error:
            fail(error.problem)


def _write(report: Report, kind: str, path: str) -> None:
    if kind == CDASH:
        cdash_folder.write_folder(report, path)
        return
    pieces = imported(KINDS[kind].renderer)(report)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    write_atomically(path, (piece.encode() for piece in pieces), durable=False)


def print_pieces(pieces: Iterable[str]) -> None:
    """Print in UTF-8, whatever the locale."""
    with contextlib.suppress(BrokenPipeError):
        sys.stdout.flush()
        if binary := getattr(sys.stdout, "buffer", None):
            binary.writelines(piece.encode() for piece in pieces)
        else:
            sys.stdout.writelines(pieces)
        sys.stdout.flush()
