"""`testcase.lock`: what a running script, and the cases that depend on it, know of a case."""

import json
import os
import time
from collections.abc import Container, Mapping
from typing import Any, NamedTuple

from assay import Status, TestCase, TestSpec, Upstream
from assay.files.paths import absolute
from assay.formats.canary.constants import CANARY_FORMATS
from assay.formats.canary.declarations import CATEGORIES, OUTCOMES
from assay.formats.canary.options import script_config, script_options
from assay.formats.canary.running.staging import LOCK, write_own, write_unmasked

VERSION = 1
_CODES = {"SUCCESS": 0, "XDIFF": 10, "XFAIL": 11, "DIFFED": 64, "FAILED": 65, "ERROR": 66, "BROKEN": 67}
_CODES |= {"TIMEOUT": 68, "CANCELLED": 70, "SKIPPED": 80, "BLOCKED": 81}


class CanaryNames(NamedTuple):
    name: str
    """Without its folder."""
    family: str
    file_root: str
    file_path: str
    """Below `file_root`."""


def canary_names(spec: TestSpec, root: str) -> CanaryNames:
    """What Canary calls a case of any format, and its file."""
    if spec.format in CANARY_FORMATS and "file_path" in spec.settings:
        file_path = spec.settings["file_path"]
        name = spec.name.removeprefix(os.path.join(os.path.dirname(file_path), ""))
        family = spec.settings["family"]
    else:
        file_path = spec.path
        name = family = os.path.basename(spec.name)
    file_root = absolute(spec.path, root).removesuffix(file_path).rstrip("/") or "/"
    return CanaryNames(name, family, file_root, file_path)


def read_lock(directory: str) -> dict[str, Any]:
    """The lock in a directory. Empty if there is none that can be read."""
    try:
        with open(os.path.join(directory, LOCK), "rb") as file:
            lock = json.load(file)
    except (OSError, ValueError):
        return {}
    return lock if isinstance(lock, dict) and isinstance(lock.get("spec"), dict) else {}


def take_measurements(case: TestCase, of_plugins: Container[str]) -> None:
    """Give the case the measurements and bounds that its script left in the lock. A plugin's own values stand."""
    lock = read_lock(str(case.workspace.directory))
    if not lock or lock["spec"].get("id") != case.spec.id:
        return
    for name, value in lock.get("measurements", {}).items():
        if name not in of_plugins:
            case.add_measurement(name, value)
    for name, least, most in lock.get("bounds", ()):
        try:
            case.add_measurement(name, case.measurements.get(name), min=least, max=most)
        except ValueError as error:
            case.fail_cleanup(f"the bounds of the measurement {name} are wrong: {error}")


def write_lock(
    case: TestCase, log_name: str, variables: Mapping[str, str], baselines: Mapping[str, str | None]
) -> None:
    """Write the lock, before the run and again with the verdict. The script's attributes stay."""
    directory = str(case.workspace.directory)
    request = case.request
    spec = _spec(case.spec, request.root) | {"timeout": case.timeout_s, "stdout": log_name}
    allocation: dict[str, list[Any]] = {}
    for share in case.resources:
        allocation.setdefault(share.type, []).append({"id": share.id, "slots": share.slots, "node": share.node})
    left = read_lock(directory) if case.status is not None else {}
    if left and left["spec"].get("id") == case.spec.id:
        spec["attributes"] = left["spec"].get("attributes", {})
    lock = {
        "version": VERSION,
        "spec": spec,
        "status": _status(case.status, case.details.get("outcome"), request.secrets.hide(case.reason), case.exit_code),
        "returncode": case.exit_code,
        "measurements": case.measurements,
        "timekeeper": {"started": case.timekeeper.started, "finished": time.time() if case.status else -1},
        "workspace": {"dir": directory},
        "dependencies": [_dependency(upstream, request.root) for upstream in case.dependencies],
        "variables": variables,
        "allocation": allocation,
        "config": script_config(request),
        "options": script_options(request),
        "baseline_digests": dict(baselines),
    }
    whole = shown = json.dumps(lock)
    if request.secrets:
        shown = json.dumps(request.secrets.hide_in_data(json.loads(whole)))
    if shown != whole and case.status is None:
        write_unmasked(case, LOCK, whole.encode())
    write_own(os.path.join(directory, LOCK), shown.encode())


def unmask_lock(case: TestCase, lock: Mapping[str, Any]) -> None:
    """Give the real values to a script that runs again beside the masked lock of its last run."""
    if lock and case.request.secrets:
        spec = lock["spec"] | _spec(case.spec, case.request.root) | {"attributes": lock["spec"]["attributes"]}
        whole = {**lock, "spec": spec, "workspace": {"dir": case.workspace.directory}}
        write_unmasked(case, LOCK, json.dumps(whole).encode())


def _spec(spec: TestSpec, root: str) -> dict[str, Any]:
    settings = spec.settings
    names = canary_names(spec, root)
    attributes = settings.get("attributes", {})
    if settings.get("multicase"):
        attributes = {"multicase": True, "paramsets": settings["paramsets"]}
    return {
        "id": spec.id,
        "name": names.name,
        "fullname": spec.name,
        "family": names.family,
        "file": absolute(spec.path, root),
        "file_root": names.file_root,
        "file_path": names.file_path,
        "parameters": spec.parameters,
        "meta_parameters": settings.get("fixed", {}),
        "attributes": attributes,
        "keywords": spec.tags,
        "owners": spec.owners,
        "timeout": spec.timeout_s,
        "exclusive": spec.exclusive,
        "stage": settings.get("stage"),
        "assets": [
            {"action": action, "src": absolute(path, root), "dst": staged}
            for action, path, staged in settings.get("assets", ())
        ],
        "baseline": [flag or (source, absolute(to, root)) for source, to, flag in settings.get("baselines", ())],
    }


def _status(status: Status | None, outcome: str | None, reason: str, exit_code: int | None) -> dict[str, Any]:
    if status is None:
        return {"category": "NONE", "outcome": "NONE", "reason": None, "code": -1}
    outcome = outcome or OUTCOMES[status]
    code = _CODES.get(outcome, -1)
    if status is Status.FAIL and exit_code and exit_code > 0:
        code = exit_code
    return {"category": CATEGORIES[status], "outcome": outcome, "reason": reason or None, "code": code}


def _dependency(upstream: Upstream, root: str) -> dict[str, Any]:
    # Enough to stand for a case that has no lock of its own: one that never ran, or one of another format.
    spec, result = upstream
    return {
        "spec": _spec(spec, root),
        "status": _status(result.status, result.details.get("outcome"), result.reason, result.exit_code),
        "returncode": result.exit_code,
        "timekeeper": {"started": result.started, "finished": result.started + result.duration_ms / 1000},
        "workspace": {"dir": result.directory and absolute(result.directory, root)},
    }
