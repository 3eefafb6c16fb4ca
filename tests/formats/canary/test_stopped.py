"""A script that is stopped from outside has decided nothing."""

from pyt_files import pyt


def test_being_killed_is_not_the_expected_failure_though_a_crash_is(project):
    endings = {"killed": "os.kill(os.getpid(), 9)", "ended": "os.kill(os.getpid(), 15)", "crashes": "os.abort()"}
    for name, body in endings.items():
        pyt(project, name, "d.xfail()", body)
    pyt(project, "child-killed", "d.xfail()", "sys.exit(137)")
    pyt(project, "asks-for-it", "d.xfail(code=137)", "sys.exit(137)")

    assert project.assay("run").statuses == {
        **dict.fromkeys(("killed", "ended", "child-killed"), "fail"),
        **dict.fromkeys(("crashes", "asks-for-it"), "xfail"),
    }


def test_what_a_shells_killed_child_wrote_is_no_baseline(project):
    project.write("gold", "old")
    project.script("t.vvt", "#!/bin/sh\n#VVT: baseline : out,gold\nset -e\nsh -c 'echo half; kill -9 $$' >out\ntrue\n")

    assert project.assay("run", "--update").statuses == {"t": "fail"}
    assert project.lines("gold") == ["old"]
