"""`--report cdash=DIR`."""

import base64
import io
import signal
import tarfile
from xml.etree import ElementTree

import pytest

from harness import wait_until
from report.dashboards import cases_in, measured, schema, statuses_in

TARGETS = '[targets.a]\nenv = { IMPL = "a" }\n[targets.b]\nenv = { IMPL = "b" }\n'
SOLVER = r"""
    import os, canary
    canary.directives.keywords("fast", "a<b")
    canary.directives.artifact("*.out")
    canary.directives.artifact("core.txt", save_on="failure")
    if __name__ == "__main__":
        job = canary.get_job()
        job.add_measurement("gflops", 96.5)
        job.add_measurement("note", "</Value>]]>\0")
        job.add_measurement("Execution Time", -1)
        files = {"mesh": b"cells", "plot": b"\x89PNG\r\n\x1a\n", "env": os.environb[b"MY_TOKEN"], "big": bytes(8 << 20)}
        for name, content in files.items():
            open(name + ".out", "wb").write(content)
        open("core.txt", "w").write("core")
"""


def test_each_target_is_a_valid_build_with_measurements_labels_and_attachments(project):
    project.write("assay.toml", TARGETS)
    project.write("solver.pyt", SOLVER)
    project.suite("tc", 'printf "\\1<oops>\\377" >&2; [ $IMPL = a ] && cat "$1"')
    project.write("shell.t", b"  $ echo hi\n  hi\n")
    project.write("skipped.t", b"  $ exit 80\n")
    variables = {"MY_TOKEN": "hunter2-hunter2", "CDASH_BUILD_NAME": 'gcc "13"', "CDASH_GROUP": "Nightly"}

    run = project.assay("run", "--target", "all", "--report", "cdash=out", env=variables)

    assert run.exit_code == 1
    builds = {path.name: path.read_bytes() for path in (project / "out").iterdir()}
    assert sorted(builds) == ["Test-a.xml", "Test-b.xml"]
    common = {"solver": "passed", "shell": "passed", "skipped": "notrun"}
    assert statuses_in(builds["Test-a.xml"]) == {**common, "tc/one": "passed"}
    assert statuses_in(builds["Test-b.xml"]) == {**common, "tc/one": "failed"}
    site = ElementTree.fromstring(builds["Test-b.xml"])
    assert (site.get("BuildName"), site.get("BuildStamp")[13:]) == ('gcc "13"-b', "-Nightly")
    cases = cases_in(builds["Test-b.xml"])
    assert "\\x01<oops>" in cases["tc/one"].findtext("Results/Measurement/Value")
    assert cases["tc/one"].findtext("FullCommandLine") == "assay run tc/one --target b"
    solver, values = cases["solver"], measured(cases["solver"])
    assert {"fast", "a<b"} <= {label.text for label in solver.iter("Label")}
    assert (values["gflops"], values["note"]) == ("96.5", "</Value>]]>\\x00")
    assert float(values["Execution Time"]) > 0
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(values["mesh.out"]))) as archive:
        assert archive.extractfile("mesh.out").read() == b"cells"
    assert solver.find("Results/*[@name='plot.out']").get("type") == "image/png"
    assert not {"core.txt", "env.out", "big.out"} & set(values)
    big, env = (one.findtext("Value") for one in solver.findall("Results/*[@name='Not attached']"))
    assert big.startswith("big.out: ")
    assert env == "env.out: it holds a secret"

    # A later command does not know the secret, and finds a file changed.
    (project / run.case("solver", "b")["directory"] / "mesh.out").write_text("other")
    project.assay("report", "--report", "cdash=later")
    later = (project / "later/Test-b.xml").read_text()
    assert "env.out: it holds a secret" in later
    assert "mesh.out: it has changed since the case ended" in later
    for content in builds.values():
        schema("Test").validate(content.decode())


