"""From directives to cases, and from bad files to errors."""

from pyt_files import HEADER, masks, pyt


def listed(project, *arguments, **options):
    run = project.assay("list", "--json", *arguments, **options)
    return run, {case["name"]: case for case in run.json["cases"]}


def test_names_follow_from_families_and_parameters(project):
    pyt(project, "io/a", 'd.parameterize("n,B", [(1e5, True), (1e6, False), (1e5, True)]); d.parameterize("m", ["x"])')
    pyt(project, "b", 'd.testname("one"); d.name("two"); d.parameterize("n", [1, 2], when="testname=two")')
    pyt(project, "c", 'd.parameterize("a,b", [(0, 5, 1), (1, 1, 1)], type=canary.centered_parameter_space)')
    pyt(project, "r", 'd.parameterize("a,b", [(0, 5), (6, 10)], samples=4, type=canary.enums.random_parameter_space)')
    project.write("imported.pyt", "from canary_pyt.directives import parameterize\nparameterize('n', [7])")
    project.write("canary_old.py", "import canary\nif canary.FILE_SCANNING: canary.directives.parameterize('n', [8])")
    pyt(project, ".canary/hidden")

    run, cases = listed(project)

    assert run.exit_code == 0
    assert set(cases) == {
        *("io/a.B=1.m=x.n=100000", "io/a.B=0.m=x.n=1e+06", "one", "two.n=1", "two.n=2", "imported.n=7"),
        *("c.a=0.b=1", "c.a=-5.b=1", "c.a=5.b=1", "c.a=0.b=0", "c.a=0.b=2", "canary_old.n=8"),
        *("r.a=4.83227.b=9.75708", "r.a=2.20366.b=8.32891", "r.a=0.0374574.b=8.68625", "r.a=4.55488.b=6.33575"),
    }


def test_ids_are_those_that_canary_gives(project):
    project.write(".canary-root", "")
    pyt(project, "a", 'd.parameterize("x,f,b", [("s", 1e5, True)]); d.cpus(1); d.analyze()')
    pyt(project, "own", 'd.parameterize("n", [12]); d.set_id("abcdef_{n:03d}")')

    _, cases = listed(project)

    assert {name: case["id"][:10] for name, case in cases.items()} == {
        "a.b=1.f=100000.x=s": "d5582fcf3d",
        "a": "1880094ba5",
        "own.n=12": "abcdef_012",
    }


def test_conditions_decide_what_a_directive_applies_to(project):
    conditions = {
        "options": "options='mpi and not (debug or x*)'",
        "no_option": "option=debug",
        "both": "options=mpi parameters='n>1'",
        "grouped": {"parameters": "(n=1 or n=3) and (m=a)"},
        "undefined": {"parameters": "not zz=1"},
        "text": {"parameters": "n='1'"},
        "platform": "platforms='LINUX or darwin'",
        "cluster": "platform=big",
        "no_platform": "platforms=windows",
        "family": "name=t*",
        "keyword": "keywords=OPTIONS",
    }
    lines = [f"d.keywords({word!r}, when={when!r})" for word, when in conditions.items()]
    pyt(project, "t", "\n".join(['d.parameterize("n,m", [(1, "a"), (2, "a")])', *lines]))

    _, cases = listed(project, "-o", "mpi", env={"CANARY_PLATFORM": "small,big"})

    always = {"options", "platform", "cluster", "family", "keyword"}
    assert {name: set(case["tags"]) for name, case in cases.items()} == {
        "t.m=a.n=1": always | {"grouped"},
        "t.m=a.n=2": always | {"both"},
    }


def test_masks_time_limits_and_filters(project):
    pyt(project, "off", "d.enable(False)")
    pyt(project, "wants", "d.enable(when='options=big')")
    pyt(project, "some", "d.parameterize('n', [1, 2]); d.enable(False, when='parameters=\"n=2\"')")
    pyt(project, "pair", "d.name('this'); d.name('other'); d.enable(when='testname=this')")
    pyt(project, "skipped", "d.skipif(True, reason='no licence')")
    pyt(project, "follower", "d.depends_on('skipped')")
    pyt(project, "huge", "d.gpus(3)")
    pyt(project, "wide", "d.nodes(2)")
    pyt(project, "kept", "d.skipif(False, reason='x'); d.timeout(5); d.timeout('1h30m'); d.owners('ann'); d.owner('b')")
    pyt(project, "fast", "d.keywords('fast'); d.description('Quick.'); d.preload('x'); d.filter_warnings(True)")
    pyt(project, "long", "d.keywords('long')")

    run, cases = listed(project, "-r", "gpus=2")

    assert {name for name, case in cases.items() if "oversized" in case} == {"huge", "wide"}
    limits = {name: case["timeout_s"] for name, case in cases.items() if "oversized" not in case}
    assert limits == {"kept": 5400, "fast": 120, "long": 900, "some.n=1": 300, "this": 300}
    assert set(masks(run.json)) == {"off", "wants", "some.n=2", "other", "skipped", "follower"}
    assert masks(run.json)["skipped"] == "no licence"
    assert set(listed(project, "--owner", "ann")[1]) == {"kept"}
    assert set(listed(project, "-o", "big", "-k", "wants or fast")[1]) == {"wants", "fast"}


