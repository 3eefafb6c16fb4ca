"""The project root, and `assay.toml` in it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from assay.files.paths import CASE_SEPARATOR, CONFIG_NAME, from_here, misnamed, nearest_with, refuse_misnamed
from assay.model.measurements import Bounds, DeclaredBounds, checked_bounds
from assay.model.observations import DeclaredInputs
from assay.model.problems import AssayError
from assay.model.request import Selection
from assay.model.secrets import Secrets
from assay.plugins.formats import Format, imported
from assay.project.targets import DeclaredTarget, read_target
from assay.workspace.layout import KEEP_RUNS

if TYPE_CHECKING:
    from assay.files.toml import Table

WORKSPACE_NAME = ".assay"


class Config(NamedTuple):
    paths: Sequence[str] = ()
    plugins: Sequence[str] = ()
    keep_runs: int = KEEP_RUNS
    skip_oversized: bool = False
    resources: Mapping[str, int] = {}
    targets: Mapping[str, DeclaredTarget] = {}
    """Empty until `with_formats`, since the formats read their own keys."""
    settings: Mapping[str, Any] = {}
    """Likewise: what each format made of its own table."""
    secrets: Sequence[str] = ()
    cluster: Mapping[str, Any] = {}
    bounds: Sequence[DeclaredBounds] = ()
    inputs: Sequence[DeclaredInputs] = ()
    top: Table | None = None
    """Its other keys are refused once the plugins have claimed theirs."""


def find_root(paths: Sequence[object] = ()) -> str:
    """The folder of the `assay.toml` that governs all the paths, or else the current folder.

    Without such a file it is the nearest folder upward with `.assay/`, or else the current one.
    """
    try:
        here = os.getcwd()
    except OSError:
        raise AssayError("the current folder no longer exists", help="change to one that does") from None
    own = nearest_with(CONFIG_NAME, here)
    folders = {_folder_of(path, here) for path in paths}
    governing = {nearest_with(CONFIG_NAME, folder) for folder in folders}
    if len(governing) == 1 and (root := governing.pop()):
        return os.path.realpath(root)
    return own or nearest_with(WORKSPACE_NAME, here) or _misnamed_root(here) or here


def _folder_of(argument: object, here: str) -> str:
    if isinstance(argument, Selection):
        return argument.root or here
    assert isinstance(argument, str | os.PathLike), f"{argument!r} is no path"
    # What follows the separator is a case's name, which may hold `..`.
    path = os.path.abspath(os.fspath(argument).partition(CASE_SEPARATOR)[0])
    return path if os.path.isdir(path) else os.path.dirname(path)


def _misnamed_root(folder: str) -> str | None:
    while not misnamed(os.path.join(folder, CONFIG_NAME)):
        if folder == os.path.dirname(folder) or os.path.lexists(os.path.join(folder, ".git")):
            return None
        folder = os.path.dirname(folder)
    return folder


def read_config(root: str) -> Config:
    path = os.path.join(root, CONFIG_NAME)
    if not os.path.isfile(path):
        refuse_misnamed(path, from_here(path))
        return Config()
    from assay.files.toml import read_table

    table = read_table(path)
    resources = table.table("resources")
    keep_runs = table.count("keep_runs")
    return Config(
        paths=[os.path.join(root, path) for path in table.texts("paths")],
        plugins=table.texts("plugins"),
        secrets=table.texts("secrets"),
        keep_runs=KEEP_RUNS if keep_runs is None else keep_runs,
        skip_oversized=table.flag("skip_oversized"),
        resources={kind: resources.count(kind) or 0 for kind in resources.names()},
        cluster=_read_cluster(table.table("cluster"), root),
        bounds=_read_bounds(table.table("bounds")),
        inputs=_read_inputs(table.table("inputs"), root),
        top=table,
    )


def _read_inputs(table: Table, root: str) -> list[DeclaredInputs]:
    declared = []
    for pattern in table.names():
        paths = tuple(map(os.path.normpath, table.texts(pattern)))
        if not paths:
            raise table.error(pattern, "names no input", "list the files and folders that these cases rest on")
        declared.append(DeclaredInputs(pattern, paths, table.line_of(pattern)))
    return declared


def _read_bounds(tables: Table) -> list[DeclaredBounds]:
    declared = []
    for pattern in tables.names():
        table = tables.table(pattern)
        if not table.names():
            raise tables.error(pattern, "bounds nothing", "add a line such as `seconds = { max = 2 }`")
        by_name = {name: _read_min_and_max(table, name) for name in table.names()}
        declared.append(DeclaredBounds(pattern, by_name, tables.line_of(pattern)))
    return declared


def _read_min_and_max(measurements: Table, name: str) -> Bounds:
    table = measurements.table(name)
    least, most = table.number("min"), table.number("max")
    table.refuse_the_rest()
    if least is None and most is None:
        raise measurements.error(name, "bounds nothing", "give it `min`, `max` or both")
    try:
        return checked_bounds(least, most)
    except ValueError as error:
        raise measurements.error(name, f"allows no value: {error}", "swap the two") from None


def _read_cluster(table: Table, root: str) -> Mapping[str, Any]:
    if not table.names():
        return {}
    from assay.project.clusters import read_settings

    return read_settings(table, root)


def with_formats(config: Config, root: str, formats: Sequence[Format]) -> Config:
    """Read the targets and the formats' own tables, and refuse any other key."""
    if config.top is None:
        return config
    tables = config.top.table("targets")
    targets = {name: read_target(name, tables, formats) for name in tables.names()}
    settings = {}
    for format in formats:
        if format.settings and (table := config.top.table(format.name)).names():
            settings[format.name] = imported(format.settings)(table, root)
    config.top.refuse_the_rest()
    return config._replace(targets=targets, settings=settings)


def secrets_here() -> Secrets:
    """Those of the environment, for a command that has no project, or that failed before it had one."""
    secrets = Secrets()
    with contextlib.suppress(AssayError, OSError):
        secrets.list_names(read_config(find_root()).secrets)
    secrets.learn(os.environ)
    return secrets
