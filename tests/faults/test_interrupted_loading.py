"""A run that is stopped while it loads the tests."""

import signal

import pytest

from harness import require, wait_until


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_it_leaves_no_earlier_report(project, number):
    project.write("t/.tc-config", "cases=sh cases.sh")
    project.script("t/run", "cat")
    project.write("t/cases.sh", """echo '{"name": "a", "input": 1, "expected": 1}'""")
    assert project.assay("run", "--report", "junit=junit.xml").exit_code == 0
    project.write("t/cases.sh", "touch ../loading; exec sleep 60")

    run = project.start("run", "--report", "junit=junit.xml")
    wait_until((project / "loading").exists)
    run.process.send_signal(number)

    assert run.finish().exit_code == 128 + number
    assert not (project / "junit.xml").exists()


def test_a_scratch_folder_that_it_left_in_the_project_is_no_ctest_tree(project):
    real = require("ctest")
    project.write("build/CTestTestfile.cmake", "add_test(a true)")
    project.script("bin/ctest", f'cp -r "$PWD" "$PROJECT/left"; exec {real} "$@"')
    (project / "left").mkdir()
    assert project.assay("list", "build", env={"PATH": f"{project / 'bin'}:{project.env['PATH']}"}).exit_code == 0
    assert list((project / "left").glob("*/CTestTestfile.cmake"))

    run = project.assay("run")

    assert (run.exit_code, run.statuses) == (0, {"build/a": "pass"})


def test_a_signal_that_arrives_in_a_finalizer_is_not_lost(project):
    plugin = """
        import signal, time

        class Interrupted:
            def __del__(self):
                signal.raise_signal(signal.SIGINT)

        Interrupted()
        time.sleep(5)
    """
    project.write("slow.py", plugin)
    project.write("assay.toml", 'plugins = ["slow.py"]')
    project.suite("s")

    run = project.assay("run")

    assert (run.exit_code, run.stderr) == (130, "interrupted\n")
