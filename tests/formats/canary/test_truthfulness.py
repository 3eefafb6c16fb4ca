"""Ways in which a tree that is red under Canary or ctest might look green here, or the other way round."""

from ctest_trees import add, ctest_verdicts, write_tree
from pyt_files import pyt


def test_setup_and_teardown_can_fail_a_case_but_a_setup_cannot_pass_it(project):
    for name, hook, outcome, body in [
        ("checked", "teardown", "FAILED", "pass"),
        ("refused", "setup", "BROKEN", "pass"),
        ("excused", "setup", "SUCCESS", "sys.exit(1)"),
        ("mistyped", "teardown", "FAILD", "pass"),
    ]:
        pyt(project, name, f"@d.{hook}\ndef f(job): job.set_status(outcome='{outcome}', reason='why')", body)

    run = project.assay("run")

    assert run.statuses == {"checked": "fail", "refused": "error", "excused": "fail", "mistyped": "error"}
    assert run.case("checked")["reason"] == "why"


def test_asking_for_a_duplicated_name_reports_the_duplicate(project):
    pyt(project, "a", "d.testname('z')")
    pyt(project, "b", "d.testname('z')", "sys.exit(1)")
    pyt(project, "c", "d.parameterize('x', [0.1234567, 0.1234568])")

    run = project.assay("run", "z")

    assert (run.exit_code, "one in a.pyt and one in b.pyt" in run.stderr) == (2, True)
    assert "c.pyt: two of its cases are named 'c.x=0.123457'" in project.assay("lint").stderr


def test_settings_before_the_command_reach_the_run(project):
    pyt(project, "slow", "d.timeout(0)", "import time; time.sleep(60 * int(os.environ['WAIT']))")

    run = project.assay("-c", "run:timeout:default:0.5", "-c", "environment:set:WAIT:1", "run", "--timeout", "fsat=1")

    assert (run.exit_code, "timed out after 500 ms" in run.stdout) == (1, True)
    assert "no case has that tag" in run.stderr


def test_output_that_comes_after_a_ctest_test_has_exited_is_judged(project):
    write_tree(project, add("late", "(sleep 0.5; echo ERR) & exit 0", FAIL_REGULAR_EXPRESSION="ERR"))

    assert ctest_verdicts(project) == {"late": "bad"}
    assert project.assay("run").statuses == {"late": "fail"}


def test_a_view_path_reuses_its_dependencies(project):
    pyt(project, "simulate", "", "open(os.environ['PROJECT'] + '/runs', 'a').write('ran\\n')")
    pyt(project, "analyse", "d.depends_on('simulate')", "assert me.dependencies[0].status.outcome == 'SUCCESS'")
    project.assay("run")

    assert project.assay("run", "TestResults/analyse").statuses == {"analyse": "pass"}
    assert project.lines("runs") == ["ran"]


def test_an_imported_module_or_another_option_is_a_change(project):
    project.write("helper.py", "CODE = 0")
    pyt(project, "t", "import helper", "sys.exit(helper.CODE)")
    project.assay("run", "--only", "changed")
    assert project.assay("run", "--only", "changed").ran == {}
    assert project.assay("run", "--only", "changed", "-o", "big").ran == {"t": "pass"}
    project.write("helper.py", "CODE = 10")

    assert project.assay("run", "--only", "changed", "-o", "big").exit_code == 1


def test_an_executable_given_an_environment_gets_no_other(project):
    pyt(project, "t", "", """canary.Executable("/bin/sh")("-c", 'test "$A$PROJECT" = 1', env={"A": "1"})""")

    assert project.assay("run").statuses == {"t": "pass"}


def test_helpers_for_folders(project):
    body = """
        fs = canary.filesystem
        fs.touchp("a/keep"); fs.touchp("a/drop.o"); fs.touchp("b/old")
        fs.synctree("a", "b", ignore="*.o", delete=True)
        assert os.listdir("b") == ["keep"] and fs.filesize("b/keep") == 0 and fs.accessible("b")
        assert fs.samepath(fs.ancestor("b/keep", 2), ".") and not fs.samepath("a", "b")
        with fs.tmpdir() as folder:
            fs.touch(folder + "/x")
        fs.rmtree2("a")
        assert not (os.path.exists(folder) or os.path.exists("a")) and canary.get_testcase().name == "t"
    """
    pyt(project, "t", "", body)

    assert project.assay("run").statuses == {"t": "pass"}


def test_what_one_file_does_while_it_is_collected_changes_no_other(project):
    plain = "import os, canary\ncanary.directives.parameterize('n', [os.sep * 2 == '//'])\n"
    meddling = ["os.sep = '!'", "setattr(os, 'sep', '!')", "import meddle", "x = [setattr(os, 'sep', '!')]"]
    project.write("meddle.py", "import os; os.sep = '!'")
    for number, line in enumerate(meddling):
        project.write(f"{number}a.pyt", f"import os\n{line}\n")
        project.write(f"{number}b.pyt", plain)
    project.write("9broken.pyt", "import canary\ncanary.directives.cpus('many')\n")

    run = project.assay("list", "--json", "-j1", "-k", "*b")

    assert [case["name"] for case in run.json["cases"]] == [f"{number}b.n=1" for number in range(4)]
    assert "9broken.pyt:2: cpus" in run.stderr
