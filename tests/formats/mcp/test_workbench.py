"""The eight fixtures in examples/mcp/workbench, against a stand-in that fronts real servers."""

import json
import shutil

import pytest

from harness import REPOSITORY
from mcp_servers import add_servers

FIXTURES = (
    "valid-single-toolbox",
    "valid-multiple-toolboxes",
    "valid-with-env-vars",
    "valid-with-tool-filters",
    "invalid-missing-server",
    "invalid-bad-syntax",
    "invalid-missing-required-fields",
    "invalid-bad-env-var",
)
FAILS_TO_CONNECT = {"expectedBehavior": "error", "errorPattern": "Failed to connect"}
MEMORY = {"$file": "fixtures/downstream-servers/memory.json"}


@pytest.fixture(autouse=True)
def example(project):
    add_servers(project)
    shutil.copytree(REPOSITORY / "examples/mcp/workbench", project.root, dirs_exist_ok=True)


def run_tests(project, tests):
    named = [{"name": name, **test} for name, test in tests.items()]
    project.write("own.mcp.json", json.dumps({"server": "fixtures/workbench.yaml", "tests": named}))
    return project.assay("run", "own.mcp.json")


def assert_failures(run, words_of):
    statuses = {f"own/{name}": "error" if words == "start-up failed" else "fail" for name, words in words_of.items()}
    assert run.statuses == statuses
    for name, words in words_of.items():
        assert words in run.case(f"own/{name}")["reason"]


def config(name):
    return {"config": {"$file": f"fixtures/configs/{name}.json"}}


def toolbox(**servers):
    return {"config": {"toolboxes": {"test": {"description": "For one test", "mcpServers": servers}}}}


def test_the_eight_fixtures_and_the_workflow_pass(project):
    run = project.assay("run")

    assert {f"configs/{name}" for name in FIXTURES} < set(run.statuses)
    assert (run.exit_code, list(run.statuses.values())) == (0, ["pass"] * 14)


def test_wrong_expectations_of_the_fixtures_fail(project):
    bad_syntax = {"config_file": "fixtures/configs/invalid-bad-syntax.json"}
    missing_server = config("invalid-missing-server")
    filtered_out = {"tool_exists": {"toolbox": "test", "server": "memory", "name": "read_graph"}}
    wrong = {
        "starts": (bad_syntax | {"expectedBehavior": "success"}, "start-up failed"),
        "other pattern": (bad_syntax | {"expectedBehavior": "error", "errorPattern": "must have"}, "must have"),
        "needs no variable": (config("valid-with-env-vars"), "start-up failed"),
        "opens": (missing_server | {"expectedBehavior": "success"}, "Failed to connect to MCP server 'absent'"),
        "fails at start-up": (
            missing_server | {"expect": {"startup_error": "Failed to connect"}},
            "the server started",
        ),
        "fails at all": (config("valid-single-toolbox") | FAILS_TO_CONNECT, "expected an error"),
        "unfiltered": (
            config("valid-with-tool-filters") | {"steps": [{"open_toolbox": "test"}, filtered_out]},
            "read_graph",
        ),
    }

    run = run_tests(project, {name: test for name, (test, _) in wrong.items()})

    assert_failures(run, {name: words for name, (_, words) in wrong.items()})
    assert "Variable: E2E_TEST_VAR" in run.stdout


DEFECT_TESTS = {
    "stays": toolbox(memory=MEMORY),
    "abandons": toolbox(memory=MEMORY, absent={"command": "no-such-mcp-server"}) | FAILS_TO_CONNECT,
    "first-page": toolbox(library={"command": "sdk-server"})
    | {"steps": [{"open_toolbox": "test", "expect": {"includes": ["shelves"]}}]},
    "example": toolbox(memory=MEMORY)
    | {"expect": {"instructions": '"server": "S", "name": "N"'}, "steps": [{"list": "tools"}]},
}


@pytest.mark.long
def test_the_real_workbenchs_defects_are_caught(project):
    planted = {name: test | {"server": {"env": {"WORKBENCH_DEFECTS": name}}} for name, test in DEFECT_TESTS.items()}

    run = run_tests(project, planted)

    ignored = "did not exit on end of input"
    assert_failures(run, {"stays": ignored, "abandons": ignored, "first-page": "shelves", "example": "instructions"})


@pytest.mark.long
def test_without_the_defects_the_same_tests_pass(project):
    assert run_tests(project, DEFECT_TESTS).statuses == {f"own/{name}": "pass" for name in DEFECT_TESTS}
