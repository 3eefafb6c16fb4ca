"""Running `.vvt` scripts."""

import json
import shutil

from harness import REPOSITORY, require

UTIL = "import os, sys, vvtest_util as vvt\n"


def write(project, name, header="", body=""):
    lines = "".join(f"#VVT: {line}\n" for line in header.split("\n") if line)
    project.write(f"{name}.vvt", f"{lines}{UTIL}{body}\n")


def masks(run):
    return {entry["name"]: entry["reason"] for entry in run.report["masked"]}


def test_the_examples_pass(project):
    shutil.copytree(REPOSITORY / "examples/vvt", project / "vvt")
    run = project.assay("run")
    assert (run.exit_code, list(run.statuses.values())) == (0, ["pass"] * 6)


def test_exit_codes_become_verdicts_and_63_skips(project):
    write(project, "exit", "parameterize (int) : code = 0 1 63 64 80", "sys.exit(vvt.code)")
    write(project, "xfail", "parameterize (int) : code = 0 3 4\nxfail (code=3)", "sys.exit(vvt.code)")
    write(project, "xdiff", "xdiff", "sys.exit(vvt.diff_exit_status)")
    write(project, "skip", "", "sys.exit(vvt.skip_exit_status)")
    write(project, "slow", "timeout = 0.3s", "import time; time.sleep(60)")
    assert project.assay("run").statuses == {
        "exit.code=0": "pass",
        "exit.code=1": "fail",
        "exit.code=63": "skip",
        "exit.code=64": "diff",
        "exit.code=80": "skip",
        "xfail.code=0": "fail",
        "xfail.code=3": "xfail",
        "xfail.code=4": "fail",
        "xdiff": "xdiff",
        "skip": "skip",
        "slow": "timeout",
    }


def test_a_directive_reaches_the_names_that_its_condition_means_in_the_order_written(project):
    names = 'name : ab\nname : c\nname : a* (depends on=c)\nname : 5"in (depends on=c)'
    conditions = {"listed": '"c or ab"', "others": '"not c"', "glob": "a?", "never": '"c and ab"'}
    keywords = "".join(f"\nkeywords (testname={condition}) : {word}" for word, condition in conditions.items())
    write(project, "a", f"{names}{keywords}\nkeywords : last", "print(*vvt.KEYWORDS, len(vvt.DEPDIRS))")

    run = project.assay("run")

    assert {name: (project / "TestResults" / name / "execute.log").read_text() for name in run.statuses} == {
        "ab": "listed others glob last 0\n",
        "c": "listed last 0\n",
        "a*": "others glob last 1\n",
        '5"in': "others last 1\n",
    }


def test_tables_types_conditions_and_includes(project):
    show = "print(repr(vvt.PARAM_DICT), vvt.KEYWORDS, vvt.TIMEOUT)"
    write(project, "auto", "parameterize (autotype) : np,dt = 1,0.50 1 , 1e-3  # a remark\ntimeout : 1h 30m", show)
    write(project, "typed", 'parameterize (int,str,float) : a,lambda,c = 01,"x, y",2\ntimeout : 01:40', show)
    write(project, "loose", 'parameterize : n = 1 2\nkeywords (parameters="n=1") : one', show)
    write(
        project, "named", "name : p\ntestname = q\ninclude (testname=q) : inc/a.txt\ninclude (options=no) : gone", show
    )
    project.write("inc/a.txt", "#VVT: keywords : a\n#VVT:: b\n#VVT: insert directive file (option=big) : b.txt\n")
    project.write("inc/b.txt", "#VVT: parameterize : size = 9\n")
    project.write("doc.vvt", f'#!/usr/bin/env python\n"""\ntext\n"""\n\n# VVT : keywords : late\n{UTIL}{show}\n')
    write(project, "off", "enable = false")
    write(project, "elsewhere", 'enable (platforms="not (linux or darwin)")')
    write(project, "skipped", "skipif (reason=lacks it) : not importable('no_such_module') and os.sep")
    write(project, "kept", "skipif : not importable('json')\nskipif (options=no) : 1/0", show)
    write(project, "huge", "parameterize : ndevice = 999")

    run = project.assay("run", "-o", "big")

    ran = [name for name, status in run.statuses.items() if status != "blocked"]
    printed = {name: (project / "TestResults" / name / "execute.log").read_text().strip() for name in ran}
    assert printed == {
        "auto.dt=0.50.np=1": "{'np': 1, 'dt': 0.5} [] 5400.0",
        "auto.dt=1e-3.np=1": "{'np': 1, 'dt': 0.001} [] 5400.0",
        'typed.a=01.c=2.lambda="x, y"': """{'a': 1, 'lambda': '"x, y"', 'c': 2.0} [] 100.0""",
        "loose.n=1": "{'n': '1'} ['one'] 3600.0",
        "loose.n=2": "{'n': '2'} [] 3600.0",
        "p": "{} [] 3600.0",
        "q.size=9": "{'size': '9'} ['a', 'b'] 3600.0",
        "doc": "{} ['late'] 3600.0",
        "kept": "{} [] 3600.0",
    }
    assert masks(run).keys() == {"off", "elsewhere", "skipped"}
    assert (masks(run)["skipped"], run.status_of("huge.ndevice=999"), run.exit_code) == ("lacks it", "blocked", 1)


