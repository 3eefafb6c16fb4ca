"""The JSON documents, in the data model's words."""

import json
import os
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from assay.files.writing import write_atomically
from assay.formats.desktop.frames import Frame
from assay.formats.desktop.outcome import Judged, ScenarioOutcome, StepRecord

# Of result.json and summary.json, and so of the files that they name, whose schemas admit no further key.
VERSION = 1

Document = dict[str, Any]
Hide = Callable[[str], str]


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def hide_secrets(value: Any, hide: Hide) -> Any:
    """`value` with the secrets in its texts hidden."""
    if isinstance(value, dict):
        return {key: item if key == "image_data" else hide_secrets(item, hide) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [hide_secrets(item, hide) for item in value]
    return hide(value) if isinstance(value, str) else value


def write_text(folder: str, name: str, text: str) -> None:
    # In JSON, the escape of a lone surrogate reads back as that surrogate.
    write_atomically(os.path.join(folder, name), text.encode(errors="backslashreplace"), durable=False)


def write_json(folder: str, name: str, value: Any) -> None:
    write_text(folder, name, json.dumps(value, indent=2, ensure_ascii=False, default=str) + "\n")


def composite(stem: str, frame: Frame) -> Document:
    """A frame's metadata. Monitors are placed in the image, and the virtual screen on the desktop."""
    height, width = frame.pixels.shape[:2]
    monitors = []
    for monitor in frame.monitors:
        box = monitor.box._replace(x=monitor.box.x - frame.box.x, y=monitor.box.y - frame.box.y)
        about: Document = {"index": monitor.number, **box._asdict(), "isPrimary": monitor.is_primary}
        if monitor.device_name:
            about["deviceName"] = monitor.device_name
        monitors.append(about)
    return {
        "filename": f"{stem}.png",
        "metadataFilename": f"{stem}-meta.json",
        "captureTime": timestamp(frame.captured),
        "virtualScreen": frame.box._asdict(),
        "monitors": monitors,
        "width": width,
        "height": height,
    }


def screenshot(filename: str, captured: float, monitor: int, step: int | None, description: str | None) -> Document:
    optional = {"stepNumber": step or None, "description": description}
    required = {"filename": filename, "captureTime": timestamp(captured), "monitorIndex": monitor}
    return required | {name: value for name, value in optional.items() if value is not None}


def enforce_validity(outcome: ScenarioOutcome, *, has_screenshot: bool) -> None:
    """Amend an outcome that the data model forbids. It never becomes better."""
    outcome.ended = max(outcome.ended, outcome.started)
    if outcome.status == "PASS":
        if false := [criterion for criterion in outcome.criteria if criterion.decision.holds is False]:
            outcome.status, outcome.reason = "FAIL", f"a criterion is false: {false[0].text}"
        elif not outcome.criteria or not all(criterion.decision.holds for criterion in outcome.criteria):
            outcome.status, outcome.reason = "BLOCKED", "its criteria were not all decided"
    if outcome.status in ("PASS", "FAIL") and not has_screenshot:
        outcome.reason = "; ".join(filter(None, (f"no screenshot bears out its {outcome.status}", outcome.reason)))
        outcome.status = "BLOCKED"


def run_document(
    run_id: str,
    outcome: ScenarioOutcome,
    hide: Hide,
    screenshots: Sequence[Document] = (),
    diffs: Sequence[Document] = (),
) -> Document:
    """A TestRun. `passCriteriaResults` is true only for what was confirmed; `criteria` tells false from undecided."""
    criteria = hide_secrets(_decisions(outcome.criteria), hide)
    return {
        "version": VERSION,
        "runId": run_id,
        "scenarioId": outcome.scenario_id,
        "category": outcome.category,
        "startTime": timestamp(outcome.started),
        "endTime": timestamp(outcome.ended),
        "status": outcome.status,
        "reason": hide(outcome.reason),
        "screenshots": hide_secrets(screenshots, hide),
        "observations": hide(outcome.observations or outcome.reason),
        "remarks": hide_secrets(outcome.remarks, hide),
        "model": {
            "name": hide_secrets(outcome.model.name, hide),
            "calls": outcome.model.calls,
            "inputTokens": outcome.model.input_tokens,
            "outputTokens": outcome.model.output_tokens,
            "seconds": round(outcome.model.seconds, 3),
        },
        "proposals": hide_secrets([proposal._asdict() for proposal in outcome.proposals], hide),
        "trustedModels": hide_secrets(outcome.trusted_models, hide),
        "passCriteriaResults": _by_text(criteria),
        "criteria": criteria,
        "preconditions": hide_secrets(_decisions(outcome.preconditions), hide),
        "steps": hide_secrets([_step(step) for step in outcome.steps], hide),
        "visualDiffs": list(diffs),
        "environment": hide_secrets(outcome.environment, hide),
    }


def summary_document(run_id: str, started: float, category: str | None, runs: Sequence[Document]) -> Document:
    """A TestReport."""
    statuses = [run["status"] for run in runs]
    return {
        "version": VERSION,
        "runId": run_id,
        "reportDate": timestamp(started),
        **({"category": category} if category else {}),
        "totalTests": len(runs),
        "passed": statuses.count("PASS"),
        "failed": statuses.count("FAIL"),
        "blocked": statuses.count("BLOCKED"),
        "skipped": statuses.count("SKIPPED"),
        "testRuns": list(runs),
    }


def _decisions(judged: Iterable[Judged]) -> list[Document]:
    return [{"text": one.text, "line": one.line, **one.decision._asdict()} for one in judged]


def _by_text(criteria: Iterable[Document]) -> dict[str, bool]:
    results: dict[str, bool] = {}
    for criterion in criteria:
        key, number = criterion["text"], 1
        while key in results:
            number += 1
            key = f"{criterion['text']} ({number})"
        results[key] = criterion["holds"] is True
    return results


def _step(step: StepRecord) -> Document:
    return {
        "stepNumber": step.number,
        "title": step.title,
        "cleanup": step.cleanup,
        "explicitCalls": step.explicit_calls,
        "explicitCallsRun": step.explicit_calls_run,
        "calls": [
            {"tool": call.tool, "parameters": call.arguments, "success": call.succeeded, "durationMs": call.duration_ms}
            for call in step.calls
        ],
        "decisions": _decisions(step.decisions),
    }
