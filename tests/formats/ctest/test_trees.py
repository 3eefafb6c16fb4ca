"""Finding, naming and selecting the tests of a build tree."""

import hashlib
import re
import shlex
import subprocess
import tarfile

import pytest

from ctest_trees import add, agreed, write_tree
from harness import require
from peers import peer


def generate(project, *options):
    project.write(
        "source/CMakeLists.txt",
        """
        cmake_minimum_required(VERSION 3.20)
        project(sample NONE)
        include(CTest)
        add_test(NAME top COMMAND ${CMAKE_COMMAND} -E true)
        add_test(NAME tuned COMMAND ${CMAKE_COMMAND} -E true CONFIGURATIONS Release)
        add_subdirectory(lib)
        """,
    )
    project.write(
        "source/lib/CMakeLists.txt",
        """
        add_test(NAME inner COMMAND test -f CMakeLists.txt WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
        add_test(NAME slow COMMAND sleep 60)
        set_tests_properties(inner PROPERTIES LABELS "quick;unit")
        """,
    )
    command = [require("cmake"), "-S", "source", "-B", "build", "-DDART_TESTING_TIMEOUT=1", *options]
    subprocess.run(command, cwd=project.root, check=True, capture_output=True)


def test_a_generated_project(project):
    generate(project)
    run, _ = agreed(project, folder="build")
    assert run.statuses == {"build/top": "pass", "build/lib/inner": "pass", "build/lib/slow": "timeout"}
    assert project.assay("run", "--tags", "unit").statuses == {"build/lib/inner": "pass"}
    run = project.assay("run", "--ctest-config", "Release", "-k", "tuned")
    assert run.statuses == {"build/tuned": "pass"}


def test_a_test_of_another_configuration_is_bad(project):
    other = "else()\nadd_test(t NOT_AVAILABLE)\nendif()\n"
    debug = add("t", '[ "$CMAKE_CONFIG_TYPE" = Debug ]')
    write_tree(project, 'if(CTEST_CONFIGURATION_TYPE MATCHES "^Debug$")\n', debug, other, add("u", "true"))
    run, verdicts = agreed(project)
    assert (verdicts["t"], "--ctest-config" in run.output) == ("bad", True)
    assert agreed(project, "--ctest-config", "Debug", ctest=["-C", "Debug"])[1]["t"] == "good"


@pytest.mark.parametrize("top", ["build", "../outside"])
def test_every_printed_rerun_command_runs_its_case(project, top):
    names = ["twin", "twin", "Suite/Case.odd name/0", "program"]
    write_tree(project, "message(STATUS hello)\nsubdirs(a/b)\n", add("up", "true", FIXTURES_SETUP="F"), folder=top)
    tests = [add(name, "false", WORKING_DIRECTORY="/", FIXTURES_REQUIRED="F") for name in names]
    write_tree(project, *tests, folder=f"{top}/a/b")
    project.write(f"{top}/a/b/program", "")
    prefix = "build/" * (top == "build")
    expected = [f"{prefix}a/b/{name}" for name in ("twin", "twin#2", *names[2:])]

    run = project.assay("run", top, "-j", 1)
    assert run.statuses == {f"{prefix}up": "pass"} | dict.fromkeys(expected, "fail")
    shown = re.findall(r"(?m)^ +fail: (.*)", run.output)
    assert sorted(shown) == sorted(expected)
    for name, command in zip(shown, re.findall(r"rerun: assay (.*)", run.output), strict=True):
        assert project.assay(*shlex.split(command)).statuses == {f"{prefix}up": "pass", name: "fail"}
    for part in ("a", "a/b", "a/b/CTestTestfile.cmake"):
        assert project.assay("run", f"{top}/{part}").statuses == run.statuses


def test_a_nested_tree_that_the_top_does_not_enter_runs_only_when_named(project):
    write_tree(project, add("t", "true"))
    write_tree(project, add("u", "true"), folder="external")
    assert agreed(project)[1] == {"t": "good"}
    assert project.assay("run", "external").statuses == {"external/u": "pass"}


@pytest.mark.parametrize("argument", [".", "sub", "sub/t"])
def test_a_tree_that_ctest_cannot_read_is_a_load_error(project, argument):
    write_tree(project, add("t", "true"), "subdirs(sub)\n")
    write_tree(project, "add_test(t true)\nnonsense()\n", folder="sub")
    run = project.assay("run", argument)
    assert run.exit_code == 2
    assert re.search(r"CTestTestfile.cmake:2: .*nonsense", run.stderr)


