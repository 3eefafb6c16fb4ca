"""Verdicts, staging, dependencies and hooks of `.pyt` cases."""

import json

from harness import require
from pyt_files import lock_of, pyt


def test_exit_codes_become_verdicts(project):
    expected = {
        "": {0: "pass", 1: "fail", 63: "fail", 64: "diff", 68: "fail", 80: "skip", -9: "fail"},
        "d.xfail()": {0: "fail", 1: "xfail", 80: "skip"},
        "d.xfail(code=7)": {0: "fail", 7: "xfail", 8: "fail"},
        "d.xfail(); d.xdiff()": {0: "fail", 1: "fail", 64: "xdiff"},
    }
    body = "sys.exit(me.parameters.code) if me.parameters.code >= 0 else os.kill(os.getpid(), 9)"
    statuses = {"late": "timeout", "zero": "fail", "TestFailed": "fail", "TestDiffed": "diff", "TestSkipped": "skip"}
    for number, (directive, verdicts) in enumerate(expected.items()):
        pyt(project, f"t{number}", f"d.parameterize('code', {list(verdicts)}); {directive}", body)
        statuses |= {f"t{number}.code={code}": status for code, status in verdicts.items()}
    for name in ("TestFailed", "TestDiffed", "TestSkipped"):
        pyt(project, name, body=f"raise canary.{name}('why')")
    pyt(project, "late", "d.xfail(); d.timeout('300ms')", "import time; time.sleep(60)")
    pyt(project, "zero", body="raise type('Odd', (Exception,), {'exit_code': 0})")

    run = project.assay("run")

    assert (run.exit_code, run.statuses) == (1, statuses)
    assert lock_of(project, "late")["status"]["outcome"] == "TIMEOUT"
    assert lock_of(project, "t0.code=63")["status"]["code"] == 63


def test_files_are_staged_and_the_whole_log_is_kept(project):
    for name in ("in/a.1.txt", "in/a.2.txt", "in/100000.in", "in/mesh/cells", "in/STAGED.cfg", "in/notes"):
        project.write(name, name)
    directives = """
        d.testname("STAGED"); d.parameterize("n", [1e5]); d.copy(src="a.*.txt", dst="dropped"); d.sources("notes")
        d.link(src="{n}.in", dst="deep/input"); d.copy("mesh", "${NAME}.cfg"); d.execution_path("else/{n}")
        d.artifact("*.txt", save_on="failure")
    """
    body = """
        assert set(os.listdir()) == {
            "a.1.txt", "a.2.txt", "input", "mesh", "STAGED.cfg", "t.pyt", "canary-out.txt", "env.json", "testcase.lock"
        }
        assert [os.path.islink(name) for name in ("input", "t.pyt", "mesh", "a.1.txt")] == [True, True, False, False]
        assert Path("input").read_text() == "in/100000.in" and os.getcwd().endswith("/else/100000")
    """
    pyt(project, "in/t", directives, body)
    pyt(project, "missing", "d.link('absent')")
    pyt(project, "loud", body="print('x' * 3_000_000, flush=True); sys.exit('the end')")

    run = project.assay("run", env={"TOKEN": "hunter2"})

    assert run.statuses == {"in/STAGED.n=100000": "pass", "missing": "error", "loud": "fail"}
    assert "absent" in run.case("missing")["reason"]
    assert lock_of(project, "missing")["status"]["outcome"] == "BROKEN"
    assert (project / "TestResults/loud/canary-out.txt").read_text() == "x" * 3_000_000 + "\nthe end\n"
    assert len(run.case("loud")["stdout"]) < 100_000
    assert json.loads((project / "TestResults/loud/env.json").read_text())["CANARY_CPU_IDS"]
    assert [
        path for path in (project / ".assay").rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()
    ] == []
    assert project.assay("run", "in", "--copy-all-resources").exit_code == 1


def test_a_retry_starts_in_a_clean_directory(project):
    pyt(project, "t", body="seen = os.path.exists('left'); Path('left').touch(); sys.exit(not seen)")

    assert project.assay("run", "--retries", 1).statuses == {"t": "fail"}


