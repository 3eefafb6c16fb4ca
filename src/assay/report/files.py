"""Writing the reports that `--report KIND=FILE` asks for."""

import contextlib
import importlib
import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import BinaryIO

from assay.files.writing import check_replaceable, discard, write_atomically
from assay.model.events import Event, Listener, RunEnding
from assay.model.problems import AssayError, Problem, suggestion
from assay.model.report import Report

STDOUT = "-"

# Each kind's module, imported on use since most runs write none, and its file if none is named: Canary's.
KINDS = {
    "html": ("html.page", "HTML/index.html"),
    "markdown": ("markdown", "MARKDOWN/index.md"),
    "junit": ("junit", "junit.xml"),
    "json": ("json_report", "canary.json"),
    "events": ("event_stream", "events.jsonl"),
}

# How each kind begins, in every release.
_BEGINNINGS = {
    "html": r"(?s)<!doctype html>.*<title>assay report</title>",
    "markdown": r"## \S+ assay: (success|failure|error)\s",
    "junit": r'<\?xml [^>]*>\s*<testsuites name="assay" ',
    "json": r'\{\s*"schema":\s*\d+,\s*"run":\s*\{\s*"run_id"',
    "events": r'\{"schema": \d+, "event": "run_started"',
}
_BEGINNING_BYTES = 4096


def default_file(kind: str) -> str:
    if kind not in KINDS:
        remedy = suggestion(kind, KINDS, f"write KIND=FILE; the kinds are {', '.join(KINDS)}")
        raise AssayError(f"there is no report of the kind {kind!r}", help=remedy)
    return KINDS[kind][1]


def prepare_reports(wanted: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    """Refuse a bad request before anything runs. Gives each kind with its absolute path, or STDOUT."""
    for kind, path in wanted:
        default_file(kind)
        if not path or (path != STDOUT and os.path.isdir(path)):
            raise AssayError(f"the {kind} report needs a file's name", path or None, help=f"write {kind}=FILE")
    paths = [path if path == STDOUT else os.path.abspath(path) for _, path in wanted]
    if len(set(paths)) < len(paths):
        raise AssayError("two reports would be written to the same file", help="give each its own")
    reports = [(kind, path) for (kind, _), path in zip(wanted, paths, strict=True)]
    for kind, path in reports:
        _check_replaceable(kind, path)
    return reports


def _check_replaceable(kind: str, path: str) -> None:
    def is_report(file: BinaryIO) -> object:
        return re.match(_BEGINNINGS[kind].encode(), file.read(_BEGINNING_BYTES))

    if path != STDOUT:
        check_replaceable(path, f"{kind} report", is_report)


def takes_stdout(wanted: Iterable[tuple[str, str]]) -> bool:
    return any(path in (STDOUT, "/dev/stdout", "/dev/fd/1") for _, path in wanted)


def discard_reports(wanted: Sequence[tuple[str, str]]) -> None:
    """Once a command is accepted, remove the last run's reports, so that a run which dies leaves no green one."""
    for kind, path in wanted:
        _check_replaceable(kind, path)
    for kind, path in wanted:
        try:
            if path != STDOUT:
                discard(path)
        except OSError as error:
            raise AssayError(f"the earlier {kind} report cannot be removed: {error.strerror}", path) from None


def report_listeners(wanted: Sequence[tuple[str, str]], fail: Callable[[Problem], None]) -> list[Listener]:
    def at_the_end(event: Event) -> None:
        if isinstance(event, RunEnding):
            write_reports(event.report, [(kind, path) for kind, path in wanted if kind != "events"], fail)

    if live := [path for kind, path in wanted if kind == "events"]:
        from assay.report.event_stream import EventStream

        return [at_the_end, *(EventStream(path, fail) for path in live)]
    return [at_the_end]


def write_reports(report: Report, wanted: Iterable[tuple[str, str]], fail: Callable[[Problem], None]) -> None:
    for kind, path in wanted:
        pieces = getattr(importlib.import_module(f"assay.report.{KINDS[kind][0]}"), f"render_{kind}")(report)
        try:
            if path == STDOUT:
                _print(pieces)
                continue
            # Someone may have saved a file there during the run.
            _check_replaceable(kind, path)
            os.makedirs(os.path.dirname(path), exist_ok=True)
            write_atomically(path, (piece.encode() for piece in pieces), durable=False)
            report.files.append((kind, path))
        except OSError as error:
            fail(Problem(f"the {kind} report could not be written: {error.strerror}", path))
        except AssayError as error:
            fail(error.problem)


def _print(pieces: Iterable[str]) -> None:
    """In UTF-8, whatever the locale."""
    with contextlib.suppress(BrokenPipeError):
        sys.stdout.flush()
        if binary := getattr(sys.stdout, "buffer", None):
            binary.writelines(piece.encode() for piece in pieces)
        else:
            sys.stdout.writelines(pieces)
        sys.stdout.flush()
