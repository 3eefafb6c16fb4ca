"""On random graphs and pools: nothing is overbooked, nothing starts before its dependencies, and every run ends."""

import dataclasses
import itertools
import random
from collections import Counter

import pytest

import assay
from assay.execute.resources import ResourcePool
from assay.execute.scheduler import Scheduler, build_units
from assay.model.resources import Node
from assay.model.specs import Dependency
from execute.toy_format import run, write_cases


def random_pool(draw):
    def instances(least):
        return {str(n): draw.choice([1, 1, 2, 3]) for n in range(draw.randint(least, 4))}

    sizes = {"cpus": 1, "gpus": 0, "chips": 0}
    return [Node(f"n{n}", {kind: instances(least) for kind, least in sizes.items()}) for n in range(draw.randint(1, 3))]


def random_specs(draw, pool):
    specs = []
    for number in range(draw.randint(1, 30)):
        needs = [assay.Need("cpus", draw.choice([1, 1, 1, 2, 5]))]
        for _ in range(draw.choice([0, 0, 1, 2])):
            needs.append(assay.Need(draw.choice(["gpus", "chips"]), draw.randint(1, 2), draw.randint(1, 3)))
        needs += [assay.Need("nodes", draw.randint(1, 3))] * (draw.random() < 0.15)
        # Only neighbours share a group, so that groups make no cycle.
        group = assay.Group(f"g{number // 3}") if number // 3 % 3 == 1 else None
        earlier = [spec for spec in specs if not group or spec.group != group]
        spec = assay.TestSpec(
            *[str(number)] * 5,
            needs=tuple(needs),
            locks=tuple(draw.sample("abc", draw.choice([0, 0, 1, 2]))),
            exclusive=draw.random() < 0.1,
            group=group,
            dependencies=tuple(Dependency(s.id) for s in draw.sample(earlier, min(len(earlier), draw.randint(0, 2)))),
        )
        specs += [] if pool.refusal(spec) else [dataclasses.replace(spec, suite="suite")]
    return specs


def packs(sizes, rooms):
    """By brute force."""
    return not sizes or any(
        room >= sizes[0] and packs(sizes[1:], [*rooms[:n], room - sizes[0], *rooms[n + 1 :]])
        for n, room in enumerate(rooms)
    )


def holds(needs, instances):
    """`instances` are (type, slots)."""
    return all(
        packs(
            sorted((need.slots for need in needs if need.type == kind for _ in range(need.count)), reverse=True),
            [slots for own, slots in instances if own == kind],
        )
        for kind in {need.type for need in needs} - {"nodes"}
    )


def check_running(running, nodes):
    capacity = {(n.id, kind, i): slots for n in nodes for kind, ids in n.resources.items() for i, slots in ids.items()}
    booked, locks = Counter(), Counter()
    for units, allocation in running:
        own = Counter()
        for share in allocation.shares:
            own[share.node, share.type, share.id] += share.slots
        booked += own
        specs = [spec for unit in units for spec in unit.specs]
        locks.update({lock for spec in specs for lock in spec.locks})
        for spec in specs:
            assert holds(spec.needs, [(kind, slots) for (_, kind, _), slots in own.items()])
            assert all(need.count <= len({key[0] for key in own}) for need in spec.needs if need.type == "nodes")
            assert len(running) == 1 or not spec.exclusive
    assert all(slots <= capacity[key] for key, slots in booked.items())
    assert set(locks.values()) <= {1}


@pytest.mark.parametrize("seeds", [range(300), pytest.param(range(300, 10_000), marks=pytest.mark.long)])
def test_a_simulated_run(seeds):
    most_at_once = 0
    for seed in seeds:
        print("seed", seed)
        draw = random.Random(seed)
        nodes, workers = random_pool(draw), draw.randint(1, 6)
        pool = ResourcePool(nodes)
        specs = random_specs(draw, pool)
        jobs = [(spec, target) for spec in specs for target in "ab"[: 1 + seed % 2]]
        units = build_units(jobs, lambda key, draw=draw: draw.choice([0, 0, 500]))
        scheduler, running, ended = Scheduler(pool), [], []
        for unit in units:
            if not unit.waiting:
                scheduler.add(unit)
        while scheduler or running:
            while len(running) < workers and (taken := scheduler.take(draw.randint(1, 4), workers)):
                for unit in taken[0]:
                    assert {(link.id, unit.target) for spec in unit.specs for link in spec.dependencies} <= set(ended)
                running.append(taken)
                check_running(running, nodes)
            assert running, "cases wait on an idle pool"
            most_at_once = max(most_at_once, len(running))
            finished, allocation = running.pop(draw.randrange(len(running)))
            scheduler.release(allocation)
            for unit in finished:
                ended += [(spec.id, unit.target) for spec in unit.specs]
                for ready in scheduler.complete(unit):
                    scheduler.add(ready)
        assert sorted(ended) == sorted((spec.id, target) for spec, target in jobs)
    assert most_at_once >= 4


def test_a_case_is_refused_only_if_no_nodes_could_hold_it():
    outcomes = Counter()
    for seed in range(1000):
        draw = random.Random(seed)
        nodes = random_pool(draw)
        needs = [assay.Need(draw.choice(["gpus", "chips"]), draw.randint(1, 2), draw.randint(1, 3)) for _ in range(3)]
        span = draw.randint(1, 3)
        spec = assay.TestSpec(*"aaaaa", needs=(*needs, assay.Need("nodes", span)))
        possible = any(
            holds(needs, [(kind, n) for node in chosen for kind, ids in node.resources.items() for n in ids.values()])
            for chosen in itertools.combinations(nodes, span)
        )
        assert (ResourcePool(nodes).refusal(spec) is None) == possible, seed
        outcomes[possible] += 1
    assert min(outcomes[True], outcomes[False]) > 50


def test_a_real_run(project):
    draw = random.Random(7)
    cases = {}
    for name in (f"c{number}" for number in range(30)):
        cases[name] = {
            "sh": f"note start {name} $GPUS; sleep 0.0{draw.randint(1, 4)}; note end {name}",
            "needs": {"cpus": draw.choice([1, 1, 2, 4]), "gpus": draw.choice([0, 0, 1, 2])},
            "after": draw.sample(list(cases), min(len(cases), draw.randint(0, 2))),
            "exclusive": draw.random() < 0.1,
        }
    write_cases(project, **cases)
    assert run(project, "-j", 6, "-r", "cpus=4", "-r", "gpus=2").statuses == dict.fromkeys(cases, "pass")
    running, ended = {}, set()
    for event, name, *gpus in map(str.split, project.lines("trace")):
        if event == "end":
            del running[name]
            ended.add(name)
            continue
        assert ended >= set(cases[name]["after"])
        assert len(gpus) == cases[name]["needs"]["gpus"]
        assert not any(set(gpus) & set(held) for held in running.values())
        running[name] = gpus
        assert sum(cases[other]["needs"]["cpus"] for other in running) <= 4
        assert len(running) == 1 or not any(cases[other]["exclusive"] for other in running)
    assert ended == set(cases)
