"""Writing a first test, or a first folder of tests."""

import functools
import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Unpack

from assay.api.keywords import Path, ProjectOptions
from assay.files.paths import CONFIG_NAME, from_here
from assay.files.text import decode, encode_like, read_bytes
from assay.files.toml import Table, read_table
from assay.files.writing import write_atomically
from assay.model.problems import AssayError, suggestion
from assay.plugins.formats import NewTest, Scaffold, imported
from assay.project.project import Project


class Written(NamedTuple):
    scaffold: Scaffold
    path: str
    """The test's folder, or its one file."""
    files: list[str]


def scaffolds(project: Project) -> dict[str, Scaffold]:
    """By format. The first is the default."""
    return {format.name: imported(format.templates) for format in project.plugins.formats if format.templates}


def new(
    path: Path,
    *,
    format: str | None = None,
    template: str = "default",
    tags: Sequence[str] = (),
    priority: str = "medium",
    description: str = "",
    depends: Sequence[str] = (),
    force: bool = False,
    **options: Unpack[ProjectOptions],
) -> list[str]:
    """Write a test from a template at `path`. Gives the files that it wrote."""
    test = NewTest(os.fspath(path), template, tags, priority, description, depends)
    return write_test(Project((), options), test, format, force).files


def write_test(project: Project, test: NewTest, format: str | None, force: bool) -> Written:
    """`test.name` is the path that was given."""
    folder = os.path.normpath(test.name)
    name = os.path.basename(folder)
    scaffold = _scaffold(project, _format_meant(project, name, test.template) if format is None else format)
    if scaffold.place:
        folder = name = scaffold.place(folder)
    elif not re.fullmatch(r"[a-z0-9]+(?:-+[a-z0-9]+)*", name):
        tidied = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-") or "my-test"
        raise AssayError(
            f"{name!r} cannot be a test's name",
            help=f"use lower-case letters, digits and inner hyphens: {tidied}",
        )
    if os.path.lexists(folder) and not force:
        raise AssayError("already exists", folder, help="choose another name, or overwrite it with --force")
    files = scaffold.new(test._replace(name=name))
    home = os.path.dirname(folder) if scaffold.place else folder
    _check_replaceable(home, files, scaffold.format)
    configured = _configure(project.root, *scaffold.config) if scaffold.config else []
    return Written(scaffold, folder, _write(home, files) + configured)


def _check_replaceable(folder: str, files: Mapping[str, str], format: str) -> None:
    """Even --force replaces only the files of a test of this format, which its template's first file marks."""
    mark = next(iter(files))
    is_test = os.path.isfile(os.path.join(folder, mark))
    for name in files:
        path = os.path.join(folder, name)
        if os.path.realpath(path) != os.path.join(os.path.realpath(folder), os.path.normpath(name)):
            raise AssayError("lies behind a symbolic link, so it is not replaced", path, help="remove the link")
        if not is_test and os.path.exists(path) and os.path.getsize(path):
            message = f"is not replaced: a folder without {mark} is no {format} test"
            raise AssayError(message, path, help="choose another name")


def _format_meant(project: Project, name: str, template: str) -> str | None:
    known = scaffolds(project).values()
    by_name = [one.format for one in known if one.names and re.fullmatch(one.names, name)]
    # A template that is a path is a test to copy, whatever it is called.
    by_template = [one.format for one in known if template in one.templates and not os.path.exists(template)]
    return next(iter(by_name + by_template), None)


def init(folder: Path = "tests", *, format: str | None = None, **options: Unpack[ProjectOptions]) -> list[str]:
    """Lay out a folder for tests, overwriting nothing. Gives the files that it wrote."""
    project = Project((), options)
    scaffold = _scaffold(project, format)
    files = scaffold.init()
    missing = {name: text for name, text in files.items() if not os.path.lexists(os.path.join(folder, name))}
    return _write(os.fspath(folder), missing) + (_configure(project.root, *scaffold.config) if scaffold.config else [])


def _configure(root: str, keys: Sequence[str], addition: str) -> list[str]:
    """Add a table to assay.toml, unless it has it."""
    shown = from_here(path := os.path.join(root, CONFIG_NAME))
    original = read_bytes(path, shown) if os.path.lexists(path) else b""
    text = decode(original, shown)
    if original and functools.reduce(Table.table, keys, read_table(path)).names():
        return []
    if text:
        addition = f"\n{addition}"
    if "\r\n" in text:
        addition = addition.replace("\n", "\r\n")
    text += addition
    try:
        tomllib.loads(text)
        write_atomically(path, encode_like(text, original))
    except (tomllib.TOMLDecodeError, OSError) as error:
        raise AssayError(f"[{'.'.join(keys)}] cannot be added: {error}", shown, help="add it by hand") from None
    return [shown]


def _scaffold(project: Project, format: str | None) -> Scaffold:
    known = scaffolds(project)
    if format is not None and format not in known:
        remedy = suggestion(format, known, f"the formats are {', '.join(known)}")
        raise AssayError(f"there is no template for the format {format!r}", help=remedy)
    return known[format or next(iter(known))]


def _write(folder: str, files: Mapping[str, str]) -> list[str]:
    paths = []
    for name, text in files.items():
        paths.append(path := os.path.join(folder, name))
        try:
            os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
            write_atomically(path, text.encode(errors="surrogateescape"))
            if text.startswith("#!"):
                mode = os.stat(path).st_mode
                os.chmod(path, mode | (mode & 0o444) >> 2)
        except OSError as error:
            raise AssayError(f"cannot be written: {error.strerror}", path) from None
    return paths
