"""Tests that look as if they could pass without the server having earned it."""

import json
import sys

from formats.mcp.obliged import COMMAND, check_both_ways, say, write_tests

TELL = {"call": "tell", "args": {"method": "notifications/message", "params": {"level": "info", "data": "hi"}}}
QUESTION = {"message": "name?", "requestedSchema": {"type": "object", "properties": {}}}
ASK = {"call": "ask", "args": {"method": "elicitation/create", "params": QUESTION}}

# Speaks only the revision that it is given, and dies after a call as soon as anything else happens.
FRAIL = """
import json, os, sys
results = {
    "initialize": {"capabilities": {"tools": {}}, "serverInfo": {"name": "frail", "version": "1"}},
    "tools/list": {"tools": [{"name": "say", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": []},
}
for message in map(json.loads, sys.stdin):
    method, revision = message["method"], message.get("params", {}).get("protocolVersion", sys.argv[1])
    if "id" not in message:
        continue
    if method in results and revision == sys.argv[1]:
        reply = {"result": results[method] | {"protocolVersion": revision}}
    else:
        reply = {"error": {"code": -32601, "message": "no"}}
    print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
    if method == "tools/call":
        sys.stdin.readline()
        os._exit(3)
"""


def frail(project, revision):
    project.write("frail.py", FRAIL)
    return {"command": [sys.executable, "-S", "frail.py", revision]}


def test_a_message_from_the_server_is_held_to_its_expect_and_save(project):
    def heard(**keys):
        return [TELL, {"notification": "notifications/message", **keys}]

    def asked(message):
        step = {"asked": "elicitation", "expect": {"json": {**QUESTION, "message": message}}}
        return {"client": {"elicitation": "decline"}, "steps": [ASK, step]}

    pairs = {
        "notification": (heard(expect={"contains": "hi"}), heard(expect={"contains": "ho"}), "does not contain"),
        "save": (
            [*heard(save={"x": "json.data"}), say("${x}", text="hi")],
            heard(save={"x": "json.nope"}),
            "cannot save",
        ),
        "asked": (asked("name?"), asked("age?"), "json differs"),
    }
    check_both_ways(project, pairs)


def test_a_crash_just_after_the_last_reply_fails(project):
    tests = {"unexpected": say("x"), "expected": {"steps": [say("x")], "expect": {"exit_code": 3}}}
    write_tests(project, tests, server=frail(project, "2025-11-25"))

    run = project.assay("run")

    assert run.statuses == {"t/unexpected": "fail", "t/expected": "pass"}
    assert "3" in run.case("t/unexpected")["reason"].partition("the server")[2]


def test_a_server_that_speaks_no_revision_is_not_skipped_in_all(project):
    for name, revision in (("none", "1999-01-01"), ("oldest", "2024-11-05")):
        write_tests(project, {"t": {"list": "tools"}}, name, server=frail(project, revision), protocol="all")

    run = project.assay("run")

    ran = {name: status for name, status in run.statuses.items() if status != "skip"}
    assert ran == {"none/t@2026-07-28": "fail", "oldest/t@2024-11-05": "pass"}
    assert "nor any earlier revision" in run.case("none/t@2026-07-28")["reason"]


def test_an_elicitation_answer_may_be_a_bare_action(project):
    def answered(action, expected):
        return {"client": {"elicitation": action}, "steps": [ASK | {"expect": {"json": {"action": expected}}}]}

    actions = ("accept", "decline", "cancel")
    check_both_ways(project, {a: (answered(a, a), answered(a, "other"), "json differs") for a in actions})


def test_a_saved_value_is_text_where_a_name_is_wanted(project):
    keep = say('{"7": 7}') | {"save": {"number": "json.7", "whole": "json"}}
    pairs = {
        "key": (*([keep, say('{"7": 7}', keys=[name])] for name in ("${number}", "${whole}")), "is not among"),
        "tool": ([keep, {"tool": "say"}], [keep, {"tool": "${whole}"}], "no such tool"),
    }
    check_both_ways(project, pairs)


def test_a_crash_after_the_last_reply_fails_a_shared_server_and_a_check(project):
    server = frail(project, "2025-11-25")
    write_tests(project, {"last": say("x")}, server=server, reuse=True)

    assert project.assay("run").exit_code == 1
    assert project.assay("mcp", "check", "--call", "say", "--", *server["command"]).exit_code == 1


