"""Canary's commands: selections, ids, the view, and going back to cases that have run."""

import shutil
import subprocess

import pytest

from harness import require


def pyt(project, name, directives="", body="pass"):
    lines = [f"canary.directives.{line}" for line in directives.split(";") if line]
    project.write(name, "\n".join(["import canary, os, sys", *lines, "if __name__ == '__main__':", f"    {body}", ""]))


def case_id(project, name, *options):
    return next(line.split()[0] for line in project.assay("find", *options).stdout.splitlines() if line.endswith(name))


@pytest.fixture
def chain(project):
    pyt(project, "t/build.pyt", body="print('built it')")
    pyt(project, "t/use.pyt", "depends_on('build');keywords('quick')", "sys.exit('BREAK' in os.environ)")
    pyt(project, "t/other.pyt")
    return project


def test_a_selection_brings_dependencies_and_can_be_renamed_and_deleted(chain):
    assert chain.assay("select", "quick", "-k", "quick").exit_code == 0
    assert chain.assay("select", "-m", "quick", "fast").exit_code == 0
    assert chain.assay("run", "fast", cwd="t").statuses == {"t/build": "pass", "t/use": "pass"}
    assert chain.assay("info", "--json").json["selections"] == ["fast"]
    assert chain.assay("select", "-d", "fast").exit_code == 0
    for refused in ("run fast", "select -d fast", "select none -k nothing", "select t"):
        assert chain.assay(*refused.split()).exit_code == 2


def test_a_selection_remembers_its_options_and_reports_what_has_vanished(project):
    pyt(project, "a.pyt", "parameterize('n', [1, 2], when={'options': 'wide'})")
    pyt(project, "b.pyt")
    project.assay("run", "-o", "wide", "--tag", "kept")
    project.assay("run")
    (project / "b.pyt").unlink()
    run = project.assay("run", "kept")
    assert (run.statuses, run.exit_code) == ({"a.n=1": "pass", "a.n=2": "pass"}, 2)
    assert "b, which kept stands for, no longer exists" in run.stderr
    assert project.assay("status", "kept").exit_code == 2
    pyt(project, "a.pyt", "parameterize('n', [1, 2], when={'options': 'wide'})", "sys.exit(1)")
    assert "rerun: assay run a.n=1 -o wide" in project.assay("run", "kept").stdout


def test_a_plain_run_adds_what_was_collected_elsewhere(project):
    pyt(project, "../away/deep/far.pyt", "enable(when={'options': 'on'})")
    pyt(project, "near.pyt")
    assert project.assay("collect", "-r", "../away", "-o", "on").exit_code == 0
    assert project.assay("run").statuses == {"near": "pass", "deep/far": "pass"}
    assert project.assay("select", "away", "-k", "far").exit_code == 0
    assert project.assay("run", "away").statuses == {"deep/far": "pass"}
    shutil.rmtree(project.scratch / "away")
    assert "no longer exists" in project.assay("run").stderr


def test_status_shows_what_was_run_outside_but_not_its_neighbours(project):
    pyt(project, "../away/ran.pyt")
    pyt(project, "../away/neighbour.pyt")
    project.assay("run", "../away/ran.pyt")
    assert [case["name"] for case in project.assay("status", "--json").json["cases"]] == ["ran"]


def test_good_dependencies_are_reused_by_only_and_exec(chain):
    assert chain.assay("run", "t/use", env={"BREAK": "1"}).exit_code == 1
    assert chain.assay("run", "--only", "failed").statuses == {"t/use": "pass"}
    again = chain.assay("exec", case_id(chain, "t/use"), env={"BREAK": "1"})
    assert again.exit_code == 1
    assert "Running 1 case" in again.stdout
    assert chain.assay("exec", "t").exit_code == 2