def test_a_suite_that_does_not_load_fails_every_build(project):
    project.write("assay.toml", TARGETS)
    project.suite("good")
    project.write("broken.pyt", "import canary\ndef (")

    project.assay("run", "--target", "all", "--report", "cdash=out")

    for target in "ab":
        content = (project / f"out/Test-{target}.xml").read_text()
        assert statuses_in(content) == {"good/one": "passed", "load broken.pyt": "failed"}
    project.assay("run", "--parsing-policy", "permissive", "--report", "cdash=out")
    excused = (project / "out/Test.xml").read_text()
    assert (statuses_in(excused)["warnings"], "broken.pyt" in excused) == ("notrun", True)
    schema("Test").validate(content)


def test_a_target_on_which_nothing_ran_is_not_green(project):
    project.write("assay.toml", TARGETS)
    project.write("only.t", b"  $ [ $IMPL = a ] || exit 80\n")

    assert project.assay("run", "--target", "all", "--report", "cdash=out").exit_code == 0
    assert statuses_in((project / "out/Test-b.xml").read_text()) == {"only": "notrun", "run": "failed"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_run_that_is_cut_short_is_not_green(project, number):
    project.suite("s", '[ -e "$PROJECT/hang" ] && touch "$PROJECT/began" && sleep 60; cat "$1"')
    project.assay("run", "--report", "cdash")
    assert statuses_in((project / "CDASH/Test.xml").read_text()) == {"s/one": "passed"}
    project.write("hang", "")

    started = project.start("run", "--report", "cdash")
    wait_until((project / "began").exists)
    started.process.send_signal(number)
    started.finish()

    if number == signal.SIGKILL:
        assert list((project / "CDASH").iterdir()) == []
        project.assay("report", "--report", "cdash")
    assert statuses_in((project / "CDASH/Test.xml").read_text())["s/one"] == "failed"


def test_only_our_own_files_are_replaced(project):
    project.write("assay.toml", TARGETS)
    project.suite("s")
    project.write("out/Build.xml", "mine")
    project.assay("run", "--target", "all", "--report", "cdash=out")
    kept = (project / "out/Test-a.xml").read_bytes()

    project.assay("run", "--target", "b", "--report", "cdash=out")
    assert sorted(path.name for path in (project / "out").iterdir()) == ["Build.xml", "Test-b.xml"]

    for name, content in {"Test.xml": b"<Site/>", "Test-kept.xml": kept}.items():
        mine = project.write(f"out/{name}", content)
        refused = project.assay("run", "--report", "cdash=out")
        assert (refused.exit_code, name in refused.stderr, mine.read_bytes()) == (2, True, content)
        assert (project / "out/Test-b.xml").exists()
        mine.unlink()


def test_the_other_files_of_the_folder_still_count_as_inputs(project):
    project.suite("s", 'cat "$PROJECT/out/answer"')
    project.write("out/answer", "{}")
    command = ("run", "--only", "changed", "--report", "cdash=out")
    assert project.assay(*command).exit_code == 0

    project.write("out/answer", "[1]")

    assert project.assay(*command).ran == {"s/one": "fail"}


def test_shards_are_builds_of_their_own_and_a_bad_stamp_is_refused(project):
    project.suite("s")
    project.assay("run", "--shard", "1/2", "--report", "cdash")
    assert ElementTree.parse(project / "CDASH/Test.xml").getroot().get("BuildName") == "project-shard-1-of-2"

    refused = project.assay("run", "--report", "cdash", env={"CDASH_BUILD_STAMP": "today"})

    assert (refused.exit_code, refused.report) == (2, None)
    assert "YYYYMMDD-HHMM-GROUP" in refused.stderr


def test_a_plugin_attaches_a_file_to_a_case_of_any_format(project):
    project.suite("s")
    project.write("notes[1].txt", "hello")
    plugin = """
        import assay

        @assay.hookimpl
        def assay_runtest_finish(case):
            case.attach(case.request.root + "/notes[1].txt")
            case.evidence.add_text("log", "one\\ntwo")
            case.evidence.add_pair("screen", b"GIF89a1", b"GIF89a2")
    """
    project.write("attaching.py", plugin)

    assert project.assay("run", "--plugin", "attaching.py", "--report", "cdash").exit_code == 0

    values = measured(cases_in((project / "CDASH/Test.xml").read_text())["s/one"])
    assert "notes[1].txt" in values
    assert values["log"] == "one\ntwo"
    assert base64.b64decode(values["screen (after)"]) == b"GIF89a2"
