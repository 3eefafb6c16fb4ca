"""The example with three implementations, as `make demo` shows it."""

import re
import shutil
import subprocess
import sys

from harness import REPOSITORY, require


def copy_demo(project):
    """With one other example, where tests/tc/test_examples.py has them all."""
    results = shutil.ignore_patterns(".tc-result*", ".assay")
    for folder in ("examples/matrix", "examples/tc/orders"):
        shutil.copytree(REPOSITORY / folder, project / folder, ignore=results)
    shutil.copy(REPOSITORY / "examples/demo.py", project / "examples")


def demo(project, **env):
    command = [sys.executable, project / "examples/demo.py"]
    return subprocess.run(command, env=project.env | env, capture_output=True, text=True, timeout=120)


def test_the_demo_ends_with_the_matrix_and_the_place_of_the_report(project):
    require("node")
    require("awk")
    copy_demo(project)

    run = demo(project)

    assert (run.returncode, run.stderr) == (0, ""), run.stdout
    assert re.search(r"python +awk +node-http\n", run.stdout)
    assert "29 passed, 0 failed, 0 errors, 0 timeouts, 1 xfail" in run.stdout
    assert run.stdout.splitlines()[-1] == f"The HTML report is {project / 'build/demo.html'}"
    assert "twenty-digit-build-number" in (project / "build/demo.html").read_text()


def test_a_target_whose_program_is_absent_is_left_out(project):
    copy_demo(project)

    run = demo(project, PATH=str(project / "nothing"))

    assert run.returncode == 0, run.stdout + run.stderr
    assert "awk is not installed: leaving out the target awk" in run.stdout
    assert "node is not installed: leaving out the target node-http" in run.stdout
    assert [path.name for path in project.root.glob("examples/matrix/semver/.tc-result.*")] == [".tc-result.python"]


def test_the_known_failure_is_real_and_fails_the_demo_once_it_is_not_listed(project):
    require("awk")
    copy_demo(project)
    project.write("examples/matrix/known/awk.txt", "")

    run = demo(project)

    assert run.returncode == 1
    assert re.search(r" FAIL .*semver/twenty-digit-build-number \[awk\]", run.stdout)
