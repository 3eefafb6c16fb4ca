"""Each format's first test is one `assay new` away."""

import os
import subprocess

import pytest

from desktops import require_desktop
from harness import first_in_ci, require
from mongod import mongod_program

# The options that give a first test; then a file of it, and a change there that must fail it.
FIRST_TESTS = {
    "tc": (["--from", "python"], "first/run", "Hello", "Goodbye"),
    "pyt": (["--format", "pyt"], "first.pyt", "{n} * {n}", "{n} - 1"),
    "vvt": (["--format", "vvt"], "first.vvt", "{n} * {n}", "{n} - 1"),
    "ctest": (["--format", "ctest"], "first/CMakeLists.txt", 'echo "Hello', 'echo "Goodbye'),
    "cram": (["--format", "cram"], "first.t", 'echo "Hello', 'echo "Goodbye'),
    "docdb": (["--format", "docdb"], "first/items.fixture.json", '"40"', '"0"'),
    "mcp": (["--format", "mcp"], "first/server.py", "Hello", "Goodbye"),
    "desktop": (["--format", "desktop"], "TC-WORKFLOW-001.md", '`"Hello"`', '`"Goodbye"`'),
}


def provide(project, format):
    if format == "ctest":
        require("cmake")
    elif format == "docdb":
        project.env["PATH"] += os.pathsep + str(mongod_program().parent)
    elif format == "desktop":
        require_desktop()


def follow(project, new):
    command = new.stdout.splitlines()[-1].removeprefix("run it with: ")
    return subprocess.run(command, shell=True, cwd=project.root, env=project.env, capture_output=True, text=True)


@pytest.mark.parametrize("format", FIRST_TESTS)
def test_the_command_that_new_prints_passes(project, format):
    provide(project, format)

    run = follow(project, project.assay("new", "my tests/first", *FIRST_TESTS[format][0]))

    assert (run.returncode, run.stderr) == (0, ""), run.stdout


@pytest.mark.parametrize("format", first_in_ci(FIRST_TESTS, 2))
def test_a_first_test_fails_once_its_program_is_wrong(project, format):
    provide(project, format)
    options, file, right, wrong = FIRST_TESTS[format]
    new = project.assay("new", "first", *options)
    (project / file).write_text((project / file).read_text().replace(right, wrong))

    run = follow(project, new)

    assert run.returncode == 1
    assert " FAIL " in run.stdout


def test_one_folder_can_be_laid_out_for_every_format(project):
    for format in FIRST_TESTS:
        assert project.assay("init", "--format", format).exit_code == 0

    assert "9 cases in 5 suites: 0 errors, 0 warnings" in project.assay("lint").stdout


def test_the_bare_tc_template_says_that_it_is_a_stub(project):
    assert "it fails until you fill in `run`" in project.assay("new", "first").stdout


def test_a_suffix_or_a_template_names_the_format_and_tags_stay_text(project):
    require("cmake")
    about = ["--description", 'a "b"\n#VVT: enable : false']
    project.assay("new", "a.pyt", "--tags", "it's", *about)
    project.assay("new", "b.vvt", "--tags", "fast,x.y", *about)
    follow(project, project.assay("new", "@c/c", "--from", "cmake", "--tags", '${x}"', *about))

    tags = {case["format"]: set(case["tags"]) for case in project.assay("list", "--json").json["cases"]}

    assert tags == {"pyt": {"it's"}, "vvt": {"fast", "x.y"}, "ctest": {"ctest", '${x}"'}}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["taken.pyt"], "already exists"),
        ([".", "--format", "pyt"], "is a folder"),
        (["a.vvt", "--tags", "#x"], "cannot be a keyword"),
        (["a", "--format", "docdb", "--tags", "#x"], "cannot be a tag"),
    ],
)
def test_a_refusal_writes_nothing(project, arguments, cause):
    project.write("taken.pyt", "mine")

    run = project.assay("new", *arguments)

    assert (run.exit_code, cause in run.stderr) == (2, True)
    assert (os.listdir(project.root), project.lines("taken.pyt")) == (["taken.pyt"], ["mine"])
