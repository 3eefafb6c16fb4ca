import json
import signal
import sys
from pathlib import Path

import pytest

from harness import wait_until

HERE = Path(__file__).parent
NOTES = (sys.executable, HERE / "notes_server.py")
OBJECT = {"type": "object"}


def check(project, *options, tools=None, server=NOTES):
    # This server answers only what its tests ask. Probes are tried in test_probes.py.
    run = project.assay("mcp", "check", "--no-probes", *options, "--", *server, env={"NOTES_TOOLS": json.dumps(tools)})
    assert project.surviving_processes() == []
    return run


def test_a_sound_server_passes_and_no_tool_is_called(project):
    run = check(project)

    assert run.exit_code == 0
    heading, unasked, switched_off, score, verdict = run.stdout.splitlines()
    assert heading == "notes 1, protocol 2025-11-25: 10 tools"
    assert unasked == "not checked: tools/call-result, tools/structured-content (needs --call)"
    assert switched_off.endswith(" more (switched off)")
    assert score.startswith("score 100%")
    assert verdict == "passed: 0 errors, 0 warnings"
    assert project.lines("calls") == []


def test_only_the_tools_asked_for_are_called_and_they_must_succeed(project):
    assert check(project, "--call", 'echo={"a": 1}', "--call", "ticket").exit_code == 0
    assert project.lines("calls") == ["echo", "ticket"]

    run = check(project, "--call", 'get={"id": "x"}', "--call", "ecko")

    assert run.exit_code == 1
    assert "the call to 'get' failed: not found" in run.stdout
    assert "did you mean 'echo'?" in run.stdout


def test_every_bad_definition_is_named(project):
    tools = [
        {"name": "typo", "inputSchema": OBJECT | {"properties": {"a": {"type": "strng"}}}},
        {"name": "scalar", "inputSchema": {"type": "string"}},
        {"name": "output", "inputSchema": OBJECT, "outputSchema": OBJECT | {"required": "a"}},
        *[{"name": "twin", "inputSchema": OBJECT}] * 2,
    ]

    run = check(project, tools=tools)

    assert run.exit_code == 1
    assert "tool 'typo': its inputSchema is not valid" in run.stdout
    assert """tool 'scalar': its inputSchema must have "type": "object\"""" in run.stdout
    assert "tool 'output': its outputSchema is not valid" in run.stdout
    assert "2 tools are named 'twin'" in run.stdout


def test_a_tool_without_an_input_schema_fails(project):
    run = check(project, tools=[{"name": "bare"}])

    assert (run.exit_code, "inputSchema" in run.stdout) == (1, True)


def test_what_hosts_refuse_is_only_a_warning(project):
    draft = {"$schema": "http://json-schema.org/draft-07/schema#"}
    tools = [
        {"name": "notes.get\x1b[2J", "inputSchema": OBJECT},
        {"name": "either", "inputSchema": OBJECT | {"anyOf": [OBJECT]}},
        {"name": "old", "inputSchema": OBJECT, "outputSchema": OBJECT | draft},
        {"name": "fine", "inputSchema": OBJECT | draft | {"properties": {"a": {"anyOf": [OBJECT]}}}},
    ]

    run = check(project, tools=tools)

    assert run.exit_code == 0
    assert "warning: tool 'notes.get\\x1b[2J': some hosts refuse a name" in run.stdout
    assert "warning: tool 'either': some hosts refuse anyOf" in run.stdout
    assert "warning: tool 'old': some hosts refuse a draft-07" in run.stdout
    assert "passed: 0 errors, 4 warnings" in run.stdout


def test_a_crash_shows_the_exit_status_and_stderr_without_secrets(project):
    run = check(project, "--call", "crash", "--env", "NOTES_LOGIN=hunter2-hunter2")

    assert run.exit_code == 1
    assert "status 7" in run.stdout
    assert "the shelf collapsed ***" in run.stdout
    assert "hunter2" not in run.output


def test_a_missing_command_fails(project):
    run = check(project, server=["no-such-server"])

    assert (run.exit_code, "no-such-server" in run.stdout) == (1, True)


@pytest.mark.parametrize(
    ("script", "switch", "said"),
    [
        ('echo ready; exec "$@"', "--no-stdout-check", "stdout"),
        ('"$@"; sleep 300', "--no-eof-check", "end of input"),
        ('sleep 300 & exec "$@"', "--no-leaks-check", "sleep"),
    ],
)
def test_a_fault_fails_unless_its_check_is_switched_off(project, script, switch, said):
    server = ["sh", "-c", script, "sh", *NOTES]

    run, lenient = check(project, server=server), check(project, switch, "-v", server=server)

    assert (run.exit_code, said in run.stdout.partition("error:")[2]) == (1, True)
    rule = run.stdout.partition("error:")[2].partition("\n")[0].rpartition("[")[2].removesuffix("]")
    assert (lenient.exit_code, f"skip  {rule}  switched off" in lenient.stdout) == (0, True)


def test_a_result_must_fit_its_schema(project):
    tools = [{"name": "echo", "inputSchema": OBJECT, "outputSchema": OBJECT}]

    assert "structuredContent" in check(project, "--call", "echo", tools=tools).stdout
    assert check(project, "--call", "echo", "--no-output-schema-check", tools=tools).exit_code == 0


def test_a_call_that_hangs_fails_at_the_time_limit(project):
    run = check(project, "--call", "hang", "--timeout", "1.5s", "--no-eof-check")

    assert (run.exit_code, "tools/call" in run.stdout) == (1, True)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_survives_a_signal(project, number):
    started = project.start("mcp", "check", "--call", "hang", "--timeout", "100", "--", *NOTES)
    wait_until((project / "hanging").exists)

    started.process.send_signal(number)

    assert started.finish().exit_code == (-number if number == signal.SIGKILL else 128 + number)
    wait_until(lambda: not project.surviving_processes(), 10)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--call", "a={", "true"], "not valid JSON"),
        (["--header", "hunter2", "http://127.0.0.1:1"], "Name: value"),
        (["--header", "A: hunter2", "true"], "--header is for a URL"),
        (["http://127.0.0.1:1", "--env", "A=hunter2"], "--env is for a command"),
        (["http://127.0.0.1:hunter2"], "is not of the form"),
        (["--skip", "ping/answerd", "true"], "did you mean 'ping/answered'?"),
        ([], "no server is named"),
        (["--timeout", "0", "true"], "above 0"),
    ],
)
def test_bad_usage_is_explained(project, arguments, said):
    run = project.assay("mcp", "check", *arguments)

    assert (run.exit_code, said in run.stderr, "hunter2" in run.output) == (2, True, False)


def test_the_schema_is_printed(project):
    assert "tests" in project.assay("mcp", "schema").json["properties"]
