"""Plugins that were written for Canary."""

import json
import shutil
import subprocess

from harness import REPOSITORY, wait_until
from peers import peer

EXAMPLE = {"sorted": "pass", "first": "pass", "wrong": "diff", "broken": "fail", "later": "blocked"}
BROKEN_TRANSCRIPT = """
    [wrong]
    run = echo a
    prints = b
    [broken]
    run = echo a; false
    prints = a
    [later]
    after = wrong
    run = true
    prints =
"""
GENERATOR = """
    import sys
    from pathlib import Path
    import canary

    class Cases(canary.AbstractSpecGenerator):
        file_patterns = ("*.cases",)

        def lock(self, on_options=None):
            def spec(family, shell=None, **fields):
                command = shell and ["sh", "-c", shell]
                return canary.JobSpecIR(Path(self.root), Path(self.path), family=family, command=command, **fields)
            return eval(self.file.read_text(), {"spec": spec, "canary": canary, "options": on_options, "sys": sys})

    @canary.hookimpl
    def canary_collectstart(collector):
        collector.add_generator(Cases)
        collector.add_skip_dirs(["ignored"])
"""


def with_example(project):
    shutil.copytree(REPOSITORY / "examples/plugin", project.root, dirs_exist_ok=True)
    project.write("bad.transcript", BROKEN_TRANSCRIPT)


def test_the_example_loads_in_each_of_the_four_ways(project):
    with_example(project)
    assert project.assay("run").exit_code == 5
    assert project.assay("run", "--plugin", "transcripts.py").statuses == EXAMPLE
    assert project.assay("run", env={"CANARY_PLUGINS": "transcripts"}).statuses == EXAMPLE

    site = {"PYTHONPATH": str(project / "site")}
    project.write("site/mine.py", (project / "transcripts.py").read_bytes())
    project.write("site/mine-1.0.dist-info/entry_points.txt", "[canary]\nours = mine\n")
    project.write("site/canary_wm-26.dist-info/entry_points.txt", "[canary]\ncanary_hpc = canary_hpc\n")
    assert project.assay("run", env=site).statuses == EXAMPLE
    assert project.assay("run", env=site | {"CANARY_PLUGINS": "no:ours"}).exit_code == 5

    project.write("assay.toml", 'plugins = ["transcripts.py"]')
    run = project.assay("run")
    assert (run.statuses, run.case("wrong")["reason"]) == (EXAMPLE, "printed 'a', not 'b'")


def test_canary_gives_the_example_the_same_verdicts(project):
    with_example(project)
    command = [peer("canary-wm") / "canary", "-p", "transcripts", "run", "."]
    subprocess.run(command, cwd=project.root, env=project.env | {"PYTHONPATH": str(project.root)}, timeout=200)
    # Its helper processes outlive it by a moment.
    wait_until(lambda: not project.surviving_processes())
    locks = [json.loads(path.read_text()) for path in project.root.glob(".canary/sessions/*/*/testcase.lock")]
    words = {0: "pass", 64: "diff", 65: "fail", 81: "blocked"}
    assert {lock["spec"]["family"]: words[lock["status"]["outcome"]] for lock in locks} == EXAMPLE


