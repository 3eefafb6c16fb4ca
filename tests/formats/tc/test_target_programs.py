"""A target chooses the program under test, by its PATH or its runner."""

import os
import sys

import pytest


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


@pytest.mark.parametrize("folder", ["build", "${root}/build"])
def test_an_installed_copy_does_not_pass_for_a_missing_build(project, folder):
    project.script("installed/greet", "echo hello")
    project.write("assay.toml", f'[targets.local]\nenv = {{ PATH = "{folder}:${{PATH}}" }}')
    project.write("it.t", b"  $ greet\n  hello\n")
    env = {"PATH": f"{project / 'installed'}:{project / 'gone'}:{os.environ['PATH']}"}

    run = project.assay("run", "--target", "local", env=env)

    assert (run.exit_code, run.status_of("it", "local")) == (2, "blocked")
    assert "build on its PATH, and there is no such folder" in run.stdout + run.stderr
    project.script("build/greet", "echo hello")
    assert project.assay("run", "--target", "local", env=env).exit_code == 0


def test_root_names_the_project_from_any_folder(project):
    project.write("fonts/small", b"glyphs\n")
    project.write("assay.toml", '[targets.local]\nenv = { FONTS = "${root}/fonts" }')
    project.write("t/it.t", b'  $ cat "$FONTS/small"\n  glyphs\n')

    run = project.assay("run", "--target", "local", cwd=project / "t", env={"root": "/elsewhere"})

    assert run.status_of("t/it", "local") == "pass"


def _library_project(project, folder):
    """Python's own `colorsys` stands for an installed copy, and it gives the expected answer."""
    runner = f'["{sys.executable}", "-c", "import colorsys; print(colorsys.ONE_SIXTH < 1)"]'
    project.write("assay.toml", f'[targets.port]\nrunner = {runner}\nenv = {{ PYTHONPATH = "{folder}" }}')
    project.write("t/data/a/input.txt", "x")
    project.write("t/data/a/expected.txt", b"True\n")


def test_a_broken_library_fails_from_any_folder(project):
    _library_project(project, "lib")
    project.write("lib/colorsys.py", "ONE_SIXTH = 6")

    run = project.assay("run", "--target", "port", cwd=project / "t")

    assert run.status_of("t/a", "port") == "fail"


def test_an_installed_library_does_not_pass_for_a_missing_build(project):
    _library_project(project, "build/lib")

    run = project.assay("run", "--target", "port")

    assert run.exit_code == 2
    assert "build/lib on its PYTHONPATH, and there is no such folder" in run.stdout + run.stderr


@pytest.mark.parametrize(
    ("name", "value", "seen"),
    [
        ("CLASSPATH", "lib/a.jar:lib/*", "ROOT/lib/a.jar:ROOT/lib/*"),
        ("LD_LIBRARY_PATH", "$ORIGIN/x:lib", "$ORIGIN/x:ROOT/lib"),
        ("NODE_PATH", "", ""),
    ],
)
def test_entries_that_are_not_folders_keep_their_meaning(project, name, value, seen):
    project.write("lib/a.jar", "x")
    project.write("assay.toml", f'[targets.port]\nenv = {{ {name} = "{value}" }}')
    project.write("it.t", f'  $ echo "[${name}]"\n  [{seen.replace("ROOT", str(project.root))}]\n'.encode())

    run = project.assay("run", "--target", "port", env={"NODE_PATH": "/inherited"})

    assert run.status_of("it", "port") == "pass"


def test_doctor_finds_a_relative_folder_from_a_subfolder(project):
    project.script("build/greet", "echo '{}'")
    project.write("assay.toml", '[targets.local]\nrunner = ["greet"]\nenv = { PATH = "build:${PATH}" }')
    project.write("t/data/x.cases.jsonl", '{"name": "a", "input": 1, "expected": {}}')

    assert "greet is not on PATH" not in project.assay("doctor", cwd=project / "t").stdout
    (project / "build/greet").unlink()
    assert "greet is not on PATH" in project.assay("doctor", cwd=project / "t").stdout
