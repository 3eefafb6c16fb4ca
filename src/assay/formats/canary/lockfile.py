"""`testcase.lock`: what a running script, and the cases that depend on it, know of a case."""

import json
import os
import time
from collections.abc import Mapping
from typing import Any

from assay import FrozenDict, Status, TestCase, TestSpec, Upstream
from assay.files.paths import absolute
from assay.formats.canary.conditions import CATEGORIES, OUTCOMES
from assay.formats.canary.masking import write_unmasked
from assay.formats.canary.options import CONFIG, ON_OPTIONS, SCRIPT_ARGUMENTS
from assay.formats.canary.staging import LOCK, write_own

VERSION = 1
_CODES = {"SUCCESS": 0, "XDIFF": 10, "XFAIL": 11, "DIFFED": 64, "FAILED": 65, "ERROR": 66, "BROKEN": 67}
_CODES |= {"TIMEOUT": 68, "CANCELLED": 70, "SKIPPED": 80, "BLOCKED": 81}


def read_lock(directory: str) -> dict[str, Any]:
    """Empty if there is none that can be read."""
    try:
        with open(os.path.join(directory, LOCK), "rb") as file:
            lock = json.load(file)
    except (OSError, ValueError):
        return {}
    return lock if isinstance(lock, dict) and isinstance(lock.get("spec"), dict) else {}


def write_lock(
    case: TestCase, log_name: str, variables: Mapping[str, str], baselines: Mapping[str, str | None]
) -> None:
    """Before the run, and again with the verdict. Attributes and measurements that the script set are kept."""
    directory, request, started = str(case.workspace.directory), case.request, case.timekeeper.started
    spec = _spec(case.spec, request.root) | {"timeout": case.timeout_s, "stdout": log_name}
    allocation: dict[str, list[Any]] = {}
    for share in case.resources:
        allocation.setdefault(share.type, []).append({"id": share.id, "slots": share.slots, "node": share.node})
    left = read_lock(directory) if case.status is not None else {}
    if left and left["spec"].get("id") == case.spec.id:
        spec["attributes"] = left["spec"].get("attributes", {})
        for name, value in left.get("measurements", {}).items():
            if name not in case.measurements:
                case.add_measurement(name, value)
    options = {
        "on_options": list(request.option(ON_OPTIONS)),
        "script_args": list(request.option(SCRIPT_ARGUMENTS)),
        "workers": request.jobs,
    }
    lock = {
        "version": VERSION,
        "spec": spec,
        "status": _status(case.status, case.details.get("outcome"), request.secrets.hide(case.reason), case.exit_code),
        "returncode": case.exit_code,
        "measurements": case.measurements,
        "timekeeper": {"started": started, "finished": time.time() if case.status else -1},
        "workspace": {"dir": directory},
        "dependencies": [_dependency(upstream, request.root) for upstream in case.dependencies],
        "variables": variables,
        "allocation": allocation,
        "config": request.option(CONFIG),
        "options": options,
        "baseline_digests": baselines,
    }
    whole = shown = json.dumps(lock)
    if request.secrets:
        shown = json.dumps(request.secrets.hide_in_data(json.loads(whole)))
    if shown != whole and case.status is None:
        write_unmasked(case, LOCK, whole.encode())
    write_own(os.path.join(directory, LOCK), shown.encode())


def unmask_lock(case: TestCase, lock: Mapping[str, Any]) -> None:
    """For a script that runs again beside the lock of its last run."""
    if lock and case.request.secrets:
        spec = lock["spec"] | _spec(case.spec, case.request.root) | {"attributes": lock["spec"]["attributes"]}
        whole = {**lock, "spec": spec, "workspace": {"dir": case.workspace.directory}}
        write_unmasked(case, LOCK, json.dumps(whole).encode())


def _spec(spec: TestSpec, root: str) -> dict[str, Any]:
    settings, file = spec.settings, absolute(spec.path, root)
    name, family, file_path = spec.aliases if len(spec.aliases) == 3 else (os.path.basename(spec.name), "", spec.path)
    attributes = settings.get("attributes", FrozenDict())
    if settings.get("multicase"):
        attributes = {"multicase": True, "paramsets": settings["paramsets"]}
    return {
        "id": spec.id,
        "name": name,
        "fullname": spec.name,
        "family": family or name,
        "file": file,
        "file_root": file.removesuffix(file_path).rstrip("/") or "/",
        "file_path": file_path,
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
    code = exit_code if status is Status.FAIL and exit_code and exit_code > 0 else _CODES.get(outcome, -1)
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
