"""The assay.toml that governs a test is found from any current folder."""

import pytest

SECRET = "hunter-Zx81"


@pytest.fixture
def leaky(project):
    project.suite("p/tests/ok", run='echo "$WORD" >&2; exit 1')
    project.write("p/assay.toml", 'secrets = ["WORD"]\n')
    for folder in ("ci/.assay", "p/tests/.assay", ".assay"):
        (project / folder).mkdir(parents=True)
    project.env["WORD"] = SECRET
    return project


@pytest.mark.parametrize(
    ("cwd", "paths"), [("p/tests", []), ("ci", ["../p"]), ("ci", ["../p/tests/ok/one"]), (".", ["p"]), (".", [])]
)
def test_its_secrets_are_hidden_from_any_folder(leaky, cwd, paths):
    run = leaky.assay("run", *paths, cwd=cwd)
    assert (run.exit_code, "***" in run.output, SECRET in run.output) == (1, True, False)


def test_its_secrets_are_hidden_beside_the_tests_of_another_project(leaky):
    leaky.suite("ci/own")
    leaky.write("ci/assay.toml", "")
    run = leaky.assay("run", "own", "../p/tests/ok", cwd="ci")
    assert (len(run.statuses), "***" in run.output, SECRET in run.output) == (2, True, False)


def test_its_targets_and_its_workspace_serve_from_outside(leaky):
    leaky.write("p/assay.toml", '[targets.t]\nrunner = ["cat"]\n')
    assert leaky.assay("run", "../p", "--target", "t", cwd="ci").status_of("tests/ok/one", "t") == "pass"
    assert "PASS" in leaky.assay("status", cwd="p").stdout


def test_a_nested_project_whose_plugins_would_not_be_loaded_is_an_error(project):
    project.suite("own")
    project.suite("inner/t")
    project.write("inner/assay.toml", 'plugins = ["judge.py"]\n')
    project.write("inner/judge.py", "")

    run = project.assay("run")

    assert (run.exit_code, run.statuses) == (2, {"own/one": "pass"})
    assert "assay run inner" in run.stderr
    assert project.assay("run", "inner").exit_code == 0


def test_a_linked_suite_keeps_the_secrets_of_its_own_project(leaky):
    (leaky / "ci/linked").symlink_to(leaky / "p/tests/ok")
    run = leaky.assay("run", "linked", cwd="ci")
    assert (run.exit_code, "***" in run.output, SECRET in run.output) == (1, True, False)
