"""The keyword arguments of the API. Each is the command-line option of the same name."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from assay.model.request import Only

Path = str | os.PathLike[str]


class ProjectOptions(TypedDict, total=False):
    workspace: Path | None
    plugins: Sequence[str]
    variables: Mapping[str, str]
    """-e, which the command line has set."""


class SelectOptions(ProjectOptions, total=False):
    keywords: str | Sequence[str]
    """-k expressions, all of which must hold."""
    tags: str | Sequence[str]
    recursive: bool
    """--all: search below a suite that is named."""
    shard: tuple[int, int] | None
    targets: str | Sequence[str]
    jobs: int | None
    resources: Mapping[str, int]
    oversubscribe: Mapping[str, int]
    pool_file: Path | None
    gpu_backend: Literal["auto", "nvidia", "amd", "none"]
    options: str | Sequence[str]
    """-o"""
    parameters: str | Sequence[str]
    """-p expressions, all of which must hold."""
    owners: str | Sequence[str]
    regex: str | None
    timeouts: Mapping[str, float]
    """--timeout KEY=T"""
    extra: Mapping[str, Any]
    """Switches that only one format reads."""


class RunOptions(SelectOptions, total=False):
    only: Only
    cluster: str | None
    """`local:N`, a scheduler's address, or `slurm`, `pbs`, `lsf` or `sge`."""
    timeout: float | None
    """Seconds."""
    fail_fast: bool
    retries: int
    timeout_retries: int
    """--repeat-after-timeout"""
    repeat: int
    """--repeat-until-fail"""
    update: bool
    in_place: bool
    rebaseline: bool
    arguments: Sequence[str]
    """What follows `--`."""
    cached: bool
    wipe: bool
    """-w"""
    tag: str | None
    """The name to store the selection under."""
    parsing_policy: Literal["pedantic", "permissive"] | None
    view: Mapping[str, str]
    archive: Path | None
    teardown: bool
    reports: Mapping[str, Path] | Sequence[tuple[str, Path]]
    """Each kind with its file."""
