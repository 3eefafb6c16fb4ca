"""Canary's configuration file, and its plugins' hooks for options, selection, the pool, sessions and reports."""

import json
import os
import shutil
import subprocess

from ctest_trees import add, write_tree
from peers import peer
from pyt_files import masks

CONFIG = """
    canary:
      plugins: [site_plugin]
      run:
        timeout: {default: 2h, slow: 50, multiplier: 2}
      environment:
        set: {FROM_FILE: here}
        prepend-path: {TOOLS: /first}
        unset: [UNWANTED]
      lab: {room: 7}
"""
PLUGIN = """
    import json
    import os
    import canary

    class NotNightly(canary.Rule):
        def __call__(self, spec):
            return canary.RuleOutcome.failed("by night") if "nightly" in spec.keywords else canary.RuleOutcome()

    class Names(canary.CanaryReporter):
        type = "names"

        def create(self, output=None):
            with open(output, "w") as file:
                json.dump({job.name: job.status.name for job in canary.Workspace.load().load_jobs()}, file)

    class Room(canary.CanarySubcommand):
        name = "room"

        def setup_parser(self, parser):
            parser.add_argument("--plus", type=int)

        def execute(self, args):
            return canary.config.get("lab:room") + args.plus

    @canary.hookimpl
    def canary_addoption(parser: canary.Parser):
        parser.add_argument("--level", type=int, default=1, command="run", group="site")
        parser.add_argument("--site-token", dest="key", command="run")
        parser.add_plugin_argument("--gate", action="store_true")

    @canary.hookimpl
    def canary_addcommand(parser):
        parser.add_command(Room())

    @canary.hookimpl
    def canary_reporter():
        return Names()

    @canary.hookimpl
    def canary_cmdline_modifyargs(args):
        args.on_options.append("site")

    @canary.hookimpl
    def canary_configure(config):
        config.set("lab:desk", config.get("lab:room") + config.getoption("level"))

    @canary.hookimpl
    def canary_resource_pool_update(pool):
        pool.first_node().set_resource("licences", [{"id": "a", "slots": 1}])

    @canary.hookimpl
    def canary_selectstart(selector):
        selector.add_rule(NotNightly())

    @canary.hookimpl
    def canary_select_modifyitems(selector: canary.Selector):
        for spec in selector.specs:
            spec.environment["PROFILE"] = f"{spec.family}.raw"
            if spec.name == "broken":
                spec.mask = canary.Mask.masked("quarantined")

    @canary.hookimpl
    def canary_rtselect_modifyitems(selector):
        selector.jobs[:] = [job for job in selector.jobs if job.name != "dropped"]

    @canary.hookimpl
    def canary_sessionstart(session):
        os.environ["FROM_SESSION"] = str(len(session.jobs))

    @canary.hookimpl
    def canary_runteststart(case):
        case.variables["LEVEL"] = str(canary.config.getoption("level") + 1)

    @canary.hookimpl
    def canary_cdash_labels(case):
        return ["from-plugin"]

    @canary.hookimpl
    def canary_cdash_named_measurements(case):
        return {"room": canary.config.get("lab:room")}

    @canary.hookimpl
    def canary_cdash_artifacts(case):
        case.workspace.joinpath("notes.txt").write_text("noted")
        return ["notes.txt"]

    @canary.hookimpl
    def canary_sessionfinish(session):
        with open("seen.json", "w") as file:
            json.dump({job.name: job.status.is_success() for job in session.jobs}, file)
        if canary.config.getoption("gate"):
            session.returncode = 1
"""
SEES = """
    import os
    import canary
    canary.directives.parameterize("licences", [1], when="options=site")
    if __name__ == "__main__":
        print(canary.config.getoption("key"))
        names = "FROM_FILE TOOLS UNWANTED PROFILE FROM_SESSION LEVEL".split()
        seen = [os.environ.get(name) for name in names]
        assert seen == ["here", "/first:/second", None, "sees.raw", "3", "3"], seen
        assert (canary.config.get("lab:desk"), canary.config.getoption("level")) == (9, 2)
        assert (canary.get_instance().timeout, os.environ["CANARY_LICENCE_IDS"]) == (14400, "a")
"""
TIMED = """
    import canary
    canary.directives.keywords("{}")
    if __name__ == "__main__":
        assert canary.get_instance().timeout == {}
"""
RAN = {"sees.licences=1": "pass", "slow": "pass", "fast": "pass"}


