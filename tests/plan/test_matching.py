"""The index of arguments chooses what asking every argument about every case would."""

import random

import pytest

from assay.model.specs import Suite, TestSpec
from assay.plan.places import Place, match_places

ROOT = "/p"


def some_path(chance):
    return "/".join(chance.choices(["a", "ab", "b", "a.x"], k=chance.randint(1, 3)))


def some_place(chance, number, specs):
    path = chance.choice([f"{ROOT}/{some_path(chance)}"] * 8 + [f"/o/{some_path(chance)}", ROOT, "/"])
    place = Place(f"argument {number}", path, ROOT)
    files = {f"{ROOT}/{some_path(chance)}" for _ in range(30)}
    named = place._replace(name=f"{path.rstrip('/')}/{some_path(chance)}")
    picked = place._replace(files=files, ids={spec.id for spec in specs if chance.random() < 0.1})
    return chance.choice([place, place, place, named, place._replace(files=files), picked])


@pytest.mark.parametrize("seed", range(5))
def test_the_index_loses_no_case_and_adds_none(seed):
    chance = random.Random(seed)
    for _ in range(200):
        paths = [chance.choice([some_path(chance)] * 6 + [".", f"/o/{some_path(chance)}"]) for _ in range(5)]
        suites = {path: Suite(some_path(chance), path, "toy", "/o" * path.startswith("/")) for path in paths}
        specs = [
            TestSpec(str(n), some_path(chance), "toy", path, own, inputs=(some_path(chance),))
            for n, path in enumerate(chance.choices(paths, k=8))
            for own in [chance.choice([path, some_path(chance)])]
        ]
        places = [some_place(chance, number, specs) for number in range(chance.randint(1, 4))]
        held = [
            (place.argument, spec)
            for place in places
            for spec in specs
            if place.holds_suite(ROOT, suites[spec.suite]) or place.holds(ROOT, suites[spec.suite], spec)
        ]
        empty = suites.keys() - {spec.suite for spec in specs}
        touched = [(p.argument, path) for p in places for path in empty if p.touches_suite(ROOT, suites[path])]

        matched = match_places(places, ROOT, suites, specs)

        assert matched.specs == [spec for spec in specs if any(spec is other for _, other in held)]
        assert matched.suites == {spec.suite for _, spec in held} | {path for _, path in touched}
        assert matched.arguments == {argument for argument, _ in held + touched}
