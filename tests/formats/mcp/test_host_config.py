"""Servers taken from a host's config, and the time that one has to exit."""

import json

import pytest

from formats.mcp.obliged import COMMAND, say, write_tests
from harness import REPOSITORY

TOKEN = "k3y-Zq81Lm47Vb20Xc"


def test_a_server_is_started_as_its_host_would_start_it(project):
    project.script("my tools/start", f'echo "$PWD $1 $GREETING $API $EXTRA" >&2; exec {" ".join(COMMAND)}')
    project.write(
        ".vscode/mcp.json",
        """
        // The editor allows comments, and "quotes" in them.
        {"servers": {"notes": {
            "type": "stdio", "command": "${workspaceFolder}/my tools/start", "args": ["a//b,]"], /* and
            these */ "env": {"GREETING": "${env:WORD}", "API": "${input:api-key}",}, "autoApprove": [],
            "headers": {},
        }}}
        """,
    )
    server = {"host_config": "../.vscode/mcp.json", "name": "notes", "env": {"EXTRA": "ours"}}
    started = {"expect": {"stderr": f"{project.root} a//b,] hello {TOKEN} ours"}}
    write_tests(project, {"started": started, "fails": say("a", text="b")}, "tests/t", server=server)
    project.env |= {"WORD": "hello", "API_KEY_SECRET": TOKEN}

    run = project.assay("run")

    assert run.statuses == {"tests/t/started": "pass", "tests/t/fails": "fail"}
    assert "hello *** ours" in run.output


def test_a_command_takes_a_server_by_name(project):
    project.write("app/notes.py", (REPOSITORY / "examples/mcp/notes_server.py").read_bytes())
    project.write("app/.mcp.json", json.dumps({"mcpServers": {"notes": {"command": "python", "args": ["notes.py"]}}}))

    listed = project.assay("mcp", "list", "--host-config", "app/.mcp.json", "notes")

    assert (listed.exit_code, bool(listed.json["tools"])) == (0, True)


MISTAKES = {
    "name": ({"note": {"command": "x"}}, {}, "did you mean 'note'?"),
    "type": ({"notes": {"type": "ws", "url": "http://127.0.0.1:1"}}, {}, "sse"),
    "env-file": ({"notes": {"command": "x", "envFile": ".env"}}, {}, "does not use `envFile`"),
    "no-url": ({"notes": {"type": "http", "command": "x"}}, {}, "needs a `url`"),
    "oauth": ({"notes": {"command": "x"}}, {"oauth": {"grant": "authorization_code"}}, "no effect on a stdio server"),
}


def test_a_mistake_in_a_hosts_config_is_named(project):
    for name, (servers, beside, _) in MISTAKES.items():
        project.write(f"{name}.json", json.dumps({"mcpServers": servers}))
        server = {"host_config": f"{name}.json", "name": "notes", **beside}
        write_tests(project, {"a": say("a")}, name, server=server)

    run = project.assay("lint")

    assert run.exit_code == 2
    errors = run.output.split("error: ")
    for name, (_, _, words) in MISTAKES.items():
        assert any(error.startswith(f"{name}.") and words in error for error in errors), name


@pytest.mark.parametrize(("limit", "status"), [("200ms", "fail"), ("60s", "pass")])
def test_the_time_to_exit_is_a_setting(project, limit, status):
    server = {"command": ["sh", "-c", f"{' '.join(COMMAND)}; exec sleep 1.5"], "exit_timeout": limit}
    write_tests(project, {"slow": say("a")}, server=server)

    case = project.assay("run").case("t/slow")

    assert case["status"] == status
    assert ("still ran 0.2 s after" in case["reason"]) == (status == "fail")
