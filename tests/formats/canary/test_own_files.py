"""What assay writes in a case's directory lands on nothing of the user's, and holds no secret."""

from pyt_files import lock_of, pyt

SECRET = "sk-live-Zx81Qp7Lm3Vb9"


def test_an_input_named_as_one_of_our_files_is_never_overwritten(project):
    names = ("env.json", "testcase.lock", "execute.log", "vvtest_util.py", "vvtest_util.sh")
    for number, name in enumerate(names):
        project.write(f"{number}/{name}", "mine")
        project.write(f"{number}/t.vvt", f"#VVT: link : {name}\nassert open({name!r}).read() == 'mine'\n")
    project.write("theirs", "mine")
    pyt(project, "relinks", body="os.unlink('testcase.lock'); os.symlink(me.file_root + '/theirs', 'testcase.lock')")

    run = project.assay("run")

    assert [run.status_of(f"{number}/t") for number in range(5)] == ["pass", *["error"] * 4]
    assert [project.lines(f"{number}/{name}") for number, name in enumerate(names)] == [["mine"]] * 5
    assert project.lines("theirs") == ["mine"]


def test_a_case_does_not_work_inside_a_folder_that_another_has_linked(project):
    project.write("data/input", "mine")
    pyt(project, "a", "d.link('data')", "assert os.listdir('data') == ['input']")
    pyt(project, "a/data/b", "d.depends_on('a.pyt')")

    assert project.assay("run").statuses == {"a": "pass", "a/data/b": "pass"}
    assert [path.name for path in (project / "data").iterdir()] == ["input"]


def test_cases_with_very_long_names_run_each_in_its_own_directory(project):
    pyt(project, "t", "d.parameterize('s', ['é' * 200 + end for end in 'ab'])", "open('once', 'x')")

    assert list(project.assay("run").statuses.values()) == ["pass", "pass"]


def test_scripts_get_real_values_and_their_directories_hold_none(project):
    is_real = "== os.environ['TOK']"
    checks = f"""
        if me.analyze:
            assert me.dependencies[0].parameters.tok {is_real}
        else:
            assert me.parameters.tok {is_real}
        assert canary.config.getoption('script_args')[0] {is_real}
        canary.get_job().add_measurement('url', os.environ['TOK'])
        me.set_attribute(seen=os.environ['TOK'], plain=1)
        assert canary.get_instance().attributes['plain'] == 1
    """
    pyt(project, "p", "d.parameterize('tok', [os.environ['TOK']]); d.aggregate()", checks)
    header = "#VVT: parameterize (generator) : rows.py\n"
    project.write("rows.py", "import json, os; print(json.dumps([{'tok': os.environ['TOK']}]))")
    project.write("v.vvt", f"{header}import os, vvtest_util\nassert vvtest_util.tok {is_real}\n")
    project.write("s.vvt", f'#!/bin/sh\n{header}. ./vvtest_util.sh\n[ "$tok" = "$TOK" ]\n')
    project.write("assay.toml", 'secrets = ["TOK"]\n')

    run = project.assay("run", "--", SECRET, env={"TOK": SECRET})

    assert list(run.statuses.values()) == ["pass"] * 4
    written = [path for path in (project / ".assay/runs").rglob("*") if path.is_file()]
    assert {"testcase.lock", "vvtest_util.py", "vvtest_util.sh"} <= {path.name for path in written}
    assert [path for path in written if SECRET.encode() in path.read_bytes()] == []
    assert lock_of(project, "p")["measurements"] == {"url": "***"}
