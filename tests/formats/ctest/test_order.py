"""Dependencies, fixtures, locks and resources."""

import json

from ctest_trees import add, agreed, write_tree


def noting(name, then="true", **properties):
    return add(name, f"echo {name} >> trace; {then}", **properties)


def test_depends_only_orders(project):
    write_tree(
        project,
        noting("last", DEPENDS="off;nobody"),
        noting("off", DEPENDS="first", DISABLED="ON"),
        add("first", "sleep 0.1; echo first >> trace; false"),
    )
    assert agreed(project, "-j", 2)[1] == {"first": "bad", "off": "masked", "last": "good"}
    assert project.lines("trace") == ["first", "last"] * 2
    assert agreed(project, "last", ctest=["-R", "last"])[1] == {"last": "good"}


def test_fixtures_run_in_order_and_clean_up_after_failures(project):
    setups = {"ok": {}, "broken": {"WILL_FAIL": "ON"}, "off": {"DISABLED": "ON"}, "skipped": {"SKIP_RETURN_CODE": 0}}
    write_tree(
        project,
        *(noting(f"{name}_down", FIXTURES_CLEANUP=name) for name in setups),
        *(noting(f"{name}_user", FIXTURES_REQUIRED=name) for name in setups),
        *(noting(f"{name}_up", FIXTURES_SETUP=name, **more) for name, more in setups.items()),
        noting("ok_failing", "false", FIXTURES_REQUIRED="ok"),
        noting("inner_up", FIXTURES_SETUP="inner", FIXTURES_REQUIRED="broken"),
        noting("inner_user", FIXTURES_REQUIRED="inner"),
    )
    run, verdicts = agreed(project, "-j", 3)
    bad = {"broken_up", "broken_user", "ok_failing", "inner_up", "inner_user"}
    assert {name for name, verdict in verdicts.items() if verdict == "bad"} == bad
    assert run.status_of("broken_user") == "blocked"

    (project / "trace").unlink()
    agreed(project, "ok_user", "-j", 3, ctest=["-R", "^ok_user"])
    assert project.lines("trace") == ["ok_up", "ok_user", "ok_down"] * 2
    assert set(agreed(project, "ok_up", ctest=["-R", "^ok_up"])[1]) == {"ok_up"}
    assert set(project.assay("run", "-k", "ok_*", "--only", "failed").statuses) == {"ok_up", "ok_failing", "ok_down"}


def test_a_server_that_a_setup_starts_lives_until_the_run_ends(project):
    write_tree(
        project,
        add("up", "setsid sleep 600 > /dev/null 2>&1 & echo $! > pid", FIXTURES_SETUP="S"),
        *(add(f"user{n}", "grep -q '^State:.[SRD]' /proc/$(cat pid)/status", FIXTURES_REQUIRED="S") for n in range(4)),
        add("down", "kill $(cat pid); while kill -0 $(cat pid); do sleep 0.02; done", FIXTURES_CLEANUP="S", TIMEOUT=9),
        add("forgotten", "sleep 600 &", FIXTURES_SETUP="T"),
    )
    for jobs in (1, 3):
        run = project.assay("run", "-j", jobs)
        assert set(run.statuses.values()) == {"pass"}
        assert "leaked" not in run.output


def test_cycles_are_refused(project):
    write_tree(project, add("a", "true", DEPENDS="b"), add("b", "true", DEPENDS="a"), folder="pair")
    write_tree(project, add("c", "true", FIXTURES_SETUP="F", FIXTURES_REQUIRED="F"), folder="own")
    run = project.assay("run")
    assert (run.exit_code, run.statuses, run.stderr.count("dependency cycle")) == (2, {}, 2)


def test_locks_and_run_serial_keep_tests_apart(project):
    locked = "mkdir held && touch busy$$ && sleep 0.05 && rm busy$$ && rmdir held"
    write_tree(
        project,
        *(add(f"locked{n}", locked, RESOURCE_LOCK=f"db;own{n}") for n in range(3)),
        add("serial", "for i in 1 2 3; do ls busy* && exit 1; sleep 0.03; done", RUN_SERIAL="ON"),
        *(add(f"free{n}", "touch busy$$; sleep 0.1; rm busy$$") for n in range(3)),
    )
    assert set(agreed(project, "-j", 4, ctest=["-j4"])[1].values()) == {"good"}


