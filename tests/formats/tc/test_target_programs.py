"""A target chooses the program under test, by its PATH or its runner."""

import os


def test_a_relative_folder_starts_at_the_project_root(project):
    project.script("build/greet", "echo built")
    project.script("installed/greet", "echo installed")
    project.write("assay.toml", '[targets.local]\nenv = { PATH = "build:${PATH}" }')
    project.write("t/.tc-config", "command=greet\ntemporary_folder=true")
    project.script("t/setup.sh", 'test "$(greet)" = built')
    project.write("t/data/a/input.txt", "x")
    project.write("t/data/a/expected.txt", b"built\n")

    run = project.assay("run", "--target", "local", env={"PATH": f"{project / 'installed'}:{os.environ['PATH']}"})

    assert run.status_of("t/a", "local") == "pass"


def test_results_are_found_when_only_a_target_gives_the_runner(project):
    project.write("assay.toml", '[targets.echo]\nrunner = ["cat"]\nknown_failures = "known.txt"')
    project.write("t/data/a/input.json", "1")
    project.write("t/data/a/expected.json", "2")
    assert project.assay("run", "--target", "echo").status_of("t/a", "echo") == "fail"

    assert "1 case: 1 failed" in project.assay("status").stdout
    assert project.assay("known-failures").exit_code == 0
    assert project.lines("known.txt")[0].split()[0] == "t/a"
