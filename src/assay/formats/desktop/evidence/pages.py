"""result.md and report.md. Users' text stands only in code spans and fences, where nothing is markup or a link."""

import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any
from urllib.parse import quote

from assay.files.markdown import code, fenced, table
from assay.files.terminal import sanitize
from assay.formats.desktop.evidence import proposal_text
from assay.formats.desktop.evidence.documents import Document

_WORDS = {True: "PASS", False: "FAIL", None: "UNDECIDED"}
_TOTALS = {"PASS": "passed", "FAIL": "failed", "BLOCKED": "blocked", "SKIPPED": "skipped"}
_LARGEST_DIFFS = 10
_VERDICT_HEADS = ("Result", "Notes", "Source")
_COST_HEADS = ("Model calls", "Tokens", "Model time")

_CHANGE_HEADS = ("Changed pixels", "Share", "Significant", "Diff")


def result_page(run: Document) -> str:
    confirmed = sum(run["passCriteriaResults"].values())
    summary = (
        f"{confirmed} of {len(run['criteria'])} criteria confirmed. "
        f"Started at {run['startTime']}, and took {_duration(run)}.\n\n"
    ) + _table(_COST_HEADS, [_cost(run)])
    remarks = ["The model's remarks:", *run["remarks"]] if run["remarks"] else []
    observations = "\n".join([run["observations"], *remarks]).strip()
    criteria = [_verdict(one) for one in run["criteria"]]
    screenshots = [
        (_link(one["filename"]), str(one.get("stepNumber", "")), code(one.get("description", "")), one["captureTime"])
        for one in run["screenshots"]
    ]
    diffs = [(_link(diff["afterImage"]), *_change(diff)) for diff in run["visualDiffs"]]
    calls = [
        (
            str(step["stepNumber"]),
            code(call["tool"]),
            code(json.dumps(call["parameters"], ensure_ascii=False, default=str)),
            "success" if call["success"] else "error",
            f"{call['durationMs']:.0f} ms",
        )
        for step in run["steps"]
        for call in step["calls"]
    ]
    head = (
        f"# Test Result: {_word(run['scenarioId'])}\n\n**Run ID**: {_word(run['runId'])}  \n"
        f"**Scenario**: {_word(run['scenarioId'])}  \n**Status**: {run['status']}\n\n"
    )
    sections = {
        "Summary": summary,
        "Pass Criteria Results": _table(("Criterion", *_VERDICT_HEADS), criteria),
        "Screenshots": _table(("File", "Step", "Description", "Captured"), screenshots),
        "Visual Diff Analysis": _table(("After", *_CHANGE_HEADS), diffs),
        "Tool Invocations": _table(("Step", "Tool", "Parameters", "Result", "Time"), calls),
        "Observations": _block(observations) if observations else "",
        "Failure Details": _failure(run),
        "Environment": _environment([run]),
    }
    if run["proposals"]:
        sections["Proposals"] = _proposals(run)
    return head + _trust([run]) + _sections(sections)


def _proposals(run: Document) -> str:
    proposals = list(map(proposal_text.from_document, run["proposals"]))
    lines = [proposals[0].trial]
    for proposal in proposals:
        lines += ["", proposal_text.heading(proposal), *(f"  {line}" for line in proposal_text.details(proposal, ""))]
    return _block("\n".join(lines))


def _trust(runs: Iterable[Document]) -> str:
    lines = [
        f"{_word(run['scenarioId'])} rests on unreviewed lessons of the trusted model {code(name)}.\n\n"
        for run in runs
        for name in run["trustedModels"]
    ]
    return "".join(lines)


def report_page(summary: Document) -> str:
    runs = summary["testRuns"]
    head = f"# Test Report: {summary['runId']}\n\n**Date**: {summary['reportDate']}\n\n"
    if "category" in summary:
        head += f"**Category**: {_word(summary['category'])}\n\n"
    totals = [str(summary[key]) for key in ("totalTests", *_TOTALS.values())]
    categories = sorted({run["category"] for run in runs})
    sections = {
        "Totals": _table(("Total", *map(str.title, _TOTALS.values())), [totals]),
        "Largest Diffs": _largest_diffs(runs),
        "Results by Category": "".join(_category(name, runs) for name in categories),
        "Failed": _failures(runs, "FAIL"),
        "Blocked": _failures(runs, "BLOCKED"),
        "Skipped": _failures(runs, "SKIPPED"),
        "Environment": _environment(runs),
        "Timeline": _timeline(runs),
    }
    return head + _trust(runs) + _sections(sections)


