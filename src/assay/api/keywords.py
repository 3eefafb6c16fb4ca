"""The keyword arguments of the public functions, for type checkers. What they mean is in `api/options.py`."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from assay.model.request import Only, Selection

Path = str | os.PathLike[str]
# What the functions take as arguments.
Cases = Path | Selection


class ProjectOptions(TypedDict, total=False):
    workspace: Path | None
    plugins: Sequence[str]


class SelectOptions(ProjectOptions, total=False):
    keywords: str | Sequence[str]
    tags: str | Sequence[str]
    parameters: str | Sequence[str]
    owners: str | Sequence[str]
    causes: str | Sequence[str]
    regex: str | None
    recursive: bool
    shard: tuple[int, int] | None
    targets: str | Sequence[str]
    jobs: int | None
    resources: Mapping[str, int]
    oversubscribe: Mapping[str, int]
    pool_file: Path | None
    gpu_backend: Literal["auto", "nvidia", "amd", "none"]
    timeouts: Mapping[str, float]
    extra: Mapping[str, Any]
    """Formats' options. Each is a keyword argument too, but a type checker knows only those that the manual lists."""
    options: str | Sequence[str]


class ListOptions(SelectOptions, total=False):
    only: Only


class RunOptions(ListOptions, total=False):
    cluster: str | None
    pin_cpus: bool
    timeout: float | None
    fail_fast: bool
    retries: int
    timeout_retries: int
    repeat: int
    update: bool
    reuse_dependencies: bool
    reuse_directories: bool
    unstored: bool
    cached: bool
    wipe: bool
    tag: str | None
    parsing_policy: Literal["pedantic", "permissive"] | None
    view: Mapping[str, str]
    archive: Path | None
    teardown: bool
    reports: Mapping[str, Path] | Sequence[tuple[str, Path]]
    arguments: Sequence[str]
    in_place: bool
    rebaseline: bool
