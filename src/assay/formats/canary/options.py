"""Canary's options, and the variables that size its pool."""

import contextlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from assay import AssayError, Option, Request
from assay.formats.canary.batch_flag import batch_settings


def _nested_settings(texts: Iterable[str]) -> dict[str, Any]:
    """`a:b:1` is {"a": {"b": 1}}. A value that holds a colon is written as a JSON string."""
    config: dict[str, Any] = {}
    for text in texts:
        match = re.fullmatch(r'((?:[^:"]+:)+)(".*"|[^:]*)', text, re.S)
        if not match:
            raise ValueError(f"{text!r} should look like section:key:value")
        *sections, key = match[1].split(":")[:-1]
        table = config
        for section in sections:
            table = table.setdefault(section, {})
            if not isinstance(table, dict):
                raise ValueError(f"{section} is given both a value and keys")
        table[key] = match[2]
        with contextlib.suppress(ValueError, RecursionError):
            table[key] = json.loads(match[2])
    return config


def _spell_settings(config: Mapping[str, Any]) -> Iterator[str]:
    for key, value in config.items():
        if isinstance(value, dict):
            yield from (f"{key}:{setting}" for setting in _spell_settings(value))
        else:
            yield f"{key}:{json.dumps(value)}"


def _listed_paths(files: Iterable[str]) -> tuple[str, ...]:
    from assay.formats.canary.path_files import read_path_file

    return tuple(path for file in files for path in read_path_file(file))


def _as_cluster(batch: Mapping[str, Any]) -> dict[str, Any]:
    settings = dict(batch)
    backend = settings.pop("backend", None)
    return {"cluster_settings": settings} | ({"cluster": backend} if backend else {})


# Canary's plugins see these for the cases of other formats too, so they count for all.
ON_OPTIONS: Option[tuple[str, ...]] = Option(
    "-o",
    name="options",
    metavar="OPT",
    help="Turn on an option that test files ask about.",
    multiple=True,
    stage="collect",
    all_formats=True,
    remembered=True,
)
CONFIG: Option[Mapping[str, Any]] = Option(
    "--config",
    metavar="A:B:VALUE",
    help="A setting for tests and plugins.",
    multiple=True,
    type=Mapping,
    parse=_nested_settings,
    spell=_spell_settings,
    default={},
    stage="collect",
    all_formats=True,
)
SCRIPT_ARGUMENTS: Option[tuple[str, ...]] = Option("--", name="arguments", multiple=True, all_formats=True)
ANALYZE: Option[bool] = Option(
    "-a", also=["--analyze"], name="analysis_only", help="Run only the analysis.", flag=True, all_formats=True
)
COPY_ALL: Option[bool] = Option(
    "--copy-all-resources", help="Copy assets in place of linking them.", flag=True, all_formats=True
)
# Only update, from what the last run left in place. Dependencies play no part.
REBASELINE: Option[bool] = Option(
    "rebaseline",
    flag=True,
    affects_verdict=False,
    implies=lambda _: {"update": True, "reuse_directories": True, "unstored": True},
)
BATCH: Option[Mapping[str, Any]] = Option(
    "-b",
    name="batch",
    metavar="KEY=VALUE",
    help="Run as batch jobs: backend=slurm.",
    multiple=True,
    type=Mapping,
    parse=batch_settings,
    affects_verdict=False,
    implies=_as_cluster,
)
EXIT_STATUS: Option[str | None] = Option(
    "--exit-status",
    metavar="STYLE",
    help="canary: exit with Canary's bit mask.",
    choices=["assay", "canary"],
    stage="show",
    affects_verdict=False,
)
OPTIONS: list[Option[Any]] = [
    ON_OPTIONS,
    CONFIG,
    SCRIPT_ARGUMENTS,
    ANALYZE,
    COPY_ALL,
    REBASELINE,
    BATCH,
    EXIT_STATUS,
    Option("in_place", flag=True, affects_verdict=False, implies=lambda _: {"reuse_directories": True}),
    Option(
        "-f",
        name="listed_paths",
        metavar="FILE",
        help="Read the paths from a file.",
        multiple=True,
        parse=_listed_paths,
        stage="collect",
        affects_verdict=False,
        implies=lambda paths: {"paths": tuple(paths)},
    ),
    Option(
        "-R", name="everything", help="--only all.", flag=True, affects_verdict=False, implies=lambda _: {"only": "all"}
    ),
    Option(
        "--repeat-until-pass",
        metavar="N",
        help="--retries.",
        type=int,
        affects_verdict=False,
        implies=lambda count: {"retries": count},
    ),
]


def pool_defaults() -> dict[str, Any]:
    counts = {}
    for kind in ("cpus", "gpus"):
        name = f"CANARY_TESTING_{kind.upper()}"
        if text := os.environ.get(name, "").strip():
            if not re.fullmatch(r"[0-9]{1,9}", text):
                raise AssayError(f"{name} is {text!r}", help="it must be a whole number")
            counts[kind] = int(text)
    return {"resources": counts}


def check(request: Request) -> None:
    if request.option(BATCH) and not request.cluster:
        raise AssayError("-b names no batch system", help="add -b backend=slurm, or --cluster slurm")
