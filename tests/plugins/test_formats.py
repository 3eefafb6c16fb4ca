"""A format is one declaration, whether it is built in or a stranger's."""

import shlex
import shutil
from pathlib import Path

import pytest

import assay
from assay.api.keywords import RunOptions
from assay.api.options import OPTIONS
from assay.formats import BUILT_IN
from harness import first_in_ci, require

LIMITS = """
    import assay

    LIMIT = assay.Option("--max-lines", type=int, default=10, metavar="N", help="The most lines that a poem may have.")
    LOGIN = assay.Option("--login", affects_verdict=False, in_rerun=True, secrets=lambda text: text.split(":")[1:])

    class Poem(assay.Source):
        file_patterns = ("*.poem",)

        def collect(self, context):
            yield assay.UnresolvedSpec(name=self.name, inputs=[self.path])

    class CountLines(assay.ExecutionPolicy):
        def execute(self, case):
            with open(f"{case.request.root}/{case.spec.path}") as poem:
                lines = len(poem.readlines())
            if lines > case.request.option(LIMIT):
                return assay.Verdict(assay.Status.FAIL, f"{lines} lines, says {case.request.option(LOGIN)}")
            return assay.Verdict(assay.Status.PASS)

    @assay.hookimpl
    def assay_formats():
        return [assay.Format(name="poem", sources=[Poem], policy=CountLines, options=[LIMIT, LOGIN])]
"""


@pytest.fixture
def poems(project):
    project.write("limits.py", LIMITS)
    project.write("assay.toml", 'plugins = ["limits.py"]\n')
    project.write("haiku.poem", "a\nb\nc\n")
    project.suite("other")
    return project


def test_a_plugins_flag_is_in_the_help_under_its_format(poems):
    section = poems.assay("run", "--help").stdout.partition("Options of poem:")[2]
    assert "--max-lines N" in section
    (poems / "assay.toml").unlink()
    assert "--max-lines" not in poems.assay("run", "--help").stdout
    assert "--max-lines" in poems.assay("run", "--plugin", "limits.py", "--help").stdout


def test_the_common_options_fit_a_screen(project):
    first, _, rest = project.assay("run", "--help").stdout.partition("\nMore options:")
    assert len(first.splitlines()) <= 24
    assert "--only" in first
    assert "--uri" in rest.partition("Options of docdb:")[2].partition("Options of")[0]


def test_the_flag_is_in_the_rerun_line_and_the_fingerprint_of_its_own_format(poems):
    assert poems.assay("run").statuses == {"haiku": "pass", "other/one": "pass"}
    assert poems.assay("run", "--only", "not_pass").statuses == {}

    run = poems.assay("run", "--only", "not_pass", "--max-lines", "2")

    assert run.statuses == {"haiku": "fail"}
    line = run.stdout.partition("rerun: ")[2].partition("\n")[0]
    assert poems.assay(*shlex.split(line)[1:]).statuses == {"haiku": "fail"}


def test_a_flag_that_is_given_its_default_changes_no_fingerprint(poems):
    poems.assay("run")

    assert poems.assay("run", "--only", "not_pass", "--max-lines", "10").statuses == {}


def test_a_rerun_does_not_go_green_without_the_failures_of_other_options(project):
    plugin = """
        import assay

        COUNT = assay.Option("--count", type=int, default=1, stage="collect")

        class Counted(assay.Source):
            file_patterns = ("*.count",)

            def collect(self, context):
                for number in range(context.request.option(COUNT)):
                    yield assay.UnresolvedSpec(name=f"n{number}", command=["sh", "-c", f"exit {number}"])

        @assay.hookimpl
        def assay_formats():
            return [assay.Format(name="count", sources=[Counted], options=[COUNT])]
    """
    project.write("counted.py", plugin)
    project.write("assay.toml", 'plugins = ["counted.py"]')
    project.write("a.count", "")
    project.assay("run", "--count", "3")

    refused = project.assay("run", "--only", "failed")

    assert refused.exit_code == 2
    assert "n1, n2 failed when collected with count=3" in refused.stderr
    assert project.assay("run", "--only", "failed", "--count", "3").statuses == {"n1": "fail", "n2": "fail"}


