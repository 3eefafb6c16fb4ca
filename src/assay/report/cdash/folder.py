"""The folder of a CDash report: a file for each build, among whatever else the user keeps there."""

import glob
import os
from itertools import chain
from typing import BinaryIO
from urllib.parse import quote

from assay.files.writing import check_replaceable, discard, write_atomically
from assay.model.problems import AssayError
from assay.model.report import Report

FILE_GLOBS = ("Test.xml", "Test-*.xml")


def file_name(target: str | None) -> str:
    return "Test.xml" if target is None else f"Test-{quote(target, safe='')}.xml"


def _beginning(name: str) -> bytes:
    """It holds the file's name, so that a copy which the user keeps under another is not taken for ours."""
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<?assay {name}?>\n'.encode(errors="replace")


def files_in(folder: str) -> list[str]:
    """The files of the report. Raises AssayError if something else has such a name."""
    names = sorted(name for pattern in FILE_GLOBS for name in glob.glob(pattern, root_dir=folder))
    paths = [os.path.join(folder, name) for name in names]
    for path in paths:
        _check_is_ours(path)
    return paths


def _check_is_ours(path: str) -> None:
    def is_ours(file: BinaryIO) -> bool:
        beginning = _beginning(os.path.basename(path))
        return file.read(len(beginning)) == beginning

    check_replaceable(path, "cdash report", is_ours)


def check_folder(folder: str) -> None:
    if os.path.lexists(folder) and not os.path.isdir(folder):
        raise AssayError("the cdash report needs a folder, and this is none", folder, help="write cdash=DIR")
    files_in(folder)


def discard_folder(folder: str) -> None:
    for path in files_in(folder):
        discard(path)


def write_folder(report: Report, folder: str) -> None:
    """Write every build or none, since a part could be all green."""
    from assay.report.cdash.document import render_builds

    discard_folder(folder)
    os.makedirs(folder, exist_ok=True)
    try:
        for target, pieces in render_builds(report):
            name = file_name(target)
            chunks = (piece.encode() for piece in pieces)
            write_atomically(os.path.join(folder, name), chain([_beginning(name)], chunks), durable=False)
    except BaseException:
        discard_folder(folder)
        raise