def test_files_environment_and_the_directives_shared_with_pyt(project):
    project.write("in/a.txt", "a")
    project.write("in/b 1.txt", "b")
    project.write("env.sh", "export FROM_RC=yes")
    header = """
copy : in/a.txt
link (rename) : "in/b ${n}.txt",b.txt
sources : env.sh
source : env.sh
parameterize : n = 1
owners : ann bo
cpus : 2
exclusive
set_attribute : k=v j="x y"
set_id : abcdef0${n}
execution_path : there/${n}
artifact (save_on=failure) : *.out
description : It's all here
preload : label
filter_warnings : true"""
    body = """
import canary
assert not os.path.islink('a.txt') and os.path.islink('b.txt') and not os.path.exists('env.sh')
assert (os.environ['FROM_RC'], vvt.JOBID, vvt.exec_path, vvt.RESOURCE_np) == ('yes', 'abcdef01', 'there/1', 2)
assert canary.get_instance().attributes == {'k': 'v', 'j': 'x y'}"""
    write(project, "all", header, body)
    write(project, "missing", "owner : bo\ncopy : nothing.txt")
    write(project, "unowned")
    assert project.assay("run", "-r", "cpus=2", "--owner", "bo").statuses == {"all.n=1": "pass", "missing": "error"}


def test_dependencies_composites_and_generators(project):
    write(project, "up", "parameterize (int) : code = 0 64", "sys.exit(vvt.code)")
    names = "names = lambda paths: [os.path.basename(path) for path in paths]\n"
    by_pattern = "{'up.code=*': ['up.code=0', 'up.code=64'], 'one': ['one']}"
    check_map = f"{names}assert {{key: names(paths) for key, paths in vvt.DEPDIRMAP.items()}} == {by_pattern}"
    write(project, "lenient", 'depends on (result="pass or diff", expect=3) : up.code=* one', check_map)
    write(project, "strict", "depends on : up")
    write(project, "inverse", "depends on (result=not pass) : one")
    write(project, "one", "depends on (expect=*) : nothing")
    write(project, "pair", "name : first\nname = second (depends on=up, result=pass)")
    summary = "assert (vvt.PARAM_a_b, vvt.PARAM_c, vvt.DEPDIRMAP) == ([['1', 'x']], ['7', '8'], {})"
    body = f"assert vvt.is_analyze == (sys.argv[1:] == ['--analyze'])\nif vvt.is_analyze: {summary}"
    write(project, "sum", "parameterize : a,b = 1,x\nparameterize : c = 7 8\nanalyze", body)
    write(project, "other", "parameterize : a = 1\nanalyze : judge.sh")
    project.script("judge.sh", "exit 64")
    rows, wanted = [{"x": 1.5, "y": "a"}, {"y": "b", "x": 1e6}], [{"up": {"code": 0}}, None]
    project.write("g/gen.py", "import sys; assert sys.argv[1] == 'a b'; print(open('out').read())")
    project.write("g/out", f"{json.dumps(rows)}\n{json.dumps(wanted)}")
    write(
        project,
        "g/made",
        "parameterize (generator) : gen.py 'a b'",
        f"{names}assert names(vvt.DEPDIRS) == ['up.code=0'] * (vvt.y == 'a')",
    )

    statuses = project.assay("run").statuses

    assert {name: status for name, status in statuses.items() if status != "pass"} == {
        **dict.fromkeys(("up.code=64", "other"), "diff"),
        **dict.fromkeys(("strict", "inverse", "second"), "blocked"),
    }
    assert {"g/made.x=1.5.y=a", "g/made.x=1e+06.y=b", "lenient", "sum", "first"} <= statuses.keys()


def test_stages_run_in_order_in_one_directory_and_stop_at_a_bad_one(project):
    body = "print(vvt.stage, vvt.np, file=open('trace', 'a'))\nsys.exit(vvt.kind == 'bad' and vvt.stage == 2)"
    write(project, "t", "parameterize (staged) : np = 1 2 1\nparameterize : kind = good bad", body)

    run = project.assay("run", "-r", "cpus=2", env={"PYTHONDONTWRITEBYTECODE": ""})

    assert [run.status_of(f"t.kind=bad.np={np}.stage={n}") for n, np in enumerate((1, 2, 1), 1)] == [
        *("pass", "fail", "blocked")
    ]
    assert project.lines("TestResults/t.kind=good/trace") == ["1 1", "2 2", "3 1"]


