"""The hooks, as an outsider uses them."""

import pytest

FORMAT = """
    import os, time, assay

    class Checks(assay.Source):
        format = "check"
        file_patterns = ("*.check",)

        def collect(self, context):
            for number, line in enumerate(open(self.file), 1):
                name, command, *after = line.strip().split("|")
                yield assay.UnresolvedSpec(
                    name=name, command=["sh", "-c", command], line=number, depends_on=map_after(after, number)
                )

    def map_after(after, number):
        return [assay.DependsOn(pattern, line=number) for pattern in after]

    class Code(assay.Source):
        format = "code"
        file_patterns = ("*.code",)
        runs_code = True

        def collect(self, context):
            exec(compile(open(self.file).read(), self.file, "exec"))
            return [assay.UnresolvedSpec(name=self.name, command=["true"])]

    @assay.hookimpl
    def assay_collectstart(collector):
        collector.add_format(Checks)
        collector.add_format(Code)
        collector.add_skip_dirs(["vendor"])
"""


@pytest.fixture
def checks(project):
    project.write("checks.py", FORMAT)
    project.write("assay.toml", 'plugins = ["checks.py"]')
    return project


def test_each_hook_has_its_say(checks):
    checks.write("a.check", 'env|test "$GREETING" = hello\nreplaced|false\noverruled|true\nhidden|false\n')
    checks.write("dropped.check", "dropped|false\n")
    checks.write("vendor/b.check", "vendored|false\n")
    checks.write(
        "extra.py",
        """
        import assay

        @assay.hookimpl
        def assay_collect_modifyitems(collector):
            collector.sources = [source for source in collector.sources if source.name != "dropped"]

        @assay.hookimpl
        def assay_resolve_modifyitems(specs):
            specs[-1].mask = "not today"

        @assay.hookimpl
        def assay_runtest_execution_policy(case):
            return assay.SubprocessExecutionPolicy(["true"]) if case.spec.name == "replaced" else None

        @assay.hookimpl
        def assay_runteststart(case):
            case.add_variables(GREETING="hello")

        @assay.hookimpl
        def assay_runtest_finish(case):
            case.add_measurement("letters", len(case.spec.name))
            if case.spec.name == "overruled":
                case.set_status("diff", "too slow")
        """,
    )

    run = checks.assay("run", "--plugin", "extra")

    assert run.statuses == {"env": "pass", "replaced": "pass", "overruled": "diff"}
    assert run.case("env")["measurements"] == {"letters": 3}
    assert [(entry["name"], entry["reason"]) for entry in run.report["masked"]] == [("hidden", "not today")]


def test_no_hook_can_make_a_timeout_good(checks):
    checks.write("a.check", "slow|sleep 60\n")
    checks.write("kind.py", "import assay\n@assay.hookimpl\ndef assay_runtest_finish(case): case.set_status('pass')")

    assert checks.assay("run", "--plugin", "kind.py", "--timeout", "0.2").statuses == {"slow": "timeout"}


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("@assay.hookimpl\ndef assay_runtest_start(case): pass", "did you mean 'assay_runteststart'?"),
        ("@assay.hookimpl\ndef assay_runteststart(job): pass", "'job'"),
        ("def assay_runteststart(case): pass", "mark it @assay.hookimpl"),
        ("1 / 0", "bad.py:2: plugin 'bad.py' could not be loaded: ZeroDivisionError"),
        ("@assay.hookimpl\ndef assay_collectstart(collector): collector.add_format(int)", "bad.py:3:"),
    ],
)
def test_a_bad_plugin_is_refused_on_arrival(project, body, said):
    project.suite("suite")
    project.write("bad.py", f"import assay\n{body}\n")

    run = project.assay("run", "--plugin", "bad.py")

    assert (run.exit_code, said in run.stderr) == (2, True)


def test_a_file_that_is_code_costs_only_itself(checks):
    checks.write("fine.code", "print('chatter'); os.chdir('/')")
    checks.write("exits.code", "pass\nraise SystemExit(0)")
    checks.write("vanishes.code", "os._exit(0)")
    checks.write("raises.code", "pass\n\n{}['key']")
    checks.write("hangs.code", "time.sleep(600)")

    run = checks.assay("run", env={"ASSAY_COLLECT_TIMEOUT": "3"})

    assert (run.exit_code, run.statuses) == (2, {"fine": "pass"})
    assert len(run.report["errors"]) == 4
    for said in ("exits.code:2:", "raises.code:3:", "KeyError", "still running after 3 s", "vanishes.code: could not"):
        assert said in run.stderr
    assert "chatter" not in run.output


def test_a_broken_graph_is_explained_and_the_rest_runs(checks):
    checks.write("a.check", "x|true|y\ny|true|z\nz|true|x\nafter|true|z\nlost|true|fien\nfine|true\n")
    checks.write("b.check", "fine|false\n")

    run = checks.assay("run")

    assert (run.exit_code, run.statuses) == (2, {"fine": "pass"})
    assert "dependency cycle: x -> y -> z -> x" in run.stderr
    assert "a.check:5: lost depends on 'fien'" in run.stderr
    assert "did you mean 'fine'?" in run.stderr
    assert "one in a.check and one in b.check" in run.stderr


def test_a_dependency_is_found_outside_the_path_given(checks):
    checks.write("a/a.check", "a/user|true|b/base\n")
    checks.write("b/b.check", "b/base|true\nb/unrelated|false\n")
    checks.write("b/broken.code", "1 / 0")

    run = checks.assay("run", "a")

    assert (run.exit_code, run.statuses) == (0, {"a/user": "pass", "b/base": "pass"})


def test_a_file_that_a_plugin_leaves_open_is_written_out(project):
    project.suite("s")
    project.write("notes.py", 'log = open("log", "w")\nlog.write("loaded")')

    assert project.assay("run", "--plugin", "notes.py").exit_code == 0
    assert project.lines("log") == ["loaded"]
