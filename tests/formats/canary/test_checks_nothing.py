"""A script that checks nothing is an error, and a real test never is."""

from pyt_files import pyt

FAILS = "def test():\n    assert False\n"
PASSES = "def test_a():\n    assert True\n"
CLASS = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): self.assertTrue({})\n"
MAIN = "if __name__ == '__main__':\n    "

IDLE = {
    "blank.pyt": "",
    "remarks.vvt": '"""Later."""\n# Much later.\npass\n',
    "shell.vvt": "#!/bin/sh\n",
    "uncalled.pyt": FAILS,
    "uncalled_v.vvt": "#VVT: keywords : a\n" + FAILS + "print('started')\n",
    "other_name.pyt": "def check():\n    assert False\n",
    "forgotten.pyt": PASSES + FAILS + MAIN + "test_a()",
    "main_uncalled.pyt": FAILS + "def main():\n    test()\n",
    "no_parentheses.pyt": FAILS + MAIN + "test",
    "coroutine.pyt": "async " + FAILS + MAIN + "test()",
    "generator.pyt": "def test(n):\n    yield 1\n    assert False\n" + MAIN + "test(1)",
    "imports.pyt": '"""Later."""\nimport os\nfrom canary import directives\n',
    "shell_function.vvt": "#!/bin/sh\n. ./vvtest_util.sh\n# test_it comes later\ntest_it() { false; }\n",
    "returns.pyt": "def test_status():\n    return 1\nprint('started')\n",
    "marked.pyt": "from unittest import mock\n@mock.patch('os.sep')\n" + FAILS,
    "unit.pyt": CLASS.format(False),
    "unit_dropped.pyt": CLASS.format(False) + MAIN + "unittest.main(exit=False)",
    "unit_and_function.pyt": CLASS.format(True) + FAILS + MAIN + "unittest.main()",
    "typo.pyt": "if __name__ == 'main':\n    assert False\n",
    "quoted.pyt": "if '__name__' == '__main__':\n    assert False\n",
}
REAL = {
    "directives.pyt": "import canary\ncanary.directives.keywords('a')\n",
    "placeholder.pyt": "# Only a name.\n",
    "dependent.pyt": "import canary\ncanary.directives.depends_on('placeholder')\n",
    "directives_v.vvt": "#VVT: keywords : a\n",
    "computed.pyt": "import canary\ndef ns(): return [1]\ncanary.directives.keywords(*map(str, ns()))\n",
    "through_main.pyt": PASSES + "def main():\n    test_a()\n" + MAIN + "main()",
    "spare_helper.pyt": "def helper(): pass\nassert 1 + 1 == 2\n",
    "named_helper.pyt": "def test_data_path():\n    return 'data'\nassert 1 + 1 == 2\n",
    "looped.pyt": "def test():\n    yield 1\n" + MAIN + "assert list(test())",
    "inner_generator.pyt": "def test():\n    def ones(): yield 1\n    assert list(ones())\ntest()\n",
    "imports.pyt": "import harness\n",
    "shell_function.vvt": "#!/bin/sh\ntest_it() { true; }\ntest_it\n",
    "shell_loop.vvt": "#!/bin/sh\ntest_a() { true; }\nfor name in a; do test_$name; done\n",
    "by_name.pyt": PASSES + MAIN + "globals()['test_' + 'a']()",
    "registered.pyt": "all = []\n@all.append\n" + PASSES + MAIN + "all[0]()",
    "unit.pyt": CLASS.format(True) + MAIN + "unittest.main()",
    "harnessed.pyt": "import harness\n" + PASSES + MAIN + "harness.run()",
}


def test_scripts_that_check_nothing_are_errors_and_real_ones_pass(project):
    project.write("real/harness.py", "def run():\n    import __main__\n    __main__.test_a()\n")
    for folder, scripts in (("idle", IDLE), ("real", REAL)):
        for name, text in scripts.items():
            project.write(f"{folder}/{name}", text.encode())

    run = project.assay("run")

    expected = {f"idle/{name[:-4]}": "error" for name in IDLE} | {f"real/{name[:-4]}": "pass" for name in REAL}
    assert run.statuses == expected
    assert "idle/uncalled.pyt:1: test() is defined but never called" in run.case("idle/uncalled")["reason"]
    linted = project.assay("lint").output
    assert [name for name in IDLE if f"idle/{name}" not in linted] == []
    assert "real/" not in linted


def test_tests_behind_an_argument_pass_only_with_it(project):
    project.write("gated.pyt", f"import sys\n{PASSES}if __name__ == '__main__' and '--run' in sys.argv:\n    test_a()")

    run = project.assay("run")

    assert run.statuses == {"gated": "error"}
    assert "gated.pyt:4: its tests run only with the argument --run" in run.case("gated")["reason"]
    assert project.assay("run", "--", "--run").statuses == {"gated": "pass"}


def test_the_users_environment_does_not_switch_assertions_off(project):
    pyt(project, "warm", body="assert False")
    project.write("fresh.vvt", "assert False")

    assert project.assay("run", env={"PYTHONOPTIMIZE": "1"}).statuses == {"warm": "fail", "fresh": "fail"}


def test_a_known_failure_excuses_only_a_case_that_was_tried(project):
    project.write("assay.toml", '[targets.t]\nknown_failures = "known.txt"\nenv = {A = "1"}\n')
    project.write("known.txt", "error: *\n")
    pyt(project, "wrong", body="assert False")
    pyt(project, "input", "d.copy('gone')")
    pyt(project, "glob", "d.link('*.gone')")
    pyt(project, "rcfile", "d.source('gone.sh')")
    pyt(project, "module", "d.load_module('gone')")
    pyt(project, "imports", body="import no_such_module")
    pyt(project, "expected", "d.xfail()", "import no_such_module")
    pyt(project, "executable", body="canary.Executable('no-such-program')")
    pyt(project, "subprocess", body="import subprocess; subprocess.run(['no-such-program'])")
    pyt(project, "unwritten", body="open('no-such-output')")
    pyt(project, "teardown", "@d.teardown\ndef after(job): assert False")
    project.write("program.vvt", "#!/bin/sh\nno-such-program\n")
    project.write("interpreter.vvt", "#!/no/such/shell\ntrue\n")
    project.write("syntax.vvt", "print(\n")

    statuses = project.assay("run", "--target", "t").statuses

    assert statuses.pop("wrong") == statuses.pop("unwritten") == "xfail"
    assert (len(statuses), set(statuses.values())) == (12, {"error"})


def test_assertions_hold_in_collection_generators_and_plugins_too(project):
    project.write("rows.py", "assert False")
    project.write("generated.vvt", "#VVT: parameterize (generator) : rows.py\n")
    project.write("loaded.pyt", "assert __name__ == '__main__'")
    project.write("judge.py", "import canary\n@canary.hookimpl\ndef canary_runtest_finish(case): assert False\n")
    pyt(project, "judged")

    run = project.assay("run", "--plugin", "judge.py", env={"PYTHONOPTIMIZE": "1"})

    assert run.statuses == {"judged": "error"}
    assert "the generator exited with status 1: AssertionError" in run.output
    assert "loaded.pyt:1: could not be loaded: AssertionError" in run.output
