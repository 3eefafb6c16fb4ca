"""Canary's `-b KEY=VALUE`, as settings of a cluster."""

import re
from collections.abc import Iterable
from typing import Any

from assay.files.durations import parse_duration

_BACKENDS = {"shell": "local", "subshell": "local", "none": "local"}
# How Canary packs cases into jobs. Here a worker takes its next case when it is free.
_PACKING = {"layout": ("flat", "atomic"), "nodes": ("any", "same"), "count": ("auto", "max")}
# A batch's duration is an estimate, which a limit must exceed.
_WALLTIME_MARGIN = 2


def batch_settings(texts: Iterable[str]) -> dict[str, Any]:
    """Raises ValueError."""
    settings: dict[str, Any] = {}
    for text in texts:
        key, value = _pair(text)
        if key in ("option", "options", "args", "with"):
            if not (value.startswith("-") and value.isprintable()):
                raise ValueError(f"{text!r} should look like option=--qos=high")
            settings.setdefault("directives", []).append(re.sub(r",(?=-)", " ", value))
            continue
        for part in (value if key == "spec" else text).split(","):
            settings |= _setting(*_pair(f"layout={part}" if part in _PACKING["layout"] else part))
    return settings


def _pair(text: str) -> tuple[str, str]:
    if not (match := re.fullmatch(r"(\w+)[=:](.+)", text, re.S)):
        raise ValueError(f"{text!r} should look like backend=slurm")
    return match[1], match[2]


def _setting(key: str, value: str) -> dict[str, Any]:
    if key in ("backend", "scheduler"):
        return {"backend": _BACKENDS.get(value, value)}
    if value in _PACKING.get(key, ()):
        return {}
    if key == "count" and re.fullmatch(r"[0-9]{1,9}", value) and int(value):
        return {"jobs": int(value)}
    if key == "duration" and (seconds := parse_duration(value)):
        return {"walltime_s": seconds * _WALLTIME_MARGIN}
    known = "backend=NAME, count=N, duration=T, option=FLAG or spec=..."
    raise ValueError(f"{key}={value} is not understood: give {known}; the rest is set in [cluster] in assay.toml")