def site(project):
    project.write(".canary/config.yaml", CONFIG)
    project.write("site_plugin.py", PLUGIN)
    project.write("sees.pyt", SEES)
    project.write("slow.pyt", TIMED.format("slow", 100))
    project.write("fast.pyt", TIMED.format("fast", 240))
    project.write("nightly.pyt", TIMED.format("nightly", 0))
    for name in ("broken", "dropped"):
        project.write(f"{name}.vvt", "raise SystemExit(1)")
    return {"TOOLS": "/second", "UNWANTED": "yes"}


def test_a_plugin_named_by_the_configuration_takes_part_in_every_stage(project):
    env = site(project)

    run = project.assay("run", "--level", 2, "--site-token", "hunter2hunter2", "--report", "cdash=xml", env=env)

    assert (run.exit_code, run.statuses) == (0, RAN)
    assert masks(run.report) == {"broken": "quarantined", "nightly": "by night", "dropped": "a plugin left it out"}
    assert json.loads((project / "seen.json").read_text()) == dict.fromkeys(RAN, True)
    (xml,) = project.root.glob("xml/**/Test*.xml")
    assert [xml.read_text().count(text) for text in ("<Label>from-plugin<", 'name="room"', "notes.txt")] == [3, 3, 3]
    assert "hunter2" not in json.dumps(run.report) + (project / "TestResults/slow/testcase.lock").read_text()

    assert project.assay("report", "names", "create", "-o", "names.json").exit_code == 0
    assert json.loads((project / "names.json").read_text()) == dict.fromkeys(RAN, "SUCCESS")
    assert project.assay("room", "--plus", 4).exit_code == 11

    gated = project.assay("run", "fast.pyt", "--gate", env=env)
    assert (gated.exit_code, "set the session's return code to 1" in gated.output) == (2, True)
    assert "invalid int value" in project.assay("run", "--level", "high").stderr


def test_what_cannot_be_taken_over_from_a_plugin_fails_the_run(project):
    project.write("t.vvt", "print()")
    hooks = {
        "select_modifyitems(selector): selector.specs[0].modules.append('gcc')": "changes the modules of t",
        "sessionstart(session): session.jobs[0].timeout = 1": "too late",
        "sessionfinish(session): raise SystemExit(3)": "as the session ended",
        "cmdline_modifyargs(args): args.parameter_expr = 'n>1'": "sets the option parameter_expr",
    }
    for number, (hook, words) in enumerate(hooks.items()):
        project.write(f"p{number}.py", f"import canary\n@canary.hookimpl\ndef canary_{hook}\n")
        run = project.assay("run", "--plugin", f"p{number}.py")
        assert (run.exit_code, words in run.output) == (2, True), run


def test_a_mistake_in_the_configuration_names_its_line(project):
    project.write("t.vvt", "print()")
    project.write(".canary/config.yaml", "canary:\n  run:\n    timeout:\n      default: soon\n")
    run = project.assay("run")
    assert (run.exit_code, ".canary/config.yaml:4:" in run.stderr) == (2, True)

    project.write(".canary/config.yaml", "canary: {}\n")
    assert project.assay("run").exit_code == 0


