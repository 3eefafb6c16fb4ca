"""The project root, and `assay.toml` in it."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pluggy

from assay.files.paths import from_here, misnamed, nearest_with, refuse_misnamed
from assay.files.toml import Table, read_table
from assay.model.problems import AssayError
from assay.project.target_tables import Declared, read_target

FILE_NAME = "assay.toml"
WORKSPACE_NAME = ".assay"


class Config(NamedTuple):
    paths: Sequence[str] = ()
    plugins: Sequence[str] = ()
    keep_runs: int | None = None
    skip_oversized: bool = False
    resources: Mapping[str, int] = {}
    targets: Mapping[str, Declared] = {}
    """Empty until `with_plugins`, since the formats read their own keys."""
    secrets: Sequence[str] = ()
    cluster: Mapping[str, Any] = {}
    top: Table | None = None
    """Its other keys are refused once the plugins have claimed theirs."""


def find_root(paths: Sequence[str | os.PathLike[str]] = ()) -> str:
    """The folder of the `assay.toml` that governs all the paths, or else the current folder.

    Without such a file it is the nearest folder upward with `.assay/`, or else the current one.
    """
    try:
        here = os.getcwd()
    except OSError:
        raise AssayError("the current folder no longer exists", help="change to one that does") from None
    own = nearest_with(FILE_NAME, here)
    folders = {_folder_of(os.fspath(path)) for path in paths}
    governing = {nearest_with(FILE_NAME, folder) for folder in folders}
    if len(governing) == 1 and (root := governing.pop()):
        return os.path.realpath(root)
    return own or nearest_with(WORKSPACE_NAME, here) or _misnamed_root(here) or here


def _folder_of(argument: str) -> str:
    path = os.path.abspath(argument.removeprefix("git@"))
    return path if os.path.isdir(path) else os.path.dirname(path)


def _misnamed_root(folder: str) -> str | None:
    while not misnamed(os.path.join(folder, FILE_NAME)):
        if folder == os.path.dirname(folder) or os.path.lexists(os.path.join(folder, ".git")):
            return None
        folder = os.path.dirname(folder)
    return folder


def read_config(root: str) -> Config:
    path = os.path.join(root, FILE_NAME)
    if not os.path.isfile(path):
        refuse_misnamed(path, from_here(path))
        return Config()
    table = read_table(path)
    resources = table.table("resources")
    return Config(
        paths=[os.path.join(root, path) for path in table.texts("paths")],
        plugins=table.texts("plugins"),
        secrets=table.texts("secrets"),
        keep_runs=table.count("keep_runs"),
        skip_oversized=table.flag("skip_oversized"),
        resources={kind: resources.count(kind) or 0 for kind in resources.names()},
        cluster=_read_cluster(table.table("cluster"), root),
        top=table,
    )


def _read_cluster(table: Table, root: str) -> Mapping[str, Any]:
    if not table.names():
        return {}
    from assay.project.clusters import read_settings

    return read_settings(table, root)


def with_plugins(config: Config, root: str, plugins: pluggy.PluginManager) -> Config:
    """Read the targets, have plugins check the tables that they claim, and refuse any other key."""
    if config.top is None:
        return config
    tables = config.top.table("targets")
    targets = {name: read_target(name, tables, plugins) for name in tables.names()}
    for claim in plugins.hook.assay_config_tables():
        for name, check in claim.items():
            if config.top.table(name).names():
                check(root)
    config.top.refuse_the_rest()
    return config._replace(targets=targets)