@pytest.mark.parametrize("version", [None, "3.16.3"])
def test_a_missing_or_old_ctest_is_one_line_with_the_remedy(project, version):
    write_tree(project, add("t", "true"))
    if version:
        project.script("bin/ctest", f"echo ctest version {version}")
    run = project.assay("run", env={"PATH": str(project / "bin")})
    assert (run.exit_code, len(run.stderr.splitlines())) == (2, 1)
    assert "install CMake 3.20 or later" in run.stderr


def test_only_changed_follows_executables_and_required_files(project):
    project.script("program", "true")
    project.write("data", "1")
    write_tree(project, add("a", ["./program"]), add("b", "true", REQUIRED_FILES="data"), add("c", "true"))
    project.assay("run", "--only", "changed")
    project.script("program", "false")
    project.write("data", "2")
    assert project.assay("run", "--only", "changed").ran == {"a": "fail", "b": "pass"}


def test_attached_files_are_artifacts(project):
    write_tree(
        project,
        add("good", "touch kept dropped", ATTACHED_FILES="kept", ATTACHED_FILES_ON_FAIL="dropped"),
        add("bad", "touch evidence; false", ATTACHED_FILES_ON_FAIL="evidence"),
    )
    project.assay("run", "--archive", "out.tgz")
    with tarfile.open(project / "out.tgz") as archive:
        packed = {name.rpartition("/")[2] for name in archive.getnames()}
    assert packed & {"kept", "dropped", "evidence"} == {"kept", "evidence"}


def test_ignored_tests_stay_out(project):
    write_tree(project, add("ignored", "false"), add("t", "true"))
    project.write("CTestCustom.cmake", "set(CTEST_CUSTOM_TESTS_IGNORE ignored)\n")
    assert agreed(project)[1] == {"t": "good"}


def test_custom_commands_run_before_and_after_the_tests_and_can_fail_the_run(project):
    write_tree(project, add("t", "test -f 'a b'"))
    custom = "set(CTEST_CUSTOM_PRE_TEST \"touch 'a b'\")\nset(CTEST_CUSTOM_POST_TEST \"rm 'a b'\" false)\n"
    project.write("CTestCustom.cmake", custom)

    assert project.assay("run").statuses == {
        "CTEST_CUSTOM_PRE_TEST.1": "pass",
        "t": "pass",
        "CTEST_CUSTOM_POST_TEST.2": "pass",
        "CTEST_CUSTOM_POST_TEST.3": "fail",
    }


def test_the_log_of_ctests_own_last_run_is_left_alone(project):
    write_tree(project, add("t", "true"), "include(more.cmake)\n", folder="build")
    project.write("build/more.cmake", add("u", "true"))
    project.write("build/DartConfiguration.tcl", f"BuildDirectory: {project / 'build'}\n")
    project.write("build/Testing/Temporary/LastTest.log", "mine")

    assert project.assay("run").statuses == {"build/t": "pass", "build/u": "pass"}
    assert project.lines("build/Testing/Temporary/LastTest.log") == ["mine"]


def test_a_tree_without_tests_is_an_error_beside_one_that_passes(project):
    write_tree(project, folder="empty")
    write_tree(project, add("t", "true"), folder="full")
    run = project.assay("run")
    assert (run.exit_code, "empty/CTestTestfile.cmake: it declares no test" in run.output) == (2, True)


def configure(project, name, body):
    project.write(f"{name}/CMakeLists.txt", f"cmake_minimum_required(VERSION 3.20)\nproject(p NONE)\n{body}\n")
    subprocess.run([require("cmake"), "-B", f"{name}/build", name], cwd=project.root, check=True, capture_output=True)


def test_a_generated_tree_without_tests_is_an_error_only_when_named(project):
    configure(project, "other", 'include(CTest)\n# add_test(NAME t COMMAND true)\nset(text "\nadd_test()")')
    write_tree(project, add("t", "true"), folder="full")

    run = project.assay("run")

    assert (run.exit_code, run.statuses) == (0, {"full/t": "pass"})
    named = project.assay("run", "other/build", "full")
    assert (named.exit_code, "it declares no test" in named.output) == (2, True)


