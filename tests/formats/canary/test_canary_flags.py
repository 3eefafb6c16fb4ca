"""Canary's flags for a run: the rerun command, wiping, the view, archives and the exit status."""

import os
import shlex
import tarfile

import pytest

from formats.canary.test_canary_commands import pyt
from harness import wait_until

WRITES = "open('made', 'w').close()"


def test_the_rerun_command_repeats_what_decides_the_verdict_but_no_secret(project):
    pyt(project, "t/a.pyt", "enable(when={'options': 'on'});parameterize('gpus', [1])", "sys.exit('bad' in sys.argv)")
    words = ["-C", "t", "-e", "KEY=hush", "-r", "gpus=1", "run", "-o", "on", "--timeout", "all=1m", "--", "bad"]
    (line,) = (line for line in project.assay(*words).stdout.splitlines() if "rerun:" in line)
    assert "hush" not in line
    assert "all=60" in line
    assert project.assay(*shlex.split(line)[2:]).statuses == {"a.gpus=1": "fail"}


@pytest.mark.parametrize("mode", ["symlink", "copy"])
def test_wiping_spares_the_users_files_and_the_root(project, mode):
    pyt(project, "t/old.pyt", body=WRITES)
    pyt(project, "t/new.pyt")
    project.assay("run", "--view", f"mode={mode}")
    own = ["TestResults/t/notes", ".assay/runs/notes", *["TestResults/t/old/notes"] * (mode == "copy")]
    for name in own:
        project.write(name, "mine")
    assert project.assay("run", "-w", "new.pyt", cwd="t").statuses == {"t/new": "pass"}
    assert not list(project.root.rglob("made"))
    assert not (project / "TestResults/t/old/made").exists()
    assert project.assay("rm", ".").exit_code == 0
    assert all(project.lines(name) == ["mine"] for name in own)
    assert project.assay("rm", ".").exit_code == 2


def test_wiping_is_refused_while_a_run_is_live(project):
    pyt(project, "a.pyt", body=f"{WRITES}; open(os.environ['PROJECT'] + '/gate').read(); os.stat('made')")
    os.mkfifo(project / "gate")
    live = project.start("run")
    wait_until(lambda: list(project.root.rglob("made")))
    refused = project.assay("run", "-w", "-k", "nothing")
    (project / "gate").write_text("")
    assert refused.exit_code == 2
    assert "another run" in refused.stderr
    assert live.finish().exit_code == 0


def test_the_view_follows_its_settings(project):
    pyt(project, "good.pyt", body=WRITES)
    pyt(project, "bad.pyt", body=f"{WRITES}; sys.exit(1)")
    view = project / "TestResults"
    project.assay("run", "--view", "when=on_success")
    assert not view.exists()
    project.assay("view", "refresh", "--mode", "hardlink")
    assert (view / "good/made").stat().st_nlink == 2
    project.assay("run", "--view", "only=failed")
    assert (view / "bad").is_symlink()
    assert not (view / "good").exists()
    assert project.assay("run", "--view", "mode=soft").exit_code == 2


def test_artifacts_are_archived_by_outcome_and_teardown_clears_good_cases(project):
    directives = "artifact('made', save_on='failure')"
    pyt(project, "good.pyt", directives, WRITES)
    pyt(project, "bad.pyt", directives, f"{WRITES}; print(*range(50), sep='th\\n'); sys.exit(1)")
    run = project.assay("run", "--archive", "out/a.tgz", "--teardown", "--show-capture", "--durations", ".")
    with tarfile.open(project / "out/a.tgz") as archive:
        names = set(archive.getnames())
    assert {"bad/made", "good/canary-out.txt"} <= names
    assert "good/made" not in names
    assert [path.parent.name for path in (project / ".assay").rglob("made")] == ["bad"]
    assert "| 0th" in run.stdout
    assert "slowest cases" in run.stdout
    assert project.assay("run", "--archive", "out").exit_code == 2


def test_canarys_exit_status_is_a_bit_mask(project):
    for name, code in {"good": 0, "diffs": 64, "fails": 1}.items():
        pyt(project, f"{name}.pyt", body=f"sys.exit({code})")

    def code(*words):
        return project.assay("run", "--exit-status", "canary", *words).exit_code

    assert [code(), code("good"), code("-k", "no"), code("-k", "no", "--empty-ok"), code("absent")] == [10, 0, 7, 0, 3]
    project.write("broken.pyt", "(")
    assert [code(), code("-P", "permissive")] == [3, 10]
    stopped = project.assay("run", "-P", "pedantic", "--empty-ok")
    assert (stopped.statuses, stopped.exit_code) == ({}, 2)
