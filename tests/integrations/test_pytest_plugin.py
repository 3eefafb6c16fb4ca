"""A real pytest, with the plugin, on a throwaway project."""

import re
import subprocess
import sys

import pytest

TARGETS = '[targets.x]\nenv = { T = "x" }\n[targets.y]\nenv = { T = "y" }\n'
NOTING = 'echo "$(basename "$(dirname "$1")") $T" >> "$PROJECT/ran"; cat "$1"'
GOOD, BAD = ({}, {}), ({"total": 1}, {"total": 2})
DISABLED = "import canary\ncanary.directives.enable(False)\n"
LISTING_IMPORTS = """
import sys
def pytest_unconfigure():
    print("imported:", sorted(name for name in sys.modules if name.startswith("assay")))
"""


def run_pytest(project, *arguments):
    """Gives the exit status, the output, and the outcomes that the summary lists."""
    command = [sys.executable, "-m", "pytest", "-p", "assay.pytest_plugin", "-rA", *arguments]
    env = project.env | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "COLUMNS": "200"}
    done = subprocess.run(command, cwd=project.root, env=env, capture_output=True, text=True, timeout=120)
    output = done.stdout + done.stderr
    print(output)
    assert "INTERNALERROR" not in output
    return done.returncode, output, set(re.findall(r"^(?:PASSED|FAILED|XFAIL|ERROR) \S+", output, re.M))


@pytest.fixture
def shop(project):
    project.write("assay.toml", TARGETS)
    project.write("test_unit.py", "def test_sum():\n    assert 1 + 1 == 2\n")
    project.suite("t/s", NOTING, {"one": GOOD, "two": GOOD, "wrong": BAD})
    return project


def test_it_is_off_and_imports_nothing_until_asked_for(shop):
    shop.write("conftest.py", LISTING_IMPORTS)

    status, output, outcomes = run_pytest(shop)

    assert (status, outcomes) == (0, {"PASSED test_unit.py::test_sum"})
    assert "imported: ['assay', 'assay.pytest_plugin']" in output


def test_each_case_and_target_is_an_item_with_assays_verdict(shop):
    shop.write("assay.toml", TARGETS + 'known_failures = "known.txt"\n')
    shop.write("known.txt", "t/s/wrong\n")
    shop.write("t/off.pyt", DISABLED)

    status, output, outcomes = run_pytest(shop, "--assay", "--assay-target=all")

    passed = {f"PASSED t/s::{name}[{target}]" for name in ("one", "two") for target in "xy"}
    assert outcomes == {*passed, "PASSED test_unit.py::test_sum", "FAILED t/s::wrong[x]", "XFAIL t/s::wrong[y]"}
    assert status == 1
    assert "the output differs from expected.json" in output
    assert "1 skipped" in output
    assert len(shop.lines("ran")) == 6


def test_k_runs_only_what_it_selects(shop):
    status, _, outcomes = run_pytest(shop, "--assay", "--assay-target=all", "-k", "one[x] or two[y]")

    assert (status, outcomes) == (0, {"PASSED t/s::one[x]", "PASSED t/s::two[y]"})
    assert sorted(shop.lines("ran")) == ["one x", "two y"]


def test_a_load_error_is_not_hidden_by_tests_that_pass(shop):
    shop.write("t/broken.pyt", "def (")

    status, output, _ = run_pytest(shop, "--assay", "-k", "sum or one")

    assert status == 2
    assert "broken.pyt:1" in output


def test_finding_no_case_is_an_error(project):
    project.write("test_unit.py", "def test_sum():\n    assert 1 + 1 == 2\n")

    status, output, _ = run_pytest(project, "--assay")

    assert status == 2
    assert "assay found no case" in output


@pytest.mark.long
def test_collect_only_runs_nothing_and_its_ids_can_be_given_back(shop):
    shop.write("pytest.ini", "[pytest]\nassay = true\n")
    shop.write("t/hello.t", b"  $ echo hi\n  hi\n")

    status, output, _ = run_pytest(shop, "--collect-only", "-q")
    (cram,) = re.findall(r"^t/hello\.t::.*", output, re.M)

    assert (status, shop.lines("ran")) == (0, [])
    assert run_pytest(shop, "t/s::one", cram)[::2] == (0, {"PASSED t/s::one", f"PASSED {cram}"})
    assert run_pytest(shop, "t/hello.t", "test_unit.py")[::2] == (
        0,
        {f"PASSED {cram}", "PASSED test_unit.py::test_sum"},
    )
    assert run_pytest(shop, "test_unit.py")[0] == 0
    assert run_pytest(shop, "t/s::one", "t/s::absent")[0] == 4
    assert run_pytest(shop, "-k", "absent")[0] == 5
    assert run_pytest(shop, "t", "t/s")[0] == 1
    assert run_pytest(shop, "--lf")[::2] == (1, {"FAILED t/s::wrong"})


@pytest.mark.long
def test_x_stops_assay_too_and_names_the_case_that_failed(project):
    project.suite("a", "sleep 60", {"slow": GOOD})
    project.suite("b", scenarios={"wrong": BAD})

    status, output, outcomes = run_pytest(project, "--assay", "-x", "--assay-run-args=-j 2")

    assert (status, outcomes) == (1, {"FAILED b::wrong"})
    assert "assay stopped at the first failure" in output

    project.write(
        "conftest.py", "def pytest_itemcollected(item):\n    'wrong' in item.name and item.add_marker('xfail')\n"
    )
    assert run_pytest(project, "--assay", "-x", "--assay-run-args=-j 2")[0] == 1


@pytest.mark.long
def test_a_blocked_case_fails(shop):
    shop.write("assay.toml", '[targets.x.service]\ncommand = ["false"]\nready_output = "up"\n')

    status, output, outcomes = run_pytest(shop, "--assay", "--assay-target=x", "-k", "one")

    assert (status, outcomes) == (1, {"FAILED t/s::one[x]", "ERROR t/s::one[x]"})
    assert "blocked" in output


@pytest.mark.long
def test_a_failure_that_is_no_items_result_still_fails(shop):
    shop.write("assay.toml", "[targets.x.service]\nready_command = ['test', '!', '-e', 'ran']\n")

    status, output, outcomes = run_pytest(shop, "--assay", "--assay-target=x", "-k", "one")

    assert (status, outcomes) == (1, {"PASSED t/s::one[x]", "ERROR t/s::one[x]"})
    assert "service (teardown)" in output


@pytest.mark.long
@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--assay", "-k", "off or sum"], 1, "none of assay's cases ran"),
        (["--assay", "-k", "one", "--assay-run-args=--nonsense"], 1, "--nonsense"),
        (["--assay", "-k", "one or two", "--assay-run-args=-k two"], 1, "assay gave no result"),
        (["--assay", "--assay-target=z"], 2, "no target named 'z'"),
        (["--assay", "-p", "xdist.plugin", "-n", "2"], 4, "cannot be spread by pytest-xdist"),
        (["--assay-target=x"], 4, "without --assay"),
    ],
)
def test_what_cannot_be_judged_is_never_green(shop, arguments, status, message):
    shop.write("t/off.pyt", DISABLED)

    actual, output, _ = run_pytest(shop, *arguments)

    assert actual == status
    assert message in output
