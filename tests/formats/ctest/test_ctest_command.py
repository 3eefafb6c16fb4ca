"""`assay ctest`, with real ctest as the oracle for each flag."""

import json
import shlex
import subprocess
from xml.etree import ElementTree

import pytest

from ctest_trees import add, write_tree
from harness import require


def noting(name, then="true", **properties):
    return add(name, f"echo {name}$SUFFIX >> $PROJECT/trace; {then}", **properties)


def real_ctest(project, line, cwd="."):
    command = [require("ctest"), *shlex.split(line)]
    return subprocess.run(command, cwd=project / cwd, env=project.env, capture_output=True, text=True, timeout=120)


def taken_trace(project):
    lines = project.lines("trace")
    for path in (project / "trace", *project.root.rglob("tried")):
        path.unlink(missing_ok=True)
    return lines


def both(project, line, cwd="."):
    """assay's run and the tests that it started, once ctest has started the same ones and exited alike."""
    run = project.assay("ctest", *shlex.split(line), cwd=cwd)
    ours = taken_trace(project)
    theirs = real_ctest(project, line, cwd)
    assert (run.exit_code, ours) == (theirs.returncode, taken_trace(project)), run
    return run, ours


@pytest.fixture
def tree(project):
    write_tree(
        project,
        noting("a", LABELS="unit;fast"),
        noting("bad", "seq 300; false", LABELS="unit"),
        noting("user", FIXTURES_REQUIRED="F"),
        noting("up", FIXTURES_SETUP="F"),
        noting("down", FIXTURES_CLEANUP="F"),
        noting("off", DISABLED="ON"),
        noting("skips", SKIP_RETURN_CODE=0),
        noting("flaky", "mkdir -p t; [ -e t/tried ] || ! touch t/tried"),
        "subdirs(sub)\n",
        folder="build",
    )
    write_tree(project, add("a", "echo second-a >> $PROJECT/trace"), noting("inner"), folder="build/sub")
    # Neither is ctest's to run.
    write_tree(project, noting("foreign", "false"), folder="build/external")
    project.write("build/other.t", "  $ false\n")
    project.write("build/numbers.txt", "1,1,1,10\n")
    return project


@pytest.mark.parametrize(
    ("line", "started", "status"),
    [
        ("-C Release --max-width 120", "a bad up user down skips flaky second-a inner", 8),
        ("-R 'user|inner' -FC F -j1", "up user inner", 0),
        ("-E 'bad|flaky' -I 7,8", "second-a inner", 0),
        ("-L unit -L fast", "a", 0),
        ("-LE unit -R 'a|bad' -E flaky", "second-a", 0),
        ("-I numbers.txt -U -R skips", "a skips inner", 0),
        ("--stop-on-failure", "a bad", 8),
        ("--repeat until-pass:3 -R 'flaky|bad'", "bad bad bad flaky flaky", 8),
        ("--repeat until-fail:2 -L unit", "a a bad", 8),
        ("--repeat sometimes:2", "", 1),
        ("-R nothing --no-tests=error", "", 8),
        ("-R off --no-tests=error", "", 8),
        ("--no-tests=maybe", "", 1),
    ],
)
def test_flags_mean_what_they_do_to_ctest(tree, line, started, status):
    run, ours = both(tree, f"--test-dir build {line}")
    assert (ours, run.exit_code) == (started.split(), status)


def test_a_subfolder_is_a_tree_of_its_own_and_lists_are_ctests(tree):
    assert both(tree, "-I 2,2", cwd="build/sub")[1] == ["inner"]
    run, started = both(tree, "-N -R user", cwd="build")
    assert (run.stdout, started) == (real_ctest(tree, "-N -R user", "build").stdout, [])


def test_where_ctest_exits_0_having_tested_nothing_the_terminal_says_so(tree):
    write_tree(tree, folder="empty")
    for line, cause in {
        "--test-dir build -R nothing": "the flags select no test",
        "--test-dir build -R off": "each selected test is disabled",
        "--test-dir build -R skips --no-tests=error": "1 test ran, and each skipped itself",
        "--test-dir empty --no-tests=ignore": "the tree declares no test",
        "--test-dir .": "the folder has no CTestTestfile.cmake",
    }.items():
        run, _ = both(tree, line)
        assert (run.exit_code, f"nothing was tested: {cause}" in run.stderr) == (0, True), run