def test_an_ordinary_run_loads_nothing_for_plugins(project):
    project.write("t.vvt", "print()")
    imported = project.assay("run", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "canary.sources" in imported
    assert "compat.bridge" not in imported
    assert "importlib.metadata" not in imported


def test_every_field_of_a_spec_has_its_effect(project):
    project.write("plugin.py", GENERATOR)
    project.write("d/data.txt", "data")
    project.write("d/rc.sh", "export RC=1")
    cases = """[
        base := spec("base", "echo made > out", baseline=[("out", "gold")], artifacts=[canary.Artifact("out")]),
        spec("base", "exit 64", parameters={"n": 2, "A": 0.5}, keywords=["k"], owners=["o"], exclusive=True),
        spec("by-spec", "true", dependencies=[base]),
        spec("by-name", "true", dependencies=["base"]),
        spec("by-result", "true", dependencies=[canary.DependencySelector("base.A*", 1, "diffed")]),
        spec("assets", "test -L data.txt -a -f c -a ! -L c -a $RC", rcfiles=["rc.sh"],
             assets=[canary.Asset("data.txt", None, "link"), canary.Asset("data.txt", "c", "copy")]),
        spec("env", 'test "$A/${GONE-unset}/$G" = "x:y/unset/0"', meta_parameters={"gpus": 1},
             environment={"A": "$A:y", "GONE": None, "G": "%(gpu_ids)s"}),
        spec("xfail", "exit 3", xstatus=3),
        spec("slow", "sleep 60", timeout=0.2),
        spec("idle"),
        spec("masked", "true", mask=canary.Mask.masked("not today")),
        spec("large", "true", meta_parameters={"cpus": 999}),
        spec(options[0], "exit 80"),
    ]"""
    project.write("d/all.cases", cases)
    project.write("ignored/x.cases", "1 / 0")

    arguments = ("--plugin", "plugin.py", "-o", "opt", "-r", "gpus=1", "--update")
    run = project.assay("run", *arguments, env={"A": "x", "GONE": "1"})

    assert {name.removeprefix("d/"): status for name, status in run.statuses.items()} == {
        **dict.fromkeys(("base", "by-spec", "by-result", "assets", "env"), "pass"),
        "base.A=0.5.n=2": "diff",
        "by-name": "blocked",
        "large": "blocked",
        "xfail": "xfail",
        "slow": "timeout",
        "idle": "error",
        "opt": "skip",
    }
    assert [entry["name"] for entry in run.report["masked"]] == ["d/masked"]
    assert (project.lines("d/gold"), run.exit_code) == (["made"], 1)


def test_a_generator_that_goes_wrong_costs_one_file(project):
    project.write("plugin.py", GENERATOR)
    said = {
        "1 / 0": "ZeroDivisionError",
        "sys.exit(0)": "SystemExit",
        "[3]": "where a spec belongs",
        "[spec('d', id=7)]": "the id 7",
        r"[spec('e', id='a\0b')]": r"the id 'a\x00b'",
        r"[spec('f', id='a\udcff')]": r"the id 'a\udcff'",
        "[spec('a', keywords='fast')]": "keywords must be a list",
        "[spec('b', assets=[canary.Asset('x', 'x', 'move')])]": "action is 'move'",
        "[spec('c', 'true', dependencies=['god'])]": "did you mean 'good'?",
    }
    for number, text in enumerate(said):
        project.write(f"{number}.cases", text)
    project.write("good.cases", "[spec('good', 'true')]")

    run = project.assay("run", "--plugin", "plugin.py")

    assert (run.exit_code, run.statuses) == (2, {"good": "pass"})
    assert [words for words in said.values() if words not in run.output] == []


def test_the_older_spellings(project):
    plugin = """
        import canary

        class Shell(canary.AbstractTestGenerator):
            def lock(self, on_options=None):
                return [canary.UnresolvedSpec(file_root=self.root, file_path=self.path)]

        @canary.hookimpl
        def canary_collectstart(collector):
            collector.add_file_patterns("*.sh")
            collector.add_skip_dirs(["hidden"])

        @canary.hookimpl
        def canary_testcase_generator(root, path):
            return Shell(root, path)

        @canary.hookimpl
        def canary_collect_modifyitems(collector):
            for root, path in collector.iter_files():
                if path.startswith("drop"):
                    collector.remove_file(root, path)
            collector.add_file(root, "hidden/added.sh")

        @canary.hookimpl
        def canary_runtest_execution_policy(case: canary.TestCase):
            return canary.SubprocessExecutionPolicy(["sh", case.spec.file.name])
    """
    project.write("old.py", plugin)
    for name, code in {"good.sh": 0, "bad.sh": 1, "drop.sh": 1, "drop.vvt": 1, "hidden/added.sh": 64}.items():
        project.write(name, f"exit {code}")
    assert project.assay("run", "--plugin", "old").statuses == {"good": "pass", "bad": "fail", "hidden/added": "diff"}


def test_run_hooks_and_launchers_act_on_scripts(project):
    plugin = """
        import os, subprocess
        import canary

        class Own(canary.Launcher):
            def run(self, job):
                with job.workspace.openfile(job.stdout, "a") as log:
                    code = subprocess.call(job.spec.command, stdout=log)
                return code if job.family == "own" else None

        @canary.hookimpl
        def canary_runtest_launcher(case):
            if case.family == "wrapped":
                return canary.SubprocessLauncher(["env", "WRAPPED=64", *case.spec.command])
            return Own() if case.family in ("own", "silent") else None

        @canary.hookimpl(specname="canary_runteststart")
        def before(case):
            import canary.filesystem
            assert case.family != "unstarted"
            case.set_status(outcome="SUCCESS")
            canary.filesystem.touch("started")
            case.add_variables(A="a")
            case.set_attribute("told", 1)
            os.environ["B"] = os.environ.get("B", "") + "b"

        @canary.hookimpl
        def canary_runtest_finish(case):
            assert case.family != "unfinished"
            case.add_measurement("seen", [case.name, case.status.outcome.name, [d.job.name for d in case.dependencies]])
            if "NaN" in case.read_output():
                case.set_status(outcome="FAILED", reason="it printed NaN")
    """
    project.write("hooks.py", plugin)
    sees = "assert os.environ['A'] + os.environ['B'] == 'ab' and os.path.exists('started')"
    told = "assert canary.get_instance().attributes['told']"
    project.write("sees.pyt", f"import os, canary\nif __name__ == '__main__':\n    {sees}\n    {told}\n")
    project.write("own.vvt", f"#VVT: depends on : sees\nimport os\n{sees}\nprint('from own')\nraise SystemExit(64)")
    project.write("wrapped.vvt", "#!/bin/sh\nexit $WRAPPED")
    project.write("nan.vvt", "print('NaN')")
    project.write("fails.vvt", "1 / 0")
    for name in ("unstarted", "unfinished", "silent"):
        project.write(f"{name}.vvt", "print()")
    project.suite("tc")

    run = project.assay("run", "--plugin", "hooks.py", "-j", "1")

    assert run.statuses == {
        "sees": "pass",
        "tc/one": "pass",
        "own": "diff",
        "wrapped": "diff",
        "nan": "fail",
        "fails": "fail",
        **dict.fromkeys(("unstarted", "unfinished", "silent"), "error"),
    }
    assert "canary_runtest_finish failed" in run.case("unfinished")["reason"]
    assert run.case("own")["measurements"] == {"seen": ["own", "DIFFED", ["sees"]]}
    assert "from own" in run.output


def test_a_hook_that_is_not_called_is_named(project):
    project.write("t.vvt", "print()")
    hook = "import canary\n{}\ndef canary_{}: pass\n"
    project.write("extra.py", hook.format("@canary.hookimpl", "cdash_name(case: canary.Job)"))
    project.write("unmarked.py", hook.format("", "runteststart(case)"))
    project.write("argument.py", hook.format("@canary.hookimpl", "runteststart(test)"))

    run = project.assay("run", "--plugin", "extra")
    assert (run.exit_code, run.output.count("extra.py:2: plugin 'extra': assay never calls canary_cdash_name")) == (
        0,
        1,
    )
    project.write("loop.py", hook.format("@canary.hookimpl", "runtests(runner)"))
    project.write("typo.py", hook.format("@canary.hookimpl", "sesionfinish(session)"))
    refused = {"unmarked": "mark it @canary.hookimpl", "argument": "{'test'}"}
    refused |= {"loop": "loop.py:2: plugin 'loop': assay never calls canary_runtests", "typo": "canary_sessionfinish"}
    for name, words in refused.items():
        run = project.assay("run", "--plugin", name)
        assert (run.exit_code, words in run.output) == (2, True)
