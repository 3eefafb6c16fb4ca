"""Canary's options, the variables that size its pool, and its exit status."""

import contextlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from assay import AssayError, Option, Report, Request, Status
from assay.files.durations import parse_duration

_BACKENDS = {"shell": "local", "subshell": "local", "none": "local"}
# How Canary packs cases into jobs. Here a worker takes its next case when it is free.
_PACKING = {"layout": ("flat", "atomic"), "nodes": ("any", "same"), "count": ("auto", "max")}
# A batch's duration is an estimate, which a limit must exceed.
_WALLTIME_MARGIN = 2


def _batch_settings(texts: Iterable[str]) -> dict[str, Any]:
    """The settings of a cluster, from each `-b KEY=VALUE`. Raises ValueError."""
    settings: dict[str, Any] = {}
    for text in texts:
        key, value = _pair(text)
        if key in ("option", "options", "args", "with"):
            if not (value.startswith("-") and value.isprintable()):
                raise ValueError(f"{text!r} should look like option=--qos=high")
            settings.setdefault("directives", []).append(re.sub(r",(?=-)", " ", value))
            continue
        parts = value if key == "spec" else text
        for part in parts.split(","):
            if part not in _PACKING["layout"]:
                settings |= _batch_setting(*_pair(part))
    return settings


def _pair(text: str) -> tuple[str, str]:
    match = re.fullmatch(r"(\w+)[=:](.+)", text, re.S)
    if not match:
        raise ValueError(f"{text!r} should look like backend=slurm")
    return match[1], match[2]


def _batch_setting(key: str, value: str) -> dict[str, Any]:
    if key in ("backend", "scheduler"):
        return {"backend": _BACKENDS.get(value, value)}
    if value in _PACKING.get(key, ()):
        return {}
    if key == "count" and re.fullmatch(r"[0-9]{1,9}", value) and int(value):
        return {"jobs": int(value)}
    if key == "duration" and (seconds := parse_duration(value)):
        return {"walltime_s": None, "usual_walltime_s": seconds * _WALLTIME_MARGIN}
    known = "backend=NAME, count=N, duration=T, option=FLAG or spec=..."
    raise ValueError(f"{key}={value} is not understood: give {known}; the rest is set in [cluster] in assay.toml")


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
    if backend:
        return {"cluster": backend, "cluster_settings": settings}
    return {"cluster_settings": settings}


# Canary's plugins see these for the cases of other formats too, so they count for all.
ON_OPTIONS: Option[tuple[str, ...]] = Option(
    "-o",
    name="options",
    metavar="OPT",
    help="Turn on an option that test files ask about.",
    multiple=True,
    stage="collect",
    all_formats=True,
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
    remembered=False,
    all_formats=True,
)
# What `.canary/config.yaml` and plugins have set, and the values of the plugins' own options.
SETTINGS: Option[Mapping[str, Any]] = Option("canary_settings", type=Mapping, default={}, all_formats=True)
PLUGIN_OPTIONS: Option[Mapping[str, Any]] = Option("canary_options", type=Mapping, default={}, all_formats=True)
SCRIPT_ARGUMENTS: Option[tuple[str, ...]] = Option("--", name="arguments", multiple=True, all_formats=True)
ANALYZE: Option[bool] = Option(
    "-a", also=["--analyze"], name="analysis_only", help="Run only the analysis.", flag=True, all_formats=True
)
COPY_ALL: Option[bool] = Option(
    "--copy-all-resources", help="Copy assets in place of linking them.", flag=True, all_formats=True
)
INCLUDE_TDD: Option[bool] = Option(
    "--include-tdd", help="Under vvtest's dialect, run the TDD tests too.", flag=True, stage="collect"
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
    parse=_batch_settings,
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
    SETTINGS,
    PLUGIN_OPTIONS,
    SCRIPT_ARGUMENTS,
    ANALYZE,
    COPY_ALL,
    INCLUDE_TDD,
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
        remembered=False,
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


def merged(below: Mapping[str, Any], above: Mapping[str, Any]) -> dict[str, Any]:
    """Tables are joined key by key, and any other value from above wins."""
    joined = dict(below)
    for key, value in above.items():
        both_tables = isinstance(value, Mapping) and isinstance(below.get(key), Mapping)
        joined[key] = merged(below[key], value) if both_tables else value
    return joined


def script_config(request: Request) -> dict[str, Any]:
    """What `canary.config.get` answers from."""
    return merged(request.option(SETTINGS), request.option(CONFIG))


def script_options(request: Request) -> dict[str, Any]:
    """What `canary.config.getoption` answers from."""
    return {
        **request.option(PLUGIN_OPTIONS),
        "on_options": list(request.option(ON_OPTIONS)),
        "script_args": list(request.option(SCRIPT_ARGUMENTS)),
        "workers": request.jobs,
    }


def check(request: Request) -> None:
    if request.option(BATCH) and not request.cluster:
        raise AssayError("-b names no batch system", help="add -b backend=slurm, or --cluster slurm")


# Canary's exit status has a bit for each way in which cases went wrong.
NOT_LOADED = 3
NOTHING_RAN = 7
_UNRECOGNISED = 64
_BITS = {Status.DIFF: 2, Status.TIMEOUT: 4, Status.FAIL: 8, Status.ERROR: 8, Status.CANCELLED: 16}
_BITS |= dict.fromkeys((Status.PASS, Status.XFAIL, Status.XDIFF, Status.SKIP, Status.BLOCKED), 0)


def exit_status(options: Mapping[str, Any], report: Report | None) -> int | None:
    if options.get(EXIT_STATUS.name) != "canary":
        return None
    # Our own status for a refused command would read as a diff.
    return _exit_mask(report) if report else NOT_LOADED


def _exit_mask(report: Report) -> int:
    if report.signal is not None:
        return report.exit_code
    if report.errors:
        return NOT_LOADED
    if not report.results:
        return NOTHING_RAN
    bad = [result for result in report.results if result.bad]
    mask = sum({_BITS[result.status] for result in bad})
    if bad and not mask:
        # A blocked case has no bit, but a run with a bad one must not exit 0.
        return _UNRECOGNISED
    return mask
