"""Cases on Dask workers get what they get locally. One cluster of two workers, with two cpus each, serves all."""

import signal

import pytest

from cluster.clusters import existing_cluster
from harness import Project, wait_until
from pyt_files import pyt


@pytest.fixture(scope="module")
def on_cluster(tmp_path_factory):
    owner = Project(tmp_path_factory.mktemp("cluster").resolve())
    with existing_cluster(owner, threads=2, options=("--resources", "gpus=1")) as cluster:
        yield "run", "--cluster", cluster.address


def meeting(name, other):
    """A runner that passes only if the other one runs at the same time."""
    return f'touch "$PROJECT/{name}"; until [ -e "$PROJECT/{other}" ]; do sleep 0.05; done; cat "$1"'


def test_verdicts_retries_time_limits_variables_and_plugins_are_as_in_a_local_run(project, on_cluster):
    project.suite("many", scenarios=[f"c{number}" for number in range(40)])
    project.suite("wrong", "echo 2", {"one": (0, 1)})
    project.suite("variable", 'echo "$ANSWER"', {"one": (0, 42)})
    project.suite("flaky", '[ -e "$PROJECT/tried" ] && cat "$1"; touch "$PROJECT/tried"')
    project.suite("slow", "sleep 600", config="timeout=1\n")
    project.suite("deadly", "kill -9 $PPID; sleep 600")
    plugin = "import assay\n@assay.hookimpl\ndef assay_runteststart(case):\n    case.add_measurement('seen', 1)\n"
    project.write("mine.py", plugin)

    run = project.assay(*on_cluster, "--retries", "1", "--plugin", "mine.py", env={"ANSWER": "42"})

    bad = {"wrong/one": "fail", "slow/one": "timeout", "deadly/one": "error"}
    assert {name: status for name, status in run.statuses.items() if status != "pass"} == bad
    assert (run.exit_code, len(run.statuses)) == (1, 45)
    assert run.case("flaky/one")["flaky"]
    assert run.case("many/c7")["measurements"] == {"seen": 1}


def test_cases_get_their_own_gpus_and_their_dependencies_files_and_an_exclusive_one_is_alone(project, on_cluster):
    for name, other in ("ab", "ba"):
        body = f"""
            import time
            Path(os.environ["PROJECT"], "{name}.gpu").write_text(os.environ["CUDA_VISIBLE_DEVICES"])
            while not Path(os.environ["PROJECT"], "{other}.gpu").exists(): time.sleep(0.05)
            Path("made").write_text("{name}")
        """
        pyt(project, name, "d.parameterize('gpus', [1])", body)
    read = "assert Path(me.dependencies[0].working_directory, 'made').read_text() == 'a'"
    pyt(project, "reader", "d.depends_on('a.*')", read)
    pyt(project, "alone", "d.exclusive()", "import time; time.sleep(0.3)")
    pyt(project, "huge", "d.parameterize('gpus', [2])")

    run = project.assay(*on_cluster)

    assert [name for name, status in run.statuses.items() if status != "pass"] == ["huge.gpus=2"]
    assert run.status_of("huge.gpus=2") == "error"
    assert "2 gpus, which no worker of the cluster has" in run.case("huge.gpus=2")["reason"]
    assert sorted(project.lines("a.gpu") + project.lines("b.gpu")) == ["0", "1"]
    spans = {c["name"]: (c["started"], c["started"] + c["duration_ms"] / 1000) for c in run.report["cases"]}
    start, end = spans.pop("alone")
    del spans["huge.gpus=2"]
    assert all(other_end <= start + 0.01 or end <= other_start + 0.01 for other_start, other_end in spans.values())


def test_a_shared_fixture_is_set_up_once_and_a_failed_teardown_is_reported(project, on_cluster):
    project.script(".tc/hooks/global_setup.sh", 'echo up >> "$PROJECT/log"; echo "export WORD=7" > tc-env')
    project.script(".tc/hooks/global_teardown.sh", 'echo down >> "$PROJECT/log"')
    project.suite("s", 'echo "$WORD"', {f"c{number}": (0, 7) for number in range(12)})
    project.write("assay.toml", '[targets.t.service]\ncommand = ["echo", "up"]\nready_output = "up"\nstop = ["false"]')

    run = project.assay(*on_cluster, "--target", "t")

    assert [run.status_of(f"s/c{number}", "t") for number in range(12)] == ["pass"] * 12
    assert project.lines("log") == ["up", "down"]
    assert run.exit_code == 1
    assert "the service's stop command" in run.stdout


def test_a_plugin_that_cannot_load_on_a_worker_stops_the_run(project, on_cluster):
    project.suite("s")
    project.write("picky.py", "import sys\nassert 'run' in sys.argv, 'not here'\n")

    run = project.assay(*on_cluster, "--plugin", "picky.py")

    assert (run.exit_code, run.statuses) == (2, {"s/one": "cancelled"})
    assert "on the worker at tcp://127.0.0.1" in run.output
    assert "not here" in run.output


def test_two_runs_share_a_cluster(project, on_cluster):
    project.suite("a", meeting("a.here", "b.here"), config="timeout=100\n")
    project.suite("b", meeting("b.here", "a.here"), config="timeout=100\n")

    started = [project.start(*on_cluster, name, "--workspace", project.scratch / name) for name in "ab"]

    assert [run.finish().statuses for run in started] == [{"a/one": "pass"}, {"b/one": "pass"}]


def hanging_group(project):
    """Its first case passes, and its second hangs until there is a file named `go`."""
    hang = 'grep -q 2 "$1" && [ ! -e "$PROJECT/go" ] && { touch "$PROJECT/hanging"; sleep 600; }; cat "$1"'
    project.suite("g", hang, {"first": (1, 1), "second": (2, 2)}, config="timeout=100\n")
    project.script("g/teardown.sh", 'echo down >> "$PROJECT/log"')


def test_ctrl_c_ends_the_remote_processes_after_their_teardown(project, on_cluster):
    hanging_group(project)
    started = project.start(*on_cluster)
    wait_until((project / "hanging").exists, 100)

    started.process.send_signal(signal.SIGINT)
    run = started.finish()

    assert (run.exit_code, run.statuses) == (130, {"g/first": "pass", "g/second": "cancelled"})
    assert (project.lines("log"), project.surviving_processes()) == (["down"], [])


def test_fail_fast_ends_the_remote_processes(project, on_cluster):
    hanging_group(project)
    project.suite("bad", 'until [ -e "$PROJECT/hanging" ]; do sleep 0.05; done; exit 1', config="timeout=100\n")

    run = project.assay(*on_cluster, "--fail-fast")

    assert (run.exit_code, run.status_of("g/second")) == (1, "cancelled")


def test_results_arrive_as_they_happen_and_a_killed_coordinators_run_can_be_finished(project, on_cluster):
    hanging_group(project)
    project.suite("done", 'echo ran >> "$PROJECT/done.log"; cat "$1"')
    started = project.start(*on_cluster)
    wait_until((project / "hanging").exists, 100)

    def passed():
        return {case["name"] for case in project.assay("status", "--json").json["cases"] if case["status"] == "pass"}

    wait_until(lambda: passed() == {"g/first", "done/one"}, 100)
    started.process.kill()
    started.finish()
    wait_until(lambda: not project.surviving_processes(), 100)
    project.write("go", "")
    run = project.assay(*on_cluster, "--only", "not_run")

    assert (run.exit_code, run.status_of("g/second")) == (0, "pass")
    assert (project.lines("done.log"), project.lines("log")) == (["ran"], ["down", "down"])
