"""`--only changed` on a CTest tree goes by what its tests read, not by what its files name."""

import shutil
import subprocess

from harness import require

LISTS = """
    cmake_minimum_required(VERSION 3.20)
    project(p NONE)
    enable_testing()
    add_test(NAME a COMMAND grep -q good ${CMAKE_SOURCE_DIR}/a.txt)
    add_test(NAME b COMMAND grep -q good ${CMAKE_SOURCE_DIR}/b.txt)
"""


def run_in(project, folder):
    subprocess.run(["cmake", "-B", "build"], cwd=project / folder, check=True, capture_output=True)
    return project.assay("run", "build", "--only", "changed", cwd=folder)


def make_tree(project):
    require("cmake")
    project.write("one/CMakeLists.txt", LISTS)
    for name in (".git/HEAD", "assay.toml", "a.txt", "b.txt"):
        project.write(f"one/{name}", "# good\n")
    assert run_in(project, "one").ran == {"build/a": "pass", "build/b": "pass"}


def test_only_a_test_whose_command_has_changed_runs(project):
    make_tree(project)

    project.write("one/CMakeLists.txt", LISTS.replace("good ${CMAKE_SOURCE_DIR}/b", "other ${CMAKE_SOURCE_DIR}/b"))

    assert run_in(project, "one").ran == {"build/b": "fail"}


def test_a_tree_that_is_configured_in_another_folder_reuses_the_results(project):
    make_tree(project)
    shutil.copytree(project / "one", project / "two", ignore=shutil.ignore_patterns("build", "TestResults"))
    project.write("two/a.txt", "bad")

    assert run_in(project, "two").ran == {"build/a": "fail"}


def test_a_verdict_that_changes_with_what_the_test_reads_is_not_flaky(project):
    make_tree(project)
    for content in ("bad", "good", "bad", "good"):
        project.write("one/a.txt", content)
        assert list(run_in(project, "one").ran) == ["build/a"]

    assert run_in(project, "one").ran == {}