@pytest.mark.parametrize("cause", ["cut", "late"])
def test_an_empty_tree_does_not_hide_the_tests_below_it(project, cause):
    project.write("p/mid/sub/CMakeLists.txt", "enable_testing()\nadd_test(NAME bad COMMAND false)")
    project.write("p/mid/CMakeLists.txt", "add_subdirectory(sub)")
    project.write("p/parts.cmake", "add_subdirectory(mid)")
    if cause == "cut":
        configure(project, "p", "enable_testing()\ninclude(parts.cmake)")
        top = project / "p/build/CTestTestfile.cmake"
        top.write_text(top.read_text().partition("subdirs(")[0])
    else:
        configure(project, "p", "add_subdirectory(mid)\nenable_testing()")
    write_tree(project, add("t", "true"), folder="full")

    run = project.assay("run")

    assert (run.exit_code, "does not lead to those in p/build/mid/sub" in run.output) == (2, True)
    assert project.assay("run", "p/build/mid/sub").statuses == {"p/build/mid/sub/bad": "fail"}


def test_a_generated_file_that_is_cut_off_is_an_error(project):
    project.write("p/sub/CMakeLists.txt", "add_test(NAME inner COMMAND true)")
    project.write("p/off/CMakeLists.txt", "if(NEVER)\nadd_test(NAME off COMMAND false)\nendif()")
    tests = "add_test(NAME outer COMMAND true)\nadd_subdirectory(sub)\nadd_subdirectory(off)"
    configure(project, "p", f"include(CTest)\nif(BUILD_TESTING)\n{tests}\nendif()")
    write_tree(project, add("t", "true"), folder="full")
    assert project.assay("run").exit_code == 0

    for name in ("p/build/sub/CTestTestfile.cmake", "p/build/CTestTestfile.cmake"):
        whole = (project / name).read_bytes()
        header = whole.index(b"add_test(")
        for length in (0, 60, whole.index(b")", header) + 1, header):
            project.write(name, whole[:length])
            run = project.assay("run")
            assert (run.exit_code, f"{name}: it is cut off" in run.stderr) == (2, True), length
        assert project.assay("ctest", "--test-dir", "p/build").exit_code == 8
        project.write(name, whole)


def test_a_run_without_paths_inside_a_tree_takes_the_tests_of_that_folder(project):
    project.write("assay.toml", "")
    write_tree(project, add("top", "false"), add("up", "true", FIXTURES_SETUP="f"), "subdirs(tests)\n", folder="build")
    write_tree(project, add("inner", "true", FIXTURES_REQUIRED="f"), folder="build/tests")

    assert project.assay("run", cwd="build/tests").statuses == {"build/up": "pass", "build/tests/inner": "pass"}


def test_a_rebuilt_library_or_an_included_file_changes_a_test(project):
    write_tree(project, "include(more.cmake)\n", folder="build")
    project.write("build/more.cmake", add("t", "true"))
    project.write("build/lib/libsolve.so.1", "old")
    project.assay("run")
    assert project.assay("run", "--only", "not_pass").ran == {}
    for name, text in (("lib/libsolve.so.1", "new"), ("more.cmake", add("t", "true") + "# edited")):
        project.write(f"build/{name}", text)
        assert project.assay("run", "--only", "not_pass").ran == {"build/t": "pass"}


def test_resource_groups_do_not_run_without_the_file_that_a_test_generates(project):
    write_tree(
        project,
        add("make", "true", GENERATED_RESOURCE_SPEC_FILE="/r.json", FIXTURES_SETUP="r"),
        add("use", "true", RESOURCE_GROUPS="gpus:1", FIXTURES_REQUIRED="r"),
    )
    # The property came with ctest 3.28.
    project.env["PATH"] = f"{peer('cmake')}:{project.env['PATH']}"
    assert project.assay("run").status_of("use.gpus=1") == "error"


def test_a_case_has_the_id_that_canary_gives_it(project):
    project.write(".canary-root", "")
    write_tree(project, add("t", "true"), folder="build")
    (case,) = project.assay("list", "--json").json["cases"]
    assert case["id"] == hashlib.sha256(b"tbuild/CTestTestfile.cmakecpus=1").hexdigest()


def test_a_build_inside_another_of_the_same_project_runs_too(project):
    generate(project)
    command = [require("cmake"), "-S", "source", "-B", "build/debug"]
    subprocess.run(command, cwd=project.root, check=True, capture_output=True)

    assert project.assay("run", "-k", "top").statuses == {"build/top": "pass", "build/debug/top": "pass"}