def test_a_retry_also_runs_the_tests_that_the_shared_server_blocked(project):
    second_time = ["sh", "-c", 'test -e flag && exec "$@"; touch flag; exit 1', "sh", *COMMAND]
    write_tests(project, {"one": say("x"), "two": say("x")}, server={"command": second_time}, reuse=True)

    run = project.assay("run", "--retries", "1")

    assert [(case["status"], case["flaky"]) for case in run.report["cases"]] == [("pass", True), ("pass", False)]


def test_a_server_that_complains_and_then_reports_success_or_crashes_has_not_refused_to_start(project):
    def ending(how, **expect):
        return {
            "server": {"command": ["sh", "-c", f"echo nope >&2; {how}"]},
            "expect": {"startup_error": "nope", **expect},
        }

    workbench = {"server": ending("exit 0")["server"], "config_text": "{", "errorPattern": "nope"}
    tests = {
        "refuses": ending("exit 1"),
        "succeeds": ending("exit 0"),
        "crashes": ending("kill -KILL $$"),
        "is meant to succeed": ending("exit 0", exit_code=0),
        "workbench succeeds": workbench,
    }
    project.write("t.mcp.json", json.dumps({"tests": [{"name": name, **test} for name, test in tests.items()]}))

    run = project.assay("run")

    assert run.statuses == {
        f"t/{name}": "pass" if name in ("refuses", "is meant to succeed") else "fail" for name in tests
    }
    assert "exited with status 0" in run.case("t/succeeds")["reason"]


def test_text_is_compared_as_it_is_meant_and_not_as_json_spells_it(project):
    def without_text(value):
        given = {"content": [], "structuredContent": {"path": value}}
        return {"call": "give", "args": given, "expect": {"not_contains": 'C:\\Users\\"me"'}}

    pairs = {
        "escaped": (without_text("D:"), without_text('in C:\\Users\\"me"'), "must not contain"),
        "number": (say("5", text=5), say("6", text=5), "text differs"),
        "flag": (say("true", text=True), say("false", text=True), "text differs"),
    }
    check_both_ways(project, pairs)


def test_no_known_failure_excuses_a_test_that_could_not_be_tried(project):
    tests = {
        "wrong": say("x", text="y"),
        "absent": {"server": {"command": ["no-such-program"]}, "steps": [say("x")]},
        "exits": {"server": {"command": ["false"]}, "steps": [say("x")]},
        "unrecorded": say("x", snapshot=True),
        "unset": say("${NOT_SET}"),
    }
    write_tests(project, tests)
    project.write("assay.toml", '[targets.t]\nknown_failures = "known"\nenv = {A = "1"}\n')
    project.write("known", "".join(f"error: t/{name}\n" for name in tests))

    run = project.assay("run", "--target", "t")

    assert [run.status_of(f"t/{name}", "t") for name in tests] == ["xfail", "error", "error", "error", "error"]


def test_an_empty_object_under_a_subset_match_is_a_load_error(project):
    write_tests(project, {"a": say("{}", json={}, subset=True)}, "subset")
    write_tests(project, {"a": {"tool": "say", "expect": {"inputSchema": {}}}}, "schema")
    write_tests(project, {"a": say("{}", json={})}, "exact")

    run = project.assay("run")

    assert (run.exit_code != 0, run.statuses) == (True, {"exact/a": "pass"})
    assert "`json` checks nothing" in run.output
    assert "`inputSchema` checks nothing" in run.output


def test_a_change_to_a_file_that_the_server_is_given_counts(project):
    server = {"command": [*COMMAND, "--config=${dir}/flag.txt"], "env": {"DATA": "env.txt"}}
    write_tests(project, {"a": say("x")}, server=server)
    for name in ("flag.txt", "env.txt"):
        project.write(name, "1")
    project.assay("run", "--only", "changed")
    assert project.assay("run", "--only", "changed").ran == {}

    for name in ("flag.txt", "env.txt"):
        project.write(name, "22")
        assert project.assay("run", "--only", "changed").ran == {"t/a": "pass"}


def test_a_test_file_that_its_name_hides_is_an_error(project):
    write_tests(project, {"a": say("x")})
    project.write("host.mcp.jsonc", '{"mcpServers": {}}')
    assert project.assay("run").exit_code == 0
    project.write("saved.mcp.yaml.txt", "tests: [{name: a, steps: [{call: say}]}]")

    run = project.assay("run")

    assert run.exit_code != 0
    assert "saved.mcp.yaml.txt: looks like an MCP test file" in run.output
