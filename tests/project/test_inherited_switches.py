"""Nothing that assay inherits switches a test's assertions off."""

import pytest

FALSE = "import sys; assert False; print('{}')"


@pytest.mark.parametrize(("words", "status"), [([], 1), (["--env", "PYTHONOPTIMIZE=1"], 0)])
def test_only_an_explicit_pythonoptimize_reaches_a_test(project, words, status):
    project.suite("s", f'python3 -c "{FALSE}"')
    project.write("a.pyt", "if __name__ == '__main__':\n    print(1)\n    assert False")

    for path in ("s", "a.pyt"):
        assert project.assay("run", path, *words, env={"PYTHONOPTIMIZE": "1"}).exit_code == status


def test_a_plugin_that_judges_with_assert_still_does(project):
    project.suite("s")
    project.write("gate.py", "import assay\n@assay.hookimpl\ndef assay_runtest_finish(case): assert False")

    assert project.assay("run", "--plugin", "gate.py", env={"PYTHONOPTIMIZE": "1"}).statuses == {"s/one": "error"}


def test_only_the_switch_is_taken_out_of_a_variable(project):
    project.suite("s", """test "$PYTEST_ADDOPTS|${GTEST_FILTER-unset}" = " --color=no|unset" && echo '{}'""")

    assert project.assay("run", env={"PYTEST_ADDOPTS": "--co --color=no", "GTEST_FILTER": "None"}).exit_code == 0
