"""What `.vvt` files take from vvtest: always, under its dialect, and from its user plugin."""

import json

from formats.canary.test_vvt import masks, write

VVTEST = '[vvt]\ndialect = "vvtest"\n'


def needs(*names):
    return f"assert sorted(os.path.relpath(path, vvt.TESTROOT) for path in vvt.DEPDIRS) == {list(names)}"


def bad(run):
    return {name: status for name, status in run.statuses.items() if status != "pass"}


def test_a_dependency_is_the_nearest_match_even_if_another_was_asked_for(project):
    for name in ("wave/mesh", "heat/mesh", "deep/below/mesh"):
        write(project, name, "", "print()")
    write(project, "wave/solve", "depends on : mesh", needs("wave/mesh"))
    write(project, "deep/solve", "depends on : mesh", needs("deep/below/mesh"))
    by_pattern = "; assert list(vvt.DEPDIRMAP) == ['../heat/mesh']"
    write(project, "far/path", "depends on : ../heat/mesh", needs("heat/mesh") + by_pattern)
    write(project, "far/end", "depends on : below/mesh", needs("deep/below/mesh"))
    write(project, "steps", "parameterize (staged) : n = 1 2", "sys.exit(64 * (vvt.n == '1'))")
    write(project, "last", "depends on (expect=1) : steps*", needs("steps"))

    assert bad(project.assay("run")) == {"steps.n=1.stage=1": "diff"}
    assert project.assay("run", "wave/solve.vvt", "heat/mesh.vvt").statuses == dict.fromkeys(
        ("wave/solve", "wave/mesh", "heat/mesh"), "pass"
    )


def test_enable_options_tables_timeouts_and_scripts_are_vvtests_by_default(project):
    write(project, "pair", "name : cpu\nname : gpu\nenable (testname=gpu, options=cuda)", "sys.exit(1)")
    write(project, "plus", "enable (options=mpi)", "sys.exit(1)")
    write(project, "a:b/later", "parameterize : m = a b\nparameterize : m = c")
    write(project, "long", "keywords : long", "assert vvt.TIMEOUT == 18000")
    write(project, "rate", "parameterize : h = 1\nanalyze : judge")
    project.write("judge", "raise SystemExit(64)")
    write(project, "gold", "baseline : regold.py")
    project.write("regold.py", "import vvtest_util as vvt; print(vvt.is_baseline, file=open(vvt.SRCDIR + '/new', 'w'))")

    run = project.assay("run", "-o", "dbg+mpi")

    assert bad(run) == {"cpu": "fail", "plus": "fail", "rate": "diff"}
    assert (list(masks(run)), [name for name in run.statuses if "later" in name]) == (["gpu"], ["a:b/later.m=c"])
    assert "dialect" not in run.output
    assert project.lines("new") == []
    assert project.assay("rebaseline", "gold.vvt").exit_code == 0
    assert project.lines("new") == ["True"]


def test_a_rerun_finds_an_earlier_dependency_beside_it(project):
    body = "if vvt.is_analyze: open('../t.h=1/execute.log'); sys.exit('FIXED' not in os.environ)"
    write(project, "t", "parameterize : h = 1\nanalyze", body)
    assert bad(project.assay("run")) == {"t": "fail"}
    assert project.assay("run", "--only", "failed", env={"FIXED": "1"}).statuses == {"t": "pass"}


