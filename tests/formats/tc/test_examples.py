"""The examples, and `make demo`'s script."""

import shutil
import subprocess
import sys

from harness import REPOSITORY, require


def demo(project, **env):
    command = [sys.executable, project / "examples/demo.py"]
    return subprocess.run(command, env=project.env | env, capture_output=True, text=True, timeout=120)


def copy_examples(project):
    shutil.copytree(REPOSITORY / "examples", project / "examples", ignore=shutil.ignore_patterns(".tc-result*"))


def suites_that_ran(project):
    return {path.parent.name for path in project.root.glob("examples/tc/*/.tc-result")}


def test_the_examples_pass_without_a_warning(project):
    require("node")
    require("bash")
    copy_examples(project)

    run = demo(project)

    assert (run.returncode, run.stderr) == (0, ""), run.stdout
    assert suites_that_ran(project) == {"distance", "orders", "slug", "stock"}


def test_the_demo_needs_only_python_and_fails_if_an_example_does(project):
    copy_examples(project)

    run = demo(project, PATH=str(project / "nothing"))

    assert run.returncode == 0, run.stdout + run.stderr
    assert "node is not installed" in run.stdout
    assert suites_that_ran(project) == {"distance", "orders"}
    project.write("examples/tc/orders/data/empty/expected.json", "{}")
    assert demo(project, PATH=str(project / "nothing")).returncode == 1
