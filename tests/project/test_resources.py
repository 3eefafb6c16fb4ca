"""The resource pool, repeats and time limits by keyword, through the real command."""

import json
import os

import pytest

from execute.toy_format import run, write_cases
from harness import require

RECORD = "case.add_measurement('shares', [f'{s.node} {s.type} {s.id}' for s in case.resources])"
POOL = {
    "nodes": [
        {"id": "a", "resources": {"cpus": [{"id": "0", "slots": 2}], "gpus": [{"id": "x"}]}},
        {"id": "b", "resources": {"cpus": [{"id": "0", "slots": 2}], "licences": [{"id": "L", "slots": 2}]}},
    ]
}


def given(project, needs, *arguments, **options):
    """What a case with these needs is given, or why it is blocked."""
    write_cases(project, t={"needs": needs, "start": RECORD, "sh": "note ${CUDA_VISIBLE_DEVICES-unset}"})
    result = run(project, *arguments, **options)
    case = result.case("t")
    return case["reason"].removeprefix("not run: ") if case["status"] == "blocked" else case["measurements"]["shares"]


def test_the_default_pool_is_the_affinity_mask(project):
    cpu = max(os.sched_getaffinity(0))
    pinned = [require("taskset"), "-c", str(cpu)]
    assert given(project, {"cpus": 1}, prefix=pinned) == [f"local cpus {cpu}"]
    assert given(project, {"cpus": 2}, prefix=pinned) == "needs 2 cpus and the pool has 1; raise it with -r cpus=2"
    assert len(set(given(project, {"cpus": 8}, "-r", "cpus=8", prefix=pinned))) == 8
    assert given(project, {"cpus": 2}, "--oversubscribe", "cpus=2", prefix=pinned) == [f"local cpus {cpu}"] * 2


def test_cases_can_be_pinned_to_their_cpus(project):
    ids = "[[int(s.id) for s in case.resources], sorted(os.sched_getaffinity(0))]"
    record = f"import os; case.add_measurement('cpus', {ids})"
    mask = sorted(os.sched_getaffinity(0))
    write_cases(project, one={"start": record}, every={"needs": {"cpus": len(mask)}, "start": record})
    pinned = run(project, "-j", 1, "--pin-cpus")
    assert pinned.case("one")["measurements"]["cpus"] == [mask[:1], mask[:1]]
    assert pinned.case("every")["measurements"]["cpus"] == [mask, mask]
    assert run(project).case("one")["measurements"]["cpus"][1] == mask


def test_a_slurm_allocation_is_the_pool(project):
    env = {"SLURM_JOB_ID": "1", "SLURM_JOB_CPUS_PER_NODE": "2(x2),3", "SLURM_JOB_NODELIST": "n[08-09],big"}
    env["SLURM_GPUS_ON_NODE"] = "1"
    assert given(project, {"cpus": 3}, env=env) == ["big cpus 0", "big cpus 1", "big cpus 2"]
    assert {share.split()[0] for share in given(project, {"gpus": 3}, env=env)} == {"n08", "n09", "big"}
    assert "the pool has 7" in given(project, {"cpus": 8}, env=env)


@pytest.mark.parametrize("file", ["pool.json", "pool.yaml"])
def test_a_pool_file_gives_nodes_types_ids_and_slots(project, file):
    import yaml

    project.write(file, (json.dumps if file.endswith("json") else yaml.safe_dump)(POOL))
    pool = ["--resource-pool-file", file]
    assert given(project, {"licences": 2}, *pool) == ["b licences L"] * 2
    whole = ["a cpus 0", "a gpus x", "b cpus 0", "b licences L"]
    assert sorted(given(project, {"cpus": 3}, *pool)) == sorted(given(project, {"nodes": 2}, *pool)) == whole
    assert "too small" in given(project, {"nodes": 1, "cpus": 3}, *pool)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("{", "pool.json:1"),
        ("[]", "no list of nodes"),
        ('{"nodes": [{"id": "a"}]}', "pool.json:1: a node must have `resources`"),
        ('{"local": [{"gpus": [{"id": "0", \n"slots": -1}]}]}', "pool.json:2: `slots` must be a whole number from 0"),
        ('{"local": [{"gpus": [{"id": "0"}, \n{"id": "0"}]}]}', "pool.json:2: two of the gpus have the same id"),
        ('{"local": [{"gpus": []}, {"gpus": []}]}', "more than one"),
        ('{"local": [{"gpus": [{"id": "0", \n"slot": 4}]}]}', "pool.json:2: a resource has no key 'slot'"),
    ],
)
def test_a_bad_pool_file_is_refused(project, text, complaint):
    project.write("pool.json", text)
    result = run(project, "--resource-pool-file", "pool.json")
    assert (result.exit_code, complaint in result.stderr) == (2, True)


def test_gpus_are_looked_for_only_when_a_case_needs_them(project):
    project.script("bin/nvidia-smi", r'touch "$PROJECT/asked"; printf "GPU 0: A (UUID: a)\nGPU 1: A (UUID: b)\n"')
    project.env["PATH"] = f"{project / 'bin'}:{project.env['PATH']}"
    given(project, {"cpus": 1})
    assert "the pool has 0" in given(project, {"gpus": 1}, "--gpu-backend", "none")
    assert "the pool has 0" in given(project, {"gpus": 1}, "--gpu-backend", "none", "--oversubscribe", "gpus=2")
    assert "the pool has 0" in given(project, {"gpus": 1}, env={"CUDA_VISIBLE_DEVICES": ""})
    assert "the pool has 1" in given(project, {"gpus": 2}, env={"CUDA_VISIBLE_DEVICES": "3,-1,4"})
    given(project, {"gpus": 2}, env={"CUDA_VISIBLE_DEVICES": "5,7,9"})
    given(project, {"gpus": 1}, "-r", "gpus=1", env={"CUDA_VISIBLE_DEVICES": "5,7"})
    assert not (project / "asked").exists()
    given(project, {"gpus": 2})
    assert project.lines("trace") == ["unset", "5,7", "5", "0,1"]
    assert len(given(project, {"gpus": 4}, "--oversubscribe", "gpus=2")) == 4