def test_shell_scripts_get_their_values_as_text(project):
    require("bash")
    script = """\
#!/bin/sh
#VVT: parameterize (autotype) : dt,text = 0.50,$(touch${IFS}ran)`id`;*
#VVT: keywords : a b
#VVT: analyze : --sum
set -eu
. ./vvtest_util.sh
if cmdline_option --sum; then echo "$is_analyze $PARAM_dt_text"; exit "$diff_exit_status"; fi
echo "$NAME|$dt|$text|$KEYWORDS|$opt_analyze|$RESOURCE_TOTAL_np"
"""
    project.script("t.vvt", script)
    project.write("plain.vvt", "#!/usr/bin/env bash\nsource vvtest_util.sh\nexit $skip_exit_status\n")
    project.script("lost.vvt", "#!/no/such/shell\n")

    run = project.assay("run", "-r", "cpus=3")

    text = "$(touch${IFS}ran)`id`;*"
    name = f"t.dt=0.50.text={text}"
    assert run.statuses == {name: "pass", "t": "diff", "plain": "skip", "lost": "error"}
    assert project.lines(f"TestResults/{name}/execute.log") == [f"t|0.50|{text}|a b|0|3"]
    assert project.lines("TestResults/t/execute.log") == [f"1 0.50/{text}"]
    assert not list(project.root.rglob("ran"))


def test_script_util_config_folders_and_totals(project):
    project.write("config/site.txt", "")
    project.write("config/local_tools.py", "")
    project.write("config/script_util.sh", "greet() { exit 64; }")
    project.script("shell.vvt", ". ./vvtest_util.sh; greet")
    project.write("a.txt", "one\ntwo\n")
    start = "from script_util import *\n"
    body = f"""{start}import local_tools
assert vvt.CONFIGDIR == [os.environ['PROJECT'] + '/config'] and vvt.SRCDIR == os.environ['PROJECT']
assert (vvt.RESOURCE_TOTAL_np, vvt.RESOURCE_TOTAL_ndevice, vvt.RESOURCE_IDS_ndevice) == (3, 1, [0])
assert option_expr('db*') and not option_expr('opt') and parameter_expr('ndevice>0') and not platform_expr('plan9')
sedfile('a.txt', 'one', '1', 'two', '2')
assert grepfile('[2-9]', 'a.txt') == ['2'] and runcmd(['cat', 'a.txt'], capture_output=True) == readfile('a.txt')
assert runcmd('exit 3', ignore_exit=True) == 3 and which('sh') and not analyze_only()
assert not unixdiff('a.txt', 'a.txt') and not nlinesdiff('a.txt', 2)
if_diff_exit_diff()"""
    write(project, "tools", "link : a.txt\nparameterize : ndevice = 1", body)
    at_exit = f"{start}register_termination_function(if_diff_exit_diff)\n"
    write(project, "differs", "link : a.txt", f"{at_exit}unixdiff('a.txt', 'differs.vvt')")
    write(project, "raises", "", f"{at_exit}set_have_diff()\nruncmd('false')")
    write(project, "late", "", f"{start}register_termination_function(lambda: 1 / 0)")

    run = project.assay("run", "-r", "cpus=3", "-r", "gpus=1", "-o", "dbg", env={"VVTEST_CONFIGDIR": "config"})

    assert run.statuses == {
        "tools.ndevice=1": "pass",
        "differs": "diff",
        "raises": "fail",
        "late": "fail",
        "shell": "diff",
    }
    assert project.lines("a.txt") == ["one", "two"]


def test_baselines_by_file_and_by_flag(project):
    write(project, "file", "baseline : out.txt,gold.txt", "open('out.txt', 'w').write('new')")
    write(project, "flag", "baseline : --renew", "if vvt.is_baseline: open(vvt.SRCDIR + '/flagged', 'w').write('yes')")
    assert project.assay("run").exit_code == 0
    assert project.lines("gold.txt") + project.lines("flagged") == []
    assert project.assay("rebaseline", ".").exit_code == 0
    assert project.lines("gold.txt") + project.lines("flagged") == ["new", "yes"]


def test_a_file_as_windows_saves_it_runs_like_a_clean_one(project):
    header = "#VVT:\tparameterize\t(int)\t:\tn = 0\n#VVT::\t64\n"
    scripts = {"py": f"{header}{UTIL}sys.exit(vvt.n)\n", "sh": f"#!/bin/sh\n{header}. ./vvtest_util.sh\nexit $n\n"}
    saved = {
        f"{kind}-{encoding}": text.replace("\n", "\r\n").encode(encoding)
        for kind, text in scripts.items()
        for encoding in ("utf-8", "utf-8-sig", "utf-16")
    }
    for name, data in saved.items():
        project.write(f"{name}.vvt", data)

    run = project.assay("run")

    assert run.statuses == {f"{name}.n={n}": status for name in saved for n, status in ((0, "pass"), (64, "diff"))}
    assert {name: (project / f"{name}.vvt").read_bytes() for name in saved} == saved