def test_dependencies_and_composites(project):
    pyt(
        project, "up/v", "d.parameterize('n', [0, 64])", "me.set_attribute(k=5); print('hi'); sys.exit(me.parameters.n)"
    )
    seen = """
        good, bad = me.get_dependency(n=0), me.get_dependency(n=64)
        assert (good.attributes, good.output(), good.returncode, me.get_dependency(n=1)) == ({"k": 5}, "hi\\n", 0, None)
        assert (bad.status.category.name, bad.status.outcome.name, bad.status.code) == ("FAIL", "DIFFED", 64)
    """
    pyt(project, "always", "d.depends_on({'job': 'v', 'when': 'always', 'expects': 2})", seen)
    pyt(project, "blocked", "d.depends_on('up/v.pyt')")
    pyt(project, "diffed", "d.depends_on('v.n=6*', result='diffed'); d.depends_on('none', expect='?')")
    pyt(project, "unmet", "d.depends_on([{'job': 'v.n=0', 'when': 'on_failure'}])")
    pyt(
        project, "after", "d.depends_on('blocked', result='*')", "assert me.dependencies[0].status.outcome == 'BLOCKED'"
    )
    pyt(project, "each", "d.parameterize('n', [0]); d.depends_on('v.n=${n}')")
    composite = """
        assert isinstance(me, canary.TestMultiInstance) == me.analyze == (sys.argv[1:] == ["--analyze"])
        if me.multicase:
            assert me.parameters.a == (1, 1, 2, 2) and me.parameters["a", "b"][1] == (1, "y")
            assert set(me.attributes) == {"multicase", "paramsets"}
    """
    pyt(project, "c", "d.parameterize('a', [1, 2]); d.parameterize('b', 'x y'.split()); d.analyze()", composite)
    pyt(project, "s", "d.parameterize('a', [1]); d.aggregate(script='sum.sh', flag='-z')")
    project.script("sum.sh", '[ "$1" = -z ] && exit 64')
    pyt(project, "x", "d.parameterize('a', [1]); d.xfail(); d.generate_composite_base_case()", "sys.exit(1)")
    pyt(project, "y", "d.parameterize('a', [1]); d.aggregate(requires='always')", "sys.exit(not me.analyze)")

    run = project.assay("run")

    assert {name: status for name, status in run.statuses.items() if status != "pass"} == {
        "up/v.n=64": "diff",
        "s": "diff",
        "x.a=1": "xfail",
        "y.a=1": "fail",
        **dict.fromkeys(("blocked", "unmet", "x"), "blocked"),
    }
    assert len(run.statuses) == 19
    assert project.assay("run", "each.pyt").statuses == {"up/v.n=0": "pass", "each.n=0": "pass"}


def test_resources_beyond_the_cores_run_and_exclusive_runs_alone(project):
    busy = """
        import time
        mark = Path(os.environ["PROJECT"], f"busy-{me.name}")
        mark.touch()
        for _ in range(10):
            assert me.family != "alone" or list(mark.parent.glob("busy-*")) == [mark]
            time.sleep(0.02)
        mark.unlink()
    """
    pyt(project, "a", "d.parameterize('n', range(3))", busy)
    pyt(project, "alone", "d.exclusive()", busy)
    held = """
        assert (me.cpus, len(set(me.cpu_ids)), me.gpus, me.parameters.gpus) == (64, 64, 2, 2)
        assert os.environ["CUDA_VISIBLE_DEVICES"] == os.environ["CANARY_GPU_IDS"] == ",".join(me.gpu_ids)
        assert os.environ["CANARY_SEAT_IDS"].count(",") == 1
    """
    pyt(project, "big", "d.parameterize('cpus,seats', [(64, 2), (1, 3)]); d.gpus(2)", held)

    run = project.assay("run", "-j", 4, "-r", "cpus=64", "-r", "gpus=2", "-r", "seats=2")

    others = {name: status for name, status in run.statuses.items() if status != "pass"}
    assert (run.exit_code, len(run.statuses), others) == (1, 6, {"big.cpus=1.seats=3": "blocked"})


