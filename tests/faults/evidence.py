"""Reading each place where assay says that a case is good."""

import json
import re
from xml.etree import ElementTree

from faults.tree import TARGET

GOOD = ("pass", "xfail", "xdiff")
REPORTS = {kind: f"reports/{kind}" for kind in ("json", "junit", "events", "markdown", "html")}


def good_among(cases):
    return {case["name"] for case in cases if case["status"] in GOOD}


def good_in_terminal(text):
    return set(re.findall(rf"(?mi)^ *(?:{'|'.join(GOOD)}) .*?(\S+) \[{TARGET}\]", text))


def good_in_reports(reports):
    """Raises if one that is written atomically is not whole."""
    shown = {}
    if "json" in reports:
        shown["the JSON report"] = good_among(json.loads(reports["json"])["cases"])
    if "junit" in reports:
        cases = ElementTree.fromstring(reports["junit"]).iter("testcase")
        shown["the JUnit report"] = {case.get("name") for case in cases if not len(case)}
    if "events" in reports:
        shown["the events"] = good_among(event for event in _events(reports) if event["event"] == "case_finished")
    return shown


def good_in_result_files(root):
    lines = [line for path in root.glob("*/.tc-result*") for line in path.read_text().splitlines()]
    return {f"{each['suite']}/{each['scenario']}" for each in map(json.loads, lines) if each["status"] == "pass"}


def green_reports(reports):
    """Those that call the whole run a success."""
    claims = {
        "the JSON report": "json" in reports and json.loads(reports["json"])["run"]["exit_code"] == 0,
        "the JUnit report": b'failures="0" errors="0"' in b"".join(reports.get("junit", b"").splitlines()[:2]),
        "the events": any(event["event"] == "run_finished" and not event["exit_code"] for event in _events(reports)),
    }
    return [place for place, is_green in claims.items() if is_green]


def started_after(reports, moment):
    return {
        event["name"] for event in _events(reports) if event["event"] == "case_started" and event["started"] > moment
    }


def _events(reports):
    """The last line may be cut short."""
    return map(json.loads, reports.get("events", b"").split(b"\n")[:-1])