@pytest.mark.parametrize(
    ("env", "seen"),
    [
        ({"ROCR_VISIBLE_DEVICES": "4,5"}, "4,5 0,1"),
        ({"ROCR_VISIBLE_DEVICES": "4,5,6", "HIP_VISIBLE_DEVICES": "1,2"}, "5,6 0,1"),
        ({"ROCR_VISIBLE_DEVICES": "2,3", "CUDA_VISIBLE_DEVICES": "2,3"}, "2,3 0,1"),
        ({"HIP_VISIBLE_DEVICES": "2,3"}, "2,3 0,1"),
    ],
)
def test_amd_ids_are_filtered_once(project, env, seen):
    write_cases(project, t={"needs": {"gpus": 2}, "sh": 'note "$ROCR_VISIBLE_DEVICES $HIP_VISIBLE_DEVICES"'})
    run(project, env=env)
    assert project.lines("trace") == [seen]


def test_mig_instances_take_the_place_of_their_gpu(project):
    instances = "".join(f"  MIG 3g.20gb     Device  {n}: (UUID: MIG-c{n})\n" for n in range(2))
    project.write("listing", f"GPU 0: A100 (UUID: GPU-a)\n{instances}GPU 1: A100 (UUID: GPU-b)\n")
    project.script("bin/nvidia-smi", 'cat "$PROJECT/listing"')
    given(project, {"gpus": 3}, env={"PATH": f"{project / 'bin'}:{project.env['PATH']}"})
    assert project.lines("trace") == ["MIG-c0,MIG-c1,1"]


def test_more_gpus_than_are_visible_never_reach_a_hidden_one(project):
    given(project, {"gpus": 3}, "-r", "gpus=3", env={"CUDA_VISIBLE_DEVICES": "5,7"})
    assert project.lines("trace") == ["5,7"]


def test_a_group_whose_cases_fit_only_apart_still_runs(project):
    project.write("pool.json", json.dumps(POOL))
    write_cases(
        project,
        a={"group": "g", "needs": {"nodes": 1, "gpus": 1}},
        b={"group": "g", "needs": {"nodes": 1, "licences": 1}},
    )
    assert run(project, "--resource-pool-file", "pool.json").statuses == {"a": "pass", "b": "pass"}


def test_repeat_until_fail(project):
    write_cases(project, steady="note steady", second="note second; first_time a")
    assert run(project, "--repeat-until-fail", 3).statuses == {"steady": "pass", "second": "fail"}
    assert sorted(project.lines("trace")) == ["second"] * 2 + ["steady"] * 3


def test_repeat_after_timeout_repeats_only_timeouts(project):
    write_cases(
        project,
        once={"sh": "first_time a && exec sleep 60; true", "timeout": 1},
        always={"sh": "exec sleep 60", "timeout": 0.1},
        failing="false",
    )
    result = run(project, "--repeat-after-timeout", 2)
    ends = {case["name"]: (case["status"], case["attempt"]) for case in result.report["cases"]}
    assert ends == {"once": ("pass", 2), "always": ("timeout", 3), "failing": ("fail", 1)}


PLUGIN = """
import assay

@assay.hookimpl
def assay_resolve_modifyitems(specs):
    for spec in specs:
        spec.draft.tags = [spec.name]
        spec.draft.timeout_is_default = spec.name != "own"
"""


@pytest.mark.parametrize(
    ("given", "limits"),
    [
        (["fast=5", "own=5"], [5, 30, 30]),
        (["all=7", "fast=5"], [5, 7, 30]),
        (["multiplier=2", "fast=5"], [10, 60, 60]),
        (["9", "fast=5"], [9, 9, 9]),
        (["session=30", "fast=5"], [5, 30, 30]),
    ],
)
def test_time_limits_by_keyword(project, given, limits):
    project.write("limits.py", PLUGIN)
    case = {"start": "case.add_measurement('limit', case.timeout_s)"}
    write_cases(project, fast=case, other=case, own=case)
    result = run(project, "--plugin", "limits.py", *(f"--timeout={text}" for text in given))
    assert [case["measurements"]["limit"] for case in result.report["cases"]] == limits


def test_the_sessions_limit_ends_the_run_as_bad(project):
    write_cases(project, **{f"t{n}": {"sh": "sleep 0.2", "timeout": 0.9} for n in range(20)})
    result = run(project, "-j", 1, "--timeout", "session=1")
    assert (result.exit_code, result.status_of("t19")) == (1, "cancelled")


def test_the_limit_on_open_files_bounds_the_jobs_and_drops_no_case(project):
    project.suite("ok", scenarios=[f"s{n}" for n in range(40)])
    result = project.assay("run", "-j64", prefix=["sh", "-c", 'ulimit -n 64; exec "$@"', "sh"])
    assert (result.exit_code, len(result.statuses)) == (0, 40)
    assert "ulimit -n" in result.stderr
