"""Canary's `.canary/config.yaml`: reading it, and what its settings do to a run."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from assay import ResolvedSpec
from assay.files.durations import parse_duration
from assay.files.located import Map
from assay.files.paths import from_here
from assay.files.text import read_text
from assay.files.validation import NULL, NUMBERS, TEXT, Either, Limited, ListOf, MapOf, Record, read_document, validate


def _seconds(value: object) -> float:
    return float(value) if isinstance(value, int | float) else parse_duration(str(value))


def _is_duration(value: object) -> bool:
    try:
        _seconds(value)
    except ValueError:
        return False
    return True


_DURATION = Limited("a duration such as 90 or 1h30m", [str, *NUMBERS], _is_duration)
_NAMES = ListOf(TEXT, may_be_empty=True)
_VARIABLES = Either(MapOf(TEXT, TEXT), NULL)
_ENVIRONMENT = {"set": _VARIABLES, "unset": _NAMES, "prepend-path": _VARIABLES, "append-path": _VARIABLES}
_VIEW = Record("the view", dict.fromkeys(("name", "mode", "when", "only"), TEXT), may_be_empty=True)
_SECTIONS = {
    "plugins": _NAMES,
    "environment": Record("the environment", _ENVIRONMENT, may_be_empty=True),
    "run": Record("the run", {"timeout": MapOf(TEXT, _DURATION)}, other_keys=True, may_be_empty=True),
    "workspace": Record("the workspace", {"view": _VIEW}, other_keys=True, may_be_empty=True),
}
# Plugins and tests have sections of their own.
_CONFIG = Record("Canary's configuration", _SECTIONS, other_keys=True, may_be_empty=True)


def read_settings(path: str) -> dict[str, Any]:
    shown = from_here(path)
    lines = (line.strip() for line in read_text(path, shown).splitlines())
    if all(not line or line.startswith("#") for line in lines):
        return {}
    document = read_document(path, shown)
    if type(document) is Map:
        document = document.get("canary", document)
    if document is None:
        return {}
    validate(document, _CONFIG, shown)
    return dict(json.loads(json.dumps(document)))


def set_environment(changes: Mapping[str, Any], given: Mapping[str, str]) -> dict[str, str]:
    """Change this process's variables, but for those that `--env` has given. Gives the new values."""
    for name in changes.get("unset", ()):
        if name not in given:
            os.environ.pop(name, None)
    values = dict(changes.get("set") or {})
    # One process may do this many times, so a path that is in its place is not added again.
    for name, path in (changes.get("prepend-path") or {}).items():
        old = values.get(name, os.environ.get(name, ""))
        values[name] = old if f"{old}:".startswith(f"{path}:") else f"{path}:{old}".removesuffix(":")
    for name, path in (changes.get("append-path") or {}).items():
        old = values.get(name, os.environ.get(name, ""))
        values[name] = old if f":{old}".endswith(f":{path}") else f"{old}:{path}".removeprefix(":")
    values |= given
    os.environ.update(values)
    return values


def apply_settings(settings: Mapping[str, Any], options: dict[str, Any]) -> None:
    """Turn them into assay's options. The command line wins."""
    if variables := set_environment(settings.get("environment", {}), options.get("variables", {})):
        options["variables"] = variables
    limits = _limits(settings)
    if for_the_run := {key: limits[key] for key in ("session", "multiplier") if key in limits}:
        options["timeouts"] = {**for_the_run, **options.get("timeouts", {})}
    view = {key: value for key, value in settings.get("workspace", {}).get("view", {}).items() if key != "name"}
    if view:
        options["view"] = {**view, **options.get("view", {})}


def set_default_timeouts(settings: Mapping[str, Any], specs: Sequence[ResolvedSpec]) -> None:
    limits = _limits(settings)
    for spec in specs:
        draft = spec.draft
        if spec.suite.format not in ("pyt", "vvt", "canary") or not draft.timeout_is_default:
            continue
        keys = [*draft.tags, "all"]
        # These two have limits of their own, which `default` does not replace.
        if not {"fast", "long"}.intersection(draft.tags):
            keys.append("default")
        draft.timeout_s = next((limits[key] for key in keys if key in limits), draft.timeout_s)


def _limits(settings: Mapping[str, Any]) -> dict[str, float]:
    """Canary writes -1 for no limit."""
    limits = {key: _seconds(value) for key, value in settings.get("run", {}).get("timeout", {}).items()}
    return {key: seconds for key, seconds in limits.items() if seconds > 0}