BROKEN = {
    "exits": ("sys.exit(0)", "sys.exit(0)"),
    "raises": ("1 / 0", "ZeroDivisionError"),
    "syntax": ("def (:", "SyntaxError"),
    "hangs": ("while True: pass", "still running"),
    "unknown": ("d.parametrize('a', [1])", "did you mean 'parameterize'"),
    "include": ("d.include('x')", "no directive named 'include'"),
    "signature": ("d.timeout(1, 2)", "call it as timeout(arg)"),
    "unconditional": ("d.testname('x', when='options=a')", "unexpected keyword argument 'when'"),
    "key": ("d.xfail(when='option5=a')", "did you mean 'options'"),
    "clause": ("d.xfail(when='options=a and b')", "is not KEY=VALUE"),
    "code": ("d.xfail(when={'parameters': '__import__(\"os\").abort()'})", "in the expression"),
    "row": ("d.parameterize('a,b', [(1, 2), (3,)])", "has 1 values for the 2 names"),
    "empty": ("d.parameterize('a', [])", "no values"),
    "twice": ("d.parameterize('a', [1]); d.parameterize('a,b', [(2, 3)])", "defined twice"),
    "object": ("d.parameterize('a', [object()])", "cannot be stored"),
    "many": ("[d.parameterize(n, range(200)) for n in 'abc']", "8,000,000 cases"),
    "space": ("d.parameterize('a', [(0, 1, 2)], type=canary.centered_parameter_space)", "at least two names"),
    "time": ("d.timeout('soon')", "not a duration"),
    "count": ("d.cpus('4')", "whole number"),
    "clash": ("d.cpus(1); d.parameterize('cpus', [1])", "also a parameter"),
    "zero": ("d.xfail(code=0)", "not the exit status of a failure"),
    "lonely": ("d.analyze()", "needs parameters"),
    "baseline": ("d.baseline(src='a')", "either src and dst"),
    "artifact": ("d.artifact('a', save_on='never')", "save_on"),
    "copy": ("d.copy('a', src='b')", "either files"),
    "id": ("d.set_id('xyz')", "8 to 64"),
    "result": ("d.depends_on('good', result='difed')", "did you mean 'diffed'"),
    "expects": ("d.depends_on({'job': 'good', 'expects': 2})", "not exactly 2"),
    "unmatched": ("d.depends_on('goood')", "did you mean 'good'"),
    "nested": ("d.setup(lambda job: None)", "top level"),
    "setups": ("d.setup(len); d.setup(len)", "only one @setup"),
}


def test_a_bad_file_costs_only_itself_and_is_placed(project):
    for name, (directive, _) in BROKEN.items():
        pyt(project, name, directive)
    pyt(project, "good", "print('noise', '{' * 100_000)")
    pyt(project, "swallowed", "try: d.timeout('soon')\nexcept Exception: pass")
    pyt(project, "vanishes", "os._exit(0)")
    project.write("wide.pyt", HEADER.encode("utf-16"))
    project.write("windows.pyt", b"\xef\xbb\xbf" + HEADER.replace("\n", "\r\n").encode())

    run = project.assay("run", env={"ASSAY_COLLECT_TIMEOUT": "3"})

    assert (run.exit_code, run.statuses) == (2, {"good": "pass", "windows": "pass"})
    assert "noise" not in run.stderr
    for name, (_, words) in BROKEN.items():
        _, found, after = run.output.partition(f"error: {name}.pyt:2: ")
        assert found, name
        assert words in "".join(after.splitlines()[:2]), name
    for words in ("swallowed.pyt:2: timeout", "vanishes.pyt: could not be loaded", "wide.pyt:1: is saved as UTF-16"):
        assert words in run.output


def test_what_would_pass_without_testing_is_found_by_lint(project):
    project.write("idle.pyt", "import sys\ndef test():\n    sys.exit(1)\n")
    project.write("called.pyt", "def test(): pass\ndef main(): test()\nif __name__ == '__main__': main()\n")
    project.write("blank.pyt", "")
    pyt(project, "globs", "d.copy('*.nothing')")

    run = project.assay("lint")

    assert run.exit_code != 0
    assert "idle.pyt:2: test() is defined but never called" in run.output
    assert "blank.pyt: it holds no code" in run.output
    assert "globs.pyt:2: copy: no file matches" in run.output
    assert "called.pyt" not in run.output