def _largest_diffs(runs: Sequence[Document]) -> str:
    diffs = [(run, diff) for run in runs for diff in run["visualDiffs"] if diff["changedPixels"]]
    diffs.sort(key=lambda pair: -pair[1]["changedPixels"] / pair[1]["totalPixels"])
    rows = [(_scenario(run), *_change(diff, f"{run['folder']}/")) for run, diff in diffs[:_LARGEST_DIFFS]]
    return _table(("Scenario", *_CHANGE_HEADS), rows)


def _failures(runs: Sequence[Document], status: str) -> str:
    return "".join(f"### {_scenario(run)}\n\n{_failure(run)}" for run in runs if run["status"] == status)


def _timeline(runs: Sequence[Document]) -> str:
    in_order = sorted(runs, key=lambda run: run["startTime"])
    rows = [(run["startTime"], _scenario(run), run["status"], _duration(run), *_cost(run)) for run in in_order]
    return _table(("Started", "Scenario", "Status", "Time", *_COST_HEADS), rows)


def _sections(sections: Mapping[str, str]) -> str:
    return "".join(f"## {title}\n\n{body.rstrip() or 'None.'}\n\n" for title, body in sections.items())[:-1]


def _table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return table(heads, rows, ":--") if rows else ""


def _block(text: str) -> str:
    return fenced([sanitize(text)])


def _word(name: str) -> str:
    return name if name.isascii() and name.replace("-", "").isalnum() else code(name)


def _link(path: str, text: str | None = None) -> str:
    return f"[{code(text or path)}]({quote(path, errors='surrogateescape')})"


def _scenario(run: Document) -> str:
    return _link(f"{run['folder']}/result.md", run["folder"])


def _duration(run: Document) -> str:
    taken = datetime.fromisoformat(run["endTime"]) - datetime.fromisoformat(run["startTime"])
    return f"{taken.total_seconds():.1f} s"


def _verdict(one: Document) -> tuple[str, ...]:
    return code(one["text"]), _WORDS[one["holds"]], code(one["evidence"]), _word(one["source"])


def _cost(run: Document) -> tuple[str, ...]:
    model = run["model"]
    return str(model["calls"]), f"{model['inputTokens'] + model['outputTokens']:,}", f"{model['seconds']:.1f} s"


def _change(diff: Document, folder: str = "") -> tuple[str, ...]:
    if "error" in diff:
        return "", "", "not compared", code(diff["error"])
    image = _link(folder + diff["diffImage"], diff["diffImage"]) if "diffImage" in diff else ""
    significant = "yes" if diff["isSignificantChange"] else "no"
    return f"{diff['changedPixels']:,}", f"{diff['changePercentage']:.2f}%", significant, image


def _category(name: str, runs: Iterable[Document]) -> str:
    rows = [
        (_scenario(run), run["status"], f"{sum(run['passCriteriaResults'].values())} of {len(run['criteria'])}")
        for run in runs
        if run["category"] == name
    ]
    return f"### {_word(name)}\n\n{_table(('Scenario', 'Status', 'Criteria confirmed'), rows)}"


def _failure(run: Document) -> str:
    if run["status"] == "PASS":
        return ""
    places = [("Precondition", run["preconditions"])]
    places += [(f"Step {step['stepNumber']}", step["decisions"]) for step in run["steps"]]
    if run["steps"]:
        places.append(("Criterion", run["criteria"]))
    rows = []
    for place, decisions in places:
        rows += [(f"{place}, line {one['line']}", *_verdict(one)) for one in decisions if not one["holds"]]
    reason = _block(run["reason"]) if run["reason"] else ""
    return reason + _table(("Where", "What", *_VERDICT_HEADS), rows)


def _environment(runs: Iterable[Document]) -> str:
    facts = [(code(name), code(_shown(value))) for run in runs for name, value in run["environment"].items()]
    return _table(("Name", "Value"), list(dict.fromkeys(facts)))


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
