"""A target's PATH chooses the program, wherever the runner and the hooks start."""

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
