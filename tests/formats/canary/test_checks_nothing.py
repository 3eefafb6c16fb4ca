"""A script that checks nothing is an error, and a real test never is."""

import pytest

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
    assert "gated.pyt:4: it exited with 0 but entered none of its tests" in run.case("gated")["reason"]
    assert project.assay("run", "--", "--run").statuses == {"gated": "pass"}


PREAMBLE = """\
import os, subprocess, sys, threading, unittest
def test():
    assert True
def analyze():
    return 0
def check_serial():
    assert True
def require_gpu():
    if not no:
        sys.exit(0)
def has_gpu():
    if os.path.exists("/"):
        return os.path.exists("/no/gpu")
no = has_gpu()
"""
PASSED_BY = {
    "condition": "if has_gpu():\n    test()",
    "one_line": "if no: sys.exit(test())",
    "says_so": "if no:\n    test()\nelse:\n    print('skipping', os.name)\nprint('done')",
    "early_exit": "if not no:\n    print('skipping')\n    sys.exit(0)\ntest()",
    "plain_exit": "raise SystemExit\ntest()",
    "no_module": "try:\n    import no_such_module\nexcept ImportError:\n    sys.exit()\ntest()",
    "early_return": f"def main():\n    if not no:\n        return 0\n    return test()\n{MAIN}sys.exit(main())",
    "kept_status": "status = 0\nif no:\n    status = test()\nsys.exit(status)",
    "prepared": "os.makedirs('out')\nif no:\n    test()",
    "empty_loop": "for _ in os.listdir('.')[:0]:\n    test()",
    "short_circuit": "no and test()",
    "choice": "sys.exit(test() if no else 0)",
    "helper_exits": "require_gpu()\ntest()",
    "precondition": "assert sys.argv\nif not sys.argv:\n    sys.exit(1)\nif no:\n    test()",
    "cleaned_up": "if no:\n    test()\nos.makedirs('out')",
    "no_argument": "for name in sys.argv[1:]:\n    {'solve': test}[name]()",
    "no_analysis": "if '--analyze' in sys.argv:\n    test()",
    "hard_exit": "os._exit(0)\ntest()",
    "idle_thread": "threading.Thread(target=test)",
    "two_deep": "def inner():\n    if no:\n        test()\ndef outer():\n    inner()\nouter()",
}
ENTERED = {
    "condition": "if not has_gpu():\n    test()",
    "one_of_two": "def test_more(): pass\nif no:\n    test_more()\nelse:\n    test()",
    "other_branch": "if no:\n    test()\nelse:\n    analyze()",
    "other_status": "sys.exit(test() if no else analyze())",
    "other_exit": "if not no:\n    analyze()\n    sys.exit(0)\ntest()",
    "checked_first": "check_serial()\nif no:\n    test()",
    "asserted": "if no:\n    test()\nelse:\n    assert not no",
    "compared": "if no:\n    test()\nelse:\n    if len(sys.argv) > 1:\n        sys.exit(1)",
    "program": "subprocess.run(['true'], check=True)\nif no:\n    test()",
    "forked": "if not os.fork():\n    sys.exit(0)\nos.wait()\ntest()",
    "chosen": "if no:\n    job = test\nelse:\n    job = analyze\njob()",
    "thread": "if not no:\n    threading.Thread(target=test).start()",
    "own_tracer": "sys.settrace(lambda *_: None)\nif not no:\n    test()",
}


