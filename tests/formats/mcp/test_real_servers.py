"""Our suites against servers that others wrote, over each transport and revision that they speak."""

import json
import shutil

import pytest
import yaml

from harness import REPOSITORY
from mcp_servers import HERE, add_servers, only_loopback, time_server

HANDSHAKE = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
STATELESS = "2026-07-28"
TOKEN = "s3cret-library-card"
SDK_OVER_HTTP = {
    "command": ["sdk-server", "--port", "${port}"],
    "env": {"LIBRARY_TOKEN": TOKEN},
    "headers": {"Authorization": "Bearer ${CARD}"},
}


@pytest.fixture(autouse=True)
def servers(project):
    add_servers(project)


def add_suite(project, name, server=None):
    """Gives the names of its tests."""
    path = shutil.copy(HERE / f"suites/{name}.mcp.yaml", project.root)
    if server:
        project.write("server.json", json.dumps({"startup_timeout": "60s", **server}))
    with open(path, encoding="utf-8") as file:
        return [test["name"] for test in yaml.safe_load(file)["tests"]]


def assert_passes(run, tests, passed, skipped=()):
    wanted = {f"{test}@{revision}": "pass" for test in tests for revision in passed}
    wanted |= {f"{test}@{revision}": "skip" for test in tests for revision in skipped}
    assert {name.split("/", 1)[1]: status for name, status in run.statuses.items()} == wanted
    assert run.exit_code == 0


def test_server_everything_over_stdio(project):
    tests = add_suite(project, "everything", {"command": ["mcp-server-everything"]})

    assert_passes(project.assay("run"), tests, HANDSHAKE, skipped=[STATELESS])


def test_server_everything_over_http(project):
    server = {"command": ["mcp-server-everything", "streamableHttp"], "env": {"PORT": "${port}"}}
    tests = add_suite(project, "everything", server)

    assert_passes(project.assay("run", prefix=only_loopback()), tests, HANDSHAKE, skipped=[STATELESS])


@pytest.mark.parametrize("name", ["memory", "filesystem"])
def test_the_other_npm_servers(project, name):
    tests = add_suite(project, name)

    assert_passes(project.assay("run"), tests, HANDSHAKE, skipped=[STATELESS])


@pytest.mark.long
def test_the_time_server_in_both_eras(project):
    tests = add_suite(project, "time")

    assert_passes(project.assay("run", env={"TIME_SERVER": str(time_server())}), tests, [*HANDSHAKE, STATELESS])


@pytest.mark.parametrize("server", [{"command": ["sdk-server"]}, SDK_OVER_HTTP], ids=["stdio", "http"])
def test_the_sdk_server_in_both_eras(project, server):
    tests = add_suite(project, "sdk", server)

    assert_passes(project.assay("run", env={"CARD": TOKEN}), tests, ["2025-11-25", STATELESS])


def test_the_sdk_server_with_json_bodies_and_with_a_wrong_token(project):
    server = SDK_OVER_HTTP | {"command": [*SDK_OVER_HTTP["command"], "--json"]}
    steps = [{"call": "echo", "args": {"message": "hi"}, "expect": {"text": "hi"}}]
    tests = [
        {"name": "right", "steps": steps},
        {"name": "wrong", "server": {"headers": {"Authorization": "Bearer ${CARD}-expired"}}, "steps": steps},
    ]
    project.write("token.mcp.json", json.dumps({"server": server, "tests": tests}))

    run = project.assay("run", env={"CARD": TOKEN})

    assert run.statuses == {"token/right": "pass", "token/wrong": "error"}
    assert "401" in run.case("token/wrong")["reason"]
    assert TOKEN not in run.output + json.dumps(run.report)


def test_a_real_server_fails_wrong_expectations_and_a_revision_that_it_lacks(project):
    project.write(
        "wrong.mcp.yaml",
        """
        server: {command: [mcp-server-everything]}
        tests:
          - {name: text, steps: [{call: echo, args: {message: a}, expect: {text: "Echo: b"}}]}
          - {name: channel, steps: [{call: absent, expect: {rpc_error: true}}]}
          - {name: revision, protocol: "2026-07-28", steps: [{list: tools}]}
          - {name: rule, protocol: "2025-03-26", steps: [{call: get-resource-links}]}
        """,
    )

    run = project.assay("run")

    assert run.statuses == {f"wrong/{name}": "fail" for name in ("text", "channel", "revision", "rule")}
    assert "(rule tools/call-result)" in run.case("wrong/rule")["reason"]
    assert "Echo: a" in run.output
    assert STATELESS in run.case("wrong/revision")["reason"]


def test_the_notes_example(project):
    shutil.copytree(REPOSITORY / "examples/mcp", project.root, dirs_exist_ok=True)

    run = project.assay("run", "notes.mcp.yaml")

    assert run.statuses == {"notes/create then read": "pass", "notes/bad config": "pass"}