def test_setup_and_teardown_functions(project):
    hooks = """
        @d.setup
        def before(job):
            job.workspace.joinpath("ready").touch(); job.add_variables(FROM_SETUP=job.spec.name)
            job.add_measurement("m", 3)
            assert job.parameters.n != 2, "no luck"
            if job.parameters.n == 3: os._exit(0)
        @d.teardown
        def after(job):
            Path("tidied").touch()
            raise OSError("cannot tidy")
        d.parameterize("n", [0, 1, 2, 3])
    """
    pyt(
        project, "t", hooks, "os.remove('ready'); assert os.environ['FROM_SETUP'] == me.name; sys.exit(me.parameters.n)"
    )

    run = project.assay("run")

    assert run.statuses == {"t.n=0": "error", "t.n=1": "fail", "t.n=2": "error", "t.n=3": "error"}
    assert "t.pyt:6: before() raised AssertionError: no luck" in run.case("t.n=2")["reason"]
    assert "cannot tidy" in run.case("t.n=0")["reason"]
    assert {path.parent.name for path in project.root.glob("TestResults/*/tidied")} == {"t.n=0", "t.n=1"}
    assert lock_of(project, "t.n=0")["measurements"] == {"m": 3}


def test_sourced_files_and_modules_set_the_environment(project):
    require("bash")
    project.write("env.sh", "export SECRET=hunter$((1 + 1))\n")
    project.write("modules/init/bash", 'module() { [ "$2" = gcc ] && export LOADED="$2 $MODULEPATH"; }\n')
    body = "assert os.environ['SECRET'][-1] == '2' and os.environ['LOADED'].startswith('gcc /opt/m')"
    pyt(project, "good", "d.source('env.sh'); d.load_module('gcc', use='/opt/m')", body)
    pyt(project, "no_file", "d.source('absent.sh')")
    pyt(project, "no_module", "d.load_module('icc')")
    inside = """
        with canary.shell.source(os.environ["PROJECT"] + "/env.sh"), canary.module.loaded("gcc", use="/m"):
            assert os.environ["SECRET"] and os.environ["LOADED"].startswith("gcc /m")
        assert "SECRET" not in os.environ
        if me.parameters.bad:
            with canary.module.loaded("icc"): pass
    """
    pyt(project, "inside", "d.parameterize('bad', [0, 1])", inside)

    run = project.assay("run", env={"MODULESHOME": str(project / "modules"), "LMOD_CMD": ""})

    inner = {"inside.bad=0": "pass", "inside.bad=1": "fail"}
    assert run.statuses == {"good": "pass", "no_file": "error", "no_module": "error", **inner}
    assert "hunter2" not in json.dumps(lock_of(project, "good")) + (project / "TestResults/good/env.json").read_text()


CONF = """
    import os
    def note(text):
        with open(os.environ["PROJECT"] + "/order", "a") as file: print(text, file=file)
    def canary_setup(ctx):
        note(ctx.name)
        assert "BREAK" not in os.environ
    def canary_teardown(ctx): note(ctx.name)
"""


def test_canaryconf_surrounds_the_cases_below_it(project):
    project.write("assay.toml", "")
    project.write("a/canaryconf.py", CONF)
    pyt(project, "a/b/t", body="open(os.environ['PROJECT'] + '/order', 'a').write('t\\n'); sys.exit(1)")
    pyt(project, "a/other")
    pyt(project, "apart")
    project.write("bad/canaryconf.py", "def canary_setup(:")
    pyt(project, "bad/t")
    project.write("idle/canaryconf.py", CONF)
    setup, teardown = "a/canaryconf.py::setup", "a/canaryconf.py::teardown"

    for arguments, cwd in ((["a/b/t.pyt"], "."), ([], "a/b"), (["-k", "a/b/t"], ".")):
        assert project.assay("run", *arguments, cwd=cwd).statuses == {setup: "pass", "a/b/t": "fail", teardown: "pass"}
    assert project.lines("order") == ["canaryconf.py::setup", "t", "canaryconf.py::teardown"] * 3
    assert project.assay("run", env={"BREAK": "1"}).statuses == {
        setup: "fail",
        teardown: "pass",
        "apart": "pass",
        "bad/canaryconf.py::setup": "fail",
        **dict.fromkeys(("a/b/t", "a/other", "bad/t"), "blocked"),
    }