def test_resource_groups_are_allocated_only_from_a_specification(project):
    show = "env | grep -E '^(CTEST_RESOURCE_GROUP|CUDA_)' | sort >> seen; echo >> seen"
    write_tree(project, add("t", show, RESOURCE_GROUPS="2,gpus:2;gpus:1,gpus:1,chips:3"))
    resources = {"gpus": [{"id": "g", "slots": 6}], "chips": [{"id": "small"}, {"id": "big", "slots": 3}]}
    spec = project.write("spec.json", json.dumps({"version": {"major": 1, "minor": 0}, "local": [resources]}))
    run, _ = agreed(project, "--ctest-resource-spec-file", spec, ctest=["--resource-spec-file", spec])
    assert run.statuses == {"t.chips=3.gpus=6": "pass"}
    ours, theirs = (project / "seen").read_text().split("\n\n")[:2]
    assert ours == theirs
    assert "CTEST_RESOURCE_GROUP_2_GPUS=id:g,slots:1;id:g,slots:1" in ours

    (project / "seen").unlink()
    agreed(project)
    assert project.lines("seen") == ["", ""]
    run = project.assay("run", "-r", "gpus=1")
    assert (run.exit_code, "needs 6 gpus" in run.report["cases"][0]["reason"]) == (1, True)


def test_processors_enter_the_name_and_are_capped_by_the_pool(project):
    launcher = project.script("mpiexec", "mkdir held && sleep 0.05 && rmdir held")
    write_tree(project, add("wide", [launcher], PROCESSORS=500), add("mpi", [launcher, "-n", "4", "program"]))
    run, _ = agreed(project, "-j", 4)
    assert run.statuses == {"wide.cpus=500": "pass", "mpi.cpus=4": "pass"}


def test_a_tree_runs_one_test_at_a_time_in_ctests_order_whatever_the_history(project):
    alone = "mkdir held && sleep {} && rmdir held"
    write_tree(
        project,
        noting("last", alone.format(0), COST=-1),
        noting("waits", alone.format(0), DEPENDS="needed"),
        noting("wide", alone.format(0), PROCESSORS=2),
        noting("slow", alone.format(0.2)),
        noting("needed", alone.format(0.05)),
        noting("costly", alone.format(0), COST=3),
    )
    assert set(agreed(project)[1].values()) == {"good"}
    assert project.assay("run").exit_code == 0
    assert project.lines("trace") == ["costly", "needed", "waits", "wide", "slow", "last"] * 3


def test_the_parallel_level_is_reached_and_never_passed(project):
    meet = "touch in$$; until [ $(ls in* | wc -l) -ge 2 ]; do sleep 0.02; done"
    count = "touch busy$$; sleep 0.1; [ $(ls busy* | wc -l) -le 2 ] && rm busy$$"
    write_tree(project, *(add(f"t{n}", f"{meet}; {count}", TIMEOUT=20) for n in range(4)))
    for command in (["run", "-r", "cpus=8"], ["ctest"]):
        assert project.assay(*command, env={"CTEST_PARALLEL_LEVEL": "2"}).exit_code == 0
        for mark in project.root.glob("in*"):
            mark.unlink()
    assert "CTEST_PARALLEL_LEVEL is 'many'" in project.assay("run", env={"CTEST_PARALLEL_LEVEL": "many"}).stderr


def test_in_parallel_long_tests_start_first_by_cost_and_by_history(project):
    one_by_one = {"RESOURCE_LOCK": "trace"}
    write_tree(
        project,
        noting("short", **one_by_one),
        noting("long", "sleep 1", **one_by_one),
        noting("costly", COST=100, DEPENDS="needed", **one_by_one),
        noting("needed", **one_by_one),
    )
    for _ in range(2):
        project.assay("run", "-j", 2)
    assert project.lines("trace") == ["needed", "costly", "short", "long", "needed", "costly", "long", "short"]
