"""Dask workers that die: every case still has one result, and only one that kills them is blamed."""

import json
import random
import signal
import time
from collections import Counter

import psutil
import pytest

from cluster.clusters import existing_cluster
from harness import wait_until

# A runner's parent is a worker process. Above that are the fork server, the guard and the Dask worker.
DASK_WORKER = 'p=$PPID; for up in 1 2 3; do p=$(sed -n "s/^PPid:\\s*//p" /proc/$p/status); done'
# For each file in `kills` that is named for it, a case kills its Dask worker once, and then hangs.
RUNNER = f"""
    name=$(cat "$1")
    echo $name >> "$PROJECT/ran"
    if rm "$PROJECT/kills/$name" 2>/dev/null || [ -e "$PROJECT/killer-$name" ]; then
        {DASK_WORKER}
        echo $name >> "$PROJECT/killed"
        kill -9 $p
        sleep 600
    fi
    echo $name
"""


def numbered(numbers):
    return {f"c{number:04}": (number, number) for number in numbers}


def printed(run):
    """How often the terminal gave each case a verdict."""
    lines = (line.split() for line in run.stdout.splitlines())
    return Counter(words[-1] for words in lines if words[:1] == ["PASS"])


def survive_kills(project, kills, cases):
    """Half the cases are on their own, and half in groups whose state must be built again."""
    project.suite("loose", RUNNER, numbered(range(cases // 2)), config="timeout=300\n")
    for first in range(cases // 2, cases, 10):
        project.suite(f"g{first}", RUNNER, numbered(range(first, first + 10)), config="timeout=300\n")
        project.script(f"g{first}/setup.sh", "true")
    for number in kills:
        project.write(f"kills/{number}", "")

    run = project.start("run", "--cluster", "local:2").finish(seconds=120 + 60 * len(kills))

    assert sorted(map(int, project.lines("killed"))) == sorted(kills)
    assert (run.exit_code, Counter(run.statuses.values())) == (0, {"pass": cases})
    assert printed(run) == Counter(list(run.statuses))
    assert set(map(int, project.lines("ran"))) == set(range(cases))
    stored = [json.loads(line) for path in project.root.glob("*/.tc-result") for line in path.read_text().splitlines()]
    assert len(stored) == cases
    assert "was lost" in run.output
    assert project.surviving_processes() == []


def test_a_killed_workers_cases_run_again_and_are_counted_once(project):
    survive_kills(project, [35], 60)


@pytest.mark.long
def test_twenty_killed_workers_lose_and_duplicate_no_result(project):
    survive_kills(project, random.Random(9).sample(range(400), 20), 400)


def test_a_case_that_keeps_killing_workers_is_an_error_and_its_batch_mates_and_their_service_go_on(project):
    # SIGCONT has the guard hold back the earlier results, so that the first loss cannot be put down to any one case.
    hold = 'kill -CONT $(sed -n "s/^PPid:\\s*//p" /proc/$(sed -n "s/^PPid:\\s*//p" /proc/$PPID/status)/status)'
    runner = f'kill -0 "$(cat "$PROJECT/service.pid")" || exit 1\n[ $(cat "$1") != 0 ] || {hold}\n{RUNNER}'
    project.suite("s", runner, numbered(range(40)), config="timeout=300\n")
    project.write("killer-2", "")
    project.script("serve", "echo $$ > service.pid; echo ready; exec sleep 600")
    service = '[targets.t.service]\ncommand = ["./serve"]\nready_output = "ready"'
    project.write("assay.toml", f'[cluster]\nwait = "30s"\n{service}')

    with existing_cluster(project, workers=4) as cluster:
        run = project.start("run", "--cluster", cluster.address, "--target", "t").finish(seconds=300)

    assert {name: status for name, status in run.statuses.items() if status != "pass"} == {"s/c0002": "error"}
    assert run.case("s/c0002", "t")["reason"] == "3 cluster workers in a row died while running it"
    assert (run.exit_code, len(run.statuses), project.lines("killed")) == (1, 40, ["2"] * 3)


def test_a_case_that_is_ended_just_before_its_worker_runs_again(project):
    """As a batch system does it, but slowly. Only Slurm sends SIGCONT first."""
    once = 'echo $$ $PPID >> "$PROJECT/$SUITE"; [ $(wc -l < "$PROJECT/$SUITE") = 2 ] || { sleep 600 & wait; }; echo {}'
    project.suite("dies", f"SUITE=dies.pids; {once}", config="timeout=300\n")
    project.suite("traps", f"SUITE=traps.pids; trap 'echo []; exit 0' TERM; {once}", config="timeout=300\n")
    started = project.start("run", "--cluster", "local:1")

    waiting = {"dies", "traps"}
    while waiting:
        suite = wait_until(lambda: next((name for name in waiting if project.lines(f"{name}.pids")), None))
        waiting.remove(suite)
        runner, worker = (psutil.Process(int(pid)) for pid in project.lines(f"{suite}.pids")[0].split())
        guard = worker.parent().parent()
        if suite == "traps":
            guard.send_signal(signal.SIGCONT)
        runner.terminate()
        time.sleep(0.4)
        guard.terminate()
    run = started.finish()

    assert (run.exit_code, run.statuses) == (0, {"dies/one": "pass", "traps/one": "pass"})


def test_waiting_for_a_worker_is_shown_and_limited_and_a_lost_scheduler_ends_the_run(project):
    project.suite("s", 'touch "$PROJECT/hanging"; sleep 600', config="timeout=300\n")
    project.write("assay.toml", '[cluster]\nwait = "1s"')

    with existing_cluster(project, workers=0) as cluster:
        starved = project.assay("run", "--cluster", cluster.address)
        project.write("assay.toml", "")
        started = project.start("run", "--cluster", cluster.address)
        cluster.add_worker()
        wait_until((project / "hanging").exists, 120)
        cluster.processes[0].kill()
        orphaned = started.finish()
        wait_until(lambda: not any(p.name() == "sleep" for p in project.surviving_processes()), 120)

    assert (starved.exit_code, starved.statuses) == (2, {"s/one": "cancelled"})
    assert "waiting for a worker" in starved.output
    assert "no worker came within 1" in starved.output
    assert (orphaned.exit_code, orphaned.statuses) == (2, {"s/one": "error"})
    assert "scheduler was lost" in orphaned.output
    wait_until(lambda: not project.surviving_processes())