def test_canarys_own_gpu_plugins_run_unchanged(project):
    # assay's own look for GPUs asks in other ways, and so finds none.
    tools = {
        "nvidia": """[ "$1" = --query-gpu=index,uuid,name ] && echo '5, GPU-5, A'""",
        "amd": """[ "$2" = --json ] && echo '[{"gpu": 6, "uuid": "6"}]'""",
    }
    where = "import importlib.util as u; print(u.find_spec('canary').submodule_search_locations[0])"
    found = subprocess.run([peer("canary-wm") / "python", "-c", where], capture_output=True, text=True, check=True)
    project.write("t.vvt", "#VVT: gpus : 1\nimport os\nprint('got', os.environ['CANARY_GPU_IDS'])\n")
    for vendor, identity in (("nvidia", 5), ("amd", 6)):
        project.write(f"{vendor}/{vendor}-smi", f"#!/bin/sh\n{tools[vendor]}\n", executable=True)
        shutil.copy(f"{os.path.dirname(found.stdout)}/canary_{vendor}/__init__.py", project / f"{vendor}.py")
        env = {"PATH": f"{project / vendor}:{os.environ['PATH']}"}

        assert project.assay("run", env=env).statuses == {"t": "blocked"}
        assert project.assay("run", "--plugin", f"{vendor}.py", env=env).statuses == {"t": "pass"}
        assert f"got {identity}" in (project / "TestResults/t/execute.log").read_text()


def test_an_edit_that_comes_too_late_to_count_makes_the_case_an_error(project):
    plugin = """
        import canary

        @canary.hookimpl
        def canary_runteststart(case):
            case.note = "a plugin's own attribute"
            if case.family == "limit":
                case.timeout = 0.01
            elif case.family == "variable":
                case.spec.environment["STRICT"] = "1"
            elif case.family == "wrapped":
                case.spec.command.insert(0, "false")

        @canary.hookimpl
        def canary_runtest_finish(case):
            if case.family == "code":
                case.returncode = 1
    """
    project.write("late.py", plugin)
    for name in ("limit", "variable", "code", "plain"):
        project.write(f"{name}.pyt", "print('ran')")
    write_tree(project, add("wrapped", "true"))

    run = project.assay("run", "--plugin", "late.py")

    assert [name for name, status in run.statuses.items() if status != "error"] == ["plain"]
    for field in ("timeout", "environment", "command", "returncode"):
        assert f"changes the case's {field}" in run.output


def test_the_remaining_hooks_are_called_in_order_and_what_they_decide_counts(project):
    watching = {
        "addhooks": "pluginmanager",
        "addconfig": "config",
        "collect_report": "collector",
        "generatestart": "generator",
        "generate_report": "generator",
        "select_report": "selector",
        "rtselect_report": "selector",
        "runtests_start": "runner",
        "runtests_finish": "runner",
        "runtests_report": "runner",
        "finish": "config",
    }
    lines = ["import canary"]
    for name, argument in watching.items():
        lines += ["@canary.hookimpl", f"def canary_{name}({argument}):"]
        lines += [f"    with open({str(project / 'trace')!r}, 'a') as file: print({name!r}, file=file)"]
    project.write("watching.py", "\n".join(lines))
    deciding = """
        import canary

        class NotRuled(canary.RuntimeRule):
            def __call__(self, job):
                return canary.RuleOutcome.failed("by rule") if job.family == "ruled" else canary.RuleOutcome()

        @canary.hookimpl
        def canary_resource_pool_fill(config):
            return {"nodes": [{"id": "n0", "resources": {"cpus": [{"id": "41", "slots": 1}]}}]}

        @canary.hookimpl
        def canary_generate_modifyitems(generator):
            for spec in generator.specs:
                if spec.family == "must_fail":
                    spec.xstatus = -1

        @canary.hookimpl
        def canary_rtselectstart(selector):
            selector.add_rule(NotRuled())

        @canary.hookimpl
        def canary_resource_pool_accommodates(case):
            return case.family != "big"

        @canary.hookimpl
        def canary_cdash_subproject_label(case):
            return f"on-cpu-{case.cpu_ids[0]}"
    """
    project.write("deciding.py", deciding)
    for name in ("plain", "must_fail", "ruled", "big"):
        project.write(f"{name}.pyt", "print('ran')")

    run = project.assay("run", "--plugin", "watching.py", "--plugin", "deciding.py", "--report", "cdash=out")

    assert run.statuses == {"plain": "pass", "must_fail": "fail"}
    assert masks(run.report) == {"ruled": "by rule", "big": "a plugin says that it does not fit"}
    assert project.lines("trace") == list(watching)
    assert "<Label>on-cpu-41</Label>" in (project / "out/Test.xml").read_text()
