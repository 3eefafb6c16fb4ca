"""Results that say that the call failed, but have no isError."""

import json

from formats.mcp.obliged import COMMAND, check_both_ways, say, write_tests

REFUSED = '{"ok": false, "error": "not_found"}'
WORDS = "says that the call failed"
REFUSING = """
import json, sys
results = {
    "initialize": {
        "protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "no", "version": "1"}
    },
    "tools/list": {"tools": [{"name": "say", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": json.dumps({"ok": False, "error": "not_found"})}]},
}
for message in map(json.loads, sys.stdin):
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": results[message["method"]]}), flush=True)
"""


def structured(**content):
    return {"call": "give", "args": {"content": [], "structuredContent": content}}


def test_a_step_that_expects_only_success_fails_on_a_refusal(project):
    pairs = {
        "ok": (say('{"ok": true, "jobs": [{"ok": false}]}'), say(REFUSED), WORDS),
        "error": (say('{"error": null}'), say('{"error": "no"}'), WORDS),
        "text": (say("Error rate: 0"), say("Error: no such note"), WORDS),
        "structured": (structured(success=True), structured(success=False), WORDS),
        "absence": (say(REFUSED, answered=True), say(REFUSED, not_contains="tea"), WORDS),
        "expected": (say(REFUSED, json={"ok": False}, subset=True), say(REFUSED, error=True), "should set isError"),
    }
    check_both_ways(project, pairs)


def test_check_fails_a_named_call_that_is_refused(project):
    call = "say=" + json.dumps({"text": REFUSED})

    run = project.assay("mcp", "check", "--no-probes", "--call", call, "--", *COMMAND)

    assert run.exit_code == 1
    assert "the call to 'say' failed: its result has no isError" in run.stdout


def test_a_search_does_not_count_refusals_as_accepted(project):
    project.write("refusing.py", REFUSING)
    write_tests(project, {"a": say("x")}, server={"command": [*COMMAND[:-1], "refusing.py"]})

    run = project.assay("fuzz", "t.mcp.json", "--tool", "say", "--budget", "5", "-j", "1", "--out", "found")

    assert run.exit_code == 2
    assert "not_found" in run.stdout + run.stderr