def test_only_changed_goes_by_the_content_of_assets(project):
    pyt(project, "a.pyt", "copy('mesh.txt')")
    pyt(project, "b.pyt")
    project.write("mesh.txt", "1")
    project.assay("run", "--only", "changed")
    (project / "b.pyt").touch()
    project.write("mesh.txt", "2")
    assert project.assay("run", "--only", "changed").ran == {"a": "pass"}


def test_a_case_is_found_by_id_name_or_view_path_whatever_it_was_run_with(project):
    pyt(project, "t/big.pyt", "parameterize('cpus', [512], when={'options': 'big'})", "print('x\\n' * 9999 + 'end')")
    project.assay("-r", "cpus=512", "run", "-o", "big")
    identity = case_id(project, "big.cpus=512", "-o", "big", "--resource", "cpus=512")
    assert identity in project.assay("status").stdout
    assert "cpus=512" in project.assay("describe", identity).stdout
    log = project.assay("location", "-l", identity).stdout.strip()
    for name in (identity, "big.cpus=512", "TestResults/t/big.cpus=512"):
        assert f"whole log: {log}" in project.assay("log", name).stdout
    assert "end" in project.assay("log", identity, "--tail", "5").stdout
    assert project.assay("location", "-i", identity).stdout == f"{project / 't/big.pyt'}\n"
    for refused in (["log", "0000000"], ["log", "TestResults/no"], ["log", identity, "-f", "absent"]):
        assert project.assay(*refused).exit_code == 2


def test_a_view_path_reruns_in_place(project):
    pyt(project, "a.pyt", body="sys.exit(not os.path.exists('by-hand'))")
    pyt(project, "b.pyt")
    assert project.assay("run").status_of("a") == "fail"
    project.write("TestResults/a/by-hand", "")
    assert project.assay("run", "TestResults/a").statuses == {"a": "pass"}
    assert project.assay("run", ".", cwd="TestResults/a").statuses == {"a": "pass"}


def test_rebaseline_copies_from_the_last_run_and_keeps_its_result(project):
    directives = "baseline(src='out', dst='gold');parameterize('cpus', [64], when={'options': 'big'})"
    pyt(project, "a.pyt", directives, "open('out', 'w').write('new'); sys.exit(64)")
    project.write("gold", "old")
    assert project.assay("rebaseline").exit_code == 2
    project.assay("run", "-o", "big", "-r", "cpus=64")
    before = project.assay("status", "--json").json
    done = project.assay("rebaseline", "TestResults")
    assert (done.exit_code, project.lines("gold")) == (0, ["new"])
    assert "gold" in done.stdout
    assert project.assay("status", "--json").json == before


def test_rebaseline_does_not_run_a_ctest_case_again(project):
    require("ctest")
    project.write("CTestTestfile.cmake", f'add_test(counts "/bin/sh" "-c" "echo ran >> {project / "trace"}")')
    project.assay("run")
    assert project.assay("rebaseline").exit_code == 5
    assert project.lines("trace") == ["ran"]


def test_paths_come_from_git_or_a_file(chain):
    for words in (["init", "-q"], ["add", "t/other.pyt"]):
        subprocess.run([require("git"), *words], cwd=chain.root, check=True)
    chain.write("t/scratch.pyt", "raise SystemExit(")
    assert chain.assay("run", "git@t").exit_code == 0
    chain.write("list.yaml", "\ufefftestpaths:\r\n- root: t\r\n  paths: [other.pyt]\r\n".encode())
    assert chain.assay("run", "-f", "list.yaml").statuses == {"t/other": "pass"}
    for text in ("testpaths: []", "testpaths: [{root: t, paths: [no.pyt]}]", "testpaths: [t]"):
        chain.write("list.yaml", text)
        assert chain.assay("run", "-f", "list.yaml").exit_code == 2
    assert "git cannot list" in chain.assay("run", "git@absent").stderr


def test_a_command_that_we_lack_says_what_to_use(project):
    refused = project.assay("query", "jobs")
    assert refused.exit_code == 2
    assert "assay status --json" in refused.stderr