def test_what_ctest_would_pass_over_in_silence_is_refused(tree):
    for words in (["-R", "("], ["--bogus"], ["-I", "lost.txt"], ["-T", "Test"], ["--test-dir", "nowhere"]):
        assert tree.assay("ctest", *words, cwd="build").exit_code == 1
    assert tree.lines("trace") == []


def test_each_program_reruns_the_others_failures_and_replaces_ctests_junit(tree):
    real_ctest(tree, "--test-dir build -E '^a$|flaky' --output-junit out.xml")
    taken_trace(tree)
    flags = ["--rerun-failed", "-R", "inner", "--output-on-failure", "--output-junit", "out.xml"]
    assert (tree / "build/out.xml").exists()
    run = tree.assay("ctest", "--test-dir", "build", *flags)
    assert (run.exit_code, taken_trace(tree), "150\n" in run.stdout) == (8, ["bad"], True)
    (case,) = ElementTree.parse(tree / "build/out.xml").iter("testcase")
    assert (case.get("name"), case[0].tag) == ("build/bad", "failure")

    tree.assay("ctest", "--test-dir", "build", "-R", "flaky")
    taken_trace(tree)
    real_ctest(tree, "--test-dir build --rerun-failed")
    assert taken_trace(tree) == ["flaky"]


def test_timeout_is_only_the_default_and_a_timeout_may_be_repeated(project):
    write_tree(project, noting("hangs", "exec sleep 60"), noting("own", "sleep 0.6", TIMEOUT=60), noting("no", "false"))
    run, started = both(project, "--timeout 0.5 --repeat after-timeout:2")
    assert (run.exit_code, started) == (8, ["hangs", "hangs", "own", "no"])
    assert project.lines("Testing/Temporary/LastTestsFailed.log") == ["1:hangs", "3:no"]


def test_a_preset_is_inherited_expanded_and_overridden(tree):
    configure = {"name": "build", "binaryDir": "${sourceDir}/${presetName}", "environment": {"WHO": "${presetName}"}}
    base = {
        "name": "base",
        "hidden": True,
        "configurePreset": "build",
        "environment": {"SUFFIX": "-$env{WHO}"},
        "filter": {"exclude": {"name": "bad"}},
        "execution": {"noTestsAction": "error", "repeat": {"mode": "until-pass", "count": 2}},
    }
    ci = {"name": "ci", "inherits": "base", "displayName": "CI", "filter": {"include": {"name": "bad|flaky"}}}
    tree.write("cmake/base.json", json.dumps({"version": 4, "configurePresets": [configure], "testPresets": [base]}))
    tree.write("CMakePresets.json", json.dumps({"version": 4, "include": ["cmake/base.json"], "testPresets": [ci]}))

    assert both(tree, "--preset ci")[1] == ["flaky-ci"] * 2
    assert both(tree, "--preset=ci -R nothing")[0].exit_code == 8
    assert both(tree, "--preset base")[0].exit_code == 1


def test_measurements_files_and_labels_in_the_output_reach_the_result(project):
    project.write("plot.gif", b"GIF89a")
    project.write("data.csv", "1,2\n")
    tags = """
        <CTestMeasurement type="text/preformatted" name="table">a < b
        c</CTestMeasurement>
        <CTestMeasurementFile type="image/gif" name="Plot">plot.gif</CTestMeasurementFile>
        <DartMeasurementFile name="Data" type="file"> data.csv </DartMeasurementFile>
        <CTestMeasurementFile type="file" name="Lost">lost.txt</CTestMeasurementFile>
        <CTestLabel>late</CTestLabel>
        <CTestDetails>converged</CTestDetails>
    """
    project.write("said", tags)
    write_tree(project, add("t", ["cat", "said"], MEASUREMENT="size=3", LABELS="early"))

    assert project.assay("ctest", "--report", "json=r.json", "--report", "cdash=xml").exit_code == 0

    (case,) = json.loads((project / "r.json").read_text())["cases"]
    assert case["measurements"] == {"size": 3, "table": "a < b\nc", "Details": "converged"}
    assert case["tags"] == ["ctest", "early", "late"]
    assert [item["title"] for item in case["evidence"]] == ["Plot"]
    (sent,) = (project / "xml").rglob("Test*.xml")
    assert "data.csv" in ElementTree.parse(sent).find(".//NamedMeasurement[@type='file']").get("filename")
    assert "lost.txt as 'Lost', and there is no such file" in case["warnings"][0]


def test_a_label_joined_to_its_flag_is_refused_rather_than_selecting_nothing(tree):
    run = tree.assay("ctest", "-LEfast")
    assert run.exit_code == 1
    assert "write -LE fast" in run.output
