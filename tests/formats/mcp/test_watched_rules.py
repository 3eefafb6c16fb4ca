"""Each watched rule is caught on a server that breaks it, and nothing is left once that rule is switched off."""

import json
import re
import sys
from pathlib import Path

import pytest

from assay.protocols.mcp.protocol import REVISIONS
from assay.protocols.mcp.rules.catalogue import RULES, SWITCHABLE, WATCHED
from formats.mcp import rules_page
from formats.mcp.broken_rules import BROKEN, OBJECT, REFUSED_BY_HOSTS, case, property_of, structured

COMMAND = [sys.executable, "-S", str(Path(__file__).with_name("scripted_server.py"))]
# These take seconds, and test_faults.py has a server for each.
OF_THE_PROCESS = {"stdio/exit-on-eof", "process/no-leaks"}
# A server that conforms may break these.
ERRORS_ONLY_IN_CHECK = ("tools/name-unique", "tools/structured-formats")
# A reply that comes on the wrong stream is one too many.
FOLLOWS_FROM = {"http/no-reply-on-get": "jsonrpc/one-reply"}


def run_cases(project, cases):
    """For each name, the status and the rules that the reason and the warnings name."""
    tests = []
    for number, (name, (given, checks)) in enumerate(cases.items()):
        project.write(f"scripts/{number}.json", json.dumps(given["script"]))
        command = [*COMMAND, f"scripts/{number}.json", *(["${port}"] if given["http"] else [])]
        tests.append({"name": name, "server": {"command": command}, **given["test"]})
        if checks:
            tests[-1]["checks"] = checks
    project.write("t.mcp.json", json.dumps({"timeout": "20s", "tests": tests}, indent=1))
    run = project.assay("run", "-j", "4")
    assert run.report["cases"], run
    outcomes = {}
    for result in run.report["cases"]:
        said = f"{result['reason']} {result.get('warnings')}"
        outcomes[result["name"].removeprefix("t/")] = result["status"], set(re.findall(r"\(rule ([\w/-]+)", said))
    return outcomes


def test_every_watched_rule_has_a_server_that_breaks_it():
    assert set(WATCHED) - OF_THE_PROCESS == set(BROKEN)


def test_a_broken_must_fails_and_a_broken_should_warns(project):
    cases = {f"sound {revision}": (case(protocol=revision), None) for revision in REVISIONS}
    cases |= {f"sound http {revision}": (case(protocol=revision, http=True), None) for revision in REVISIONS[-2:]}
    expected = dict.fromkeys(cases, ("pass", set()))
    for rule_id, given in BROKEN.items():
        name = rule_id.replace("/", " ")
        cases[name] = given, None
        fails = RULES[rule_id].level == "must" and rule_id not in ERRORS_ONLY_IN_CHECK
        expected[name] = "fail" if fails else "pass", {rule_id}
        if rule_id in SWITCHABLE:
            cases[f"{name} off"] = given, dict.fromkeys([rule_id, FOLLOWS_FROM.get(rule_id, rule_id)], False)
            expected[f"{name} off"] = "pass", set()

    outcomes = run_cases(project, cases)

    assert {name: outcomes[name] for name in expected if outcomes[name] != expected[name]} == {}


@pytest.mark.parametrize("rule_id", REFUSED_BY_HOSTS)
def test_check_warns_of_what_hosts_refuse(project, rule_id):
    project.write("script.json", json.dumps({"tool": REFUSED_BY_HOSTS[rule_id]}))

    run = project.assay("mcp", "check", "--no-probes", "--", *COMMAND, "script.json")

    assert (run.exit_code, re.findall(r"^warning: .*\[([\w/-]+)\]$", run.stdout, re.MULTILINE)) == (0, [rule_id])


def test_schemas_are_read_as_javascript_reads_them(project):
    patterns = [
        (r"^\d+$", "12", "pass"),
        (r"^\d+$", "\u0661\u0662", "fail"),
        (r"^\w+$", "caf\u00e9", "fail"),
        (r"^(?<y>\d)-\k<y>$", "4-4", "pass"),
        (r"^\u{1F600}$", "\U0001f600", "pass"),
        (r"^[^]*$", "x", "pass"),
        (r"^a\-b$", "a-b", "pass"),
        ("(?P<python>a)", "a", "fail"),
    ]
    rows = [(structured({"pattern": pattern}, value), status) for pattern, value, status in patterns]
    for key, status in (("1", "pass"), ("\u0661", "fail")):
        keyed = structured({}, "")
        keyed["script"]["on"]["tools/call"][0][0]["result"]["structuredContent"] = {"self": {key: ""}}
        keyed["script"]["tool"]["outputSchema"] = OBJECT | {
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "properties": {"self": {"$ref": "#"}},
            "patternProperties": {r"^\d$": {}},
            "additionalProperties": False,
        }
        rows.append((keyed, status))
    # Only from 2025-11-25 is a schema without $schema of 2020-12, which has no list of `items`.
    rows.append((property_of({"items": [{}]}, protocol="2025-06-18"), "pass"))
    rows.append((property_of({"items": [{}]}, protocol="2025-11-25"), "fail"))

    outcomes = run_cases(project, {str(number): (given, None) for number, (given, _) in enumerate(rows)})

    assert [outcomes[str(number)][0] for number in range(len(rows))] == [status for _, status in rows]


@pytest.mark.parametrize(
    ("value", "errors"), [("2016-12-31T23:59:60Z", []), ("2026-02-30T10:00:00Z", ["tools/structured-formats"])]
)
def test_check_refuses_a_wrong_format(project, value, errors):
    project.write("script.json", json.dumps(structured({"format": "date-time"}, value)["script"]))
    options = ("--no-probes", "--call=t", "--skip=resources/*", "--skip=prompts/*")

    run = project.assay("mcp", "check", *options, "--", *COMMAND, "script.json")

    assert re.findall(r"^error: .*\[([\w/-]+)\]$", run.stdout, re.MULTILINE) == errors
    assert run.exit_code == len(errors)


def test_the_manual_lists_every_rule():
    text = rules_page.PAGE.read_text()

    assert text == rules_page.with_tables(text), "run tests/formats/mcp/rules_page.py"
