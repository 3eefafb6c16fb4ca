"""A printed rerun line, pasted into a shell, runs its own case and no other."""

import json
import random
import re
import subprocess

import pytest

PIECES = ["a", "b", "-", "--", "@", "git@", " ", "'", '"', "*", "?", "[a]", "$HOME", "`", "\\", "!", "~", "#", "##["]
PIECES += ["\n", "\t", "\x1b[1m", "\x7f", "é", "\u202e", "::", ":", ".", "=", ";", "&", "{a,b}", "beef"]


def words(seed, count):
    chance = random.Random(seed)
    return sorted({"".join(chance.choices(PIECES, k=chance.randint(1, 4))) for _ in range(count)} - {".", ".."})


def rerun_lines(output):
    return re.findall(r"(?m)^ +rerun: (.*)$", output)


def pasted(project, line, cwd="."):
    """The name and target of each case that the line runs."""
    shell = subprocess.run(
        ["bash", "-c", f'assay() {{ command assay "$@" --output json; }}; {line}'],
        cwd=project / cwd,
        env=project.env,
        capture_output=True,
        text=True,
    )
    assert shell.stdout, f"{line}\n{shell.stderr}"
    return [(case["name"], case["target"]) for case in json.loads(shell.stdout)["cases"]]


def check(project, count, *options, cwd=".", searched="."):
    run = project.assay("run", searched, "-j1", "-v", *options, cwd=cwd)
    cases = run.report["cases"]
    # As they are shown: by cause, and in each the smallest first.
    order = [dict.fromkeys([cause["smallest"], *cause["indexes"]]) for cause in run.report["causes"]]
    lines = rerun_lines(run.stdout)

    assert (len(lines), len(cases)) == (count, count)
    for line, index in zip(lines, (index for indexes in order for index in indexes), strict=True):
        assert pasted(project, line, cwd) == [(cases[index]["name"], cases[index]["target"])], line
    return lines


def failing_script(project, path):
    project.write(path, "if __name__ == '__main__': raise SystemExit(1)")


def failing_mcp(project, path, names):
    tests = [{"name": name, "steps": [{"call": "t"}]} for name in names]
    project.write(path, json.dumps({"server": {"command": ["false"]}, "tests": tests}))


@pytest.mark.parametrize(("seed", "cwd"), [(2, "elsewhere"), pytest.param(1, ".", marks=pytest.mark.long)])
def test_any_name_of_a_folder_or_a_case(project, seed, cwd):
    project.write("assay.toml", "[targets.t]")
    (project / "elsewhere").mkdir()
    folders = [word for word in words(seed, 6) if not word.startswith(".")]
    for folder, scenario in zip(folders, reversed(folders), strict=True):
        project.suite(folder, "echo 1", [scenario])
    names = [f"x{word}x" for word in words(seed + 100, 8) if word.isprintable()]
    failing_mcp(project, "m.mcp.json", names)

    check(project, len(folders) + len(names), "--target", "t", cwd=cwd, searched=project.root)


def test_a_name_that_begins_others_or_reads_as_a_path(project):
    failing_mcp(project, "m.mcp.json", ["a", "a/b", "../m", "c/", "d::e"])

    lines = check(project, 5)

    assert {"assay run m.mcp.json::m/a", "assay run m/a/b"} < set(lines)
    project.assay("run", "--report", "json=r.json")
    assert rerun_lines(project.assay("report").stdout) == lines
    assert rerun_lines(project.assay("report", "r.json").stdout) == lines
    assert rerun_lines(project.assay("run", "m.mcp.json::m/a").stdout) == ["assay run m.mcp.json::m/a"]
    assert project.assay("run", "m.mcp.json::m/typo").exit_code == 2


def test_a_name_that_is_also_a_folder_a_selection_a_tag_or_a_case_in_tests(project):
    for path in ("dir", "dir/inner", "kept", "both", "tests/both", "-x", "@all", "git@s"):
        failing_script(project, f"{path}.pyt")
    assert project.assay("run", "dir", "--tag", "kept").exit_code == 1

    check(project, 8)


def test_a_case_outside_the_project(project):
    project.write("assay.toml", "")
    failing_mcp(project, "../outside/deep/m.mcp.json", ["a", "a/b"])

    first, second = rerun_lines(project.assay("run", "-j1", project.scratch / "outside").stdout)

    # Names begin at the folder that was searched.
    assert [pasted(project, line) for line in (first, second)] == [[("m/a", None)], [("m/a/b", None)]]


def test_a_ctest_case_that_is_named_after_its_program(project):
    project.script("build/solver", "exit 1")
    project.write("build/CTestTestfile.cmake", 'add_test(solver "./solver")\nadd_test([=[solver::big]=] "./solver")')

    check(project, 2, searched="build")