def test_the_flag_is_known_when_its_project_is_named_from_outside(poems):
    (poems.scratch / "away").mkdir()
    assert poems.assay("run", "--max-lines", "2", "../project/haiku.poem", cwd="../away").statuses == {"haiku": "fail"}


def test_an_options_secrets_are_hidden(poems):
    run = poems.assay("run", "--max-lines", "2", "--login", "ann:open-sesame")
    assert ("ann:***" in run.stdout, "open-sesame" in run.output + str(run.report)) == (True, False)


def test_a_bad_value_is_refused_with_its_flag(poems):
    run = poems.assay("run", "--max-lines", "few")
    assert (run.exit_code, "--max-lines" in run.stderr, run.report) == (2, True, None)


def test_the_api_takes_the_option_and_refuses_a_misspelt_one(poems, monkeypatch):
    monkeypatch.chdir(poems.root)
    assert assay.run("haiku.poem", max_lines=2).exit_code == 1
    assert assay.run("haiku.poem", extra={"max_lines": 2}).exit_code == 1
    with pytest.raises(assay.AssayError, match="did you mean 'max_lines'"):
        assay.run(max_line=2)
    with pytest.raises(assay.AssayError, match="did you mean 'max_lines'"):
        assay.run(extra={"max_line": 2})
    with pytest.raises(assay.AssayError, match="takes a value of the type int"):
        assay.run(max_lines="2")


def test_extra_takes_an_undeclared_switch_only_for_a_plugin(project, monkeypatch):
    project.suite("other")
    project.write("hooks.py", "")
    monkeypatch.chdir(project.root)
    with pytest.raises(assay.AssayError, match="no option named 'mine'"):
        assay.run(extra={"mine": 1})
    assert assay.make_request(extra={"mine": 1}, plugins=["hooks.py"]).extra["mine"] == 1


def test_a_flag_that_is_taken_is_refused(poems):
    poems.write("limits.py", LIMITS.replace("--max-lines", "--uri"))
    run = poems.assay("run")
    assert (run.exit_code, "as the format docdb does" in run.stderr) == (2, True)


def test_type_checkers_know_each_of_assays_own_options():
    own = {option.name for option in OPTIONS if option.stage != "show"}
    assert own - RunOptions.__optional_keys__ == {"variables", "cluster_settings"}


NEW_TESTS = {
    "tc": ["tests/tc", "--from", "shell"],
    "canary": ["tests/script.pyt"],
    "ctest": None,
    "cram": ["tests/session.t"],
    "docdb": ["tests/db", "--format", "docdb"],
    "mcp": ["tests/server", "--format", "mcp"],
    "desktop": ["tests/TC-MOUSE-001"],
}


@pytest.mark.parametrize("removed", first_in_ci(NEW_TESTS, 2))
def test_the_others_work_without_any_one_format(project, removed):
    require("ctest")
    assert len(NEW_TESTS) == len(BUILT_IN)
    copy = project.scratch / "src/assay"
    shutil.copytree(Path(assay.__file__).parent, copy)
    shutil.rmtree(copy / "formats" / removed)
    registry = copy / "formats/__init__.py"
    registry.write_text(registry.read_text().replace(f'    "assay.formats.{removed}.plugin",\n', ""))
    project.env["PYTHONPATH"] = str(copy.parent)
    for name, arguments in NEW_TESTS.items():
        if arguments and name != removed:
            assert project.assay("new", *arguments).exit_code == 0
    project.write("tests/build/CTestTestfile.cmake", "add_test(fine /bin/sh -c true)\n")

    listed = {case["format"] for case in project.assay("list", "--json").json["cases"]}
    quick = [path for path in ("tc", "script.pyt", "server") if (project / "tests" / path).exists()]
    run = project.assay("run", *(f"tests/{path}" for path in quick), *(["tests/build"] if removed != "ctest" else []))

    assert {name.replace("pyt", "canary") for name in listed} == NEW_TESTS.keys() - {removed}
    assert run.exit_code == 0
    for command in (["--help"], ["run", "--help"], ["doctor"], ["status"], ["report"]):
        assert project.assay(*command).exit_code == 0