@pytest.mark.parametrize("suffix", ["pyt", "vvt"])
def test_a_script_that_passes_its_tests_by_is_an_error(project, suffix):
    for folder, scripts in (("idle", PASSED_BY), ("real", ENTERED)):
        for name, text in scripts.items():
            body = "".join(f"    {line}\n" for line in text.split("\n"))
            project.write(f"{folder}/{name}.{suffix}", f"{PREAMBLE}if __name__ == '__main__':\n{body}".encode())
    project.write(f"idle/unit.{suffix}", (CLASS.format(False) + "if []:\n    unittest.main()").encode())
    no_test = CLASS.format(False).replace("class T", "@unittest.skip('no GPU')\nclass T")
    project.write(f"idle/unit_skipped.{suffix}", f"{no_test}{MAIN}unittest.main()".encode())
    project.write(f"skipped.{suffix}", f"{FAILS}{MAIN}raise SystemExit(test() if [] else 80)".encode())

    run = project.assay("run")

    expected = {f"idle/{name}": "error" for name in [*PASSED_BY, "unit", "unit_skipped"]} | {
        f"real/{name}": "pass" for name in ENTERED
    }
    assert run.statuses == expected | {"skipped": "skip"}
    reasons = {name: run.case(f"idle/{name}")["reason"] for name in PASSED_BY}
    assert [name for name, reason in reasons.items() if "entered none of its tests" not in reason] == []
    assert reasons["early_exit"].startswith(f"idle/early_exit.{suffix}:16: ")


def test_beside_an_analysis_a_case_may_have_nothing_to_check(project):
    header = "#VVT: parameterize : n = 1 2\n#VVT: analyze : --post\nimport sys\n"
    project.write("a.vvt", f"{header}{PASSES}if '--post' in sys.argv:\n    test_a()".encode())

    assert list(project.assay("run").statuses.values()) == ["pass"] * 3


def test_a_script_that_is_watched_starts_as_any_other_does(project):
    project.write("site/sitecustomize.py", "WHOSE = 'the project'")
    look = """
        import os, sys
        def test():
            print(sys.modules["sitecustomize"].WHOSE, sys.gettrace(), len(sys.path))
            print(os.environ["PYTHONPATH"].split(":")[1:], sorted(os.environ))
        if __name__ == "__main__":
            {}test()
    """
    project.write("plain.pyt", look.format(""))
    project.write("watched.pyt", look.format("sys.argv and "))

    run = project.assay("run", env={"PYTHONPATH": str(project / "site")})

    assert run.statuses == {"plain": "pass", "watched": "pass"}
    plain, watched = (project.lines(f"TestResults/{name}/canary-out.txt") for name in ("plain", "watched"))
    assert plain[0].startswith("the project None")
    assert watched == plain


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
    pyt(project, "shell", body="import subprocess; subprocess.run('no-such-program', shell=True, check=True)")
    pyt(project, "unwritten", body="open('no-such-output')")
    pyt(project, "teardown", "@d.teardown\ndef after(job): assert False")
    project.write("program.vvt", "#!/bin/sh\nno-such-program\n")
    project.write("interpreter.vvt", "#!/no/such/shell\ntrue\n")
    project.write("syntax.vvt", "print(\n")

    statuses = project.assay("run", "--target", "t").statuses

    assert statuses.pop("wrong") == statuses.pop("unwritten") == "xfail"
    assert (len(statuses), set(statuses.values())) == (13, {"error"})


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


def test_a_skip_is_not_the_failure_that_was_expected(project):
    pyt(project, "skips", "d.xfail()", "raise SystemExit(80)")
    pyt(project, "meant", "d.xfail(code=80)", "raise SystemExit(80)")

    assert project.assay("run").statuses == {"skips": "skip", "meant": "xfail"}


@pytest.mark.parametrize(
    ("name", "inherited", "left"),
    [
        ("MAKEFLAGS", "ik -j2 -- NAME=int", "k -j2 -- NAME=int"),
        ("MAKEFLAGS", "-n --ignore-errors -Iinc", "-Iinc"),
        ("PYTEST_ADDOPTS", "-k 'a and b' -x --deselect=t.py::c --maxfail=2", "-x --maxfail=2"),
        ("GOFLAGS", "-run=x -mod=vendor", "-mod=vendor"),
        ("NODE_OPTIONS", "--test-only --no-warnings", "--no-warnings"),
    ],
)
def test_switches_that_ignore_errors_or_leave_tests_out_are_not_inherited(project, name, inherited, left):
    pyt(project, "a", body=f"assert os.environ[{name!r}].split() == {left.split()}")

    assert project.assay("run", env={name: inherited}).statuses == {"a": "pass"}
