"""What a run could not write down, for a kill or a full disk, must not leave an earlier pass standing."""

import json

import pytest

from faults.disk import small_disk
from harness import wait_until
from pyt_files import pyt

BREAKS = '[ "$TC_SCENARIO" != hangs ] || { touch "$PROJECT/running"; sleep "${SLEEP:-0}"; }; echo "${SAYS:-1}"'


def result_file(path):
    return {line["scenario"]: line["status"] for line in map(json.loads, path.read_text().splitlines())}


@pytest.fixture
def disk(project):
    with small_disk(project.root) as disk:
        yield disk


@pytest.mark.parametrize(
    ("expected", "selection", "left"),
    [(1, [], {}), (2, [], {"other": "fail"}), (1, ["s/hangs"], {"other": "pass"})],
)
def test_a_killed_run_leaves_no_earlier_pass_of_its_scenarios(project, expected, selection, left):
    project.suite("s", BREAKS, {"hangs": ({}, 1), "other": ({}, expected)}, "parallel=false")
    project.write("s/tc-result", "")
    project.assay("run")
    (project / "running").unlink()
    started = project.start("run", *selection, env={"SLEEP": "300"})
    wait_until((project / "running").exists)

    started.process.kill()
    started.finish()

    assert result_file(project / "s/.tc-result") == result_file(project / "s/tc-result") == left
    wait_until(lambda: not project.surviving_processes())


@pytest.mark.parametrize("pages_left", [0, 8], ids=["cannot open", "cannot begin"])
def test_a_run_on_a_full_disk_leaves_no_earlier_pass(project, disk, pages_left):
    project.suite("s", BREAKS, {"broken": ({}, 1), "never": ({}, 3)})
    project.write("CTestTestfile.cmake", 'add_test(c sh -c "[ -z $SAYS ]")')
    disk.load(project.root)

    def assay(*arguments, **options):
        return project.assay(*arguments, prefix=disk.prefix, **options)

    assert assay("run").statuses == {"s/broken": "pass", "s/never": "fail", "c": "pass"}
    disk.fill(pages_left)
    assert "results are not stored" in assay("run", env={"SAYS": "2"}).stderr
    disk.make_room()

    assert "pass" not in result_file(disk.path / "s/.tc-result").values()
    assert result_file(disk.path / "s/.tc-result")["never"] == "fail"
    assert "pass" not in [case["status"] for case in assay("status", "--json").json["cases"]]
    assert "a later one could not be stored" in assay("report").stderr
    assert assay("run", "--only", "not_pass").statuses == {"s/broken": "pass", "s/never": "fail", "c": "pass"}
    assert assay("run", "--only", "not_pass").statuses == {"s/never": "fail"}


def test_output_that_a_full_disk_cut_short_is_no_baseline(project, disk):
    project.write("gold", "old")
    fills = "os.system('cat /dev/zero >filler; echo new >out'); sys.exit(64)"
    pyt(project, "fills", "d.baseline(src='out', dst='gold')", fills)
    pyt(project, "later", "d.depends_on('fills', result='*')")
    disk.load(project.root)

    run = project.assay("run", "--update", prefix=disk.prefix)

    assert (disk.path / "gold").read_text() == "old"
    assert "the disk is full" in run.case("fills")["reason"]
    assert run.case("later")["reason"].startswith("set-up failed: No space left on device")


def test_a_killed_run_leaves_no_earlier_report_behind_a_link(project):
    project.suite("s", BREAKS, {"hangs": ({}, 1)})
    target = project.write("elsewhere/junit.xml", '<?xml version="1.0"?>\n<testsuites name="assay" failures="0"/>')
    (project / "junit.xml").symlink_to(target)
    started = project.start("run", "--report", "junit=junit.xml", env={"SLEEP": "300"})
    wait_until((project / "running").exists)

    started.process.kill()
    started.finish()

    assert (project / "junit.xml").read_text() == ""
    wait_until(lambda: not project.surviving_processes())
    project.assay("run", "--report", "junit=junit.xml")
    assert "s/hangs" in target.read_text()
