"""Every fixture and suite of one folder, for the commands that work on files alone."""

import os
from dataclasses import dataclass
from typing import NoReturn

from assay import AssayError
from assay.files.paths import ENVIRONMENT_MARKS, SKIPPED_FOLDERS
from assay.formats.docdb.homes import is_another_formats, is_fixture, is_json, is_suite, stem_of


@dataclass(frozen=True, slots=True)
class DataFile:
    path: str
    name: str
    is_fixture: bool


def data_files(folder: str) -> list[DataFile]:
    """The files that a run would read: no hidden ones, none of other tools, and no fixtures below the top."""
    found = []
    for parent, folders, names in os.walk(folder, onerror=_refuse):
        entries = {*folders, *names}
        if parent != folder and (is_another_formats(parent, entries) or not entries.isdisjoint(ENVIRONMENT_MARKS)):
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in SKIPPED_FOLDERS)
        for entry in sorted(os.scandir(parent), key=lambda entry: entry.name):
            fixture = parent == folder and is_fixture(entry.name)
            if fixture or (is_json(entry.name) and is_suite(entry)):
                found.append(DataFile(entry.path, stem_of(os.path.relpath(entry.path, folder)), fixture))
    if not found:
        raise AssayError("this folder holds no fixture or suite", folder, help="name the right one with --dir")
    return found


def _refuse(error: OSError) -> NoReturn:
    remedy = "name a readable folder of suites with --dir"
    raise AssayError(f"the folder cannot be read: {error.strerror}", error.filename, help=remedy)