def test_the_dialect_decides_conflicts_and_a_failure_names_it(project):
    write(project, "text", "parameterize : np = 2", "assert '-n ' + vvt.np and vvt.RESOURCE_np == 2")
    write(project, "wip", "keywords : TDD", "sys.exit(1)")
    write(project, "up", "", "sys.exit(64)")
    write(project, "down", "depends on : up")
    write(project, "eighty", "", "sys.exit(80)")
    write(project, "box", "enable (platforms=Box)", "assert vvt.PLATFORM == 'Box'")
    write(project, "anyway", "depends on (result=*) : wip")
    project.write("stub.vvt", "pass\n")
    project.write("blank.vvt", "")
    arguments, env = ("run", "-r", "cpus=2"), {"VVTEST_PLATFORM": "Box"}

    run = project.assay(*arguments, env=env)
    assert bad(run) == {
        "text.np=2": "fail",
        "wip": "fail",
        "up": "diff",
        "down": "blocked",
        "eighty": "skip",
        "stub": "error",
        "blank": "error",
    }
    assert run.output.count('set dialect = "vvtest" under [vvt]') == 4

    project.write("assay.toml", VVTEST)
    run = project.assay(*arguments, env=env)
    assert (bad(run), list(masks(run))) == ({"up": "diff", "eighty": "fail", "blank": "error"}, ["wip"])
    assert run.output.count('set dialect = "canary" under [vvt]') == 1
    assert project.assay("run", "wip.vvt", "--include-tdd").statuses == {"wip": "fail"}

    project.write("assay.toml", '[vvt]\ndialect = "vvt"\n')
    assert "assay.toml:2: vvt.dialect is 'vvt'" in project.assay("run").output


PLUGIN = """\
import json, os
def prologue(command_line): os.environ['EARLY'] = 'yes'
def validate_test(specs):
    if specs['name'] == 'raises': raise KeyError('oops')
    return 'too big' if specs['parameters'].get('n') == '2' else None
def test_timeout(specs): return 77
def test_preload(specs):
    os.environ['LABEL'] = specs.get('preload', '')
    return '/bin/sh' if specs['name'] == 'shell' else None
def epilogue(tests): json.dump({name: test['result'] for name, test in tests.items()}, open('ended.json', 'w'))
"""


def test_the_user_plugin_masks_limits_preloads_and_surrounds_the_run(project):
    project.write("config/vvtest_user_plugin.py", PLUGIN)
    check = "assert (vvt.TIMEOUT, os.environ['LABEL'], os.environ['EARLY']) == (77, 'gcc', 'yes')"
    write(project, "t", "parameterize (int) : n = 1 2\npreload : gcc", check)
    write(project, "raises")
    project.write("shell.vvt", "exit 64\n")

    run = project.assay("run", env={"VVTEST_CONFIGDIR": "config"})

    assert (run.exit_code, masks(run)) == (2, {"t.n=2": "validate: too big"})
    assert run.statuses == json.loads((project / "ended.json").read_text()) == {"t.n=1": "pass", "shell": "diff"}
    assert "config/vvtest_user_plugin.py:4: validate_test() raised KeyError: 'oops'" in run.output


def test_an_undefined_parameter_makes_only_its_own_comparison_false_to_vvtest(project):
    project.write("input", "")
    conditions = {"negated": "not a", "either": "a=1 or n=0", "zero": "n", "unequal": "a!=1"}
    for name, condition in conditions.items():
        header = f'parameterize (int) : n = 0\nlink (parameters="{condition}") : input'
        write(project, name, header, "assert os.path.exists('input')")

    run = project.assay("run")
    assert set(run.statuses.values()) == {"fail"}
    assert "disagree on one of its `parameters` conditions" in run.output

    project.write("assay.toml", VVTEST)
    run = project.assay("run")
    assert bad(run) == {"unequal.n=0": "fail"}
    assert "disagree" not in run.output


def test_vvtests_short_comparisons_hold_where_they_do_for_it(project):
    project.write("input", "")
    holding = ["!a=4", "!n=4", "n=", "a!=", "!a=", "n= and (a!=)", "n= 0"]
    for number, condition in enumerate([*holding, "!n=0", "!n<1", "a=", "n!=", "!n="]):
        body = f"assert os.path.exists('input') == {condition in holding}"
        write(project, f"t{number}", f'parameterize : n = 0\nlink (parameters="{condition}") : input', body)

    run = project.assay("run")

    assert (run.exit_code, len(run.statuses)) == (0, 12)
